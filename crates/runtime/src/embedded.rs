//! Drives the master on one machine: gives it workers within the machine's cores and memory, and does as it says.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use mapmill_job::{IoContext, JobEvent, JobStatus, Resources, Result, STACK_BYTES, properties};
use mapmill_master::{Command, Event, Master, Worker, WorkerId};
use mapmill_storage::OutputCommitter;

use crate::handle::Shared;
use crate::program::run_hook;
use crate::supply::{WorkerLink, WorkerSupply};
use crate::{JobContext, TaskProgram};

/// How stale a polled status can be.
const STATUS_PERIOD: Duration = Duration::from_millis(25);

pub(crate) struct Driver<'a> {
    pub master: Master,
    pub job: Arc<JobContext>,
    pub program: Arc<dyn TaskProgram>,
    pub committer: &'a OutputCommitter,
    pub supply: Box<dyn WorkerSupply>,
    pub capacity: Resources,
    pub shared: &'a Shared,
    pub events: Sender<Event>,
    pub workers: BTreeMap<WorkerId, (Box<dyn WorkerLink>, Resources)>,
}

impl Driver<'_> {
    /// Runs the job to its end.
    pub fn run(mut self, inbox: &Receiver<Event>) -> JobStatus {
        let (started, mut next_id, mut status_due) = (Instant::now(), 0, None);
        while !self.master.is_finished() {
            let now = started.elapsed();
            let event = if let Some(command) = self.master.next_command() {
                self.carry_out(command)
            } else if let Some(demand) = self.master.demand().filter(|demand| self.has_room_for(demand.resources)) {
                next_id += 1;
                Some(self.start_worker(WorkerId(next_id), demand.resources))
            } else if status_due.take_if(|due| *due <= now).is_some() {
                self.shared.publish(self.master.status());
                None
            } else {
                let wake = status_due.into_iter().chain(self.master.deadline()).min().unwrap_or(Duration::MAX);
                let is_overdue = || self.master.deadline().is_some_and(|deadline| deadline <= started.elapsed());
                inbox.recv_timeout(wake.saturating_sub(now)).ok().or_else(|| is_overdue().then_some(Event::Tick))
            };
            let Some(event) = event else { continue };
            if let Event::WorkerLost(id, _) = &event {
                self.workers.remove(id);
            }
            self.master.handle(started.elapsed(), event);
            status_due.get_or_insert(now + STATUS_PERIOD);
        }
        self.master.status()
    }

    fn has_room_for(&self, need: Resources) -> bool {
        let taken = self.workers.values().map(|(_, resources)| *resources);
        taken.chain([need]).try_fold(self.capacity, Resources::minus).is_some()
    }

    fn start_worker(&mut self, id: WorkerId, resources: Resources) -> Event {
        match self.supply.start(id, self.events.clone()) {
            Ok(link) => {
                self.workers.insert(id, (link, resources));
                Event::WorkerReady(id, Worker { host: mapmill_storage::host_name(), resources })
            }
            Err(error) => Event::Fail(error.into()),
        }
    }

    /// Gives the command's answer, if it has one.
    fn carry_out(&mut self, command: Command) -> Option<Event> {
        match command {
            Command::Send(id, message) => self.workers.get_mut(&id)?.0.send(message),
            Command::Release(id) => drop(self.workers.remove(&id)),
            Command::FreePartition(partition) => self.supply.free_partition(partition),
            Command::Record(event) => self.shared.record(event),
            Command::SetUpJob => return self.set_up().err().map(|error| Event::Fail(error.into())),
            Command::CommitJob => {
                // The rename comes last, so that any failure leaves no output directory.
                let gathered = self.committer.gather(self.job.spec.settings.get(&properties::SUCCESS_MARKER));
                let ready = gathered.and_then(|()| run_hook(&*self.program, |hooks| hooks.commit_job(&self.job)));
                return Some(Event::JobCommitted(ready.and_then(|()| self.committer.publish()).map_err(Into::into)));
            }
            Command::AbortJob => {
                if let Err(error) = run_hook(&*self.program, |hooks| hooks.abort_job(&self.job)) {
                    self.shared.record(JobEvent::Notice(format!("the committer could not abort the job: {error}")));
                }
                return Some(Event::JobAborted);
            }
        }
        None
    }

    /// On a thread of its own, so that a kill does not wait for it.
    fn set_up(&self) -> Result<()> {
        let (program, job, events) = (Arc::clone(&self.program), Arc::clone(&self.job), self.events.clone());
        let set_up = move || {
            let result = run_hook(&*program, |hooks| hooks.setup_job(&job));
            events.send(Event::JobSetUp(result.map_err(Into::into))).is_ok()
        };
        thread::Builder::new().stack_size(STACK_BYTES).spawn(set_up).map(drop).cannot(|| "start a thread".into())
    }
}
