//! The task runner: takes attempts from the master, one at a time, and runs each to its commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Duration;

use mapmill_engine::{Merger, ReduceInput, Store};
use mapmill_job::{
    Assignment, AttemptId, Counter, Error, FinishedMap, IoContext, Phase, Result, STACK_BYTES, Split, TaskKind,
    ToMaster, ToWorker, properties,
};
use mapmill_streaming::{ProcessGroup, StderrLog};
use parking_lot::Mutex;

use crate::link::FromWorker;
use crate::map_side::{Workspace, count_spills};
use crate::program::{run_hook, show_key};
use crate::pulse::Pulse;
use crate::shuffle::{Copying, Shuffle};
use crate::{JobContext, MapSide, Task, TaskProgram, catch_panic};

pub(crate) const HEARTBEAT: Duration = Duration::from_millis(100);

/// What all workers in one process share.
pub(crate) struct Site {
    pub job: Arc<JobContext>,
    pub program: Arc<dyn TaskProgram>,
    pub store: Arc<Store>,
    pub shuffle: Arc<dyn Shuffle>,
    pub log: Arc<StderrLog>,
    /// How many cores' shares of `store` a reduce may use.
    pub reduce_shares: usize,
    /// How often progress is reported.
    pub heartbeat: Duration,
}

/// The part of a worker that other threads can reach.
#[derive(Default)]
struct Control {
    group: Arc<ProcessGroup>,
    task: Mutex<Option<Arc<Task>>>,
    is_stopped: AtomicBool,
}

impl Control {
    /// Kills the worker's children, and has its attempt fail as soon as user code lets it.
    fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        self.task.lock().as_ref().inspect(|task| task.reporter.stop());
        self.group.close();
    }

    fn watch(&self, task: &Arc<Task>) {
        *self.task.lock() = Some(Arc::clone(task));
        if self.is_stopped.load(SeqCst) {
            task.reporter.stop();
        }
    }
}

/// Sends a report to the master.
type Outbox<'a> = &'a (dyn Fn(AttemptId, ToMaster) + Sync);

/// A worker on a thread of its own. Dropping this stops it.
pub(crate) struct WorkerThread {
    to_worker: Sender<ToWorker>,
    control: Arc<Control>,
}

impl WorkerThread {
    pub fn start(site: Arc<Site>, say: impl Fn(FromWorker) + Send + Sync + 'static) -> Result<Self> {
        let (control, (to_worker, inbox)) = (Arc::<Control>::default(), channel());
        let worker = Self { to_worker, control: Arc::clone(&control) };
        let work = move || {
            let served = catch_panic(|| {
                serve(&site, &control, inbox, &|attempt, report| say(FromWorker::Report(attempt, report)));
                Ok(())
            });
            served.unwrap_or_else(|error| say(FromWorker::Unfit(format!("its worker {error}"))));
        };
        let builder = thread::Builder::new().name("mapmill task".into()).stack_size(STACK_BYTES);
        builder.spawn(work).cannot(|| "start a worker thread".into()).map(|_| worker)
    }

    /// Says whether it is still there to take the message.
    pub fn tell(&self, message: ToWorker) -> bool {
        self.to_worker.send(message).is_ok()
    }
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        self.control.stop();
    }
}

/// Runs attempts until `inbox` closes.
fn serve(site: &Site, control: &Control, inbox: Receiver<ToWorker>, outbox: Outbox<'_>) {
    let timeout = Duration::from_millis(site.job.spec.settings.get(&properties::TASK_TIMEOUT).0);
    let heartbeat = if timeout.is_zero() { site.heartbeat } else { site.heartbeat.min(timeout / 5) };
    thread::scope(|scope| {
        let (_is_serving, has_ended) = channel::<()>();
        let mut pulse = Pulse::of_this_thread();
        scope.spawn(move || {
            while has_ended.recv_timeout(heartbeat) == Err(RecvTimeoutError::Timeout) {
                let task = control.task.lock().clone();
                task.inspect(|task| outbox(task.attempt, pulse.take(task, &*site.program)));
            }
        });
        let mut runner = Runner { site, control, inbox, outbox, workspace: None };
        while let Ok(message) = runner.inbox.recv() {
            // Anything else was meant for an attempt that has ended.
            if let ToWorker::Run(assignment) = message {
                let attempt = assignment.attempt;
                outbox(attempt, runner.run(assignment).unwrap_or_else(|error| ToMaster::Failed(error.into())));
            }
        }
    });
}

struct Runner<'a> {
    site: &'a Site,
    control: &'a Control,
    inbox: Receiver<ToWorker>,
    outbox: Outbox<'a>,
    workspace: Option<Workspace>,
}

