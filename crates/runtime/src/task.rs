//! One attempt, as its program sees it.

use std::sync::Arc;

use mapmill_job::{AttemptId, Error, Reporter, Result, Split};
use mapmill_storage::{AttemptOutput, OutputFile};
use mapmill_streaming::{ProcessGroup, StderrLog};
use parking_lot::Mutex;

use crate::JobContext;

/// A running attempt.
pub struct Task {
    /// Its job.
    pub job: Arc<JobContext>,
    /// Which attempt it is.
    pub attempt: AttemptId,
    /// What it reads, if it is a map.
    pub split: Option<Split>,
    /// Takes its progress, counters and status.
    pub reporter: Arc<Reporter>,
    /// Its files.
    pub output: AttemptOutput,
    pub(crate) group: Arc<ProcessGroup>,
    pub(crate) log: Arc<StderrLog>,
    hidden_failure: Mutex<Option<Error>>,
}

impl Task {
    pub(crate) fn begin(
        job: &Arc<JobContext>,
        attempt: AttemptId,
        split: Option<Split>,
        group: &Arc<ProcessGroup>,
        log: &Arc<StderrLog>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            job: Arc::clone(job),
            attempt,
            split,
            reporter: Arc::default(),
            output: AttemptOutput::begin(job.files(), &job.output, attempt, &job.here.scratch)?,
            group: Arc::clone(group),
            log: Arc::clone(log),
            hidden_failure: Mutex::new(None),
        }))
    }

    /// Creates the task's part of the output.
    pub fn create_part(&self) -> Result<OutputFile> {
        self.output.create(&self.attempt.task.part_name())
    }

    /// Makes the attempt fail with the first error given here, even if user code never sees it or drops it.
    pub fn doom(&self, error: Error) {
        self.hidden_failure.lock().get_or_insert(error);
    }

    /// The first cause of the attempt's failure, if it failed.
    pub(crate) fn outcome<T>(&self, result: Result<T>) -> Result<T> {
        self.hidden_failure.lock().take().map_or(result, Err)
    }
}
