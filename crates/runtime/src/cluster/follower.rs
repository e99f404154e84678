//! Follows a submitted job from its client: through its master while that can be reached, and otherwise through the
//! ResourceManager.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use mapmill_job::{Error, IoContext, JobEvent, JobState, JobStatus, Result};
use mapmill_master::Event;
use mapmill_storage::{FileSystem, Scratch, copy_tree};
use mapmill_yarn::{ApplicationReport, ApplicationState, Client, Secret};

use super::server::Update;
use super::{handshake, staging};
use crate::handle::Shared;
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
    events: usize,
    kill: Option<Instant>,
    notice: String,
}

impl Follower {
    /// `download` is where a result that is not published goes.
    pub fn run(self, download: Option<(Scratch, PathBuf)>) {
        let Some(followed) = self.follow().transpose() else { return };
        let mut status = followed.unwrap_or_else(|error| {
            let cause = format!("{error}\n  {} may still be running", self.job.id.application_name());
            JobStatus { state: JobState::Failed(mapmill_job::Failure::new(cause)), ..self.shared.status() }
        });
        if let Some((scratch, path)) = download.filter(|_| status.state == JobState::Succeeded) {
            let (files, result) = (self.job.files(), self.job.output.result_directory());
            if let Err(error) = copy_tree(files, &result, &path).at("fetch the result from", &result) {
                status.state = JobState::Failed(error.into());
            }
            files.remove(&self.directory);
            self.shared.keep(Some(scratch));
        }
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
                    staging::wind_up(&self.job, &self.directory, state).unwrap_or_else(|it| self.tell(it, &mut seen));
                    return Ok(Some(JobStatus { state: state.clone(), ..self.estimate(&report, &seen) }));
                }
                ApplicationState::Running(host, port) => {
                    match self.watch_master(&format!("{host}:{port}"), &mut seen) {
                        Ok(Some(status)) => return Ok(Some(status)),
                        Err(error) if seen.events == 0 && seen.notice.is_empty() => {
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
            if seen.kill.is_some() {
                self.client.kill(self.job.id)?;
            }
            let pause = (started.elapsed() / 50).clamp(Duration::from_millis(20), Duration::from_secs(1));
            if self.kills.recv_timeout(pause).is_ok() {
                seen.kill.get_or_insert_with(Instant::now);
            }
        }
        Ok(None)
    }

    /// Gives the job's last status, if the master gets as far as that.
    fn watch_master(&self, address: &str, seen: &mut Seen) -> io::Result<Option<JobStatus>> {
        let stream = handshake::connect(address, handshake::CLIENT, &self.secret)?;
        stream.set_read_timeout(Some(MASTER_SILENCE))?;
        link::send(&stream, &seen.events)?;
        let (mut from_master, mut has_asked) = (BufReader::new(&stream), false);
        while !self.shared.is_detached() && seen.kill.is_none_or(|asked| asked.elapsed() < KILL_GRACE) {
            seen.kill = seen.kill.or_else(|| self.kills.try_recv().ok().map(|_| Instant::now()));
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
