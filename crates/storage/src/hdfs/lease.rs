//! A private directory on HDFS that goes away with its job.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mapmill_job::JobId;
use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::lease::NAME_PREFIX;
use crate::{FileSystem, Files};

/// Stands for the processes whose ids mean the same as they do to this one.
static PROCESS_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let namespace = mapmill_platform::process_directory().and_then(|all| all.join("self/ns/pid").read_link().ok());
    let namespace = namespace.unwrap_or_default();
    format!("{}{:08x}-", *NAME_PREFIX, crc32fast::hash(namespace.as_os_str().as_encoded_bytes()))
});

static HELD: Mutex<Vec<(PathBuf, Files)>> = Mutex::new(Vec::new());

/// Removes every directory that this process holds. It must be about to end: no more can be made.
pub(crate) fn release_all() {
    let held = HELD.lock();
    held.iter().for_each(|(path, files)| _ = files.remove(path));
    std::mem::forget(held);
}

/// An owner-only directory that is removed when this is dropped, or when a signal ends the process.
pub struct HdfsLease(PathBuf);

impl HdfsLease {
    /// Makes the directory.
    pub fn create(files: &Files, path: &Path) -> io::Result<Self> {
        let hdfs = files.hdfs(path)?;
        let mut held = HELD.lock();
        hdfs.create_private_directory(path)?;
        held.push((path.into(), files.clone()));
        Ok(Self(path.into()))
    }

    /// Takes back a directory that was handed over.
    pub fn resume(files: &Files, path: &Path) -> Self {
        HELD.lock().push((path.into(), files.clone()));
        Self(path.into())
    }

    /// Makes one in `parent` that is named for this process, after removing those of this machine's dead processes.
    pub(crate) fn take(files: &Files, parent: &Path, job: JobId) -> io::Result<Self> {
        for name in files.list(parent).into_iter().flatten().filter_map(|entry| entry.name.into_string().ok()) {
            let process = name.strip_prefix(&*PROCESS_PREFIX).and_then(|rest| rest.split('-').next()?.parse().ok());
            if process.and_then(Pid::from_raw).is_some_and(|process| test_kill_process(process) == Err(Errno::SRCH)) {
                files.remove(&parent.join(name));
            }
        }
        Self::create(files, &parent.join(format!("{}{}-{job}-output", *PROCESS_PREFIX, std::process::id())))
    }

    /// Its URI.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Leaves the directory to a job that goes on without this process.
    pub fn hand_over(self) {
        HELD.lock().retain(|(path, _)| *path != self.0);
    }
}

impl Drop for HdfsLease {
    fn drop(&mut self) {
        let mut held = HELD.lock();
        held.extract_if(.., |(path, _)| *path == self.0).for_each(|(path, files)| _ = files.remove(&path));
    }
}
