//! The submitter's hold on a job.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use mapmill_job::{Error, JobEvent, JobId, JobSpec, JobState, JobStatus, Result};
use mapmill_master::Event;

use crate::shared::Shared;
use crate::{FinishedJob, JobContext, shutdown};

/// What there is to know about a job on a cluster that there is not about one on this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClusterJob {
    /// The ResourceManager's address, or each of a highly available set.
    pub resource_managers: String,
    /// The ResourceManager's page about the job.
    pub tracking_url: String,
    /// Whether the job is small enough to run inside its master.
    pub is_uber: bool,
}

/// A job that has been submitted.
///
/// Dropping this lets the job run on. If the process exits first, the job is killed and the exit status is not 0.
#[must_use = "a job is killed if the process exits without waiting for it"]
pub struct RunningJob {
    job: Arc<JobContext>,
    shared: Arc<Shared>,
    to_master: Sender<Event>,
    cluster: Option<ClusterJob>,
}

impl RunningJob {
    pub(crate) fn new(
        job: &Arc<JobContext>,
        shared: &Arc<Shared>,
        to_master: &Sender<Event>,
        cluster: Option<ClusterJob>,
    ) -> Self {
        Self { job: Arc::clone(job), shared: Arc::clone(shared), to_master: to_master.clone(), cluster }
    }

    /// The job's id.
    pub fn id(&self) -> JobId {
        self.job.id
    }

    /// The job as it was submitted, with the site's settings.
    #[doc(hidden)]
    pub fn spec(&self) -> &JobSpec {
        &self.job.spec
    }

    /// Keeps these jobs' files until this one has ended.
    #[doc(hidden)]
    pub fn reading(self, sources: Vec<FinishedJob>) -> Self {
        self.shared.keep_sources(sources);
        self
    }

    /// Where it runs, if that is a cluster.
    pub fn cluster(&self) -> Option<&ClusterJob> {
        self.cluster.as_ref()
    }

    /// Lets a job on a cluster go on without this process. Any other job, or one that writes or reads files which
    /// go with this process, is killed, and this fails.
    pub fn detach(self) -> Result<JobId> {
        if self.cluster.is_none() || !self.job.output.is_published() || self.shared.reads_temporary_files() {
            self.kill();
            self.wait_for(Duration::MAX);
            return Err(Error::Invalid(crate::submit::NOT_DETACHABLE.into()));
        }
        self.shared.detach();
        Ok(self.job.id)
    }

    /// Its state, progress and counters, as they were at most a fraction of a second ago.
    pub fn status(&self) -> JobStatus {
        self.shared.status()
    }

    /// What has happened since the last call.
    pub fn take_events(&self) -> Vec<JobEvent> {
        self.shared.take_events()
    }

    /// Asks the job to stop and leave no output. It does not wait for running tasks. A job that has begun its commit
    /// completes it.
    pub fn kill(&self) {
        let _ = self.to_master.send(Event::Kill);
    }

    /// Waits for the job to end, but no longer than `timeout`, and says whether it has.
    pub fn wait_for(&self, timeout: Duration) -> bool {
        self.shared.wait_for(timeout)
    }

    /// Waits for the job to end. One that did not succeed gives [`Error::Failed`] or [`Error::Killed`].
    pub fn wait(self) -> Result<FinishedJob> {
        while !self.wait_for(Duration::MAX) {}
        shutdown::yield_to_signal();
        let JobStatus { state, counters, .. } = self.status();
        match state {
            JobState::Succeeded => Ok(FinishedJob {
                id: self.job.id,
                counters,
                files: self.job.files().clone(),
                directory: self.job.output.result_directory(),
                kept: self.shared.take_kept(),
            }),
            JobState::Failed(failure) => Err(Error::Failed(failure)),
            JobState::Killed | JobState::Running => Err(Error::Killed),
        }
    }
}
