//! How much memory and processor time a command has used.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::ProcessGroup;

const PERIOD: Duration = Duration::from_millis(50);

/// Looks now and then at a command's processes and all of theirs. Where there is no `/proc`, it sees nothing.
/// The kernel's own figure for a dead child would start from its parent's size.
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
            self.kilobytes = self.kilobytes.max(processes_of(group).iter().filter_map(|it| peak_of(it)).sum());
            // However many processes there are, looking takes under a hundredth of the time.
            self.due = started + PERIOD.max(started.elapsed() * 100);
        }
    }
}

fn peak_of(process: &Path) -> Option<u64> {
    fs::read_to_string(process.join("status")).ok()?.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

/// What a thread, given by its directory in `/proc`, and the commands of a group have used.
pub fn processor_time(thread: &Path, group: &ProcessGroup) -> Duration {
    // After the name come 11 other fields, then user and system time, then the same for children that have ended.
    let ticks = |process: &Path, fields: usize| {
        let line = fs::read_to_string(process.join("stat")).unwrap_or_default();
        let times = line.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(fields);
        times.filter_map(|time| time.parse::<u64>().ok()).sum::<u64>()
    };
    let commands: u64 = processes_of(group).iter().map(|process| ticks(process, 4)).sum();
    Duration::from_millis(10 * (ticks(thread, 2) + commands))
}

/// The directories in `/proc` of a group's commands and of all their descendants.
fn processes_of(group: &ProcessGroup) -> Vec<PathBuf> {
    let Some(all) = mapmill_platform::process_directory() else { return Vec::new() };
    let (mut unvisited, mut found) = (group.stage_ids(), Vec::new());
    while let Some(process) = unvisited.pop() {
        let directory = all.join(process.to_string());
        let children = fs::read_to_string(directory.join(format!("task/{process}/children"))).unwrap_or_default();
        unvisited.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        found.push(directory);
    }
    found
}
