//! How `run` starts commands, and what it makes of their endings.

use crate::place::{Place, numbers};

#[test]
fn a_failure_shows_the_command_its_input_and_its_last_words() {
    let place = Place::with_input("a\nb\n");
    let mapper = "awk 'BEGIN { while (n < 100) print ++n }' >&2; echo 'KeyError: b' >&2; exit 3";
    let ended = place.run(&["-o", "out", "--map", mapper]);
    ended.fails_with("map task 0 failed: the command exited with status 3").says(&format!("command: {mapper}"));
    ended.says("input:   in, bytes 0-4").says("host:").says("    100\n    KeyError: b");
    place.assert_holds(&["in"]);
}

#[test]
fn any_stage_of_a_pipeline_can_fail_the_task() {
    let place = Place::with_input(numbers(100_000));
    place.run(&["--map", "cat | false | cat"]).fails_with("stage 2 of the command (false) exited with status 1");
    place.run(&["--reduce", "false | grep x"]).fails_with("reduce task 0 failed: stage 1");
    place.run(&["--map", "grep -e '[' | cat"]).fails_with("status 2");
    place.run(&["--map", "sh -c 'kill -s SEGV $$' | sleep 600"]).fails_with("SIGSEGV");
    place.run(&["--map", "no-such-program"]).fails_with("no-such-program").says("not found");
}

#[test]
fn sigpipe_and_no_match_are_not_failures() {
    let place = Place::with_input(numbers(1_000_000));
    assert_eq!(place.run(&["--map", "grep x"]).succeeds(), "");
    assert_eq!(place.run(&["--map", "grep x | cat", "--reduce", "wc -l"]).succeeds().trim(), "0");
    assert_eq!(place.run(&["--map", "env A=1 grep x"]).succeeds(), "");
    place.write("python", "head -n 1; echo 'BrokenPipeError: [Errno 32] Broken pipe' >&2; exit 1");
    assert_eq!(place.run(&["--reduce", "sh python | head -n 1"]).succeeds(), "0000000\n");
    place.run(&["--reduce", "sh python | cat"]).fails_with("stage 1");
    assert_eq!(place.run(&["--reduce", "cat | head -n 1"]).succeeds(), "0000000\n");
    place.run(&["--map", "cat | sh -c 'kill -s PIPE $$'"]).fails_with("stage 2").says("SIGPIPE");
    place.run(&["--map", "sh -c 'head -n 1; exit 141'"]).fails_with("status 141");
    for command in ["cat | sh -c 'exit 141'; :", "cat | cat; sh -c 'exit 141'", "grep 1; sh -c 'exit 141'"] {
        place.run(&["--map", command]).fails_with("status 141");
    }
    for command in ["set -o pipefail; yes | head -n 1", "{ yes | cat; } | head -n 1"] {
        assert_eq!(place.run(&["--no-split", "--map", command]).succeeds(), "y\n");
    }
}

#[test]
#[ignore = "needs bash"]
fn pipelines_inside_shell_syntax_follow_the_same_rules() {
    let place = Place::with_input(numbers(500_000));
    let failing =
        ["cd .; false | cat", "false | cat; cat", "(false | cat)", "{ false | cat; } | cat", "A=1 false | grep x"];
    for mapper in failing.into_iter().chain(["for n in 1; do false | cat; done", "false | cat && true # note"]) {
        place.run(&["--map", mapper]).fails_with("exited with status 1");
    }
    for mapper in ["cat | false; true", "x=$(false | cat); echo $x", "cat <(false | cat)", "set -e; grep x >t; echo on"]
    {
        place.run(&["--map", mapper]).fails_with("exited with status 1");
    }
    place.run(&["--map", "f() { false | cat; }; f"]).fails_with("exited with status 1");
    let passing = [
        ("f() { grep x | wc -l; }; f", "0\n"),
        ("set -e; grep x | cat; echo on", "on\n"),
        ("x=$(cat | grep -c x); if echo | false; then :; fi; echo $x", "0\n"),
        ("cd . && grep x", ""),
        ("LC_ALL=C grep x | cat", ""),
        ("true; cat | head -n 1", "0000000\n"),
        ("if cat | grep -q 0; then echo yes; fi", "yes\n"),
        ("grep x | wc -l && echo next", "0\nnext\n"),
        ("grep -q x; echo $?", "1\n"),
        ("{ false || true; } | cat; false; echo $_", "false\n"),
        ("cat | false || echo handled", "handled\n"),
        ("head -n 2 | while read -r n; do echo $'<'$n; done", "<0000000\n<0000001\n"),
    ];
    for (mapper, expected) in passing {
        assert_eq!(place.run(&["--no-split", "--map", mapper]).succeeds(), expected, "{mapper}");
    }
}

#[test]
fn unread_input_passes_and_is_measured() {
    let place = Place::with_input(numbers(1 << 18));
    assert_eq!(place.run(&["--map", "echo done"]).says("leaving 2.0 MiB of their input unread").succeeds(), "done\n");
    assert_eq!(place.run(&["--map", "cat", "--reduce", "cat >/dev/null"]).stderr(), "");
}

