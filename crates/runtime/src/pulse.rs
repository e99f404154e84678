//! What a worker says of its attempt at each heartbeat.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use mapmill_job::ToMaster;
use mapmill_streaming::processor_time;

use crate::program::show_key;
use crate::{Task, TaskProgram};

/// The kernel counts time in hundredths of a second, so a shorter look would tell little.
const LOOK: Duration = Duration::from_millis(400);

pub(crate) struct Pulse {
    /// The directory in `/proc` of the thread that runs attempts, where there is one.
    thread: Option<PathBuf>,
    /// During a silence, when the attempt was last looked at and the processor time that it had used.
    last_look: Option<(Instant, Duration)>,
    is_computing: Option<bool>,
}

impl Pulse {
    pub fn of_this_thread() -> Self {
        let thread = mapmill_platform::process_directory().and_then(|all| all.join("thread-self").canonicalize().ok());
        Self { thread, last_look: None, is_computing: None }
    }

    pub fn take(&mut self, task: &Task, program: &dyn TaskProgram) -> ToMaster {
        if let Some(progress) = task.reporter.report(&|key| show_key(program, key)) {
            self.last_look = None;
            return ToMaster::Progress(progress);
        }
        if let Some(thread) =
            self.thread.as_ref().filter(|_| self.last_look.is_none_or(|(time, _)| time.elapsed() >= LOOK))
        {
            let used = processor_time(thread, &task.group);
            let last = self.last_look.replace((Instant::now(), used));
            self.is_computing = last.map(|(time, before)| used.saturating_sub(before) > time.elapsed() / 20);
        }
        ToMaster::Silent { is_computing: self.is_computing }
    }
}
