//! Makes the output directory appear whole, or not at all.
//!
//! Work is staged in a hidden sibling of the target, where each attempt has a directory of its own. The job gathers the
//! files of the one attempt of each task that the master accepted, and publishes them with one rename. No attempt ever
//! touches another's files, so one that outlives its time-out can do no harm.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mapmill_job::{AttemptId, Error, IoContext, JobId, Result};
use serde::{Deserialize, Serialize};

use crate::{FileKind, FileSystem, is_on_hdfs, local, overwrite, split_uri};

pub(crate) const SUCCESS: &str = "_SUCCESS";
pub(crate) const ATTEMPTS: &str = "attempts";
pub(crate) const GATHERED: &str = "output";

/// A job's output while it is being made. It can be sent to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedOutput {
    pub(crate) job: JobId,
    #[serde(with = "mapmill_job::raw_path")]
    pub(crate) staging: PathBuf,
    /// Without one, the result is read from staging.
    pub(crate) target: Option<Target>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Target {
    #[serde(with = "mapmill_job::raw_path")]
    pub path: PathBuf,
    #[serde(with = "mapmill_job::raw_path")]
    pub shown_path: PathBuf,
    pub overwrite: bool,
}

impl StagedOutput {
    /// The hidden directory that holds the work.
    pub fn staging(&self) -> &Path {
        &self.staging
    }

    /// Where the result is after the commit, as an absolute path.
    pub fn result_directory(&self) -> PathBuf {
        self.target.as_ref().map_or_else(|| self.staging.join(GATHERED), |target| target.path.clone())
    }

    /// Whether the result leaves staging.
    pub fn is_published(&self) -> bool {
        self.target.is_some()
    }

    pub(crate) fn shown_path(&self) -> &Path {
        self.target.as_ref().map_or(&self.staging, |target| &target.shown_path)
    }

    pub(crate) fn attempt_directory(&self, attempt: AttemptId) -> PathBuf {
        self.staging.join(ATTEMPTS).join(attempt.name(self.job))
    }

