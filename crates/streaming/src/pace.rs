//! How long to leave a slow command's pipes alone.
//!
//! Most programs read and write 4 KiB at a time, and waking for each of those costs both sides more than the bytes do.

use std::time::Duration;

const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// Seeks the nap in which a command fills or empties a fair part of a pipe, but never has to wait for one.
#[derive(Default)]
pub(crate) struct Pace {
    /// That of the smaller pipe. With 0, there are no naps.
    capacity: usize,
    nap: Duration,
    pub written: usize,
    pub read: usize,
}

impl Pace {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    /// Goes by what has moved since the last call.
    pub fn next_nap(&mut self) -> Option<Duration> {
        let moved = std::mem::take(&mut self.written).max(std::mem::take(&mut self.read));
        if moved < self.capacity / 8 {
            self.nap = (self.nap * 2).clamp(SHORTEST_NAP / 4, LONGEST_NAP);
        } else if moved > self.capacity / 2 {
            self.nap /= 2;
        }
        Some(self.nap).filter(|&nap| nap >= SHORTEST_NAP)
    }
}
