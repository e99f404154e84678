//! The meeting point of a running attempt and whoever watches it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::{Counter, Counters, Error, Progress, Result, RunningCommand};

/// A stretch of an attempt's work.
#[derive(Clone, Copy, Debug)]
pub enum Phase {
    /// Reading the split: all of a map.
    Map,
    /// Fetching map output: the first third of a reduce.
    Copy,
    /// Merging it until one more merge will do: the second third.
    Sort,
    /// Feeding the reducer: the last third.
    Reduce,
}

/// Takes an attempt's progress, counters and status from any of its threads, and tells them when to stop.
#[derive(Debug, Default)]
pub struct Reporter {
    fraction_bits: AtomicU64,
    /// Set by any sign of life, and cleared by each report.
    active: AtomicBool,
    excused: AtomicBool,
    stopped: AtomicBool,
    counters: Mutex<Counters>,
    status: Mutex<String>,
    command: Mutex<Option<RunningCommand>>,
}

impl Reporter {
    /// Whether the watcher wants to hear from the attempt. Cheap enough to ask for every record.
    #[inline]
    pub fn is_due(&self) -> bool {
        !self.active.load(Relaxed)
    }

    /// Gives a sign of life, and fails if the attempt has been told to stop.
    pub fn alive(&self) -> Result<()> {
        if self.is_due() {
            self.active.store(true, Relaxed);
        }
        self.check()
    }

    /// Fails if the attempt has been told to stop.
    pub fn check(&self) -> Result<()> {
        if self.stopped.load(Relaxed) { Err(Error::Killed) } else { Ok(()) }
    }

    /// Says that `share` of a phase is done. Also a sign of life.
    pub fn advance(&self, phase: Phase, share: f64) -> Result<()> {
        let share = if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) };
        let fraction = match phase {
            Phase::Map => share,
            Phase::Copy => share / 3.0,
            Phase::Sort => (1.0 + share) / 3.0,
            Phase::Reduce => (2.0 + share) / 3.0,
        };
        // Floats that are not negative order as their bits do.
        self.fraction_bits.fetch_max(fraction.abs().to_bits(), Relaxed);
        self.alive()
    }

    /// Adds to a built-in counter.
    pub fn count(&self, counter: Counter, amount: u64) {
        self.counters.lock().add(counter, amount);
    }

    /// Adds a set of counters.
    pub fn count_all(&self, counters: &Counters) {
        self.counters.lock().merge(counters);
    }

    /// Says what the user's code is doing.
    pub fn set_status(&self, status: &str) {
        status.clone_into(&mut self.status.lock());
    }

    /// Says which command is running, so that a time-out can name it.
    pub fn set_command(&self, command: Option<RunningCommand>) {
        *self.command.lock() = command;
    }

    /// Waits for something that is not the attempt's fault, such as the master or the disk. That is not silence.
    pub fn excuse<T>(&self, wait: impl FnOnce() -> Result<T>) -> Result<T> {
        self.excused.store(true, Relaxed);
        let result = wait();
        self.excused.store(false, Relaxed);
        self.alive().and(result)
    }

    /// Tells the attempt to stop at its next sign of life.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
        self.active.store(false, Relaxed);
    }

    /// The attempt's progress, unless it has been silent since the last call.
    pub fn report(&self) -> Option<Progress> {
        (self.active.swap(false, Relaxed) || self.excused.load(Relaxed)).then(|| Progress {
            fraction: f64::from_bits(self.fraction_bits.load(Relaxed)),
            status: self.status.lock().clone(),
            counters: self.counters.lock().clone(),
            command: self.command.lock().clone(),
        })
    }

    /// The final counters.
    pub fn take_counters(&self) -> Counters {
        std::mem::take(&mut self.counters.lock())
    }
}
