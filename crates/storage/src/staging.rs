//! Makes the hidden directory in which a job's output is staged, and sees that it goes away.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use mapmill_job::{Error, IoContext, JobId, Result};

use crate::committer::{ATTEMPTS, GATHERED, Target};
use crate::lease::Lease;
use crate::{FileKind, FileSystem, Files, HdfsLease, Scratch, StagedOutput, is_on_hdfs};

/// The submitter's hold on staged output. Dropping it removes whatever was not published.
pub struct OutputStaging {
    staged: StagedOutput,
    hold: Hold,
}

enum Hold {
    Local(Lease),
    Hdfs(HdfsLease),
}

impl OutputStaging {
    /// Checks that `path` can be published to, and stages beside it. `may_outlive_process` is for a job on a cluster.
    pub fn for_directory(
        files: &Files,
        (path, overwrite): (&Path, bool),
        job: JobId,
        scratch: &Scratch,
        may_outlive_process: bool,
    ) -> Result<Self> {
        let resolved = if is_on_hdfs(path) { resolve_on_hdfs(files, path) } else { resolve_locally(path, overwrite) };
        let (parent, absolute) = match resolved {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(Error::OutputExists(path.into())),
            other => other.at("use the output path", path)?,
        };
        let target = Target { path: absolute, shown_path: path.to_owned(), overwrite };
        target.must_replace(files)?;
        let hold = match (is_on_hdfs(path), may_outlive_process) {
            (true, true) => HdfsLease::create(files, &parent.join(format!(".mapmill-{job}-output"))).map(Hold::Hdfs),
            (true, false) => HdfsLease::take(files, &parent, job).map(Hold::Hdfs),
            (false, _) => {
                let linked = scratch.lease.link_to("output", &parent);
                linked.and_then(|()| Lease::take(&parent, job, "output")).map(Hold::Local)
            }
        };
        Self::new(files, job, hold.at("stage output in", &parent)?, Some(target))
    }

    /// Stages in a directory of the job's own, and publishes nothing.
    pub fn temporary(files: &Files, job: JobId, parent: &Path) -> Result<Self> {
        let hold = match is_on_hdfs(parent) {
            true => HdfsLease::create(files, &parent.join("result")).map(Hold::Hdfs),
            false => Lease::take(parent, job, "output").map(Hold::Local),
        };
        Self::new(files, job, hold.at("write in", parent)?, None)
    }

    fn new(files: &Files, job: JobId, hold: Hold, target: Option<Target>) -> Result<Self> {
        let staging = match &hold {
            Hold::Local(lease) => lease.path(),
            Hold::Hdfs(lease) => lease.path(),
        };
        for name in [ATTEMPTS, GATHERED] {
            files.create_directory(&staging.join(name)).at("write in", staging)?;
        }
        Ok(Self { staged: StagedOutput { job, staging: staging.to_owned(), target }, hold })
    }

    /// What the master and the tasks need.
    pub fn staged(&self) -> &StagedOutput {
        &self.staged
    }

    /// Leaves a directory on HDFS to a job that goes on without this process.
    pub fn hand_over(self) {
        if let Hold::Hdfs(lease) = self.hold {
            lease.hand_over();
        }
    }
}

/// The nearest ancestor that exists, and the whole path under that, both free of links.
fn resolve_locally(path: &Path, follow_last_link: bool) -> io::Result<(PathBuf, PathBuf)> {
    let existing = path.canonicalize().ok().filter(|_| follow_last_link || path.file_name().is_none());
    let absolute = existing.map_or_else(|| std::path::absolute(path), Ok)?;
    let ancestor = absolute.ancestors().skip(1).find(|ancestor| ancestor.symlink_metadata().is_ok());
    let ancestor = ancestor.ok_or(ErrorKind::AlreadyExists)?;
    let rest = absolute.strip_prefix(ancestor).expect("an ancestor is a prefix");
    if rest.components().any(|component| component == Component::ParentDir) {
        return Err(ErrorKind::NotFound.into());
    }
    let ancestor = ancestor.canonicalize()?;
    if !ancestor.is_dir() {
        return Err(ErrorKind::NotADirectory.into());
    }
    Ok((ancestor.clone(), ancestor.join(rest.components().collect::<PathBuf>())))
}

fn resolve_on_hdfs(files: &Files, path: &Path) -> io::Result<(PathBuf, PathBuf)> {
    // Only the NameNode's `DFSUtil.isValidName` would find this, and only at the commit.
    if path.iter().skip(2).any(|name| name.as_encoded_bytes().contains(&b':')) {
        return Err(io::Error::other("a name on HDFS cannot have a colon"));
    }
    for ancestor in path.ancestors().skip(1).take_while(|ancestor| is_on_hdfs(ancestor)) {
        match files.status(ancestor)? {
            Some(status) if status.kind == FileKind::Directory => return Ok((ancestor.into(), path.into())),
            Some(_) => return Err(ErrorKind::NotADirectory.into()),
            None => {}
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}
