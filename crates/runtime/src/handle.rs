//! The submitter's hold on a job.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use mapmill_job::{Counters, Error, IoContext, JobEvent, JobId, JobState, JobStatus, Result};
use mapmill_master::Event;
use parking_lot::{Condvar, Mutex};

use crate::shutdown;
use crate::submit::Staging;

/// What the driver's thread tells the submitter's.
#[derive(Default)]
pub(crate) struct Shared {
    status: Mutex<JobStatus>,
    has_ended: Condvar,
    events: Mutex<Vec<JobEvent>>,
    /// Where a result that was not published waits to be read.
    pub kept: Mutex<Option<Staging>>,
}

impl Shared {
    pub fn publish(&self, status: JobStatus) {
        *self.status.lock() = status;
        self.has_ended.notify_all();
    }

    pub fn record(&self, event: JobEvent) {
        self.events.lock().push(event);
    }
}

/// A job that has been submitted.
///
/// Dropping this lets the job run on. If the process exits first, the job is killed and the exit status is not 0.
#[must_use = "a job is killed if the process exits without waiting for it"]
pub struct RunningJob {
    pub(crate) id: JobId,
    pub(crate) shared: Arc<Shared>,
    pub(crate) to_master: Sender<Event>,
    pub(crate) directory: PathBuf,
}

impl RunningJob {
    /// The job's id.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// Its state, progress and counters, as they were at most a fraction of a second ago.
    pub fn status(&self) -> JobStatus {
        self.shared.status.lock().clone()
    }

    /// What has happened since the last call.
    pub fn take_events(&self) -> Vec<JobEvent> {
        std::mem::take(&mut self.shared.events.lock())
    }

    /// Asks the job to stop and leave no output. It does not wait for running tasks. A job that has begun its commit
    /// completes it.
    pub fn kill(&self) {
        let _ = self.to_master.send(Event::Kill);
    }

    /// Waits for the job to end, but no longer than `timeout`, and says whether it has.
    pub fn wait_for(&self, timeout: Duration) -> bool {
        let mut status = self.shared.status.lock();
        self.shared.has_ended.wait_while_for(&mut status, |status| status.state == JobState::Running, timeout);
        status.state != JobState::Running
    }

    /// Waits for the job to end. One that did not succeed gives [`Error::Failed`] or [`Error::Killed`].
    pub fn wait(self) -> Result<FinishedJob> {
        while !self.wait_for(Duration::MAX) {}
        shutdown::yield_to_signal();
        let JobStatus { state, counters, .. } = self.status();
        match state {
            JobState::Succeeded => {
                Ok(FinishedJob { counters, directory: self.directory, _kept: self.shared.kept.lock().take() })
            }
            JobState::Failed(failure) => Err(Error::Failed(failure)),
            JobState::Killed | JobState::Running => Err(Error::Killed),
        }
    }
}

/// A job that succeeded. If it had no output directory, its files last until this is dropped.
pub struct FinishedJob {
    counters: Counters,
    directory: PathBuf,
    _kept: Option<Staging>,
}

impl FinishedJob {
    /// The job's counters.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// The directory that holds its files.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The paths of its parts, in order.
    pub fn parts(&self) -> Result<Vec<PathBuf>> {
        let mut parts = Vec::new();
        for entry in fs::read_dir(&self.directory).at("list", &self.directory)? {
            let entry = entry.at("list", &self.directory)?;
            let number = entry.file_name().to_str().and_then(|name| name.strip_prefix("part-")?.parse::<u32>().ok());
            parts.extend(number.map(|number| (number, entry.path())));
        }
        parts.sort();
        Ok(parts.into_iter().map(|(_, path)| path).collect())
    }
}

impl std::fmt::Debug for FinishedJob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FinishedJob").field("directory", &self.directory).finish_non_exhaustive()
    }
}
