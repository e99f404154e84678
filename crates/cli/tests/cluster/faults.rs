//! Each fault strikes a running job, whose output is then that of a run without it.

use crate::cluster::{Cluster, MASTER, NO_BACKUPS, NODES, blocks, json, names_in, resource_manager, staging_area};
use crate::history::status;
use crate::place::eventually;
use crate::victim::{LAST_MAP, Outage, Victim, assert_says, kill_master_command, state_directory};

fn job_files(application: &str) -> Vec<String> {
    names_in(&format!("{}/{}", staging_area(), application.replace("application", "job")))
}

#[test]
#[ignore = "needs the test cluster"]
fn a_killed_worker_costs_one_attempt() {
    let job = Victim::start(LAST_MAP, NO_BACKUPS);
    let (host, worker) = job.place_of("m_000005_0");
    job.shell(&format!("kill -KILL {worker}"));
    assert_ne!(job.place_of("m_000005_1").0, host);
    assert_says(&job.finish(), &["Failed map tasks=1\n", "Launched map tasks=7\n"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_frozen_worker_times_out() {
    let job = Victim::start(LAST_MAP, &format!("{NO_BACKUPS} -Dmapreduce.task.timeout=6000"));
    job.shell(&format!("kill -STOP {}", job.place_of("m_000005_0").1));
    job.place_of("m_000005_1");
    assert_says(&job.finish(), &["its container has not answered", "Failed map tasks=1\n"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_straggler_loses_to_its_backup_by_default() {
    let job = Victim::start("m_000005_0", "");
    job.place_of("r_000000_0");
    assert_says(&job.finish(), &["Killed map tasks=1\n", "Launched map tasks=7\n"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn damaged_and_missing_map_output_is_made_again() {
    let job = Victim::start(LAST_MAP, NO_BACKUPS);
    let (data, id) = (state_directory(&job.cluster), job.application.replace("application", "attempt"));
    let output = |map| format!("$(find '{}' -name {id}_m_00000{map}_0 -path '*/output/*')", data.display());
    job.shell(&format!("printf XX | dd of={}/file.out bs=1 seek=40 conv=notrunc; rm -r {}", output(0), output(1)));
    assert_says(&job.finish(), &["is damaged", "Maps whose output was lost=2\n", "Launched map tasks=8\n"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_node_dies_with_its_map_output_and_its_blocks() {
    // Too large to share a node with the master. Reduces are smaller, so they cannot take over a map's container.
    let (job, outside) = (Victim::start(LAST_MAP, "-Dmapreduce.map.memory.mb=4096"), Cluster::new());
    let host = job.place_of("m_000000_0").0;
    let outage = Outage::of(&outside, format!("NodeManager-{host} DataNode-{host}"));
    let log = job.finish();
    drop(outage);
    assert_says(&log, &["will be made again", "Maps whose output was lost="]);
    assert!(!log.contains("cannot write"), "{log}");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_new_master_keeps_the_finished_maps() {
    let job = Victim::start(LAST_MAP, NO_BACKUPS);
    let tasks = || status(&job.cluster, &job.application)["tasks"].as_array().cloned().unwrap_or_default();
    eventually(|| tasks().iter().filter(|task| task["state"] == "succeeded").count() == 5);
    // The journal can have an outcome one round after the log does, and each round ends with a new file of progress.
    for _ in 0..2 {
        let latest = || job_files(&job.application).into_iter().filter(|it| it.starts_with("mapmill.progress")).max();
        let before = latest();
        eventually(|| latest() > before);
    }
    job.shell(&kill_master_command(&job.cluster, &job.application));
    job.place_of("m_000005_1000");
    assert_says(&job.finish(), &["taken over with 5 tasks done", "Launched map tasks=1\n"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_new_master_finishes_a_commit_that_was_cut_short() {
    assert!((0..4).any(|_| cuts_a_commit_short()), "each commit was over too soon");
}

/// The job must give its whole output either way.
fn cuts_a_commit_short() -> bool {
    let cluster = Cluster::with_input(blocks(8), 4096);
    let job = "mapmill run -i $H/in --overwrite --reduce";
    cluster.shell("mapmill run -i $H/in -o $H/out --on local").succeeds();
    // Each of these directories takes a rename of its own.
    let script =
        "until [ -e $1/go ] || [ ! -d $1 ]; do sleep 0.1; done; cat; cd $mapreduce_task_output_dir; mkdir $(seq 1000)";
    cluster.place.write("go.sh", script);
    let mut client = cluster.spawn(&format!("{job} \"sh go.sh $PWD\" -o $H/out"));
    let running = || resource_manager("apps?states=RUNNING")["apps"]["app"][0]["id"].as_str().map(String::from);
    eventually(|| running().is_some());
    let application = running().unwrap();
    let kill = kill_master_command(&cluster, &application);
    cluster.place.write("go", "");
    let is_published = || cluster.list("out") != ["_SUCCESS", "part-00000"];
    eventually(|| job_files(&application).iter().any(|name| name == "mapmill.commit") || is_published());
    let is_cut_short = cluster.place.shell(&kill).0.status.success() && !is_published();
    assert!(client.wait().unwrap().success(), "{}", cluster.place.read("log"));
    if is_cut_short {
        assert_says(&cluster.place.read("log"), &["a new one is finishing its commit"]);
    }
    assert!(cluster.read("out/part-00000") == blocks(8));
    assert_eq!(cluster.list("out").len(), 1002);
    cluster.assert_holds(&["in", "out"]);
    is_cut_short
}

#[test]
#[ignore = "needs the test cluster"]
fn a_job_rides_out_a_restart_of_the_resource_manager() {
    let job = Victim::start(LAST_MAP, NO_BACKUPS);
    let started = || json(&format!("http://{MASTER}:8088/ws/v1/cluster/info"))["clusterInfo"]["startedOn"].take();
    let before = started();
    drop(Outage::of(&job.cluster, format!("ResourceManager-{MASTER}")));
    assert_ne!(started(), before);
    eventually(|| resource_manager("metrics")["clusterMetrics"]["activeNodes"] == NODES.len());
    let log = job.finish();
    assert!(log.contains("Launched map tasks=6\n") && !log.contains("master was lost"), "{log}");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_node_on_which_tasks_keep_failing_is_set_aside() {
    let cluster = Cluster::with_input(blocks(24), 512);
    // The other nodes wait, so that the bad one gets its tasks wherever the blocks are.
    let script = format!(
        "#!/bin/sh\nif [ $NM_HOST = {} ]; then touch $1/$mapreduce_task_id; exit 1; fi\n\
         until [ $(ls $1 | wc -l) -ge 3 ]; do sleep 0.1; done; cat",
        NODES[1]
    );
    cluster.place.write_script("picky.sh", &script);
    let ended =
        cluster.shell("mkdir failed; mapmill streaming -input $H/in -output $H/out -mapper \"picky.sh $PWD/failed\"");
    ended.says(&format!("{} is set aside", NODES[1])).succeeds();
    assert_eq!(cluster.read("out/part-00000"), blocks(24).replace('\n', "\t\n"));
}
