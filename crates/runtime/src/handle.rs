//! The submitter's hold on a job.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use mapmill_history::{Recorder, Summary};
use mapmill_job::{Error, IoContext, JobEvent, JobId, JobSpec, JobState, JobStatus, Result, Split};
use mapmill_master::Event;
use mapmill_storage::Files;
use parking_lot::{Condvar, Mutex};

use crate::finished::Kept;
use crate::kill_switch::KillSwitch;
use crate::shutdown::{self, Registration};
use crate::{FinishedJob, JobContext};

/// What the thread that drives or follows a job tells others.
#[derive(Default)]
pub(crate) struct Shared {
    status: Mutex<JobStatus>,
    has_ended: Condvar,
    events: Mutex<Vec<JobEvent>>,
    kept: Mutex<Option<Kept>>,
    /// The jobs whose files this one reads.
    sources: Mutex<Vec<FinishedJob>>,
    /// While there is one, the job does not outlive this process.
    registration: Mutex<Option<(Registration, Option<KillSwitch>)>>,
    /// Where the master is, unless the history cannot be written.
    recorder: Mutex<Option<Recorder>>,
}

impl Shared {
    /// For a job that this process is about to start.
    pub fn begin(id: JobId, notices: Vec<String>, to_master: &Sender<Event>) -> Arc<Self> {
        let events = Mutex::new(notices.into_iter().map(JobEvent::Notice).collect());
        let registration = (Registration::new(id, to_master.clone()), KillSwitch::new(id, to_master.clone()).ok());
        Arc::new(Self { events, registration: Some(registration).into(), ..Self::default() })
    }

    pub fn status(&self) -> JobStatus {
        self.status.lock().clone()
    }

    pub fn publish(&self, status: JobStatus) {
        *self.status.lock() = status;
        self.has_ended.notify_all();
    }

    pub fn end(&self, status: JobStatus) {
        self.sources.lock().clear();
        // In this order, so that whoever sees the job end may exit at once.
        self.registration.lock().take();
        self.publish(status);
    }

    pub fn wait_for(&self, timeout: Duration) -> bool {
        let mut status = self.status.lock();
        self.has_ended.wait_while_for(&mut status, |status| status.state == JobState::Running, timeout);
        status.state != JobState::Running
    }

    pub fn record(&self, event: JobEvent) {
        self.record_with_input(event, None);
    }

    pub fn record_with_input(&self, event: JobEvent, split: Option<&Split>) {
        self.with_history(|recorder| recorder.record(&event, split));
        self.events.lock().push(event);
    }

    /// A history that cannot be written costs the job only a notice.
    pub fn begin_history(&self, recorder: io::Result<Recorder>, directory: &Path) {
        match recorder.at("write the job's history in", directory) {
            Ok(mut recorder) => {
                self.events.lock().iter().for_each(|notice| recorder.record(notice, None));
                *self.recorder.lock() = Some(recorder);
            }
            Err(error) => self.record(JobEvent::Notice(error.to_string())),
        }
    }

    pub fn with_history<T>(&self, work: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
        self.recorder.lock().as_mut().map(work)
    }

    /// Gives the finished log's summary and path.
    pub fn end_history(&self, job: &JobContext, status: &JobStatus) -> Option<(Summary, PathBuf)> {
        let mut recorder = self.recorder.lock().take()?;
        let (finished, [path, _]) = (recorder.finish(Recorder::last_record(&job.spec, status)), recorder.files());
        let finished = finished.cannot(|| "write the job's history".into());
        finished.map(|summary| (summary, path)).map_err(|error| self.record(JobEvent::Notice(error.to_string()))).ok()
    }

    pub fn events_after(&self, seen: usize) -> Vec<JobEvent> {
        self.events.lock().get(seen..).unwrap_or_default().to_vec()
    }

    pub fn keep(&self, directories: Option<impl Send + Sync + 'static>) {
        *self.kept.lock() = directories.map(|it| Arc::new(it) as Kept);
    }

    pub fn is_detached(&self) -> bool {
        self.registration.lock().is_none()
    }
}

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
        *self.shared.sources.lock() = sources;
        self
    }

    /// Where it runs, if that is a cluster.
    pub fn cluster(&self) -> Option<&ClusterJob> {
        self.cluster.as_ref()
    }

    /// Lets a job on a cluster go on without this process. Any other job, or one that writes or reads files which
    /// go with this process, is killed, and this fails.
    pub fn detach(self) -> Result<JobId> {
        let reads_temporary_files = self.shared.sources.lock().iter().any(FinishedJob::is_temporary);
        if self.cluster.is_none() || !self.job.output.is_published() || reads_temporary_files {
            self.kill();
            self.wait_for(Duration::MAX);
            return Err(Error::Invalid(crate::submit::NOT_DETACHABLE.into()));
        }
        self.shared.registration.lock().take();
        Ok(self.job.id)
    }

    /// Its state, progress and counters, as they were at most a fraction of a second ago.
    pub fn status(&self) -> JobStatus {
        self.shared.status()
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
                // An observer NameNode could show an older connection the directory as it was before the commit.
                files: Files::new(&self.job.spec.settings),
                directory: self.job.output.result_directory(),
                kept: self.shared.kept.lock().take(),
            }),
            JobState::Failed(failure) => Err(Error::Failed(failure)),
            JobState::Killed | JobState::Running => Err(Error::Killed),
        }
    }
}
