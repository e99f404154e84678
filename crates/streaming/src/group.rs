//! Sees to it that a worker's children, and theirs, do not outlive it.
//!
//! They all join a process group led by a guardian: a shell that waits on a pipe from us and kills the group when the
//! pipe closes, which the kernel does even for a `kill -9`. A parent-death signal would miss the grandchildren, and
//! would force a slow `fork` of a process that holds gigabytes.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// Scripts clean up with `kill 0`, which the guardian must survive.
const GUARDIAN: &str = "trap '' HUP INT QUIT TERM; read _; kill -s KILL 0";

/// The processes of one worker. Any thread can end them.
#[derive(Default)]
pub struct ProcessGroup(Mutex<State>);

#[derive(Default)]
struct State {
    guardian: Option<Child>,
    /// The stages of the running command.
    stages: Vec<Child>,
    is_closed: bool,
}

impl ProcessGroup {
    /// Kills every process, and lets no other start.
    pub fn close(&self) {
        self.0.lock().is_closed = true;
        self.kill_all();
    }

    /// Starts the next stage.
    pub(crate) fn spawn(&self, command: &mut Command) -> io::Result<()> {
        let state = &mut *self.0.lock();
        if state.is_closed {
            return Err(io::Error::other("the task was killed"));
        }
        let guardian = match &state.guardian {
            Some(guardian) => guardian,
            None => state.guardian.insert(start_guardian()?),
        };
        state.stages.push(command.process_group(guardian.id() as i32).spawn()?);
        Ok(())
    }

    /// How each stage ended, if it has.
    pub(crate) fn statuses(&self) -> io::Result<Vec<Option<ExitStatus>>> {
        self.0.lock().stages.iter_mut().map(Child::try_wait).collect()
    }

    /// Blocks until a stage ends, without holding the lock that a kill needs.
    pub(crate) fn wait_for(&self, stage: usize) {
        let Some(pid) = self.0.lock().stages.get(stage).map(Pid::from_child) else { return };
        // An error means that it was interrupted or killed, and the caller looks again either way.
        let _ = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    }

    /// Forgets stages that have all ended.
    pub(crate) fn forget_stages(&self) {
        self.0.lock().stages.clear();
    }

    pub(crate) fn kill_all(&self) {
        let state = &mut *self.0.lock();
        // A stage such as `timeout` starts a group of its own. But once a stage is reaped, its id may be anyone's.
        state.stages.retain_mut(|stage| matches!(stage.try_wait(), Ok(None)));
        for mut process in state.guardian.take().into_iter().chain(state.stages.drain(..)) {
            let _ = kill_process_group(Pid::from_child(&process), Signal::KILL);
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill_all();
    }
}

fn start_guardian() -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", GUARDIAN]).env_clear().process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
