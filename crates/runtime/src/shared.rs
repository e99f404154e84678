//! What the thread that drives or follows a job tells others.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use mapmill_history::{Recorder, Summary};
use mapmill_job::{IoContext, JobEvent, JobId, JobState, JobStatus, Split};
use mapmill_master::Event;
use parking_lot::{Condvar, Mutex};

use crate::finished::Kept;
use crate::kill_switch::KillSwitch;
use crate::shutdown::Registration;
use crate::{FinishedJob, JobContext};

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

    /// Keeps these jobs' files until this one has ended.
    pub fn keep_sources(&self, sources: Vec<FinishedJob>) {
        *self.sources.lock() = sources;
    }

    pub fn reads_temporary_files(&self) -> bool {
        self.sources.lock().iter().any(FinishedJob::is_temporary)
    }

    pub fn take_events(&self) -> Vec<JobEvent> {
        std::mem::take(&mut self.events.lock())
    }

    pub fn take_kept(&self) -> Option<Kept> {
        self.kept.lock().take()
    }

    pub fn detach(&self) {
        self.registration.lock().take();
    }

    pub fn is_detached(&self) -> bool {
        self.registration.lock().is_none()
    }
}
