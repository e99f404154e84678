//! Makes the output directory appear whole, or not at all.
//!
//! Work is staged in a hidden sibling of the target. An attempt writes in a directory of its own and commits by
//! renaming it to its task's name, so a task counts once however often it ran. The job gathers the tasks' files in
//! one directory and publishes that with one rename.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mapmill_job::{Error, IoContext, JobId, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::lease::Lease;
use crate::{Scratch, StagedOutput, overwrite};

pub(crate) const ATTEMPTS: &str = "attempts";
pub(crate) const TASKS: &str = "tasks";
const GATHERED: &str = "output";

/// The job's side of the commit. Dropping it removes whatever was not published.
pub struct OutputCommitter {
    job: JobId,
    staging: Lease,
    target: Option<Target>,
}

struct Target {
    path: PathBuf,
    shown_path: PathBuf,
    overwrite: bool,
}

impl OutputCommitter {
    /// Checks that `path` can be published to, and stages beside it.
    pub fn for_directory(path: &Path, overwrite: bool, job: JobId, scratch: &Scratch) -> Result<Self> {
        let (existing_parent, absolute) = resolve(path, overwrite).at("use the output path", path)?;
        let target = Target { path: absolute, shown_path: path.to_owned(), overwrite };
        target.must_replace()?;
        let staging = scratch
            .lease
            .link_to("output", &existing_parent)
            .and_then(|()| Lease::take(&existing_parent, job, "output"));
        Self::new(job, staging.at("stage output in", &existing_parent)?, Some(target))
    }

    /// Stages in scratch space and publishes nothing: the result is read from [`Self::result_directory`].
    pub fn temporary(job: JobId, scratch: &Scratch) -> Result<Self> {
        Self::new(job, Lease::take(scratch.path(), job, "output").at("write in", scratch.path())?, None)
    }

    fn new(job: JobId, staging: Lease, target: Option<Target>) -> Result<Self> {
        for name in [ATTEMPTS, TASKS, GATHERED] {
            fs::create_dir(staging.path().join(name)).at("write in", staging.path())?;
        }
        Ok(Self { job, staging, target })
    }

    /// What tasks need in order to write.
    pub fn staged_output(&self) -> StagedOutput {
        StagedOutput {
            staging: self.staging.path().to_owned(),
            shown_path: self.target.as_ref().map_or(self.staging.path(), |target| &target.shown_path).to_owned(),
            durable: self.target.is_some(),
        }
    }

    /// Where the result is after the commit, as an absolute path.
    pub fn result_directory(&self) -> PathBuf {
        self.target.as_ref().map_or_else(|| self.staging.path().join(GATHERED), |target| target.path.clone())
    }

    /// Refuses to replace a directory that holds one of the job's own inputs.
    pub fn check_spares<'a>(&self, inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        let Some(target) = self.target.as_ref().filter(|target| target.path.exists()) else { return Ok(()) };
        for input in inputs {
            if input.canonicalize().at("read", input)?.starts_with(&target.path) {
                let (target, input) = (target.shown_path.display(), input.display());
                return Err(Error::Output(format!("will not overwrite {target}: it holds the input {input}")));
            }
        }
        Ok(())
    }

    /// Gathers the committed tasks' files, which leaves only [`Self::publish`] to do.
    pub fn gather(&self, marks_success: bool) -> Result<()> {
        let (tasks, gathered) = (self.staging.path().join(TASKS), self.staging.path().join(GATHERED));
        for task in fs::read_dir(&tasks).at("list", &tasks)? {
            move_entries(&task.at("list", &tasks)?.path(), &gathered, self.target.is_some())?;
        }
        let marker = gathered.join("_SUCCESS");
        if marks_success {
            File::create(&marker).at("create", &marker)?;
        }
        if self.target.is_some() { sync(&gathered).at("sync", &gathered) } else { Ok(()) }
    }

    /// Puts the gathered directory at the target.
    pub fn publish(&self) -> Result<()> {
        let Some(target) = &self.target else { return Ok(()) };
        let gathered = self.staging.path().join(GATHERED);
        let parent = target.path.parent().expect("a target has a parent");
        let published = if target.must_replace()? {
            exchange(&gathered, &target.path, self.job)
        } else {
            fs::create_dir_all(parent).and_then(|()| rename_without_replacing(&gathered, &target.path))
        };
        match published {
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty) => {
                return Err(Error::OutputExists(target.shown_path.clone()));
            }
            other => other.at("publish", &target.shown_path)?,
        }
        let staging_parent = self.staging.path().parent().expect("a lease has a parent");
        let mut changed = parent.ancestors().take_while(|directory| directory.starts_with(staging_parent));
        changed.try_for_each(|directory| {
            sync(directory).at("make sure that the output, which is in place, is on disk in", directory)
        })
    }
}

