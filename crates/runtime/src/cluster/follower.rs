//! Follows a submitted job from its client: through its master while that can be reached, and otherwise through the
//! ResourceManager.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use mapmill_job::{Error, JobEvent, JobState, JobStatus, Result};
use mapmill_master::Event;
use mapmill_storage::HdfsLease;
use mapmill_yarn::{ApplicationReport, ApplicationState, Client, Secret};

use super::server::Update;
use super::{handshake, staging};
use crate::shared::Shared;
use crate::{JobContext, link};

/// How long a job waits before its user hears why.
pub(super) const WAIT_NOTICE: Duration = Duration::from_secs(5);
/// A master sends several updates in a second.
const MASTER_SILENCE: Duration = Duration::from_secs(5);
/// How long a master has to end its job in good order, before the ResourceManager is asked to.
const KILL_GRACE: Duration = Duration::from_secs(4);

pub(super) struct Follower {
    pub job: Arc<JobContext>,
    pub client: Client,
    pub secret: Secret,
    pub shared: Arc<Shared>,
    pub kills: Receiver<Event>,
    /// The job's staging directory.
    pub directory: PathBuf,
}

#[derive(Default)]
struct Seen {
    /// The address of the latest master, and how many events it has given.
    master: String,
    events: usize,
    kill: Option<Instant>,
    notice: String,
    is_master_unreachable: bool,
}

impl Seen {
    fn note_kill(&mut self, is_asked: bool) {
        self.kill = self.kill.or(is_asked.then(Instant::now));
    }
}

impl Follower {
    pub fn run(self) {
        let Some(followed) = self.follow().transpose() else { return };
        let status = followed.unwrap_or_else(|error| {
            let cause = format!("{error}\n  {} may still be running", self.job.id.application_name());
            JobStatus { state: JobState::Failed(mapmill_job::Failure::new(cause)), ..self.shared.status() }
        });
        let is_kept = !self.job.output.is_published() && status.state == JobState::Succeeded;
        self.shared.keep(is_kept.then(|| HdfsLease::resume(self.job.files(), &self.directory)));
        self.shared.end(status);
    }

    /// Gives the job's last status, or `None` once it has been detached.
    fn follow(&self) -> Result<Option<JobStatus>> {
        let (started, mut seen) = (Instant::now(), Seen::default());
        while !self.shared.is_detached() {
            let forgotten = || Error::Cluster("the ResourceManager has restarted, and no longer knows the job".into());
            let report = self.client.report(self.job.id)?.ok_or_else(forgotten)?;
            match &report.state {
                ApplicationState::Ended(state, _) => {
                    let (state, wound_up) = staging::wind_up_for_master(&self.job, &self.directory, state.clone());
                    wound_up.unwrap_or_else(|error| self.tell(error, &mut seen));
                    return Ok(Some(JobStatus { state, ..self.estimate(&report, &seen) }));
                }
                // A master that was never reached is not worth the wait for another try.
                ApplicationState::Running(..) if seen.kill.is_some() && seen.is_master_unreachable => {}
                ApplicationState::Running(host, port) => {
                    match self.watch_master(&format!("{host}:{port}"), &mut seen) {
                        Ok(Some(status)) => return Ok(Some(status)),
                        Err(error) if seen.events == 0 && !std::mem::replace(&mut seen.is_master_unreachable, true) => {
                            self.tell(format_args!("cannot reach the job's master at {host}:{port}, so there may be no counters: {error}"), &mut seen);
                        }
                        _ => self.shared.publish(self.estimate(&report, &seen)),
                    }
                }
                _ if started.elapsed() > WAIT_NOTICE && !report.diagnostics.is_empty() => {
                    // After a time stamp, the diagnostics say why, and then give figures that keep changing.
                    let why = report.diagnostics.split_once("] ").map_or(&*report.diagnostics, |(_, why)| why);
                    if !seen.notice.contains(why.split("Details").next().unwrap_or(why)) {
                        self.tell(format_args!("the job is waiting for its master to start: {why}"), &mut seen);
                    }
                }
                _ => {}
            }
            seen.note_kill(self.kills.try_recv().is_ok());
            if seen.kill.is_some() {
                self.client.kill(self.job.id)?;
            }
            let pause = (started.elapsed() / 50).clamp(Duration::from_millis(20), Duration::from_secs(1));
            seen.note_kill(self.kills.recv_timeout(pause).is_ok());
        }
        Ok(None)
    }

    /// Gives the job's last status, if the master gets as far as that.
    fn watch_master(&self, address: &str, seen: &mut Seen) -> io::Result<Option<JobStatus>> {
        let stream = handshake::connect(address, handshake::CLIENT, &self.secret)?;
        stream.set_read_timeout(Some(MASTER_SILENCE))?;
        if std::mem::replace(&mut seen.master, address.into()) != address {
            seen.events = 0;
        }
        link::send(&stream, &seen.events)?;
        let (mut from_master, mut has_asked) = (BufReader::new(&stream), false);
        // A job that has begun its commit completes it.
        let is_committing =
            || [self.shared.status().maps, self.shared.status().reduces].iter().all(|it| it.finished == it.total);
        while !self.shared.is_detached()
            && seen.kill.is_none_or(|asked| asked.elapsed() < KILL_GRACE || is_committing())
        {
            seen.note_kill(self.kills.try_recv().is_ok());
            if seen.kill.is_some() && !std::mem::replace(&mut has_asked, true) {
                link::send(&stream, &())?;
            }
            let Update { status, events } = link::receive(&mut from_master)?;
            seen.events += events.len();
            events.into_iter().for_each(|event| self.shared.record(event));
            if status.state != JobState::Running {
                return Ok(Some(status));
            }
            self.shared.publish(status);
        }
        Ok(None)
    }

    /// Without word from the master, there is only the one figure that it gives the ResourceManager.
    fn estimate(&self, report: &ApplicationReport, seen: &Seen) -> JobStatus {
        let mut status = self.shared.status();
        let has_succeeded = matches!(report.state, ApplicationState::Ended(JobState::Succeeded, _));
        if has_succeeded || (seen.events == 0 && matches!(report.state, ApplicationState::Running(..))) {
            let stages = report.progress * if status.reduces.total == 0 { 1.0 } else { 2.0 };
            (status.maps.progress, status.reduces.progress) = (stages.min(1.0), (stages - 1.0).max(0.0));
        }
        status
    }

    fn tell(&self, notice: impl ToString, seen: &mut Seen) {
        seen.notice = notice.to_string();
        self.shared.record(JobEvent::Notice(seen.notice.clone()));
    }
}
