//! What this machine has to give.

use std::num::NonZero;

use mapmill_job::{Resources, Settings, properties};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// For a sandbox that has no `/proc`.
const ASSUMED_MEMORY: u64 = 2 << 30;

/// The cores and memory that the job may use, within the limits of its cgroup.
pub(crate) fn capacity(settings: &Settings) -> Resources {
    let available = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    Resources {
        memory_mb: memory_bytes().unwrap_or(ASSUMED_MEMORY) >> 20,
        cores: settings.optional(&properties::CORES).map_or_else(available, NonZero::get),
    }
}

/// Raises the soft limit on open files as far as the workers' pipes and spill files need, if the hard limit allows.
pub(crate) fn allow_open_files(cores: u32) {
    let (limit, wanted) = (getrlimit(Resource::Nofile), 512 + 32 * u64::from(cores));
    if limit.current.is_some_and(|current| current < wanted) {
        let current = Some(wanted.min(limit.maximum.unwrap_or(u64::MAX)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

fn memory_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    let cgroup = system.process(pid).and_then(|process| process.cgroup_limits());
    Some(cgroup.map_or(system.total_memory(), |limits| limits.total_memory)).filter(|&bytes| bytes > 0)
}
