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
use std::sync::mpsc::Sender;
use std::{slice, thread};

use mapmill_engine::Store;
use mapmill_job::{IoContext, Result, ToWorker};
use mapmill_master::{Event, WorkerId};
use parking_lot::Mutex;

use crate::link::{self, FromWorker};
use crate::map_files::MapFiles;
use crate::supply::{WorkerLink, WorkerSource};
use crate::worker::{HEARTBEAT, Site};
use crate::{JobContext, ProgramFactory, program, roles};

pub(crate) fn serve(rust_jobs: &ProgramFactory) -> Result<()> {
    let talking = || "talk to the master".to_owned();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().cannot(talking)?);
    File::open("/dev/null").and_then(|null| Ok(rustix::stdio::dup2_stdin(null)?)).cannot(talking)?;
    let job: Arc<JobContext> = link::receive(&socket).cannot(talking)?;
    let site = program::build(&job, rust_jobs).map(|program| Site {
        program: program.into(),
        store: Store::for_one_task((job.here.memory / u64::from(job.here.cores)) as usize, &job.here.scratch),
        shuffle: Arc::new(MapFiles::new(&job, slice::from_ref(&job.here.scratch))),
        log: crate::Frontend::default().log,
        reduce_shares: 1,
        heartbeat: HEARTBEAT,
        job,
    });
    link::serve_master(site, socket.try_clone().cannot(talking)?, socket)
}

pub(crate) struct Processes(Arc<JobContext>);

impl Processes {
    pub fn new(job: &Arc<JobContext>) -> Result<Self> {
        roles::check_can_serve("tasks in worker processes").map(|()| Self(Arc::clone(job)))
    }

    fn spawn(&self, id: WorkerId, events: Sender<Event>) -> io::Result<ProcessLink> {
        let (socket, workers_end) = UnixStream::pair()?;
        let mut from_worker = BufReader::new(socket.try_clone()?);
        // In a group of its own, Ctrl-C reaches only the master, which then ends the job in good order.
        let mut command = Command::new(mapmill_platform::running_program()?);
        let child = command.arg(roles::WORKER_PROCESS).stdin(OwnedFd::from(workers_end)).process_group(0).spawn()?;
        drop(command);
        let link = ProcessLink { socket, child: Arc::new(Mutex::new(child)) };
        let child = Arc::clone(&link.child);
        thread::Builder::new().name("mapmill link".into()).spawn(move || {
            while let Ok(message) = link::receive::<FromWorker>(&mut from_worker) {
                let _ = events.send(message.into_event(id));
            }
            let _ = events.send(Event::WorkerLost(id, format!("its worker process ended ({})", end(&child))));
        })?;
        let _ = link::send(&link.socket, &self.0);
        Ok(link)
    }
}

impl WorkerSource for Processes {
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
