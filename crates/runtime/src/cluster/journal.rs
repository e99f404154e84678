//! What a master leaves in the job's staging directory, for another to take over from.
//!
//! Each file appears whole, by a rename that replaces nothing. So of two masters, only one can decide the commit.

use std::io::{BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use mapmill_job::{Error, IoContext, Result};
use mapmill_master::{Decision, Outcome, Past};
use mapmill_storage::{FileReader, FileSystem, Files};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::link;

const OUTCOMES: &str = "mapmill.outcomes-";
const DECISION: &str = "mapmill.commit";
/// As in Hadoop's `TaskImpl`.
const ATTEMPTS_PER_MASTER: u32 = 1000;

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
        let entries = if self.master > 1 { self.files.list(&self.directory) } else { Ok(Vec::new()) };
        for entry in entries.at("list", &self.directory)? {
            match entry.name.to_str().unwrap_or_default() {
                DECISION => past.decision = Some(self.read(DECISION)?),
                name if name.starts_with(OUTCOMES) => past.outcomes.extend(self.read::<Vec<_>>(name)?),
                _ => {}
            }
        }
        Ok(past)
    }

    pub fn remember(&self, outcome: Outcome) {
        self.unwritten.lock().push(outcome);
    }

    /// Writes outcomes until `running` closes: ever less often, so that a long job does not make many files.
    pub(super) fn keep(&self, running: &Receiver<()>) {
        let (mut batch, mut number) = (Vec::new(), 0);
        while running.recv_timeout(Duration::from_millis(1000 + 20 * number)) == Err(RecvTimeoutError::Timeout) {
            batch.append(&mut self.unwritten.lock());
            if !batch.is_empty() {
                number += 1;
                // One that fails goes with the next, and reading an outcome twice does no harm.
                match self.write(&format!("{OUTCOMES}{:06}-{number:09}", self.master), &batch) {
                    Ok(()) => batch.clear(),
                    Err(error) => eprintln!("{error}"),
                }
            }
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
        let written = self.files.create(&partial, false).and_then(|mut file| {
            file.write(&link::frame(value))?;
            file.close()
        });
        written.and_then(|()| self.files.rename(&partial, &path)).at("write", &path)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.directory.join(name);
        FileReader::open(&self.files, &path).and_then(|file| link::receive(BufReader::new(file))).at("read", &path)
    }
}
