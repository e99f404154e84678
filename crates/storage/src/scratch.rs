//! A job's private temporary space.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mapmill_job::{IoContext, JobId, Result};

use mapmill_platform::is_in_memory;

use crate::lease::Lease;
use crate::links::Links;

/// An owner-only directory that is removed when this is dropped, or by the next job if the process dies first.
pub struct Scratch {
    pub(crate) links: Option<Links>,
    pub(crate) lease: Lease,
}

impl Scratch {
    /// Makes the directory under `parent`, or under the system's temporary directory.
    pub fn create(parent: Option<&Path>, job: JobId) -> Result<Self> {
        let parent = parent.map_or_else(default_parent, Path::to_owned);
        let made = if parent.is_file() { Err(ErrorKind::NotADirectory.into()) } else { fs::create_dir_all(&parent) };
        let lease = made.and_then(|()| Lease::take(&parent.canonicalize()?, job, "scratch"));
        lease.at("make scratch space in", &parent).map(|lease| Self { links: None, lease })
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        self.lease.path()
    }
}

/// Spilling to a tmpfs would spend the memory that the spill is meant to save.
fn default_parent() -> PathBuf {
    let candidates = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let is_writable = |path: &&PathBuf| rustix::fs::access(*path, rustix::fs::Access::WRITE_OK).is_ok();
    candidates.iter().filter(is_writable).find(|path| !is_in_memory(path)).unwrap_or(&candidates[0]).clone()
}
