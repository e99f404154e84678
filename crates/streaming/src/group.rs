//! Sees to it that a worker's children, and theirs, do not outlive it.
//!
//! They all join a process group led by a guardian: a shell that waits on a pipe from us and kills the group when the
//! pipe closes, which the kernel does even for a `kill -9`. A parent-death signal would miss the grandchildren, and
//! would force a slow `fork` of a process that holds gigabytes.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// It ignores signals because scripts clean up with `kill 0`. `timeout` and `setsid` take processes out of the group,
/// so it also looks for the variable that they all inherit, again until those that were forking are gone too.
const GUARDIAN: &str = r#"
    trap '' HUP INT QUIT TERM TSTP TTIN TTOU
    read _
    for _ in 1 2 3 4 5; do
        [ "$2" ] && marked=$(grep -lsF "$1=" "$2"/[0-9]*/environ)
        [ "$marked" ] || break
        for path in $marked; do path=${path#"$2"/}; kill -s KILL "${path%/environ}"; done
    done
    kill -s KILL 0"#;

/// A process that is stuck in the kernel can block a read of its environment.
const SEARCH_PATIENCE: Duration = Duration::from_secs(2);

/// The processes of one worker. Any thread can end them.
#[derive(Default)]
pub struct ProcessGroup(Mutex<State>);

#[derive(Default)]
struct State {
    guardian: Option<Guardian>,
    /// The stages of the running command.
    stages: Vec<Child>,
    is_closed: bool,
}

struct Guardian {
    process: Child,
    /// The name of a variable that only this group's processes have.
    mark: String,
}

impl ProcessGroup {
    /// Kills every process, and lets no other start.
    pub fn close(&self) {
        let state = &mut *self.0.lock();
        state.is_closed = true;
        // The search takes longer than a tiny job, and what a finished command left outside the group is a daemon.
        state.kill(!state.stages.is_empty());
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
        state.stages.push(command.env(&guardian.mark, "").process_group(guardian.process.id() as i32).spawn()?);
        Ok(())
    }

    pub(crate) fn stage_ids(&self) -> Vec<u32> {
        self.0.lock().stages.iter().map(Child::id).collect()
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

    /// Whether the kernel has stopped a stage for using the terminal from the background.
    pub(crate) fn wants_terminal(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let stopped_by = |stage| waitid(WaitId::Pid(Pid::from_child(stage)), options).ok()??.stopping_signal();
        self.0.lock().stages.iter().any(|stage| matches!(stopped_by(stage), Some(libc::SIGTTIN | libc::SIGTTOU)))
    }

    pub(crate) fn kill_all(&self) {
        self.0.lock().kill(true);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.close();
    }
}

impl State {
    fn kill(&mut self, must_search: bool) {
        let Some(Guardian { mut process, .. }) = self.guardian.take() else { return };
        if must_search {
            process.stdin = None;
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            let (id, deadline) = (Pid::from_child(&process), Instant::now() + SEARCH_PATIENCE);
            while matches!(waitid(WaitId::Pid(id), options), Ok(None)) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_micros(500));
            }
        }
        // The guardian is reaped only after this, so its id cannot yet be anyone else's.
        let _ = kill_process_group(Pid::from_child(&process), Signal::KILL);
        for mut process in self.stages.drain(..).chain([process]) {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

fn start_guardian() -> io::Result<Guardian> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let mark = format!("MAPMILL_WORKER_{}_{}_{now}", std::process::id(), COUNT.fetch_add(1, Relaxed));
    let mut command = Command::new("/bin/sh");
    command.args(["-c", GUARDIAN, "mapmill-guardian", &mark]).env_clear().process_group(0);
    command.args(mapmill_platform::process_directory());
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    Ok(Guardian { process: command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, mark })
}
