//! What a master leaves in the job's staging directory, for another to take over from.
//!
//! Each file appears whole, by a rename that replaces nothing. So of two masters, only one can decide the commit.

use std::fs::{self, File};
use std::io::{BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use mapmill_job::{Error, IoContext, Result, overlap};
use mapmill_master::{Decision, Outcome, Past};
use mapmill_storage::{FileReader, FileSystem, Files};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::link;
use crate::shared::Shared;

const OUTCOMES: &str = "mapmill.outcomes-";
const PROGRESS: &str = "mapmill.progress-";
const DECISION: &str = "mapmill.commit";
/// As in Hadoop's `TaskImpl`.
const ATTEMPTS_PER_MASTER: u32 = 1000;

/// What has happened since the last one.
#[derive(Default, Serialize, Deserialize)]
struct Batch {
    outcomes: Vec<Outcome>,
    /// The next stretch of the job's log.
    log: Vec<u8>,
}

pub(crate) struct Journal {
    files: Files,
    directory: PathBuf,
    /// Which of the job's masters this is, from 1.
    master: u32,
    unwritten: Mutex<Vec<Outcome>>,
}

impl Journal {
    pub(super) fn new(files: &Files, directory: &Path, master: u32) -> Self {
        Self { files: files.clone(), directory: directory.into(), master, unwritten: Mutex::default() }
    }

    pub(super) fn read_past(&self) -> Result<Past> {
        let mut past = Past { first_attempt: (self.master - 1) * ATTEMPTS_PER_MASTER, ..Past::default() };
        if self.master > 1 {
            past.outcomes
                .extend(read_batches(&self.files, &self.directory)?.into_iter().flat_map(|batch| batch.outcomes));
            let decision = self.directory.join(DECISION);
            past.decision =
                self.files.status(&decision).at("read", &decision)?.map(|_| self.read(DECISION)).transpose()?;
        }
        Ok(past)
    }

    pub fn remember(&self, outcome: Outcome) {
        self.unwritten.lock().push(outcome);
    }

    /// Writes outcomes and the job's log, of which `recorded` bytes are here already, until `running` closes. It does
    /// so ever less often, so that a long job does not make many files.
    pub(super) fn keep(&self, running: &Receiver<()>, shared: &Shared, mut recorded: u64) {
        let (mut batch, mut round) = (Batch::default(), 0);
        let name = |start: &str, round: u64| format!("{start}{:06}-{round:09}", self.master);
        while running.recv_timeout(Duration::from_millis(1000 + 20 * round)) == Err(RecvTimeoutError::Timeout) {
            round += 1;
            // The log second, so that it tells of each outcome.
            batch.outcomes.append(&mut self.unwritten.lock());
            let live = shared.with_history(|recorder| {
                let [log, live] = recorder.files();
                let mut log = File::open(log).ok()?;
                recorded +=
                    log.seek(SeekFrom::Start(recorded)).and_then(|_| log.read_to_end(&mut batch.log)).ok()? as u64;
                fs::read(live).ok()
            });
            if !batch.outcomes.is_empty() || !batch.log.is_empty() {
                // One that fails goes with the next, and reading an outcome twice does no harm.
                self.write(&name(OUTCOMES, round), &batch)
                    .map_or_else(|it| eprintln!("{it}"), |()| batch = Batch::default());
            }
            let _ = self.write(&name(PROGRESS, round), &live.flatten().unwrap_or_default());
            self.files.remove(&self.directory.join(name(PROGRESS, round - 1)));
        }
    }

    /// Gives the decision that stands, and whether another master made it.
    pub fn decide(&self, own: Decision) -> Result<(Decision, bool)> {
        match self.write(DECISION, &own) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::AlreadyExists => {
                Ok((self.read(DECISION)?, true))
            }
            other => other.map(|()| (own, false)),
        }
    }

    /// Runs the user's step of the commit, which may not bear repeating.
    pub fn run_once(&self, step: impl FnOnce() -> Result<()>) -> Result<()> {
        let (begun, done) = ("mapmill.hook-begun", "mapmill.hook-done");
        match self.write(begun, &()) {
            Ok(()) => step().and_then(|()| self.write(done, &())),
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::AlreadyExists => {
                self.read(done).map_err(|_| Error::Cluster("the job's master was lost during commit_job".into()))
            }
            other => other,
        }
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let [path, partial] = [name, &format!(".{name}-{}", self.master)].map(|name| self.directory.join(name));
        let written = self.files.write(&partial, &link::frame(value));
        written.and_then(|()| self.files.rename(&partial, &path)).at("write", &path)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        read(&self.files, &self.directory.join(name))
    }
}

/// The job's log, as far as its masters have written it here.
pub(super) fn read_log(files: &Files, directory: &Path) -> Result<Vec<u8>> {
    Ok(read_batches(files, directory)?.into_iter().flat_map(|batch| batch.log).collect())
}

/// The latest record of its progress. One can be replaced while it is read.
pub(super) fn read_live(files: &Files, directory: &Path) -> Vec<u8> {
    let latest = |_| read(files, named(files, directory, PROGRESS).ok()?.last()?).ok();
    (0..2).find_map(latest).unwrap_or_default()
}

fn read_batches(files: &Files, directory: &Path) -> Result<Vec<Batch>> {
    overlap(&named(files, directory, OUTCOMES)?, |path| read(files, path))
}

fn named(files: &Files, directory: &Path, start: &str) -> Result<Vec<PathBuf>> {
    let names = files.list(directory).at("list", directory)?.into_iter().map(|entry| entry.name);
    Ok(names.filter(|name| name.to_string_lossy().starts_with(start)).map(|name| directory.join(name)).collect())
}

fn read<T: DeserializeOwned>(files: &Files, path: &Path) -> Result<T> {
    FileReader::open(files, path).and_then(|file| link::receive(BufReader::new(file))).at("read", path)
}