#[test]
fn no_order_of_reads_and_writes_deadlocks() {
    let place = Place::with_input(numbers(400_000));
    for command in ["cat in; cat in >&2; cat >/dev/null", "exec 2>&-; cat >copy; cat copy"] {
        for option in ["--map", "--combine", "--reduce"] {
            assert!(place.run(&[option, command]).succeeds() == numbers(400_000), "{option} {command}");
        }
    }
}

#[test]
fn the_reducer_runs_for_every_partition_and_the_mapper_for_every_file() {
    let place = Place::with_input("");
    assert_eq!(place.run(&["--reduce", "echo $mapreduce_task_partition", "--reducers", "3"]).succeeds(), "0\n1\n2\n");
    assert_eq!(place.run(&["--map", "printf x", "--reducers", "0"]).succeeds(), "x");
    place.run(&["--reduce", "cat", "--reducers", "0"]).fails_with("would never run");
    place.run(&["--reduce", "cat", "-Dnone=0", "-Dmapreduce.job.reduces=${none}"]).fails_with("would never run");
}

#[test]
fn a_task_runs_once_unless_attempts_are_set() {
    let place = Place::with_input("a\n");
    let flaky =
        "cat; echo reporter:counter:mine,runs,1 >&2; case $mapreduce_task_attempt_id in *_2) ;; *) exit 1;; esac";
    place.run(&["--map", flaky]).fails_with("map task 0 failed: ");
    place.run(&["--map", flaky, "-D", "mapreduce.map.maxattempts=2"]).fails_with("failed on attempt 2");
    let ended = place.run(&[
        "--map",
        flaky,
        "--reduce",
        flaky,
        "-Dmapred.map.max.attempts=3",
        "-Dmapred.reduce.max.attempts=3",
    ]);
    assert_eq!(ended.says("it will be tried again").says("mine: runs = 2").succeeds(), "a\n");
}

#[test]
fn a_time_out_stops_a_silent_command_but_not_one_that_reports() {
    let place = Place::with_input("a\n");
    let ended = place.run(&["--map", "echo stuck >&2; sleep 600", "-D", "mapreduce.task.timeout=1000"]);
    ended.fails_with("timed out").says("command: echo stuck").says("ended with:\n    stuck");
    let talker = "for n in 1 2 3 4 5 6 7 8 9 0 1 2 3 4 5; do echo reporter:status:$n >&2; sleep 0.2; done; cat";
    assert_eq!(place.run(&["--map", talker, "-D", "mapreduce.task.timeout=2000"]).succeeds(), "a\n");
}

#[test]
fn commands_run_where_the_user_is_with_byte_collation() {
    let place = Place::with_input("a\n");
    place.write("beside", "here\n");
    place.write_script("plain", "cat beside; echo \"[$LC_ALL] $LC_COLLATE $LC_CTYPE $TZ\"");
    let ended = place.shell("LC_ALL=POSIX TZ=UTC+3 \"$MAPMILL\" run -i in --map ./plain --reducers 0");
    assert_eq!(ended.succeeds(), "here\n[] C POSIX UTC+3\n");
}

#[test]
fn a_shipped_file_opens_by_its_name() {
    let place = Place::with_input("a\n");
    place.write("deep/table", "shipped\n");
    assert_eq!(place.run(&["--file", "deep/table", "--map", "cat table in"]).succeeds(), "a\nshipped\n");
    place.run(&["--file", "deep/table", "--map", "mkdir made; cp table made/copy"]).succeeds();
    assert_eq!(place.read("made/copy"), "shipped\n");
    assert_eq!(place.run(&["-i", "t*", "--file", "deep/table"]).fails_with("matches 0 files").0.status.code(), Some(1));
    place.write("deep/in", "another\n");
    place.run(&["--file", "deep/in"]).fails_with("deep/in to commands as ./in: File exists");
    place.run(&["--file", "absent"]).fails_with("cannot ship absent");
    place.assert_holds(&["deep", "in", "made"]);
}

#[test]
fn jobs_share_the_link_to_a_shipped_file_and_a_sweep_takes_a_dead_jobs() {
    let place = Place::with_input("a\n");
    place.write("deep/table", "shipped\n");
    let inner = "\"$MAPMILL\" run -i in --file deep/table --map 'cat table'; cat table";
    assert_eq!(place.run(&["--file", "deep/table", "--map", inner]).succeeds(), "shipped\nshipped\n");
    place.assert_holds(&["deep", "in"]);

    place.run(&["--file", "deep/table", "--map", "kill -s KILL $PPID"]);
    assert!(place.path("table").exists());
    place.run(&[]).succeeds();
    place.assert_holds(&["deep", "in"]);
}

#[test]
fn a_script_that_cannot_start_says_why() {
    let place = Place::with_input("a\n");
    place.write_script("windows", "#!/bin/sh\r\ncat\r\n");
    place.write_script("orphan", "#!/no/such/python\n");
    place.run(&["--map", "./windows"]).fails_with("Windows line ends");
    place.run(&["--map", "./orphan"]).fails_with("its interpreter, /no/such/python, does not exist");
}
