//! A job's directory on HDFS, from its submission until someone has wound it up.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mapmill_job::{Error, IoContext, JobId, JobState, JobStatus, Result, Settings, properties};
use mapmill_storage::{FileSystem, Files, HdfsLease, is_on_hdfs, resolve, split_uri};
use mapmill_yarn::{ApplicationState, Client, RemoteFile};

use super::history;
use super::job_file::{self, JobFile};
use crate::{JobContext, notification};

/// Marks a staging directory as mapmill's. Whoever removes it sends the job's end notification, so only one does.
const UNANNOUNCED: &str = "mapmill.unannounced";
/// After this, a client is not going to submit its job, or to read its result any more.
const ABANDONED: Duration = Duration::from_secs(7 * 24 * 3600);

/// The directory that holds the staging directories of a user's jobs, stock ones too.
pub(super) struct StagingArea {
    files: Files,
    pub path: PathBuf,
}

impl StagingArea {
    pub fn locate(settings: &Settings) -> Result<PathBuf> {
        let root = resolve(settings.get(&properties::STAGING).trim().as_ref(), settings)?;
        if !is_on_hdfs(&root) {
            let problem = "a job on YARN needs HDFS, but fs.defaultFS is this machine's disk";
            return Err(Error::Invalid(format!("{problem}; set HADOOP_CONF_DIR to the cluster's configuration")));
        }
        Ok(root.join(mapmill_rpc::user_name(settings)).join(".staging"))
    }

    /// As Hadoop's `JobSubmissionFiles.getStagingDir`: whoever owns it could change the program that a job runs.
    pub fn open(files: &Files, path: PathBuf, settings: &Settings) -> Result<Self> {
        let (hdfs, user) = (files.hdfs(&path).at("stage the job in", &path)?, mapmill_rpc::user_name(settings));
        let opened = match hdfs.attributes(&path).at("stage the job in", &path)? {
            None => hdfs.create_private_directory(&path),
            Some(found) if found.owner != user => {
                Err(io::Error::other(format!("it is {}'s, not {user}'s", found.owner)))
            }
            Some(found) if found.permission != 0o700 => hdfs.set_mode(&path, 0o700),
            Some(_) => Ok(()),
        };
        opened.at("stage the job in", &path).map(|()| Self { files: files.clone(), path })
    }

    pub fn create_directory(&self, job: JobId) -> Result<HdfsLease> {
        let path = self.path.join(job.to_string());
        let lease = HdfsLease::create(&self.files, &path).at("create", &path)?;
        self.files.create_directory(&path.join(UNANNOUNCED)).at("write in", &path).map(|()| lease)
    }

    /// Winds up the jobs whose master died when no client was there to do it. Then it prunes the history as
    /// `settings` say. It is a courtesy, so it cannot fail.
    pub fn sweep(&self, client: &Client, own: JobId, settings: &Settings) {
        for (path, entry) in self.files.list_attributes(&self.path).unwrap_or_default() {
            let name = path.file_name().and_then(|name| JobId::parse(name.to_str()?)).filter(|job| *job != own);
            let changed = SystemTime::UNIX_EPOCH + Duration::from_millis(entry.modification_time);
            name.map(|job| self.sweep_job(client, job, changed));
        }
        let _ = history::shelf_in(&self.path, &self.files).prune(settings);
    }

    pub fn sweep_job(&self, client: &Client, job: JobId, changed: SystemTime) -> Option<()> {
        let is_abandoned = |since: SystemTime| since.elapsed().is_ok_and(|age| age > ABANDONED);
        let directory = self.path.join(job.to_string());
        let read = || JobFile::read(&self.files, &directory.join(job_file::NAME));
        match client.report(job).ok()?.map(|report| report.state) {
            Some(ApplicationState::Ended(state, ended)) => {
                let file = read().ok()?;
                let _ = wind_up_for_master(&file.job, &directory, state);
                is_abandoned(ended).then(|| _ = self.files.remove(&directory))
            }
            None if is_abandoned(changed) => {
                match read() {
                    Ok(file) if file.resource_managers == client.addresses() => {
                        _ = self.files.remove(file.job.output.staging())
                    }
                    // A job that was never submitted.
                    Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                        is_unannounced(&self.files, &directory).then_some(())?;
                    }
                    _ => return None,
                }
                self.files.remove(&directory).then_some(())
            }
            _ => None,
        }
    }
}

fn is_unannounced(files: &Files, directory: &Path) -> bool {
    matches!(files.status(&directory.join(UNANNOUNCED)), Ok(Some(_)))
}

/// Does what the master of a job that YARN calls `state` may not have lived to do, and gives how the job really ended.
pub(super) fn wind_up_for_master(job: &JobContext, directory: &Path, state: JobState) -> (JobState, Result<()>) {
    let has_succeeded = state == JobState::Succeeded || job.output.was_published(job.files()).unwrap_or(false);
    let status = JobStatus { state: if has_succeeded { JobState::Succeeded } else { state }, ..JobStatus::default() };
    // A result that waits for its client keeps the directory of a job that has been archived.
    let is_archived = has_succeeded && !is_unannounced(job.files(), directory);
    let rescued = if is_archived { Ok(()) } else { history::rescue(job, directory, &status) };
    let wound_up = wind_up(job, directory, &status.state);
    (status.state, wound_up.and(rescued))
}

/// Removes what a job that has ended left on HDFS, and sends its end notification unless that has been done. A result
/// that was not published stays for the client.
pub(super) fn wind_up(job: &JobContext, directory: &Path, state: &JobState) -> Result<()> {
    let (files, is_first) = (job.files(), job.files().remove(&directory.join(UNANNOUNCED)));
    if job.output.is_published() || *state != JobState::Succeeded {
        files.remove(job.output.staging());
        files.remove(directory);
    }
    if is_first { notification::send(job, state) } else { Ok(()) }
}

/// The same for a job that has not succeeded, by a process that may be killed at any moment. What it does not get to,
/// a later sweep does.
pub(super) fn wind_up_in_haste(job: &JobContext, directory: &Path, state: &JobState, archive: impl FnOnce()) {
    job.files().remove(job.output.staging());
    let _ = notification::send(job, state);
    job.files().remove(&directory.join(UNANNOUNCED));
    archive();
    job.files().remove(directory);
}

/// Describes something on HDFS to a NodeManager, which is to call its copy `name`.
pub(super) fn remote_file(files: &Files, path: &Path, name: &str, is_kept: bool) -> Result<RemoteFile> {
    let attributes = files.hdfs(path).and_then(|hdfs| Ok(hdfs.attributes(path)?.ok_or(io::ErrorKind::NotFound)?));
    let (attributes, (root, inside)) = (attributes.at("ship", path)?, split_uri(path).expect("it is on HDFS"));
    Ok(RemoteFile {
        name: name.into(),
        authority: root.trim_start_matches("hdfs://").into(),
        path: inside.into(),
        bytes: attributes.length as u64,
        modified: attributes.modification_time,
        is_kept,
        is_archive: false,
    })
}