impl Runner<'_> {
    fn run(&mut self, Assignment { attempt, split, last_chance, is_committed }: Assignment) -> Result<ToMaster> {
        let Site { job, program, store, log, .. } = self.site;
        if job.spec.settings.is_for_yarn() {
            // A container's log holds the standard error of one attempt after another.
            log(format!("--- {}\n", attempt.name(job.id)).as_bytes());
        }
        // Only a success puts it back: a failure can leave it in the middle of anything.
        let mut workspace = self.workspace.take().map_or_else(|| Workspace::new(store), Ok)?;
        let task = Task::begin(job, attempt, split, &self.control.group, log)?;
        self.control.watch(&task);
        let worked = catch_panic(|| {
            task.reporter.begin_phase(if task.split.is_some() { Phase::Map } else { Phase::Copy })?;
            run_hook(&**program, |hooks| hooks.setup_task(&task))?;
            match &task.split {
                Some(split) => self.map(&task, split, &mut workspace),
                None => self.reduce(&task, last_chance, &mut workspace).map(|()| None),
            }
        });
        let commit = || catch_panic(|| self.commit(&task, is_committed));
        let committed = task.outcome(worked).and_then(|server| commit().map(|()| server));
        *self.control.task.lock() = None;
        count_spills(&task.reporter, &mut workspace.writer);
        (self.outbox)(attempt, ToMaster::Account(task.reporter.close_account(&|key| show_key(&**program, key)).into()));
        let server = committed.inspect_err(|_| {
            // The first cause is the one to report.
            let _ = run_hook(&**program, |hooks| hooks.abort_task(&task));
            task.output.discard();
        })?;
        self.workspace = Some(workspace);
        Ok(ToMaster::Succeeded { counters: task.reporter.take_counters(), server })
    }

    /// Gives the server that has the map's output.
    fn map(&self, task: &Arc<Task>, split: &Split, workspace: &mut Workspace) -> Result<Option<Arc<str>>> {
        let program = &*self.site.program;
        if task.job.spec.reducers() == 0 {
            return program.map(task, split, None).map(|()| None);
        }
        let mut side = MapSide::new(task, program, workspace)?;
        program.map(task, split, Some(&mut side))?;
        let output = side.output;
        self.site.shuffle.publish(task.attempt, output, &mut self.merger(task, workspace))
    }

    fn reduce(&self, task: &Arc<Task>, last_chance: bool, workspace: &mut Workspace) -> Result<()> {
        let (reporter, partition) = (&task.reporter, task.attempt.task.index);
        workspace.buffer = None;
        let (outbox, maps) = (self.outbox, task.job.maps);
        let give_up = &|maps: &[&FinishedMap], cause: &Error| {
            let maps = maps.iter().map(|map| map.attempt).collect();
            outbox(task.attempt, ToMaster::CannotFetch(maps, cause.to_string()));
        };
        let input = Copying { partition, is_last_use: last_chance, reporter, maps, give_up, by_rank: Mutex::default() };
        while !input.is_complete() {
            let ToWorker::MapsFinished(news) = self.receive(task)? else { continue };
            self.site.shuffle.fetch(&input.still_needed(&news), &input, &mut workspace.writer)?;
            // Only now, so that the maps of one node that finish meanwhile come in one request.
            outbox(task.attempt, ToMaster::WantsMaps);
        }
        reporter.begin_phase(Phase::Sort)?;
        let segments = input.by_rank.into_inner().into_values().flatten().collect();

        let memory = self.site.store.task_bytes() * self.site.reduce_shares;
        let segments =
            self.merger(task, workspace).fit(segments, memory, &|share| reporter.advance(Phase::Sort, share))?;
        reporter.begin_phase(Phase::Reduce)?;
        let (order, threads) = (self.site.program.order(), cores_per_reduce(&task.job));
        self.site.program.reduce(task, ReduceInput { segments, order, grouping: None, threads, memory, reporter })
    }

    fn merger<'a>(&'a self, task: &'a Task, workspace: &'a mut Workspace) -> Merger<'a> {
        let program = &self.site.program;
        let (order, combiner) = (program.order(), program.combiner());
        Merger { writer: &mut workspace.writer, order, combiner, reporter: &task.reporter }
    }

    fn commit(&self, task: &Arc<Task>, is_committed: bool) -> Result<()> {
        let (hooks, bytes) = (self.site.program.commit_hooks(), task.reporter.excuse(|| task.output.seal())?);
        if is_committed || (hooks.is_none() && bytes.is_none()) {
            task.output.discard();
            return Ok(());
        }
        (self.outbox)(task.attempt, ToMaster::MayCommit);
        while !matches!(self.receive(task)?, ToWorker::Commit) {}
        task.reporter.count(Counter::BytesWritten, bytes.unwrap_or(0));
        hooks.map_or(Ok(()), |hooks| hooks.commit_task(task))
    }

    fn receive(&self, task: &Task) -> Result<ToWorker> {
        task.reporter.excuse(|| self.inbox.recv().map_err(|_| Error::Killed))
    }
}

/// With fewer reducers than cores, each gets several.
pub(crate) fn cores_per_reduce(job: &JobContext) -> usize {
    let asked = job.spec.resources(TaskKind::Reduce).cores.min(job.here.cores);
    asked.max(job.here.cores / job.spec.reducers().max(1)) as usize
}
