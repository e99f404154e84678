//! A directory of jobs' logs, on this machine or on HDFS.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use mapmill_job::{IoContext, JobId, Result, Settings, properties};
use mapmill_storage::{FileKind, FileReader, FileSystem, Files, copy_into, is_on_hdfs};

use crate::record::State;
use crate::{Archive, Job, Summary, now};

/// Marks a shelf that is too large to prune after every job. Its time says when it last was.
const CROWDED: &str = "mapmill.pruned";
const CROWD: usize = 500;
const PRUNING_PERIOD_SECONDS: i64 = 600;

/// Where mapmill keeps what it remembers on this machine.
pub fn home() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let state = || variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
    variable("MAPMILL_HOME").or_else(|| Some(state()?.join("mapmill")))
}

pub(crate) fn live_path(log: &Path, id: JobId) -> PathBuf {
    log.with_file_name(format!("{id}.mapmill-live"))
}

pub(crate) fn draft_of(live: &Path) -> PathBuf {
    live.with_extension("new")
}

/// A directory of logs. Anything else in it is left alone.
pub struct Shelf {
    files: Files,
    /// Where it is.
    pub directory: PathBuf,
}

struct Item {
    summary: Summary,
    path: PathBuf,
    status: Option<mapmill_storage::FileStatus>,
}

impl Shelf {
    /// The directory need not exist.
    pub fn new(files: &Files, directory: PathBuf) -> Self {
        Self { files: files.clone(), directory }
    }

    /// That of the jobs which ran on this machine, unless the user has no home.
    pub fn of_this_machine() -> Option<Self> {
        Some(Self::new(&Files::new(&Settings::default()), home()?.join("history")))
    }

    /// Adds the whole log of a job that has ended.
    pub fn put(&self, summary: &Summary, log: &mut dyn Read) -> Result<()> {
        // A writer that is killed must not leave what looks like a whole log. The next one replaces its draft.
        let draft = self.directory.join(format!("{}.mapmill-draft", summary.id));
        self.files.remove(&draft);
        let file = self.files.create_directories(&self.directory).and_then(|()| self.files.create(&draft, false));
        let written = file.and_then(|mut file| copy_into(log, &mut *file));
        let named = written.and_then(|_| self.files.rename(&draft, &self.directory.join(summary.file_name())));
        named.at("write the job's history in", &self.directory)
    }

    /// Removes the jobs that are past the age or the total size that the settings allow, but never the newest.
    pub fn prune(&self, settings: &Settings) -> Result<()> {
        let (marker, now) = (self.directory.join(CROWDED), now());
        let pruned = self.files.status(&marker).ok().flatten().map(|status| status.version.modified.0);
        if pruned.is_some_and(|time| (0..PRUNING_PERIOD_SECONDS).contains(&(now as i64 / 1000 - time))) {
            return Ok(());
        }
        let mut items = self.items()?;
        items.retain(|item| item.summary.state != State::Running);
        let time = |item: &Item| item.summary.finished.unwrap_or(item.summary.submitted);
        items.sort_by_key(|item| std::cmp::Reverse(time(item)));
        let oldest = now.saturating_sub(settings.get(&properties::HISTORY_DAYS).saturating_mul(86_400_000));
        let (mut total, most) = (0, settings.get(&properties::HISTORY_BYTES).0);
        for (rank, item) in items.iter().enumerate() {
            let status = item.status.or_else(|| self.files.status(&item.path).ok().flatten());
            let Some(status) = status.filter(|it| it.kind == FileKind::File && !it.is_link) else { continue };
            total += status.version.bytes;
            if rank > 0 && (total > most || time(item) < oldest) {
                self.files.remove(&item.path);
                item.summary.finished.is_none().then(|| std::fs::remove_file(live_path(&item.path, item.summary.id)));
            }
        }
        pruned.map(|_| self.files.remove(&marker));
        (items.len() >= CROWD).then(|| self.files.create(&marker, false).and_then(|mut file| file.close()));
        Ok(())
    }

    fn items(&self) -> Result<Vec<Item>> {
        let entries = match self.files.list(&self.directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other.at("list", &self.directory)?,
        };
        let item = |entry: mapmill_storage::Entry| {
            let (mut summary, path) =
                (Summary::from_file_name(entry.name.to_str()?)?, self.directory.join(&entry.name));
            if summary.state == State::Running && has_lost_its_recorder(&path) {
                summary.state = State::Killed;
            }
            Some(Item { summary, path, status: entry.status })
        };
        Ok(entries.into_iter().filter_map(item).collect())
    }

    /// The recorder removes this file just before it gives its draft the name.
    fn read_live(&self, live: &Path) -> Option<Vec<u8>> {
        let whole = |path| self.read(path).ok().filter(|line| line.ends_with(b"\n"));
        [live, &draft_of(live), live].into_iter().find_map(whole)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.files.status(path)?.map_or(0, |it| it.version.bytes as usize) + 1);
        FileReader::open(&self.files, path)?.read_to_end(&mut bytes).map(|_| bytes)
    }
}

/// An empty log is one whose recorder is about to lock it, and one that is gone has just been given its last name.
fn has_lost_its_recorder(log: &Path) -> bool {
    let is_free = |file: File| file.metadata().is_ok_and(|it| it.len() > 0) && file.try_lock_shared().is_ok();
    !is_on_hdfs(log) && File::open(log).is_ok_and(is_free) && log.exists()
}

impl Archive for Shelf {
    fn list(&self) -> Result<Vec<Summary>> {
        Ok(self.items()?.into_iter().map(|item| item.summary).collect())
    }

    fn open(&self, id: JobId) -> Result<Option<Job>> {
        loop {
            let Some(Item { summary, path, .. }) = self.items()?.into_iter().find(|it| it.summary.id == id) else {
                return Ok(None);
            };
            let live = summary.finished.is_none().then(|| self.read_live(&live_path(&path, id))).flatten();
            match self.read(&path) {
                // It has ended meanwhile, and has another name.
                Err(error)
                    if error.kind() == ErrorKind::NotFound && !matches!(self.files.status(&path), Ok(Some(_))) => {}
                log => return Job::read(summary, &log.at("read", &path)?, &live.unwrap_or_default()).map(Some),
            }
        }
    }
}
