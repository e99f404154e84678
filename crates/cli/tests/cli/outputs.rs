//! The output directory appears whole or not at all, and never at the cost of what was there.

use std::process::Stdio;

use crate::place::{Ended, MAPMILL, Place, eventually, numbers};

#[test]
fn output_appears_with_its_parents_and_side_files() {
    let place = Place::with_input("a\n");
    let reducer = "test ! -e new && cat && echo side >\"$mapreduce_task_output_dir/note\"";
    place.run(&["-o", "new/out/", "--reduce", reducer]).succeeds();
    assert_eq!(place.list("new/out"), ["_SUCCESS", "note", "part-00000"]);
    place.assert_holds(&["in", "new"]);
    place
        .run(&["-o", "twice", "--reduce", ": >\"$mapreduce_task_output_dir/note\"", "--reducers", "2"])
        .fails_with("two tasks wrote");
    place
        .run(&["-o", "over", "--reduce", "cat; echo side >\"$mapreduce_task_output_dir/part-00000\""])
        .fails_with("over/part-00000: the task has written another file of that name");
    place.assert_holds(&["in", "new"]);
}

#[test]
fn a_target_that_cannot_be_published_to_is_refused_before_any_task_runs() {
    let place = Place::with_input("a\n");
    std::fs::create_dir(place.path("empty")).unwrap();
    for (target, cause) in
        [("empty", "empty already exists"), ("in", "in already exists"), (".", "exists"), ("in/out", "in/out")]
    {
        place.run(&["-o", target, "--map", "tee ran"]).fails_with(cause);
        place.assert_holds(&["empty", "in"]);
    }
}

#[test]
fn of_two_jobs_racing_for_one_output_the_later_fails() {
    let place = Place::with_input("a\n");
    let mapper = ": >started; until [ -e out ]; do sleep 0.05; done; echo slow";
    let slow =
        place.command(MAPMILL, &["run", "-i", "in", "-o", "out", "--map", mapper]).stderr(Stdio::piped()).spawn();
    eventually(|| place.path("started").exists());
    place.run(&["-o", "out"]).succeeds();
    Ended(slow.unwrap().wait_with_output().unwrap()).fails_with("out already exists");
    assert_eq!(place.read("out/part-00000"), "a\n");
    place.assert_holds(&["in", "out", "started"]);
}

#[test]
fn overwrite_replaces_only_a_jobs_output_and_only_on_success() {
    let place = Place::with_input("a\n");
    let overwrite = |arguments: &[&str]| place.run(&[&["-o", "out", "--overwrite"], arguments].concat());
    overwrite(&["--reducers", "2"]).succeeds();
    overwrite(&["--map", "false"]).fails_with("status 1");
    overwrite(&["-i", "out"]).fails_with("it holds the input out/part-00000");
    assert_eq!(place.list("out"), ["_SUCCESS", "part-00000", "part-00001"]);

    overwrite(&["--map", "echo new"]).succeeds();
    assert_eq!(place.list("out"), ["_SUCCESS", "part-00000"]);
    for _before_and_during_the_job in 0..2 {
        overwrite(&["--map", "echo mine >out/notes"]).fails_with("notes is not a job's product");
    }
    assert_eq!([place.read("out/part-00000"), place.read("out/notes")], ["new\n", "mine\n"]);
    place.assert_holds(&["in", "out"]);
}

#[test]
fn a_write_that_fails_is_named_and_leaves_nothing() {
    let place = Place::with_input(numbers(300_000));
    let limited = |options| place.shell(&format!("ulimit -f 100; exec \"$MAPMILL\" run -i in -o out {options}"));
    limited("--reduce cat").fails_with("cannot write out/part-00000");
    limited("--memory 1M").fails_with("cannot write a spill file in");
    place.assert_holds(&["in"]);
}

#[test]
fn a_large_part_that_cannot_be_written_to_its_very_end_fails_the_job() {
    let place = Place::with_input("a\n");
    // `ulimit` counts in 512 bytes.
    for (blocks, bytes) in [(40_000, 50_000_000), (45_056, 45_056 * 512 + 1)] {
        let job = format!("run -i in -o out --reduce 'yes | head -c {bytes}'");
        let ended = place.shell(&format!("ulimit -f {blocks}; exec \"$MAPMILL\" {job}"));
        ended.fails_with("cannot write out/part-00000: File too large");
        place.assert_holds(&["in"]);
    }
}

#[test]
#[ignore = "needs unshare, and the right to mount"]
fn a_full_disk_is_named_and_leaves_nothing() {
    let place = Place::with_input(numbers(300_000));
    std::fs::create_dir(place.path("small")).unwrap();
    for options in
        ["run -i in -o small/out", "example sort in out --scratch small --memory 1M", "run -i - --scratch small <in"]
    {
        let script = format!(
            "mount -t tmpfs -o size=200k none small || exit; \"$MAPMILL\" {options}; s=$?; ls -A small; exit $s"
        );
        Ended(place.command("unshare", &["-rm", "sh", "-c", &script]).output().unwrap())
            .fails_with("No space left on device");
        place.assert_holds(&["in", "small"]);
    }
}

