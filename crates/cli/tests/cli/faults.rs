//! Whatever happens on one machine, a job gives its whole output, or an error and none.

use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use crate::place::{MAPMILL, Place, eventually, numbers};
use crate::streaming::stream;

#[test]
fn a_signal_at_any_moment_leaves_all_or_nothing_and_no_process() {
    let (place, mut random) = (Place::with_input(numbers(100_000)), fastrand::Rng::with_seed(5));
    // Every command has this name, which is the test's own.
    let name = place.path("..").canonicalize().unwrap().file_name().unwrap().to_str().unwrap().replace('.', "");
    place.shell(&format!("ln -s \"$(command -v sh)\" ../{name}")).succeeds();
    let command = format!("../{name} -c 'cat; :'");
    let job =
        ["run", "-i", "in", "-o", "out", "--map", &command, "--reduce", &command, "--reducers", "3", "--memory=256K"];
    let started = Instant::now();
    place.mapmill(&job).succeeds();
    let (span, mut outcomes) = (started.elapsed(), [0; 2]);
    place.shell("mv out whole").succeeds();
    while outcomes.iter().sum::<u32>() < 60 || outcomes.contains(&0) {
        let mut child = place.command(MAPMILL, &job).stderr(std::process::Stdio::null()).spawn().unwrap();
        std::thread::sleep(span.mul_f64(random.f64().powi(2) * 3.0));
        kill_process(Pid::from_child(&child), [Signal::KILL, Signal::TERM][random.usize(..2)]).unwrap();
        let (status, is_there) = (child.wait().unwrap(), place.path("out").exists());
        assert!(is_there || !status.success());
        outcomes[usize::from(is_there)] += 1;
        place.shell("[ ! -e out ] || { diff -r out whole && rm -r out; }").succeeds();
        eventually(|| !place.shell("cat /proc/[0-9]*/comm 2>&1; :").succeeds().contains(&name));
    }
    place.mapmill(&job).succeeds();
    place.assert_holds(&["in", "out", "whole"]);
}

#[test]
fn with_few_file_descriptors_a_job_succeeds_or_says_so() {
    let (place, mut outcomes) = (Place::with_input(numbers(50_000)), [0; 2]);
    for limit in 5..100 {
        let job = "run -i in -o out --map cat --reduce cat --memory 64K -j 2";
        let ended = place.shell(&format!("ulimit -n {limit}; exec \"$MAPMILL\" {job}"));
        match ended.0.status.success() {
            true => assert!(place.shell("cat out/part-00000; rm -r out").succeeds() == numbers(50_000)),
            false => assert!(!ended.says("Too many open files").stderr().contains("panicked"), "{}", ended.stderr()),
        }
        assert!(!place.path("out").exists());
        outcomes[usize::from(ended.0.status.success())] += 1;
    }
    assert!(!outcomes.contains(&0));
    place.assert_holds(&["in"]);
}

#[test]
fn an_input_that_is_rewritten_during_the_job_fails_it() {
    let place = Place::with_input(numbers(1000));
    let options = ["-o", "out", "-j", "1", "-Dmapred.max.split.size=4000"];
    place
        .run(&[&options[..], &["--map", "cat; printf X | dd of=in conv=notrunc 2>/dev/null"]].concat())
        .fails_with("changed");
    place.assert_holds(&["in"]);
}

#[test]
fn a_time_out_says_whether_the_command_was_busy_or_blocked() {
    for (command, state) in [("sleep 100", "is blocked"), ("(while :; do :; done); :", "is busy")] {
        Place::with_input("a\n").run(&["--map", command, "-Dmapreduce.task.timeout=1500"]).fails_with(state);
    }
}

#[test]
fn a_straggler_loses_to_its_backup_and_its_records_count_once() {
    let place = Place::with_input(numbers(4));
    let mapper = "case $mapreduce_task_attempt_id in *_m_000000_0) cat; sleep 40; exit 1;; esac; cat";
    let options = ["--reducers", "0", "-j", "2", "-Dmapred.max.split.size=16", "-Dmapreduce.map.speculative=true"];
    assert_eq!(place.run(&[&options[..], &["--map", mapper]].concat()).succeeds(), numbers(4));
    place.assert_holds(&["in"]);
}

#[test]
fn a_job_goes_on_without_the_share_of_maps_that_may_fail_and_names_them() {
    let place = Place::new();
    ["1", "2", "3", "bad"].iter().for_each(|name| place.write(format!("in/{name}"), format!("{name}\n")));
    stream(&place, &["-mapper", "grep -v bad", "-Dmapred.max.map.failures.percent=24"]).fails_with("in/bad");
    stream(&place, &["-mapper", "grep -v bad", "-Dmapred.max.map.failures.percent=25"]).says("lacks a task").succeeds();
    assert_eq!(place.read("out/part-00000"), "1\t\n2\t\n3\t\n");
}

#[test]
fn an_archive_cannot_unpack_outside_its_directory_or_without_bound() {
    let place = Place::with_input("a\n");
    let make = "echo new >victim; truncate -s 2G huge; tar czSf huge.tgz huge; rm huge
                tar cPf up.tar ../work/victim; ln -s \"$PWD\" link; tar cf link.tar link link/victim
                rm link; echo old >victim";
    place.shell(make).succeeds();
    stream(&place, &["-mapper", "cat", "-archives", "huge.tgz"]).fails_with("more than the limit of 1024 MiB");
    stream(&place, &["-mapper", "cat", "-archives", "link.tar"]).fails_with("link.tar");
    stream(&place, &["-mapper", "cat", "-archives", "up.tar"]).succeeds();
    assert_eq!(place.read("victim"), "old\n");
    place.assert_holds(&["huge.tgz", "in", "link.tar", "out", "up.tar", "victim"]);
}
