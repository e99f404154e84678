//! A job that waits for a fault, and ways to strike it.

use std::path::PathBuf;
use std::process::Child;

use crate::cluster::{Cluster, NOT_UBER, blocks, resource_manager};
use crate::place::{eventually, repository};

/// Each attempt notes its host and its worker, and waits while there is a file `hold-TASK` or `hold-ATTEMPT`.
/// It reports meanwhile, so that only the fault can time it out.
const COMMAND: &str = r#"#!/bin/sh
attempt=${mapreduce_task_attempt_id#attempt_*_*_}
echo "$NM_HOST $PPID" >"$1/.$attempt" && mv "$1/.$attempt" "$1/seen/$attempt"
while [ -e "$1/hold-${attempt%_*}" ] || [ -e "$1/hold-$attempt" ]; do echo reporter:status:held >&2; sleep 0.1; done
exec cat
"#;
pub const LAST_MAP: &str = "m_000005";

/// A job of six maps and two reduces, which start only after all maps.
pub struct Victim {
    pub cluster: Cluster,
    client: Child,
    pub application: String,
}

impl Victim {
    /// Returns once five maps are done and the last one is held.
    pub fn start(hold: &str, options: &str) -> Self {
        let cluster = Cluster::with_input(blocks(6), 512);
        cluster.place.write_script("command.sh", COMMAND);
        cluster.place.shell(&format!("mkdir seen; touch hold-{hold}")).succeeds();
        let (client, application) = cluster.start(&format!(
            "mapmill streaming -input $H/in -output $H/out -mapper \"command.sh $PWD\" -reducer \"command.sh $PWD\" \
             -numReduceTasks 2 {NOT_UBER} -Dmapreduce.job.reduce.slowstart.completedmaps=1 \
             -Dmapreduce.reduce.shuffle.fetch.retry.timeout-ms=1000 {options}"
        ));
        let finished =
            format!("find '{}' -path '*/{application}/output/*.index' 2>&-; :", state_directory(&cluster).display());
        eventually(|| cluster.place.shell(&finished).succeeds().lines().count() == 5);
        Self { cluster, client, application }
    }

    /// The host and the worker's process of an attempt.
    pub fn place_of(&self, attempt: &str) -> (String, String) {
        eventually(|| self.cluster.place.path(format!("seen/{attempt}")).exists());
        let noted = self.cluster.place.read(&format!("seen/{attempt}"));
        noted.trim().split_once(' ').map(|(host, process)| (host.into(), process.into())).unwrap()
    }

    pub fn shell(&self, script: &str) {
        self.cluster.shell(script).succeeds();
    }

    /// Lets the job go on, checks its output and gives its log.
    pub fn finish(mut self) -> String {
        self.shell("rm -f hold-*");
        let (has_succeeded, log) = (self.client.wait().unwrap().success(), self.cluster.place.read("log"));
        assert!(has_succeeded && log.contains("Map input records=384\n"), "{log}");
        self.shell(
            "mapmill streaming -jt local -input $H/in -output $H/calm -mapper cat -reducer cat -numReduceTasks 2",
        );
        assert!(self.cluster.files("out") == self.cluster.files("calm"));
        self.cluster.assert_holds(&["calm", "in", "out"]);
        log
    }
}

#[track_caller]
pub fn assert_says(log: &str, texts: &[&str]) {
    assert!(texts.iter().all(|text| log.contains(text)), "{texts:?} are not all in:\n{log}");
}

/// Revives the daemons when it is dropped, so that one test's failure does not spoil the next.
pub struct Outage<'a>(&'a Cluster, String);

impl<'a> Outage<'a> {
    pub fn of(cluster: &'a Cluster, daemons: String) -> Self {
        cluster.shell(&format!("'{}/scripts/cluster' kill {daemons}", repository().display())).succeeds();
        Self(cluster, daemons)
    }
}

impl Drop for Outage<'_> {
    fn drop(&mut self) {
        self.0.shell(&format!("'{}/scripts/cluster' revive {}", repository().display(), self.1)).succeeds();
    }
}

pub fn latest_master(application: &str) -> serde_json::Value {
    let mut attempts = resource_manager(&format!("apps/{application}/appattempts"))["appAttempts"]["appAttempt"].take();
    attempts.as_array_mut().unwrap().pop().unwrap()
}

pub fn state_directory(cluster: &Cluster) -> PathBuf {
    PathBuf::from(cluster.shell("echo $HADOOP_CONF_DIR").succeeds().trim()).join("../data")
}

/// Its NodeManager keeps its process id in a file.
pub fn kill_master_command(cluster: &Cluster, application: &str) -> String {
    let container = latest_master(application)["containerId"].as_str().unwrap().to_owned();
    let search = format!("cat $(find '{}' -name {container}.pid)", state_directory(cluster).display());
    format!("kill -KILL {}", cluster.shell(&search).succeeds().trim())
}
