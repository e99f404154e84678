//! The history of jobs on YARN. A running job's is in its journal. When it ends, that is put on a shelf beside the
//! staging directories, and given to the cluster's own JobHistory server.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread;

use mapmill_history::record::{Finished, Record};
use mapmill_history::{Archive, Job, Recorder, Shelf, StockFiles, Summary};
use mapmill_job::{Error, IoContext, JobId, JobStatus, Result, Settings, properties};
use mapmill_storage::{FileSystem, Files, resolve};
use mapmill_yarn::{ApplicationState, Client};

use super::job_file::{self, JobFile};
use super::journal;
use super::staging::StagingArea;
use crate::JobContext;

pub(super) fn shelf_in(area: &Path, files: &Files) -> Shelf {
    Shelf::new(files, area.join("mapmill-history"))
}

/// Archives a job that has ended. Gives the address of its page on the JobHistory server, if it will have one.
pub(super) fn archive(job: &JobContext, summary: &Summary, log: &[u8]) -> Result<Option<String>> {
    let shelf = shelf_in(&StagingArea::locate(&job.spec.settings)?, job.files());
    thread::scope(|scope| {
        let own = scope.spawn(|| shelf.put(summary, &mut &log[..]));
        let address = Job::read(summary.clone(), log, &[]).and_then(|history| give_to_stock_server(job, &history));
        own.join().expect("writing does not panic").and(address)
    })
}

/// As Hadoop's `JobHistoryEventHandler` does. A cluster without that server lacks the directory.
fn give_to_stock_server(job: &JobContext, history: &Job) -> Result<Option<String>> {
    let (settings, files) = (&job.spec.settings, job.files());
    let usual = || format!("{}/history/done_intermediate", settings.get(&properties::STAGING).trim());
    let inbox = resolve(settings.optional(&properties::STOCK_HISTORY).unwrap_or_else(usual).trim().as_ref(), settings)?;
    let (directory, StockFiles([(conf_name, conf), (name, events)])) =
        (inbox.join(&history.summary.user), StockFiles::of(history));
    let write = |name: &str, bytes: &[u8]| files.write(&directory.join(name), bytes);
    let give = || -> io::Result<bool> {
        if files.status(&directory)?.is_none() {
            if files.status(&inbox)?.is_none() {
                return Ok(false);
            }
            files.create_directory(&directory).and_then(|()| files.set_mode(&directory, 0o770))?;
        }
        let draft = format!("{name}_tmp");
        thread::scope(|scope| {
            let other = scope.spawn(|| write(&conf_name, &conf));
            write(&draft, &events).and(other.join().expect("writing does not panic"))
        })?;
        files.rename(&directory.join(draft), &directory.join(&name)).map(|()| true)
    };
    let server = settings.text("mapreduce.jobhistory.webapp.address").map(str::trim);
    let is_given = give().at("tell the JobHistory server of the job in", &directory)?;
    Ok(server.filter(|_| is_given).map(|server| format!("http://{server}/jobhistory/job/{}", job.id)))
}

/// Archives what the journal has of a job whose master did not get to that.
pub(super) fn rescue(job: &JobContext, directory: &Path, status: &JobStatus) -> Result<()> {
    let shelf = shelf_in(directory.parent().expect("it is in the staging area"), job.files());
    let is_staged = job.files().status(directory).at("read", directory)?.is_some();
    if !is_staged || shelf.list()?.iter().any(|summary| summary.id == job.id) {
        return Ok(());
    }
    let (mut summary, mut log, live) = read_staged(job.files(), directory)?;
    end_log(&mut summary, &mut log, &live, Recorder::last_record(&job.spec, status))?;
    archive(job, &summary, &log).map(drop)
}

/// Ends a log for a master that has not, with the totals that it had reached.
fn end_log(summary: &mut Summary, log: &mut Vec<u8>, live: &[u8], last: Finished) -> Result<()> {
    let totals = Job::read(summary.clone(), log, live)?.totals;
    (summary.state, summary.finished) = (last.state, Some(last.at));
    log.extend(Record::Finished(Finished { totals, ..last }).to_line());
    Ok(())
}

/// A staged job as if it were running, its log and its latest progress.
fn read_staged(files: &Files, directory: &Path) -> Result<(Summary, Vec<u8>, Vec<u8>)> {
    let JobFile { job, head, .. } = JobFile::read(files, &directory.join(job_file::NAME))?;
    let (log, live) = (journal::read_log(files, directory)?, journal::read_live(files, directory));
    Ok((Summary::of(job.id, &head), if log.is_empty() { Recorder::first_lines(&head) } else { log }, live))
}

/// The user's jobs on a cluster.
pub(crate) struct ClusterHistory {
    files: Files,
    area: PathBuf,
    client: Option<Client>,
}

impl ClusterHistory {
    /// Unless the settings name no cluster.
    pub fn new(settings: &Settings) -> Option<Self> {
        let mut impatient = settings.clone();
        impatient.set(properties::RESOURCE_MANAGER_PATIENCE.name(), "0").ok()?;
        Some(Self {
            area: StagingArea::locate(settings).ok()?,
            files: Files::new(settings),
            client: Client::new(&impatient).ok(),
        })
    }

    /// A job that is still staged. It may have ended with no one there to archive it.
    fn staged(&self, id: JobId) -> Result<Option<Job>> {
        let directory = self.area.join(id.to_string());
        let (mut summary, mut log, live) = match read_staged(&self.files, &directory) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let report = self.client.as_ref().and_then(|client| client.report(id).ok().flatten());
        if let Some(ApplicationState::Ended(state, time)) = report.map(|report| report.state) {
            let JobFile { job, .. } = JobFile::read(&self.files, &directory.join(job_file::NAME))?;
            let at = time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
            let last = Recorder::last_record(&job.spec, &JobStatus { state, ..JobStatus::default() });
            end_log(&mut summary, &mut log, &live, Finished { at, ..last })?;
        }
        Job::read(summary, &log, &live).map(Some)
    }
}

impl Archive for ClusterHistory {
    fn list(&self) -> Result<Vec<Summary>> {
        // In this order, so that a job which ends meanwhile is seen at least once.
        let entries = match self.files.list(&self.area) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other.at("list", &self.area)?,
        };
        let ids = entries.iter().filter_map(|entry| JobId::parse(entry.name.to_str()?));
        let mut staged = Vec::from_iter(ids.filter_map(|id| Some(self.staged(id).ok()??.summary)));
        let archived = shelf_in(&self.area, &self.files).list()?;
        staged.retain(|job| archived.iter().all(|other| other.id != job.id));
        Ok([staged, archived].concat())
    }

    fn open(&self, id: JobId) -> Result<Option<Job>> {
        let staged = self.staged(id);
        shelf_in(&self.area, &self.files).open(id)?.map_or(staged, |job| Ok(Some(job)))
    }
}
