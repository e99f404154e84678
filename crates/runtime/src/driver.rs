//! Drives the master: tells it the time and what has happened, and does as it says.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use mapmill_job::{Failure, IoContext, JobEvent, JobState, JobStatus, Result, STACK_BYTES, properties};
use mapmill_master::{Command, Decision, Event, Master};

use crate::cluster::Journal;
use crate::program::run_hook;
use crate::shared::Shared;
use crate::supply::WorkerSupply;
use crate::{JobContext, TaskProgram, catch_panic};

/// How stale a polled status can be.
const STATUS_PERIOD: Duration = Duration::from_millis(25);
/// A status visits every running attempt. With thousands, it is made less often, so as to take one part in this of the time.
const STATUS_SHARE: u32 = 20;

pub(crate) struct Driver<'a> {
    pub master: Master,
    pub job: &'a Arc<JobContext>,
    pub program: Arc<dyn TaskProgram>,
    pub supply: &'a mut dyn WorkerSupply,
    pub shared: &'a Shared,
    pub events: Sender<Event>,
    /// On a cluster, where another master may take over.
    pub journal: Option<&'a Journal>,
}

impl Driver<'_> {
    /// Runs the job to its end, and gives the status that is left to publish.
    pub fn run(mut self, inbox: &Receiver<Event>) -> JobStatus {
        catch_panic(|| Ok(self.serve(inbox))).unwrap_or_else(|error| JobStatus {
            state: JobState::Failed(Failure::new(format!("the master {error}"))),
            ..JobStatus::default()
        })
    }

    fn serve(&mut self, inbox: &Receiver<Event>) -> JobStatus {
        let (started, mut status_due, mut status_period) = (Instant::now(), None, STATUS_PERIOD);
        while !self.master.is_finished() {
            let now = started.elapsed();
            let event = if let Some(command) = self.master.next_command() {
                self.carry_out(command)
            } else if let Some(event) = self.supply.next_event(&self.master) {
                Some(event)
            } else if status_due.take_if(|due| *due <= now).is_some() {
                let status = self.master.status();
                self.shared.with_history(|recorder| recorder.update(&status, self.master.running()));
                self.shared.publish(status);
                status_period = STATUS_PERIOD.max((started.elapsed() - now) * STATUS_SHARE).min(STATUS_PERIOD * 40);
                None
            } else {
                let wake = status_due.into_iter().chain(self.master.deadline()).min().unwrap_or(Duration::MAX);
                let is_overdue = || self.master.deadline().is_some_and(|deadline| deadline <= started.elapsed());
                inbox.recv_timeout(wake.saturating_sub(now)).ok().or_else(|| is_overdue().then_some(Event::Tick))
            };
            let Some(event) = event else { continue };
            if let Event::WorkerLost(id, _) | Event::WorkerWithdrawn(id, _) = &event {
                self.supply.release(*id);
            }
            self.master.handle(started.elapsed(), event);
            status_due.get_or_insert(now + status_period);
        }
        self.master.status()
    }

    /// Gives the command's answer, if it has one.
    fn carry_out(&mut self, command: Command) -> Option<Event> {
        match command {
            Command::Send(id, message) => self.supply.send(id, message),
            Command::Release(id) => self.supply.release(id),
            Command::FreePartition(partition) => self.supply.free_partition(partition),
            Command::Record(event @ JobEvent::AttemptStarted { attempt, .. }) => {
                self.shared.record_with_input(event, self.master.split_of(attempt.task));
            }
            Command::Record(event) => self.shared.record(event),
            Command::Archive(attempt, account) => _ = self.shared.with_history(|it| it.take_account(attempt, *account)),
            Command::SetUpJob => return self.set_up().err().map(|error| Event::Fail(error.into())),
            Command::SetAside(host) => self.supply.avoid(host, true),
            Command::Restore(host) => self.supply.avoid(host, false),
            Command::Remember(outcome) => {
                self.journal.into_iter().zip([outcome]).for_each(|(it, new)| it.remember(new))
            }
            Command::CommitJob(decision) => {
                self.shared.publish(self.master.status());
                return Some(Event::JobCommitted(self.commit(decision).map_err(Into::into)));
            }
            Command::AbortJob => {
                if let Err(error) = run_hook(&*self.program, |hooks| hooks.abort_job(self.job)) {
                    self.shared.record(JobEvent::Notice(format!("the committer could not abort the job: {error}")));
                }
                return Some(Event::JobAborted);
            }
        }
        None
    }

    /// On a thread of its own, so that a kill does not wait for it.
    fn set_up(&self) -> Result<()> {
        let (program, job, events) = (Arc::clone(&self.program), Arc::clone(self.job), self.events.clone());
        let set_up = move || {
            let result = run_hook(&*program, |hooks| hooks.setup_job(&job));
            events.send(Event::JobSetUp(result.map_err(Into::into))).is_ok()
        };
        thread::Builder::new().stack_size(STACK_BYTES).spawn(set_up).map(drop).cannot(|| "start a thread".into())
    }

    /// The rename comes last, so that any failure leaves no output directory. A later master can finish what this one
    /// leaves undone.
    fn commit(&self, decision: Decision) -> Result<()> {
        let JobContext { output, spec, .. } = &**self.job;
        let (decision, is_resumed) = match self.journal {
            Some(journal) => journal.decide(decision)?,
            None => (decision, false),
        };
        if is_resumed && output.was_published(self.job.files())? {
            return Ok(());
        }
        output.gather(self.job.files(), &decision.winners, spec.settings.get(&properties::SUCCESS_MARKER))?;
        let hook = || run_hook(&*self.program, |hooks| hooks.commit_job(self.job));
        self.journal.filter(|_| self.program.commit_hooks().is_some()).map_or_else(hook, |it| it.run_once(hook))?;
        output.publish(self.job.files())
    }
}
