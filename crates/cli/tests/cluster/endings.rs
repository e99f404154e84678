//! Failures, kills and the end notification.

use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::cluster::{Cluster, NOT_UBER, application_in, await_idle, blocks, counter, report};
use crate::place::{Listener, eventually};

/// Starts a job whose maps wait for ever, and returns once one is running.
fn start_stuck(cluster: &Cluster, options: &str) -> (Child, String) {
    cluster.place.write_script("stuck.sh", "#!/bin/sh\necho $$ > $1.new; mv $1.new $1; exec sleep 600");
    let _ = std::fs::remove_file(cluster.place.path("pid"));
    let started = cluster.start(&format!(
        "mapmill streaming -input $H/in -output $H/out -mapper \"stuck.sh $PWD/pid\" -Dmapreduce.job.maps=1 {options}"
    ));
    eventually(|| cluster.place.path("pid").exists());
    started
}

fn assert_mapper_ends(cluster: &Cluster) {
    let status = format!("/proc/{}/status", cluster.place.read("pid").trim());
    eventually(|| std::fs::read_to_string(&status).map_or(true, |status| status.contains("zombie")));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_kill_from_either_side_leaves_nothing_and_is_announced_once() {
    let cluster = Cluster::with_input("a\n", 512);
    for (killer, options) in
        [("client", ""), ("client", NOT_UBER), ("yarn", ""), ("yarn", NOT_UBER), ("yarn", "-background")]
    {
        let listener = Listener::answering(&[200]);
        let (mut client, application) = start_stuck(&cluster, &format!("{options} '{}'", listener.option()));
        match killer {
            "client" => kill_process(Pid::from_child(&client), Signal::TERM).unwrap(),
            _ => drop(cluster.shell(&format!("yarn application -kill {application}")).succeeds()),
        }
        let status = client.wait().unwrap();
        match (killer, options) {
            ("client", _) => assert_eq!(status.signal(), Some(Signal::TERM.as_raw())),
            (_, "-background") => {
                eventually(|| !listener.requests().is_empty());
                // What the master had no time for, the next job does.
                await_idle();
                cluster.shell("mapmill run -i $H/in --map 'sleep 1'").succeeds();
                assert!(cluster.shell(&format!("mapmill job status {application}")).succeeds().contains(": killed\n"));
            }
            _ => assert!(status.code() == Some(1) && cluster.place.read("log").contains("failed with state KILLED")),
        }
        assert_eq!(report(&application)["finalStatus"], "KILLED");
        cluster.assert_holds(&["in"]);
        assert_mapper_ends(&cluster);
        assert_eq!(listener.requests(), [format!("/{}/KILLED", application.replace("application", "job"))]);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn the_master_retries_the_notification_and_then_the_client_exits() {
    let cluster = Cluster::with_input("a\n", 512);
    let listener = Listener::answering(&[500, 200]);
    let options = format!("'{}' -Dmapreduce.job.end-notification.retry.attempts=3", listener.option());
    let ended = cluster.shell(&format!("mapmill streaming -input $H/in -output $H/out -mapper cat {options}"));
    let job = application_in(&ended.stderr()).replace("application", "job");
    assert_eq!(listener.requests(), vec![format!("/{job}/SUCCEEDED"); 2]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_task_is_tried_four_times_and_its_failure_explains_itself() {
    let (cluster, listener) = (Cluster::with_input(blocks(1), 512), Listener::answering(&[200]));
    let job = format!("mapmill streaming -input $H/in -output $H/out -Dmapreduce.job.maps=1 {NOT_UBER}");
    let ended =
        cluster.shell(&format!("{job} -mapper 'sh -c \"echo out of cheese >&2; exit 3\"' '{}'", listener.option()));
    ended.fails_with("map task 0 failed on attempt 4: the command exited with status 3").says("out of cheese");
    ended
        .says(&format!("input:   hdfs://127.0.10.1:8020{}/in, bytes 0-512", cluster.directory))
        .says("host:    127.0.10.1");
    let found = report(&application_in(&ended.stderr()));
    assert!(found["finalStatus"] == "FAILED" && found["diagnostics"].as_str().unwrap().contains("out of cheese"));
    assert!(matches!(&listener.requests()[..], [request] if request.ends_with("/FAILED")));
    cluster
        .shell(&format!("{job} -mapper no-such-program -Dmapreduce.map.maxattempts=1"))
        .fails_with("cannot find the program `no-such-program`");
    cluster.assert_holds(&["in"]);

    cluster
        .place
        .write_script("crash.sh", "#!/bin/sh\ncase $mapreduce_task_attempt_id in *_0) kill -9 $PPID;; esac; cat");
    let ended = cluster.shell(&format!("{job} -mapper crash.sh"));
    assert_eq!(counter(ended.says("137"), "Failed map tasks"), 1);
    assert_eq!(cluster.read("out/part-00000"), blocks(1).replace('\n', "\t\n"));
}

#[test]
#[ignore = "needs the test cluster"]
fn the_next_job_sweeps_up_after_a_client_and_a_master_that_were_killed_outright() {
    let cluster = Cluster::with_input("a\n", 512);
    let (mut client, application) = start_stuck(&cluster, "-Dmapreduce.am.max-attempts=1");
    client.kill().and_then(|()| client.wait()).unwrap();
    cluster.shell("kill -9 $(ps -o ppid= -p $(cat pid))").succeeds();
    eventually(|| report(&application)["state"] == "FAILED");
    assert_eq!(cluster.list("").len(), 2);
    cluster.shell("mapmill run -i $H/in").succeeds();
    cluster.assert_holds(&["in"]);
    assert_mapper_ends(&cluster);
}