    /// Refuses to replace a directory that holds one of the job's own inputs.
    pub fn check_spares<'a>(&self, files: &dyn FileSystem, inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        let Some(target) = self.target.as_ref().filter(|target| target.overwrite) else { return Ok(()) };
        if files.status(&target.path).at("read", &target.shown_path)?.is_none() {
            return Ok(());
        }
        for input in inputs.filter(|input| is_on_hdfs(input) == is_on_hdfs(&target.path)) {
            // One HDFS can go by several names, so only the path inside it is compared.
            let is_inside = match is_on_hdfs(input) {
                true => split_uri(input)
                    .zip(split_uri(&target.path))
                    .is_some_and(|(it, top)| Path::new(it.1).starts_with(top.1)),
                false => input.canonicalize().at("read", input)?.starts_with(&target.path),
            };
            if is_inside {
                let (target, input) = (target.shown_path.display(), input.display());
                return Err(Error::Output(format!("will not overwrite {target}: it holds the input {input}")));
            }
        }
        Ok(())
    }

    /// Gathers the files of these attempts, which leaves only [`Self::publish`] to do. It can be repeated.
    pub fn gather(&self, files: &dyn FileSystem, attempts: &[AttemptId], marks_success: bool) -> Result<()> {
        let gathered = self.staging.join(GATHERED);
        attempts
            .iter()
            .try_for_each(|&attempt| self.move_entries(files, &self.attempt_directory(attempt), &gathered))?;
        if marks_success {
            let marker = gathered.join(SUCCESS);
            match files.write(&marker, b"") {
                Err(_) if matches!(files.status(&marker), Ok(Some(_))) => {}
                other => other.at("create", &marker)?,
            }
        }
        self.sync(files, &gathered)
    }

    /// Puts the gathered directory at the target.
    pub fn publish(&self, files: &dyn FileSystem) -> Result<()> {
        let Some(target) = &self.target else { return Ok(()) };
        let gathered = self.staging.join(GATHERED);
        let parent = target.path.parent().expect("a target has a parent");
        let published = if target.must_replace(files)? {
            files.restrict_like(&gathered, &target.path).and_then(|()| self.exchange(files, &gathered, &target.path))
        } else {
            files.create_directories(parent).and_then(|()| files.rename(&gathered, &target.path))
        };
        match published {
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty) => {
                return Err(Error::OutputExists(target.shown_path.clone()));
            }
            other => other.at("publish", &target.shown_path)?,
        }
        let staging_parent = self.staging.parent().expect("staging has a parent");
        let mut changed = parent.ancestors().take_while(|directory| directory.starts_with(staging_parent));
        changed.try_for_each(|directory| {
            files.sync(directory).at("make sure that the output, which is in place, is on disk in", directory)
        })
    }

    /// Whether a commit that was cut short got as far as that. If so, what it replaced is removed.
    pub fn was_published(&self, files: &dyn FileSystem) -> Result<bool> {
        let Some(target) = &self.target else { return Ok(false) };
        let exists = |path: &Path| files.status(path).at("read", path).map(|status| status.is_some());
        let was_published = !exists(&self.staging.join(GATHERED))? && exists(&self.staging)? && exists(&target.path)?;
        if was_published {
            files.remove(&self.aside(&target.path));
        }
        Ok(was_published)
    }

    /// Not in staging: a sweep after a crash between the renames would delete the only copy.
    fn aside(&self, target: &Path) -> PathBuf {
        target.with_file_name(format!("replaced-by-{}", self.job))
    }

    /// Puts `new` in the place of `target`, and leaves the old directory in staging.
    fn exchange(&self, files: &dyn FileSystem, new: &Path, target: &Path) -> io::Result<()> {
        if !is_on_hdfs(target) && local::exchange(new, target)? {
            return Ok(());
        }
        let aside = self.aside(target);
        files.rename(target, &aside)?;
        files.rename(new, target).inspect_err(|_| drop(files.rename(&aside, target)))?;
        // At `new`, a later master would take it for output that is yet to be published.
        if files.rename(&aside, &self.staging.join("replaced")).is_err() {
            // The output is in place, so the job must not fail any more.
            files.remove(&aside);
        }
        Ok(())
    }

    /// Several tasks may write in one subdirectory, but not to one file.
    fn move_entries(&self, files: &dyn FileSystem, from: &Path, to: &Path) -> Result<()> {
        let is_directory =
            |path: &Path| matches!(files.status(path), Ok(Some(it)) if it.kind == FileKind::Directory && !it.is_link);
        for entry in files.list(from).at("list", from)? {
            let (source, destination) = (from.join(&entry.name), to.join(&entry.name));
            match files.rename(&source, &destination) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    if !(is_directory(&source) && is_directory(&destination)) {
                        let name = entry.name.display();
                        return Err(Error::Output(format!("two tasks wrote an output file named {name}")));
                    }
                    self.move_entries(files, &source, &destination)?;
                    self.sync(files, &destination)?;
                }
                other => other.at("move", &source)?,
            }
        }
        Ok(())
    }

    fn sync(&self, files: &dyn FileSystem, directory: &Path) -> Result<()> {
        if self.is_published() { files.sync(directory).at("sync", directory) } else { Ok(()) }
    }
}

impl Target {
    /// Whether there is something to replace. Fails if there is, and it may not be replaced.
    pub fn must_replace(&self, files: &dyn FileSystem) -> Result<bool> {
        let Some(existing) = files.status(&self.path).at("use the output path", &self.shown_path)? else {
            return Ok(false);
        };
        if !self.overwrite {
            return Err(Error::OutputExists(self.shown_path.clone()));
        }
        overwrite::check_replaceable(files, self, existing).map(|()| true)
    }
}
