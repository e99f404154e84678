//! No process or file outlives a job, however it ends.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::place::{MAPMILL, Place, eventually};

/// Leaves a grandchild that ignores polite signals, and says who it and its parent are.
const LINGER: &str = "trap '' HUP INT TERM; sleep 600 >/dev/null 2>&1 & echo $$,$! >pids.new; mv pids.new pids";

fn start_stuck_job(place: &Place, in_processes: bool) -> Child {
    let (mapper, mode) = (format!("{LINGER}; wait"), format!("-Dmapmill.worker.processes={in_processes}"));
    let job = place.command(MAPMILL, &["run", "-i", "in", "-o", "out", "--map", &mapper, &mode]).spawn().unwrap();
    eventually(|| place.path("pids").exists());
    job
}

fn assert_children_die(place: &Place) {
    for pid in place.read("pids").trim().split(',') {
        // A zombie is dead: it only waits for init.
        let state = || place.command("ps", &["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        eventually(|| matches!(state().trim_ascii(), [] | [b'Z', ..]));
    }
}

fn send(job: &mut Child, signal: Signal) {
    kill_process(Pid::from_child(job), signal).unwrap();
    assert_eq!(job.wait().unwrap().signal(), Some(signal.as_raw()));
}

#[test]
fn a_signal_ends_the_job_its_children_and_its_files() {
    for in_processes in [false, true] {
        let place = Place::with_input("a\n");
        send(&mut start_stuck_job(&place, in_processes), Signal::TERM);
        assert_children_die(&place);
        place.assert_holds(&["in", "pids"]);
    }
}

#[test]
fn a_signal_while_input_is_being_spooled_leaves_nothing() {
    let place = Place::new();
    let mut job = place.command(MAPMILL, &["run", "-i", "-", "-o", "out"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open_stdin = job.stdin.take();
    eventually(|| !place.list("").is_empty());
    send(&mut job, Signal::TERM);
    place.assert_holds(&[]);
}

#[test]
fn a_signal_before_the_job_starts_removes_the_link_to_a_shipped_file() {
    let place = Place::new();
    place.write("deep/table", "");
    let mut job =
        place.command(MAPMILL, &["run", "-i", "-", "--file", "deep/table"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open_stdin = job.stdin.take();
    eventually(|| place.path("table").exists());
    send(&mut job, Signal::TERM);
    place.assert_holds(&["deep"]);
}

#[test]
fn after_kill_9_children_die_and_the_next_run_sweeps_up() {
    for in_processes in [false, true] {
        let place = Place::with_input("a\n");
        let mut job = start_stuck_job(&place, in_processes);
        let while_live = (place.list(""), place.list("../scratch"));
        place.run(&[]).succeeds();
        assert_eq!((place.list(""), place.list("../scratch")), while_live);

        send(&mut job, Signal::KILL);
        assert_children_die(&place);
        assert_eq!((while_live.0.len(), place.list("../scratch").len()), (3, 1));
        place.run(&[]).succeeds();
        place.assert_holds(&["in", "pids"]);
    }
}

#[test]
#[ignore = "needs setsid and timeout"]
fn children_that_leave_their_process_group_die_too() {
    for signal in [Signal::TERM, Signal::KILL] {
        let place = Place::with_input("a\n");
        place.write("escape", format!("setsid sleep 600 & pids=$!,; {}; wait", LINGER.replace("echo ", "echo $pids")));
        let mut job = place.command(MAPMILL, &["run", "-i", "in", "--map", "timeout 600 sh escape"]).spawn().unwrap();
        eventually(|| place.path("pids").exists());
        send(&mut job, signal);
        assert_children_die(&place);
    }
}

#[test]
fn what_a_command_leaves_running_ends_with_the_job() {
    for (ending, succeeds) in [("cat", true), ("sleep 600 & exit 1", false)] {
        let place = Place::with_input("a\n");
        assert_eq!(place.run(&["--map", &format!("{LINGER}; {ending}")]).0.status.success(), succeeds);
        assert_children_die(&place);
        place.assert_holds(&["in", "pids"]);
    }
}