impl Target {
    /// Whether there is something to replace. Fails if there is, and it may not be replaced.
    fn must_replace(&self) -> Result<bool> {
        let existing = match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            other => other.at("use the output path", &self.shown_path)?,
        };
        if !self.overwrite {
            return Err(Error::OutputExists(self.shown_path.clone()));
        }
        overwrite::check_replaceable(&self.path)?;
        rustix::fs::access(&self.path, rustix::fs::Access::WRITE_OK).at("replace", &self.shown_path)?;
        if fs::metadata(self.path.join("..")).at("read", &self.path)?.dev() != existing.dev() {
            let path = self.shown_path.display();
            return Err(Error::Output(format!("cannot replace {path}: it is a mount point; name a directory in it")));
        }
        Ok(true)
    }
}

/// The nearest ancestor that exists, and the whole path under that, both free of links.
fn resolve(path: &Path, follow_last_link: bool) -> io::Result<(PathBuf, PathBuf)> {
    let existing = path.canonicalize().ok().filter(|_| follow_last_link || path.file_name().is_none());
    let absolute = existing.map_or_else(|| std::path::absolute(path), Ok)?;
    let ancestor = absolute.ancestors().skip(1).find(|ancestor| fs::symlink_metadata(ancestor).is_ok());
    let ancestor = ancestor.ok_or(ErrorKind::AlreadyExists)?;
    let rest = absolute.strip_prefix(ancestor).expect("an ancestor is a prefix");
    if rest.components().any(|component| component == std::path::Component::ParentDir) {
        return Err(ErrorKind::NotFound.into());
    }
    let ancestor = ancestor.canonicalize()?;
    Ok((ancestor.clone(), ancestor.join(rest.components().collect::<PathBuf>())))
}

/// NFS and some other file systems take no flags on a rename.
fn lacks_rename_flags(error: Errno) -> bool {
    matches!(error, Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP)
}

fn rename_without_replacing(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(error) if lacks_rename_flags(error) => match fs::symlink_metadata(to) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            // A rival's directory can still appear, but a plain rename refuses one that has anything in it.
            Err(_) => fs::rename(from, to),
        },
        other => Ok(other?),
    }
}

/// Puts `new` in the place of `target`, and leaves the old directory at `new`.
fn exchange(new: &Path, target: &Path, job: JobId) -> io::Result<()> {
    match renameat_with(CWD, new, CWD, target, RenameFlags::EXCHANGE) {
        Err(error) if lacks_rename_flags(error) => {
            // Not in staging: a sweep after a crash between the renames would delete the only copy.
            let aside = target.with_file_name(format!("replaced-by-{job}"));
            fs::rename(target, &aside)?;
            fs::rename(new, target).inspect_err(|_| drop(fs::rename(&aside, target)))?;
            fs::rename(&aside, new)
        }
        other => Ok(other?),
    }
}

/// Several tasks may write in one subdirectory, but not to one file.
fn move_entries(from: &Path, to: &Path, durable: bool) -> Result<()> {
    for entry in fs::read_dir(from).at("list", from)? {
        let entry = entry.at("list", from)?;
        let destination = to.join(entry.file_name());
        match rename_without_replacing(&entry.path(), &destination) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if !(entry.file_type().is_ok_and(|kind| kind.is_dir()) && destination.is_dir()) {
                    let name = entry.file_name();
                    return Err(Error::Output(format!("two tasks wrote an output file named {}", name.display())));
                }
                move_entries(&entry.path(), &destination, durable)?;
                if durable {
                    sync(&destination).at("sync", &destination)?;
                }
            }
            other => other.at("move", &entry.path())?,
        }
    }
    Ok(())
}

pub(crate) fn sync(path: &Path) -> io::Result<()> {
    match File::open(path).and_then(|file| file.sync_all()) {
        // Some file systems cannot sync a directory, and no one can sync one that they may write but not read.
        Err(error)
            if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::PermissionDenied) && path.is_dir() =>
        {
            Ok(())
        }
        other => other,
    }
}
