//! Where workers come from, and the simplest source: threads of this process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use mapmill_engine::Store;
use mapmill_job::{Resources, Result, ToWorker};
use mapmill_master::{Event, JobPlan, Master, Worker, WorkerId};
use mapmill_streaming::StderrLog;

use crate::shuffle::InPlace;
use crate::worker::{HEARTBEAT, Site, WorkerThread, cores_per_reduce};
use crate::{JobContext, TaskProgram};

/// Finds workers for a master.
pub(crate) trait WorkerSupply {
    /// Looks at what the master wants, and gives it news, such as of a worker. It never waits.
    fn next_event(&mut self, master: &Master) -> Option<Event>;

    /// A worker that cannot be reached is reported as lost, through an event.
    fn send(&mut self, id: WorkerId, message: ToWorker);

    /// Stops a worker and its children, without waiting for user code.
    fn release(&mut self, id: WorkerId);

    fn free_partition(&self, _partition: u32) {}

    /// Stops offering workers on a host, or starts again.
    fn avoid(&mut self, _host: String, _is_avoided: bool) {}
}

/// Starts workers while one machine, or the master's own container, has cores and memory left.
pub(crate) struct OnThisMachine {
    source: Box<dyn WorkerSource>,
    host: String,
    capacity: Resources,
    events: Sender<Event>,
    workers: BTreeMap<WorkerId, (Box<dyn WorkerLink>, Resources)>,
    started: u64,
}

impl OnThisMachine {
    /// A task in `plan` that asks for more than there is gets all of it, as Hadoop's local mode would run it anyway.
    pub fn new(
        source: Box<dyn WorkerSource>,
        host: String,
        capacity: Resources,
        plan: &mut JobPlan,
        events: Sender<Event>,
    ) -> Self {
        for need in [&mut plan.map.resources, &mut plan.reduce.resources] {
            *need =
                Resources { memory_mb: need.memory_mb.min(capacity.memory_mb), cores: need.cores.min(capacity.cores) };
        }
        Self { source, host, capacity, events, workers: BTreeMap::new(), started: 0 }
    }
}

impl WorkerSupply for OnThisMachine {
    fn next_event(&mut self, master: &Master) -> Option<Event> {
        let resources = master.demands().next()?.resources;
        self.workers.values().map(|(_, taken)| *taken).chain([resources]).try_fold(self.capacity, Resources::minus)?;
        self.started += 1;
        let id = WorkerId(self.started);
        Some(match self.source.start(id, self.events.clone()) {
            Ok(link) => {
                self.workers.insert(id, (link, resources));
                Event::WorkerReady(id, Worker { host: self.host.clone(), rack: None, resources })
            }
            Err(error) => Event::Fail(error.into()),
        })
    }

    fn send(&mut self, id: WorkerId, message: ToWorker) {
        if let Some((link, _)) = self.workers.get_mut(&id) {
            link.send(message);
        }
    }

    fn release(&mut self, id: WorkerId) {
        self.workers.remove(&id);
    }

    fn free_partition(&self, partition: u32) {
        self.source.free_partition(partition);
    }
}

/// Starts workers on this machine.
pub(crate) trait WorkerSource: Send {
    /// Starts one, which sends what it has to say to `events`.
    fn start(&self, id: WorkerId, events: Sender<Event>) -> Result<Box<dyn WorkerLink>>;

    fn free_partition(&self, _partition: u32) {}
}

/// The master's end of such a worker. Dropping it stops the worker.
pub(crate) trait WorkerLink: Send {
    fn send(&mut self, message: ToWorker);
}

pub(crate) struct Threads(Arc<Site>);

impl Threads {
    pub fn new(job: &Arc<JobContext>, program: &Arc<dyn TaskProgram>, log: &Arc<StderrLog>) -> Self {
        Self(Arc::new(Site {
            job: Arc::clone(job),
            program: Arc::clone(program),
            store: Store::new(job.here.memory as usize, job.here.cores as usize, &job.here.scratch),
            shuffle: Arc::new(InPlace::new(job.spec.reducers())),
            log: Arc::clone(log),
            reduce_shares: cores_per_reduce(job),
            heartbeat: HEARTBEAT,
        }))
    }
}

impl WorkerSource for Threads {
    fn start(&self, id: WorkerId, events: Sender<Event>) -> Result<Box<dyn WorkerLink>> {
        Ok(Box::new(WorkerThread::start(Arc::clone(&self.0), move |message| {
            drop(events.send(message.into_event(id)))
        })?))
    }

    fn free_partition(&self, partition: u32) {
        self.0.shuffle.free(partition);
    }
}

impl WorkerLink for WorkerThread {
    fn send(&mut self, message: ToWorker) {
        self.tell(message);
    }
}
