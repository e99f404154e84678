//! How much memory a command has used. The kernel's own figure for a dead child starts from its parent's size.

use std::fs;
use std::time::{Duration, Instant};

use crate::ProcessGroup;

const PERIOD: Duration = Duration::from_millis(50);

/// Looks now and then at a command's processes and all of theirs. Where there is no `/proc`, it sees nothing.
pub(crate) struct PeakMemory {
    due: Instant,
    pub kilobytes: u64,
}

impl PeakMemory {
    pub fn new() -> Self {
        Self { due: Instant::now() + PERIOD, kilobytes: 0 }
    }

    pub fn watch(&mut self, group: &ProcessGroup) {
        let started = Instant::now();
        if started >= self.due {
            self.kilobytes = self.kilobytes.max(group.stage_ids().into_iter().map(peak_of_tree).sum());
            // However many processes there are, looking takes under a hundredth of the time.
            self.due = started + PERIOD.max(started.elapsed() * 100);
        }
    }
}

fn peak_of_tree(process: u32) -> u64 {
    let read = |name: &str| fs::read_to_string(format!("/proc/{process}/{name}")).unwrap_or_default();
    let own = read("status").split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    let children = read(&format!("task/{process}/children"));
    own.unwrap_or(0) + children.split_whitespace().filter_map(|child| child.parse().ok()).map(peak_of_tree).sum::<u64>()
}
