//! A file of a job's output.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use mapmill_job::{IoContext, Result};

const WRITE_BACK_STEP: u64 = 8 << 20;

/// An unbuffered file that starts on its way to the disk as it is written, so that the commit's sync is short.
pub struct OutputFile {
    file: File,
    /// Where the user will find it, since its staging path would mean nothing to them.
    shown_path: PathBuf,
    durable: bool,
    written: u64,
    written_back: u64,
}

impl OutputFile {
    pub(crate) fn create(path: &Path, shown_path: PathBuf, durable: bool) -> Result<Self> {
        let file = File::create_new(path).at("create", &shown_path)?;
        Ok(Self { file, shown_path, durable, written: 0, written_back: 0 })
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).at("write", &self.shown_path)?;
        self.written += bytes.len() as u64;
        if self.durable && self.written - self.written_back >= WRITE_BACK_STEP {
            start_write_back(&self.file, self.written_back, self.written - self.written_back);
            self.written_back = self.written;
        }
        Ok(())
    }
}

/// Only a hint: an error comes back at the sync.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "rustix has no sync_file_range")]
fn start_write_back(file: &File, offset: u64, length: u64) {
    use std::os::fd::AsRawFd;
    // SAFETY: the call takes no pointers, and the descriptor is open for as long as `file` is borrowed.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, length as _, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start_write_back(_: &File, _: u64, _: u64) {}
