//! A directory to run `mapmill` in.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub const MAPMILL: &str = env!("CARGO_BIN_EXE_mapmill");

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// Holds a working directory and, beside it, the default scratch directory.
pub struct Place(tempfile::TempDir);

impl Place {
    pub fn new() -> Self {
        // Not in the system's temporary directory: were that a tmpfs, scratch would go elsewhere.
        let place = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        ["work", "scratch"].iter().for_each(|name| fs::create_dir(place.0.path().join(name)).unwrap());
        place
    }

    /// A place with a file named `in`.
    pub fn with_input(bytes: impl AsRef<[u8]>) -> Self {
        let place = Self::new();
        place.write("in", bytes);
        place
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn write_script(&self, name: &str, text: &str) {
        self.write(name, text);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    /// Any program, to run here with `$MAPMILL` set.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path("")).stdin(Stdio::null());
        command.env("TMPDIR", self.path("../scratch")).env("MAPMILL", MAPMILL).env_remove("HADOOP_CONF_DIR");
        command.env("MAPMILL_HOME", self.path("../home"));
        command
    }

    pub fn mapmill(&self, arguments: &[&str]) -> Ended {
        Ended(self.command(MAPMILL, arguments).output().unwrap())
    }

    /// `mapmill run -i in`, with more arguments.
    pub fn run(&self, arguments: &[&str]) -> Ended {
        self.mapmill(&[&["run", "-i", "in"], arguments].concat())
    }

    pub fn shell(&self, script: &str) -> Ended {
        Ended(self.command("sh", &["-c", script]).output().unwrap())
    }

    /// The working directory holds just these names, and scratch is empty.
    #[track_caller]
    pub fn assert_holds(&self, names: &[&str]) {
        assert_eq!(self.list(""), names);
        assert_eq!(self.list("../scratch"), [""; 0]);
    }
}

pub struct Ended(pub Output);

impl Ended {
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into_owned()
    }

    /// Standard output, after a success.
    #[track_caller]
    pub fn succeeds(&self) -> String {
        assert!(self.0.status.success(), "{}: {}", self.0.status, self.stderr());
        String::from_utf8_lossy(&self.0.stdout).into_owned()
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr().contains(text), "{text:?} is not in:\n{}", self.stderr());
        self
    }

    #[track_caller]
    pub fn fails_with(&self, text: &str) -> &Self {
        assert!(!self.0.status.success() && self.0.stdout.is_empty(), "{:?}", self.0);
        self.says(text)
    }
}

#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    // Only against a hang: a busy machine must not fail a test.
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn numbers(count: u32) -> String {
    (0..count).map(|number| format!("{number:07}\n")).collect()
}

/// A web server on loopback that takes end notifications.
pub struct Listener {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Listener {
    /// Answers with each of these statuses in turn, and then with the last. With 0, it never answers.
    pub fn answering(statuses: &'static [u16]) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let listener = Self { port: socket.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = Arc::clone(&listener.requests);
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for (number, mut stream) in socket.incoming().map(Result::unwrap).enumerate() {
                let head = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
                let target = head.collect::<Vec<_>>()[0].split(' ').nth(1).unwrap().to_owned();
                requests.lock().unwrap().push(target);
                match statuses[number.min(statuses.len() - 1)] {
                    0 => unanswered.push(stream),
                    status => write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n").unwrap(),
                }
            }
        });
        listener
    }

    /// The argument that has a job notify this server.
    pub fn option(&self) -> String {
        format!("-Dmapreduce.job.end-notification.url=http://127.0.0.1:{}/$jobId/$jobStatus", self.port)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
