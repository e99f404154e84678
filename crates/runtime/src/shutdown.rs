//! Ends this process's jobs in good order when a signal arrives, or when the process exits under them.

#![expect(unsafe_code, reason = "neither `atexit` nor a look at a signal's disposition has a safe wrapper")]

use std::io::Write;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use mapmill_job::{IoContext, JobId, Result};
use mapmill_master::Event;
use parking_lot::{Condvar, Mutex, MutexGuard};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// How long to wait for a job's clean-up, or for a commit that has begun. After that, the next job sweeps up.
const GRACE: Duration = Duration::from_secs(10);

static LIVE_JOBS: Mutex<Vec<(JobId, Sender<Event>)>> = Mutex::new(Vec::new());
static JOB_ENDED: Condvar = Condvar::new();
static IS_SIGNALLED: AtomicBool = AtomicBool::new(false);

/// Marks a job as live until this is dropped.
pub(crate) struct Registration(JobId);

impl Registration {
    pub fn new(job: JobId, to_master: Sender<Event>) -> Self {
        static AT_EXIT: Once = Once::new();
        // SAFETY: the function takes nothing, and lives as long as the process.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(fail_exit_before_commit) });
        yield_to_signal();
        LIVE_JOBS.lock().push((job, to_master));
        Self(job)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        LIVE_JOBS.lock().retain(|(job, _)| *job != self.0);
        JOB_ENDED.notify_all();
    }
}

/// Has SIGINT, SIGTERM, SIGHUP and SIGQUIT kill this process's jobs and remove their files before they end it.
///
/// A signal that is ignored, as under `nohup`, or that already has a handler is left alone.
pub fn stop_jobs_on_signals() -> Result<()> {
    let watching = || "watch for signals".to_owned();
    let wanted = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ].into_iter().filter(|&signal| has_default_action(signal));
    let mut signals = Signals::new(wanted).cannot(watching)?;
    let watch = move || {
        // Catching SIGXFSZ turns it into a write error, which names the file.
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            IS_SIGNALLED.store(true, SeqCst);
            kill_jobs(LIVE_JOBS.lock());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    thread::Builder::new().name("mapmill signals".into()).spawn(watch).map(drop).cannot(watching)
}

/// After a signal, never returns: the process is to end by that signal, and not with whatever the caller would do.
pub(crate) fn yield_to_signal() {
    while IS_SIGNALLED.load(SeqCst) {
        thread::park();
    }
}

/// User code can call `exit(0)` in a task, and `main` can return without waiting. Neither may pass for success.
extern "C" fn fail_exit_before_commit() {
    let jobs = LIVE_JOBS.lock();
    if let Some((job, _)) = jobs.first() {
        let _ = writeln!(std::io::stderr(), "mapmill: the process is exiting before {job} has ended, so it is killed");
        kill_jobs(jobs);
        signal_hook::low_level::exit(1);
    }
}

/// Keeps the lock for good, so that no job starts afterwards.
fn kill_jobs(mut jobs: MutexGuard<'_, Vec<(JobId, Sender<Event>)>>) {
    jobs.iter().for_each(|(_, to_master)| drop(to_master.send(Event::Kill)));
    JOB_ENDED.wait_while_until(&mut jobs, |jobs| !jobs.is_empty(), Instant::now() + GRACE);
    if jobs.is_empty() {
        mapmill_storage::remove_all_temporary_files();
    }
    std::mem::forget(jobs);
}

fn has_default_action(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_DFL
    }
}
