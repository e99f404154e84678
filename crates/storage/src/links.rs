//! Links that stand in the user's directory for as long as a job runs, as Hadoop's `LocalDistributedCacheManager`
//! makes them, so that commands can stay there and still open shipped files by name.
//!
//! Jobs in one directory may share a link. Each holds a shared lock on the directory, and the last to leave, or the
//! next to sweep after a crash, removes all links.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mapmill_job::{IoContext, Result};
use parking_lot::Mutex;

use crate::Scratch;

/// Starts the target of each link. It changes nothing, and nobody else would write it.
const MARK: &str = "/.//././/.";

/// Whether a path is one of these links, and so not one of the user's files.
pub fn is_temporary_link(path: &Path) -> bool {
    !crate::is_on_hdfs(path)
        && fs::read_link(path).is_ok_and(|target| target.as_os_str().as_bytes().starts_with(MARK.as_bytes()))
}

static HELD: Mutex<Vec<Arc<Hold>>> = Mutex::new(Vec::new());

/// A job's hold on the links in a directory.
pub(crate) struct Links(Arc<Hold>);

struct Hold {
    directory: PathBuf,
    lock: File,
}

impl Hold {
    fn release(&self) {
        let _ = self.lock.unlock();
        let _ = remove_unless_in_use(&self.directory);
    }
}

/// Lets go of the links of every job of this process, which must be about to end: no more can be made.
pub(crate) fn release_all() {
    let held = HELD.lock();
    held.iter().for_each(|hold| hold.release());
    std::mem::forget(held);
}

impl Scratch {
    /// Links each name in `directory` to an absolute path, until this scratch space goes.
    pub fn link_temporarily(&mut self, directory: &Path, links: &[(OsString, PathBuf)]) -> Result<()> {
        self.lease.link_to("links", directory).at("write in", self.path())?;
        let lock = File::open(directory).at("open", directory)?;
        let _ = lock.lock_shared();
        let (hold, mut held) = (Arc::new(Hold { directory: directory.to_owned(), lock }), HELD.lock());
        held.push(Arc::clone(&hold));
        self.links = Some(Links(hold));
        for (name, source) in links {
            let (link, mut target) = (directory.join(name), OsString::from(MARK));
            target.push(source);
            match std::os::unix::fs::symlink(target, &link) {
                Err(_) if link.canonicalize().is_ok_and(|existing| existing == *source) => {}
                other => other.cannot(|| format!("offer {} to commands as ./{}", source.display(), name.display()))?,
            }
        }
        Ok(())
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        self.0.release();
        HELD.lock().retain(|hold| !Arc::ptr_eq(hold, &self.0));
    }
}

pub(crate) fn remove_unless_in_use(directory: &Path) -> io::Result<()> {
    let lock = File::open(directory)?;
    if !matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        let links = fs::read_dir(directory)?.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()));
        links.map(|link| link.path()).filter(|path| is_temporary_link(path)).try_for_each(fs::remove_file)?;
    }
    Ok(())
}
