//! The files that one attempt writes, and its commit.

use std::path::{Path, PathBuf};
use std::{fs, io};

use mapmill_job::{AttemptId, Error, IoContext, JobId, Result};
use serde::{Deserialize, Serialize};

use crate::committer::{ATTEMPTS, TASKS, sync};
use crate::lease::remove_tree;
use crate::{OutputFile, overwrite};

/// The tasks' side of the commit, which can be sent to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedOutput {
    #[serde(with = "mapmill_job::raw_path")]
    pub(crate) staging: PathBuf,
    #[serde(with = "mapmill_job::raw_path")]
    pub(crate) shown_path: PathBuf,
    pub(crate) durable: bool,
}

impl StagedOutput {
    /// Makes an attempt's directory.
    pub fn begin(&self, job: JobId, attempt: AttemptId) -> Result<AttemptOutput> {
        let directory = self.staging.join(ATTEMPTS).join(attempt.name(job));
        fs::create_dir(&directory).at("write in", &self.shown_path)?;
        let committed = self.staging.join(TASKS).join(attempt.task.name(job));
        Ok(AttemptOutput { staged: self.clone(), directory, committed })
    }
}

/// One attempt's files.
pub struct AttemptOutput {
    staged: StagedOutput,
    directory: PathBuf,
    committed: PathBuf,
}

impl AttemptOutput {
    /// Everything in this directory is committed with the attempt.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Creates a file in that directory. The name may have subdirectories, but cannot lead out of it.
    pub fn create(&self, name: &str) -> Result<OutputFile> {
        if name.split('/').any(|component| matches!(component, "" | "." | "..")) {
            return Err(Error::Output(format!("{name:?} cannot name a file in the output directory")));
        }
        // Not `create_dir_all`, with which a killed task could bring back the staging directory. Errors show below.
        name.match_indices('/').for_each(|(end, _)| drop(fs::create_dir(self.directory.join(&name[..end]))));
        OutputFile::create(&self.directory.join(name), self.staged.shown_path.join(name), self.staged.durable)
    }

    /// Syncs what the attempt wrote, and gives its size, or `None` if it wrote no file.
    pub fn seal(&self) -> Result<Option<u64>> {
        self.seal_directory(&self.directory).at("sync", &self.staged.shown_path)
    }

    fn seal_directory(&self, directory: &Path) -> io::Result<Option<u64>> {
        let mut total = None;
        for entry in fs::read_dir(directory)? {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
            let bytes = if metadata.is_dir() { self.seal_directory(&path)?.unwrap_or(0) } else { metadata.len() };
            *total.get_or_insert(0) += bytes;
            if self.staged.durable && (metadata.is_file() || metadata.is_dir()) {
                overwrite::mark_as_product(&path, metadata.permissions());
                sync(&path)?;
            }
        }
        Ok(total)
    }

    /// Makes these files the task's. Call it only with the master's leave.
    pub fn commit(&self) -> Result<()> {
        // An earlier attempt can have committed, and died before the master heard of it.
        remove_tree(&self.committed);
        fs::rename(&self.directory, &self.committed).at("commit to", &self.staged.shown_path)
    }

    /// Removes the files instead.
    pub fn discard(&self) {
        // Most maps write nothing, and this is the cheaper call.
        if fs::remove_dir(&self.directory).is_err() {
            remove_tree(&self.directory);
        }
    }
}