/// Runs a job under strace, and gives the calls that it traced.
fn traced(place: &Place, strace_options: &str, job_options: &str) -> Vec<String> {
    place
        .shell(&format!("strace -f -y -o ../trace {strace_options} \"$MAPMILL\" run -i in -o out {job_options}"))
        .succeeds();
    place.read("../trace").lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs strace"]
fn output_is_synced_before_it_is_published_and_its_parent_after() {
    let calls = traced(&Place::with_input("a\n"), "-e trace=fsync,renameat2", "");
    let steps = ["/part-00000>", "/output>", "/work/out\", RENAME_NOREPLACE", "/work>"];
    let position = |step: &str| {
        calls.iter().position(|call| call.contains(step) && (call.contains("fsync(") || step.contains("RENAME")))
    };
    assert!(steps.map(|step| position(step).unwrap()).is_sorted(), "{calls:#?}");
}

#[test]
#[ignore = "needs strace"]
fn output_is_published_and_replaced_where_renames_take_no_flags_as_on_nfs() {
    let place = Place::with_input("a\n");
    for (options, expected) in [("", "a\n"), ("--overwrite --map 'echo b'", "b\n")] {
        let calls = traced(&place, "-e trace=renameat2 -e inject=renameat2:error=EINVAL", options);
        assert!(calls.iter().any(|call| call.contains("INJECTED")));
        assert_eq!(place.read("out/part-00000"), expected);
        place.assert_holds(&["in", "out"]);
    }
}

#[test]
#[ignore = "needs /dev/shm to be a tmpfs, and /tmp or /var/tmp to be a disk"]
fn scratch_does_not_default_to_a_tmpfs() {
    let place = Place::with_input("a\n");
    let script = "TMPDIR=/dev/shm \"$MAPMILL\" run -i in --map 'printenv mapreduce_task_output_dir'";
    let directory = place.shell(script).succeeds();
    assert!(directory.starts_with("/tmp/") || directory.starts_with("/var/tmp/"), "{directory}");
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let place = Place::with_input(numbers(300_000));
    let ended = place.shell("\"$MAPMILL\" run -i in | head -n 1");
    assert_eq!((ended.succeeds(), ended.stderr()), ("0000000\n".into(), String::new()));
    place.assert_holds(&["in"]);
}

#[test]
fn overwrite_spares_the_outputs_of_other_jobs_below_its_target() {
    let place = Place::with_input("a\n");
    place.run(&["-o", "results/jan"]).succeeds();
    place.run(&["-o", "results/", "--overwrite"]).fails_with("results/jan/ is another job's output");
    assert_eq!(place.read("results/jan/part-00000"), "a\n");
}

#[test]
fn what_replaces_a_private_directory_or_file_is_private() {
    let place = Place::with_input("a\n");
    let script = r#"umask 022; mkdir -m 710 out; : >copy; chmod 600 copy
                    "$MAPMILL" run -i in -o out --overwrite && "$MAPMILL" fs -put -f in copy && ls -ld copy out | cut -c-10"#;
    assert_eq!(place.shell(script).succeeds(), "-rw-------\ndrwx--x---\n");
    assert_eq!([place.read("copy"), place.read("out/part-00000")], ["a\n"; 2]);
}

#[test]
fn a_side_file_that_is_written_in_the_background_is_waited_for() {
    let place = Place::with_input("a\n");
    let mapper = "(until [ -e go ]; do sleep 0.1; done; echo late) >\"$mapreduce_task_output_dir/side\" & cat";
    let mut job = place.command(MAPMILL, &["run", "-i", "in", "-o", "out", "--map", mapper]);
    let mut job = job.stderr(std::fs::File::create(place.path("log")).unwrap()).spawn().unwrap();
    eventually(|| place.read("log").contains("the task waits for a process that it left in the background"));
    place.write("go", "");
    assert!(job.wait().unwrap().success());
    assert_eq!(place.read("out/side"), "late\n");
}

#[test]
fn printed_parts_keep_their_lines_apart_and_their_binary_data_whole() {
    let place = Place::with_input("a\nb\n");
    let run = |reducers| place.run(&["--reducers", reducers, "--reduce", "tr -d '\\n'"]).succeeds();
    assert_eq!((run("1"), run("2")), ("ab".into(), "a\nb\n".into()));
    assert_eq!(place.shell("\"$MAPMILL\" run -i in --reducers 2 --reduce gzip | gunzip").succeeds(), "a\nb\n");
    let bytes = place.shell(r#""$MAPMILL" run -i in --reducers 2 --reduce "printf '\377'" | wc -c"#).succeeds();
    assert_eq!(bytes.trim(), "2");
}
