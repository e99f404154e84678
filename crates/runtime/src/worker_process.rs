//! Workers as processes: this binary started again, with a socket to the master as its standard input.
//!
//! The socket has no name, so no one else can reach either end. The first message on it is the [`JobContext`].

use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::thread;

use mapmill_engine::Store;
use mapmill_job::{AttemptId, Error, IoContext, Result, ToMaster, ToWorker};
use mapmill_master::{Event, WorkerId};
use parking_lot::Mutex;

use crate::shuffle::InFiles;
use crate::supply::{WorkerLink, WorkerSupply};
use crate::worker::{self, Control, Site};
use crate::{JobContext, ProgramFactory, link, program};

/// An argument and not a variable, so that a task's own children do not inherit it.
const WORKER_ARGUMENT: &str = "--mapmill-worker";

/// A binary that never calls [`serve_if_worker`] would run its submitting code again in every worker.
static CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// If this process was started as a worker, runs tasks and then exits. Otherwise it returns at once.
pub fn serve_if_worker(rust_jobs: &ProgramFactory) {
    CAN_SERVE.store(true, Relaxed);
    if std::env::args_os().nth(1).is_some_and(|argument| argument == WORKER_ARGUMENT) {
        let Err(error) = serve(rust_jobs);
        eprintln!("mapmill worker: {error}");
        std::process::exit(1);
    }
}

fn serve(rust_jobs: &ProgramFactory) -> Result<std::convert::Infallible> {
    let talking = || "talk to the master".to_owned();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().cannot(talking)?);
    File::open("/dev/null").and_then(|null| Ok(rustix::stdio::dup2_stdin(null)?)).cannot(talking)?;
    let mut from_master = BufReader::new(socket.try_clone().cannot(talking)?);

    let job: Arc<JobContext> = link::receive(&mut from_master).cannot(talking)?;
    let site = Site {
        program: program::build(&job, rust_jobs)?.into(),
        store: Store::new((job.memory / u64::from(job.cores)) as usize, 1, &job.scratch),
        shuffle: Arc::new(InFiles::new(&job)),
        log: crate::Frontend::default().log,
        reduce_shares: 1,
        job,
    };
    let (control, (to_worker, inbox)) = (Arc::<Control>::default(), channel());
    let stopper = Arc::clone(&control);
    thread::spawn(move || {
        while link::receive(&mut from_master).is_ok_and(|message| to_worker.send(message).is_ok()) {}
        // The master has released this worker, or has died.
        stopper.stop();
        std::process::exit(0);
    });
    let socket = Mutex::new(socket);
    worker::serve(&site, &control, inbox, &|attempt, report| drop(link::send(&*socket.lock(), &(attempt, report))));
    Err(Error::Killed)
}

pub(crate) struct Processes(Arc<JobContext>);

impl Processes {
    pub fn new(job: &Arc<JobContext>) -> Result<Self> {
        if !CAN_SERVE.load(Relaxed) {
            return Err(Error::Invalid(
                "to run tasks in worker processes, `main` must first call `mapmill::init`".into(),
            ));
        }
        InFiles::new(job).set_up().map(|()| Self(Arc::clone(job)))
    }

    fn spawn(&self, id: WorkerId, events: Sender<Event>) -> io::Result<ProcessLink> {
        let (socket, workers_end) = UnixStream::pair()?;
        let mut from_worker = BufReader::new(socket.try_clone()?);
        // In a group of its own, Ctrl-C reaches only the master, which then ends the job in good order.
        let mut command = Command::new(std::env::current_exe()?);
        let child = command.arg(WORKER_ARGUMENT).stdin(OwnedFd::from(workers_end)).process_group(0).spawn()?;
        drop(command);
        let link = ProcessLink { socket, child: Arc::new(Mutex::new(child)) };
        let child = Arc::clone(&link.child);
        thread::Builder::new().name("mapmill link".into()).spawn(move || {
            while let Ok((attempt, report)) = link::receive::<(AttemptId, ToMaster)>(&mut from_worker) {
                let _ = events.send(Event::Report(id, attempt, report));
            }
            let _ = events.send(Event::WorkerLost(id, format!("its worker process ended ({})", end(&child))));
        })?;
        let _ = link::send(&link.socket, &self.0);
        Ok(link)
    }
}

impl WorkerSupply for Processes {
    fn start(&self, id: WorkerId, events: Sender<Event>) -> Result<Box<dyn WorkerLink>> {
        Ok(Box::new(self.spawn(id, events).cannot(|| "start a worker process".into())?))
    }
}

struct ProcessLink {
    socket: UnixStream,
    child: Arc<Mutex<Child>>,
}

impl WorkerLink for ProcessLink {
    fn send(&mut self, message: ToWorker) {
        let _ = link::send(&self.socket, &message);
    }
}

impl Drop for ProcessLink {
    fn drop(&mut self) {
        end(&self.child);
    }
}

/// Kills a worker unless it has ended already, and says how it ended. Its guardian kills its children.
fn end(child: &Mutex<Child>) -> String {
    let mut child = child.lock();
    child.kill().and_then(|()| child.wait()).map_or_else(|error| error.to_string(), |status| status.to_string())
}
