//! A private directory that goes away with its job, even when the job is killed outright.
//!
//! The owner holds a lock on the directory, which the kernel drops when the process dies. So a directory that can be
//! locked belongs to nobody. Locks do not reach across hosts, so the name says which host made it.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mapmill_job::JobId;
use parking_lot::Mutex;

/// Starts the name of a link, inside a leased directory, to another in which the same job has something.
const SIBLING_LINK: &str = "also-in-";

pub(crate) static NAME_PREFIX: LazyLock<String> = LazyLock::new(|| {
    // Host names such as `localhost` are not unique by themselves.
    let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
    format!(".mapmill-{:08x}-", crc32fast::hash((crate::host_name() + &machine).as_bytes()))
});

static HELD: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Removes the links and the scratch and staging directories of every job of this process, which must be about to end:
/// no more can be made. No job may be committing.
pub fn remove_all_temporary_files() {
    crate::links::release_all();
    crate::hdfs::lease::release_all();
    let held = HELD.lock();
    held.iter().for_each(|path| remove_tree(path));
    std::mem::forget(held);
}

pub(crate) struct Lease {
    path: PathBuf,
    _lock: File,
}

impl Lease {
    /// Makes a directory in `parent`, after sweeping away what dead jobs left there.
    pub fn take(parent: &Path, job: JobId, purpose: &str) -> io::Result<Self> {
        // The name comes first, since working it out takes a file descriptor and the sweep may hold the last.
        let path = parent.join(format!("{}{job}-{purpose}", *NAME_PREFIX));
        sweep(parent);
        let mut held = HELD.lock();
        // Until it is locked, a sweeper can take the new directory for a dead one.
        loop {
            DirBuilder::new().mode(0o700).create(&path)?;
            let lock = match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                other => other.inspect_err(|_| drop(fs::remove_dir(&path)))?,
            };
            // Where a file system has no locks, no sweeper can lock the directory either.
            let _ = lock.lock();
            if path.try_exists()? {
                held.push(path.clone());
                return Ok(Self { path, _lock: lock });
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes whoever sweeps this directory sweep `parent` too.
    pub fn link_to(&self, purpose: &str, parent: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(parent, self.path.join(format!("{SIBLING_LINK}{purpose}")))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        remove_tree(&self.path);
        HELD.lock().retain(|path| *path != self.path);
    }
}

/// Sweeping is a courtesy to the disk: a failure must not stop the job that does it.
fn sweep(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else { return };
    for entry in entries.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(&*NAME_PREFIX)) {
        let is_ours = entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw());
        let path = entry.path();
        if is_ours && let Some(_lock) = File::open(&path).ok().filter(|directory| directory.try_lock().is_ok()) {
            for other in siblings(&path) {
                sweep(&other);
                let _ = crate::links::remove_unless_in_use(&other);
            }
            remove_tree(&path);
        }
    }
}

fn siblings(leased: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(leased).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(SIBLING_LINK));
    links.filter_map(|link| fs::read_link(link.path()).ok())
}

/// Removes a tree, in which users' programs may have left read-only directories or still be creating files.
pub(crate) fn remove_tree(path: &Path) {
    for _ in 0..3 {
        match fs::remove_dir_all(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => make_removable(path),
            _ => return,
        }
    }
}

fn make_removable(directory: &Path) {
    let _ = fs::set_permissions(directory, fs::Permissions::from_mode(0o700));
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_removable(&entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_only_this_hosts_dead_directories() {
        let parent = tempfile::tempdir().unwrap();
        let live = Lease::take(parent.path(), JobId { epoch: 1, sequence: 1 }, "scratch").unwrap();
        let dead = parent.path().join(format!("{}job_1_0002-scratch", *NAME_PREFIX));
        let foreign = parent.path().join(".mapmill-otherhost-job_1_0003-scratch");
        fs::create_dir_all(dead.join("inner")).unwrap();
        fs::create_dir(&foreign).unwrap();

        sweep(parent.path());
        assert!(live.path().exists() && foreign.exists() && !dead.exists());
    }
}
