//! The test cluster, seen through its own commands and REST interfaces and never through mapmill.

use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::Value;

use crate::place::{Ended, MAPMILL, Place, eventually, repository};

pub const MASTER: &str = "127.0.10.1";
pub const NODES: [&str; 3] = ["127.0.10.11", "127.0.10.12", "127.0.10.13"];
pub const NO_BACKUPS: &str = "-Dmapreduce.map.speculative=false -Dmapreduce.reduce.speculative=false";
pub const NOT_UBER: &str = "-Dmapreduce.job.ubertask.enable=false";

/// A local directory and one on HDFS. Scripts know the second as `$H`, and the binary as `mapmill`.
pub struct Cluster {
    pub place: Place,
    pub directory: String,
    prelude: String,
}

impl Cluster {
    pub fn new() -> Self {
        let environment =
            Ended(Command::new(repository().join("scripts/cluster")).arg("env").output().unwrap()).succeeds();
        let place = Place::new();
        let name = place.path("..").canonicalize().unwrap().file_name().unwrap().to_str().unwrap().replace('.', "");
        let binary = std::env::var("MAPMILL_UNDER_TEST").unwrap_or(MAPMILL.into());
        fs::create_dir(place.path("../bin")).unwrap();
        std::os::unix::fs::symlink(binary, place.path("../bin/mapmill")).unwrap();
        let prelude = format!("{environment}PATH=$PWD/../bin:$PATH H=/test/{name}\nset -e\n");
        Self { place, directory: format!("/test/{name}"), prelude }
    }

    /// With a file `$H/in`, in blocks of this size.
    pub fn with_input(bytes: impl AsRef<[u8]>, block_size: u32) -> Self {
        let cluster = Self::new();
        cluster.put("in", bytes, &format!("blocksize={block_size}"));
        cluster
    }

    pub fn shell(&self, script: &str) -> Ended {
        self.place.shell(&(self.prelude.clone() + script))
    }

    /// Starts a command that writes its standard error to `log`.
    pub fn spawn(&self, command: &str) -> Child {
        let mut shell = self.place.command("sh", &["-c", &format!("{}exec {command}", self.prelude)]);
        shell.stderr(File::create(self.place.path("log")).unwrap()).spawn().unwrap()
    }

    /// The same for a streaming job, and waits until that names its application.
    pub fn start(&self, command: &str) -> (Child, String) {
        let child = self.spawn(command);
        eventually(|| self.place.read("log").contains("The url to track"));
        (child, application_in(&self.place.read("log")))
    }

    /// Writes a file both here and under `$H`.
    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>, options: &str) {
        self.place.write(name, bytes);
        let url = webhdfs(&format!("{}/{name}", self.directory), &format!("CREATE&overwrite=true&{options}"));
        curl(&["--fail", "--upload-file", self.place.path(name).to_str().unwrap(), &url]);
    }

    pub fn read(&self, name: &str) -> String {
        // WebHDFS can redirect to a DataNode that a test has killed.
        curl(&[
            "--retry",
            "20",
            "--retry-delay",
            "1",
            "--retry-connrefused",
            "--fail",
            &webhdfs(&format!("{}/{name}", self.directory), "OPEN"),
        ])
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        names_in(&format!("{}/{name}", self.directory))
    }

    /// The name and the text of each file in a directory.
    pub fn files(&self, name: &str) -> Vec<(String, String)> {
        self.list(name).into_iter().map(|file| (file.clone(), self.read(&format!("{name}/{file}")))).collect()
    }

    /// `$H` holds just these names, no job is staged, local scratch is empty, and all containers end.
    #[track_caller]
    pub fn assert_holds(&self, names: &[&str]) {
        assert_eq!(self.list(""), names);
        assert!(!names_in(&staging_area()).iter().any(|name| name.starts_with("job_")));
        assert_eq!(self.place.list("../scratch"), [""; 0]);
        await_idle();
    }
}

/// One word of a shell command.
pub fn quoted(text: &str) -> String {
    format!("'{}' ", text.replace('\'', "'\\''"))
}

pub fn await_idle() {
    eventually(|| resource_manager("metrics")["clusterMetrics"]["containersAllocated"] == 0);
}

pub fn user() -> String {
    Ended(Command::new("id").arg("-un").output().unwrap()).succeeds().trim().into()
}

pub fn staging_area() -> String {
    format!("/tmp/hadoop-yarn/staging/{}/.staging", user())
}

pub fn curl(arguments: &[&str]) -> String {
    let mut curl = Command::new("curl");
    Ended(curl.args(["--silent", "--show-error", "--location", "--noproxy", "*"]).args(arguments).output().unwrap())
        .succeeds()
}

pub fn json(url: &str) -> Value {
    serde_json::from_str(&curl(&[url])).unwrap()
}

pub fn webhdfs(path: &str, operation: &str) -> String {
    format!("http://{MASTER}:9870/webhdfs/v1{path}?user.name={}&op={operation}", user())
}

/// What the NameNode says of each entry of a directory.
pub fn statuses_in(path: &str) -> Vec<Value> {
    json(&webhdfs(path, "LISTSTATUS"))["FileStatuses"]["FileStatus"].as_array().cloned().unwrap_or_default()
}

pub fn names_in(path: &str) -> Vec<String> {
    statuses_in(path).iter().map(|status| status["pathSuffix"].as_str().unwrap().to_owned()).collect()
}

pub fn resource_manager(path: &str) -> Value {
    json(&format!("http://{MASTER}:8088/ws/v1/cluster/{path}"))
}

pub fn report(application: &str) -> Value {
    resource_manager(&format!("apps/{application}"))["app"].take()
}

pub fn application_in(log: &str) -> String {
    let rest = log.split_once("application_").unwrap_or_else(|| panic!("no application in {log}")).1;
    format!("application_{}", rest.split(|it: char| !it.is_ascii_digit() && it != '_').next().unwrap())
}

/// The last value of a counter in a streaming job's log, or 0.
pub fn counter(ended: &Ended, name: &str) -> u64 {
    let log = ended.stderr();
    log.lines().rev().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('=')?.parse().ok()).unwrap_or(0)
}

/// So many blocks of 512 bytes, each of 64 lines.
pub fn blocks(count: u32) -> String {
    crate::place::numbers(count * 64)
}
