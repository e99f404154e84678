//! Where workers come from, and the simplest source: threads of this process.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use mapmill_job::{IoContext, Result, STACK_BYTES, ToWorker};
use mapmill_master::{Event, WorkerId};

use crate::worker::{self, Control, Site};

/// Starts workers.
pub(crate) trait WorkerSupply: Send {
    /// Starts one, which sends what it has to say to `events`.
    fn start(&self, id: WorkerId, events: Sender<Event>) -> Result<Box<dyn WorkerLink>>;

    fn free_partition(&self, _partition: u32) {}
}

/// The master's end of a worker. Dropping it stops the worker and its children, without waiting for user code.
pub(crate) trait WorkerLink: Send {
    /// A worker that cannot be reached is reported as lost, through its events.
    fn send(&mut self, message: ToWorker);
}

pub(crate) struct Threads(pub Arc<Site>);

impl WorkerSupply for Threads {
    fn start(&self, id: WorkerId, events: Sender<Event>) -> Result<Box<dyn WorkerLink>> {
        let (site, control, (to_worker, inbox)) = (Arc::clone(&self.0), Arc::<Control>::default(), channel());
        let link = ThreadLink { to_worker, control: Arc::clone(&control) };
        let work = move || {
            let outbox = |attempt, report| drop(events.send(Event::Report(id, attempt, report)));
            let served = crate::catch_panic(|| {
                worker::serve(&site, &control, inbox, &outbox);
                Ok(())
            });
            let _ = served.map_err(|error| events.send(Event::WorkerLost(id, format!("its worker {error}"))).is_ok());
        };
        let builder = thread::Builder::new().name("mapmill task".into()).stack_size(STACK_BYTES);
        builder.spawn(work).cannot(|| "start a worker thread".into())?;
        Ok(Box::new(link))
    }

    fn free_partition(&self, partition: u32) {
        self.0.shuffle.free(partition);
    }
}

struct ThreadLink {
    to_worker: Sender<ToWorker>,
    control: Arc<Control>,
}

impl WorkerLink for ThreadLink {
    fn send(&mut self, message: ToWorker) {
        let _ = self.to_worker.send(message);
    }
}

impl Drop for ThreadLink {
    fn drop(&mut self) {
        self.control.stop();
    }
}
