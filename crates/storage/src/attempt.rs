//! The files that one attempt writes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use mapmill_job::{AttemptId, Error, IoContext, Result, overlap};
use parking_lot::Mutex;

use crate::output_file::{Closings, Draft};
use crate::{FileKind, FileSystem, Files, Local, NewFile, OutputFile, StagedOutput, copy_tree, is_on_hdfs, overwrite};

const DRAFT: &str = ".mapmill-draft-";

/// One attempt's files.
pub struct AttemptOutput {
    files: Files,
    shown_path: PathBuf,
    is_durable: bool,
    directory: PathBuf,
    /// On HDFS, where programs that know only local paths can put files.
    local_directory: Option<PathBuf>,
    closings: Arc<Mutex<Closings>>,
}

impl AttemptOutput {
    /// Makes the attempt's directory.
    pub fn begin(files: &Files, staged: &StagedOutput, attempt: AttemptId, scratch: &Path) -> Result<Self> {
        let (directory, shown_path) = (staged.attempt_directory(attempt), staged.shown_path().to_owned());
        files.create_directory(&directory).at("write in", &shown_path)?;
        let local_directory = is_on_hdfs(&directory).then(|| scratch.join(attempt.name(staged.job) + "-output"));
        local_directory.as_ref().map_or(Ok(()), fs::create_dir).at("write in", scratch)?;
        let (files, is_durable) = (files.clone(), staged.is_published());
        Ok(Self { files, shown_path, is_durable, directory, local_directory, closings: Arc::default() })
    }

    /// Everything in this directory, which may be on HDFS, is committed with the attempt.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// So is everything in this one, which is local.
    pub fn local_directory(&self) -> &Path {
        self.local_directory.as_ref().unwrap_or(&self.directory)
    }

    /// A script that takes the URI of [`Self::directory`] for a path writes under its working directory. Those files
    /// would be lost in silence, so they are moved to where they were meant to go.
    pub fn adopt_strays(&self, working_directory: &Path) -> Result<()> {
        let strays = working_directory.join(&self.directory);
        if self.local_directory.is_some() && strays.is_dir() {
            self.upload(&strays)?;
            strays.ancestors().take_while(|it| *it != working_directory).for_each(|it| drop(fs::remove_dir(it)));
        }
        Ok(())
    }

    /// Whether a command that runs in this directory has begun a file that would be committed.
    pub fn has_side_files(&self, working_directory: &Path) -> bool {
        let places = [self.local_directory().to_owned(), working_directory.join(&self.directory)];
        let mut entries = places.iter().flat_map(fs::read_dir).flatten().flatten();
        entries.any(|entry| !entry.file_name().to_string_lossy().starts_with(DRAFT))
    }

    fn upload(&self, local: &Path) -> Result<()> {
        for entry in Local.list(local).at("list", local)? {
            let copied = copy_tree(&self.files, &local.join(&entry.name), &self.directory.join(&entry.name));
            copied.at("write", &self.shown_path.join(&entry.name))?;
        }
        Local.remove(local);
        Ok(())
    }

    /// Creates a file in the attempt's directory. The name may have subdirectories, but cannot lead out of it.
    pub fn create(&self, name: &str) -> Result<OutputFile> {
        if name.split('/').any(|component| matches!(component, "" | "." | "..")) {
            return Err(Error::Output(format!("{name:?} cannot name a file in the output directory")));
        }
        let mut parents = name.match_indices('/').map(|(end, _)| self.directory.join(&name[..end]));
        let created = parents.try_for_each(|parent| self.files.create_directory(&parent));
        let file = created.and_then(|()| self.begin_file(self.directory.join(name)));
        let shown_path = self.shown_path.join(name);
        Ok(OutputFile::new(file.at("create", &shown_path)?, shown_path, &self.closings))
    }

    fn begin_file(&self, final_path: PathBuf) -> io::Result<Box<dyn NewFile>> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        if is_on_hdfs(&final_path) {
            return self.files.create(&final_path, self.is_durable);
        }
        let path = final_path.with_file_name(format!("{DRAFT}{}", DRAFTS.fetch_add(1, Relaxed)));
        Ok(Box::new(Draft { file: self.files.create(&path, self.is_durable)?, path, final_path }))
    }

    /// Makes what the attempt wrote durable, and gives its size, or `None` if it wrote no file.
    pub fn seal(&self) -> Result<Option<u64>> {
        let Closings { still_open, first_error } = &mut *self.closings.lock();
        first_error.take().map_or(Ok(()), Err)?;
        if *still_open > 0 {
            return Err(Error::Output("the task ended with an output file open, which would be cut off".into()));
        }
        let Some(local_directory) = &self.local_directory else {
            let mut unsynced = Vec::new();
            let bytes = self.measure_local(&self.directory, &mut unsynced);
            // Syncs that wait together share one write of the file system's journal.
            return bytes
                .and_then(|bytes| overlap(&unsynced, |path| Local.sync(path)).map(|_| bytes))
                .at("sync", &self.shown_path);
        };
        self.upload(local_directory)?;
        self.measure_on_hdfs(&self.directory).at("list", &self.shown_path)
    }

    fn measure_local(&self, directory: &Path, unsynced: &mut Vec<PathBuf>) -> io::Result<Option<u64>> {
        let mut total = None;
        for entry in fs::read_dir(directory)? {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
            let bytes =
                if metadata.is_dir() { self.measure_local(&path, unsynced)?.unwrap_or(0) } else { metadata.len() };
            *total.get_or_insert(0) += bytes;
            if self.is_durable && (metadata.is_file() || metadata.is_dir()) {
                overwrite::mark_as_product(&Local, &path);
                unsynced.push(path);
            }
        }
        Ok(total)
    }

    fn measure_on_hdfs(&self, directory: &Path) -> io::Result<Option<u64>> {
        let mut total = None;
        for entry in self.files.list(directory)? {
            let path = directory.join(entry.name);
            *total.get_or_insert(0) += match entry.status {
                Some(status) if status.kind == FileKind::File => {
                    overwrite::mark_as_product(&self.files, &path);
                    status.version.bytes
                }
                _ => self.measure_on_hdfs(&path)?.unwrap_or(0),
            };
        }
        Ok(total)
    }

    /// Removes the files.
    pub fn discard(&self) {
        self.files.remove(&self.directory);
        self.local_directory.as_ref().inspect(|directory| _ = Local.remove(directory));
    }
}
