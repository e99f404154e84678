//! The meeting point of a running attempt and whoever watches it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::account::Excerpt;
use crate::{Account, Counter, Counters, Error, Progress, Result, RunningCommand};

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

const MOST_HEAVY_KEYS: usize = 3;
/// Enough to show a line by.
const VALUE_BYTES: usize = 200;

/// A key with many records, as the engine holds it.
#[derive(Clone, Debug)]
pub struct HeavyKey {
    /// The key.
    pub key: Vec<u8>,
    /// The start of one of its values.
    pub value: Vec<u8>,
    records: u64,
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
    /// The heaviest first.
    heavy_keys: Mutex<Vec<HeavyKey>>,
    log: Mutex<Excerpt>,
    phase_starts: Mutex<Vec<Instant>>,
    program_nanos: AtomicU64,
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

    /// Says that the attempt's next phase begins.
    pub fn begin_phase(&self, phase: Phase) -> Result<()> {
        self.phase_starts.lock().push(Instant::now());
        self.advance(phase, 0.0)
    }

    /// Adds to the time that went to the user's code.
    pub fn charge_program(&self, time: Duration) {
        self.program_nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Keeps some of a command's standard error.
    pub fn log(&self, lines: &[u8]) {
        self.log.lock().add(lines);
    }

    /// Says that a key has about so many records so far.
    pub fn weigh_key(&self, key: &[u8], value: &[u8], records: u64) {
        let mut keys = self.heavy_keys.lock();
        match keys.iter_mut().find(|known| known.key == key) {
            Some(known) => known.records = known.records.max(records),
            None => {
                keys.push(HeavyKey { key: key.into(), value: value[..value.len().min(VALUE_BYTES)].into(), records })
            }
        }
        keys.sort_by_key(|key| std::cmp::Reverse(key.records));
        keys.truncate(MOST_HEAVY_KEYS);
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

    /// The attempt's progress, unless it has been silent since the last call. `show` makes text of a key.
    pub fn report(&self, show: &dyn Fn(&HeavyKey) -> String) -> Option<Progress> {
        (self.active.swap(false, Relaxed) || self.excused.load(Relaxed)).then(|| self.progress(show))
    }

    /// What the attempt leaves for the history.
    pub fn close_account(&self, show: &dyn Fn(&HeavyKey) -> String) -> Account {
        let mut starts = std::mem::take(&mut *self.phase_starts.lock());
        starts.push(Instant::now());
        Account {
            last: self.progress(show),
            log: std::mem::take(&mut *self.log.lock()).into_text(),
            phases: starts.windows(2).map(|pair| pair[1] - pair[0]).collect(),
            program_time: Some(Duration::from_nanos(self.program_nanos.load(Relaxed))).filter(|time| !time.is_zero()),
        }
    }

    fn progress(&self, show: &dyn Fn(&HeavyKey) -> String) -> Progress {
        let heavy_keys = self.heavy_keys.lock().clone();
        Progress {
            fraction: f64::from_bits(self.fraction_bits.load(Relaxed)),
            status: self.status.lock().clone(),
            counters: self.counters.lock().clone(),
            heavy_keys: heavy_keys.iter().map(|key| (show(key), key.records)).collect(),
            command: self.command.lock().clone(),
        }
    }

    /// The final counters.
    pub fn take_counters(&self) -> Counters {
        std::mem::take(&mut self.counters.lock())
    }
}
