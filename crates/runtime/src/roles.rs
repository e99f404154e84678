//! The parts that this binary plays when a job starts it again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mapmill_job::{Error, Result};

use crate::{ProgramFactory, cluster, worker_process};

// Arguments and not variables, so that a task's own children do not inherit them.
pub(crate) const WORKER_PROCESS: &str = "--mapmill-worker";
pub(crate) const YARN_MASTER: &str = "--mapmill-yarn-master";
pub(crate) const YARN_WORKER: &str = "--mapmill-yarn-worker";

static CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// If this process was started as a job's master or worker, plays that part and exits. Otherwise it returns at once.
pub fn serve_if_asked(rust_jobs: &ProgramFactory) {
    CAN_SERVE.store(true, Relaxed);
    let arguments: Vec<_> = std::env::args_os().skip(1).take(3).collect();
    let served = match arguments.iter().map(|it| it.to_str().unwrap_or_default()).collect::<Vec<_>>()[..] {
        [WORKER_PROCESS] => worker_process::serve(rust_jobs),
        [YARN_MASTER] => cluster::serve_as_master(rust_jobs),
        [YARN_WORKER, master, number] => cluster::serve_as_worker(master, number, rust_jobs),
        _ => return,
    };
    std::process::exit(served.map_err(|error| eprintln!("mapmill: {error}")).map_or(1, |()| 0));
}

/// A binary that never calls [`serve_if_asked`] would run its submitting code again in every worker.
pub(crate) fn check_can_serve(purpose: &str) -> Result<()> {
    let refusal = || Error::Invalid(format!("to run {purpose}, `main` must first call `mapmill::init`"));
    if CAN_SERVE.load(Relaxed) { Ok(()) } else { Err(refusal()) }
}
