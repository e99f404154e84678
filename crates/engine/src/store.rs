//! The one memory budget, and the scratch space behind it.
//!
//! The budget is divided once, at the start. Each core gets a fixed share for the task on it, and the rest keeps
//! finished map output, first come first served. Output that finds no room goes to disk as it is made, so nothing
//! ever has to wait for memory or take it from another task.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use mapmill_job::{IoContext, Result};
use memmap2::MmapMut;

use crate::hardware::HUGE_PAGE;

/// Past this, more memory does a task less good than it does map output.
const LARGEST_TASK_SHARE: usize = 256 << 20;
const SMALLEST_TASK_SHARE: usize = 1 << 10;

/// The memory and scratch space that all tasks of one process share.
pub struct Store {
    task_bytes: usize,
    retained_limit: usize,
    retained: AtomicUsize,
    spilled: AtomicU64,
    scratch: PathBuf,
}

impl Store {
    /// Divides `budget` bytes among tasks on `cores` cores and their output.
    pub fn new(budget: usize, cores: usize, scratch: &Path) -> Arc<Self> {
        Self::with_task_share(budget, budget / 4 * 3 / cores, cores, scratch)
    }

    /// For a process that runs one task at a time. Half of the budget keeps what a map has sorted until it is written
    /// out, and what a reduce has fetched.
    pub fn for_one_task(budget: usize, scratch: &Path) -> Arc<Self> {
        Self::with_task_share(budget, budget / 8 * 3, 1, scratch)
    }

    fn with_task_share(budget: usize, share: usize, cores: usize, scratch: &Path) -> Arc<Self> {
        let task_bytes = share.clamp(SMALLEST_TASK_SHARE, LARGEST_TASK_SHARE);
        Arc::new(Self {
            task_bytes,
            // An eighth of the budget is left for indexes and small buffers.
            retained_limit: (budget / 8 * 7).saturating_sub(task_bytes * cores),
            retained: AtomicUsize::new(0),
            spilled: AtomicU64::new(0),
            scratch: scratch.to_owned(),
        })
    }

    /// One core's share of the budget.
    pub fn task_bytes(&self) -> usize {
        self.task_bytes
    }

    /// The unit in which output is kept or spilled.
    pub(crate) fn page_bytes(&self) -> usize {
        (self.task_bytes / 16).min(HUGE_PAGE)
    }

    /// The unit in which output is checksummed and read back. A merge holds one for each spilled segment.
    pub(crate) fn block_bytes(&self) -> usize {
        (self.task_bytes / 1024).clamp(64, 32 << 10)
    }

    /// Takes room for map output, if there is any.
    pub(crate) fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let fits = |retained: usize| Some(retained + bytes).filter(|&total| total <= self.retained_limit);
        self.retained.fetch_update(Relaxed, Relaxed, fits).ok()?;
        Some(Reservation { store: Arc::clone(self), bytes })
    }

    /// Notes a spill, and gives the total so far.
    pub(crate) fn add_spilled(&self, bytes: usize) -> u64 {
        self.spilled.fetch_add(bytes as u64, Relaxed) + bytes as u64
    }

    pub(crate) fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// The file has no name, so the kernel frees it however the process ends.
    pub(crate) fn create_spill_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.scratch).at("create a spill file in", &self.scratch)
    }
}

/// Room in the budget, given back when this is dropped.
pub(crate) struct Reservation {
    store: Arc<Store>,
    bytes: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.store.retained.fetch_sub(self.bytes, Relaxed);
    }
}

/// Memory straight from the kernel, which costs nothing until it is touched and goes back the moment it is dropped.
pub(crate) fn map_memory(bytes: usize) -> Result<MmapMut> {
    MmapMut::map_anon(bytes).cannot(|| format!("allocate {bytes} bytes of memory"))
}
