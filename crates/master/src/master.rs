//! The state machine.
//!
//! ```text
//! SettingUp ──> Running ──> Committing ──> Finished
//!     └────────────┴────────────┴──> Aborting ──┘
//! ```

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use mapmill_job::{
    Assignment, AttemptId, Counter, Counters, Failure, FinishedMap, JobEvent, JobState, JobStatus, MAX_USER_COUNTERS,
    Progress, TaskKind, ToMaster, ToWorker, properties,
};

use crate::stage::Stage;
use crate::{Command, Demand, Event, JobPlan, Worker, WorkerId};

/// How long an attempt with no time-out is silent before the user hears of it.
const SILENCE_NOTICE: Duration = Duration::from_secs(600);

enum Life {
    SettingUp,
    Running,
    Committing,
    /// With the state in which the job will end.
    Aborting(JobState),
    Finished(JobState),
}

/// A worker and its attempt. A worker with nothing to do is released at once, so there is no other kind.
struct Busy {
    worker: Worker,
    attempt: AttemptId,
    started: Duration,
    /// When silence will be acted on.
    deadline: Option<Duration>,
    progress: Progress,
}

/// Decides what runs where, and how a job ends. Times count from any fixed moment.
pub struct Master {
    life: Life,
    maps: Stage,
    reduces: Stage,
    slow_start: f64,
    timeout: Option<Duration>,
    busy: BTreeMap<WorkerId, Busy>,
    /// Ordered views of `busy`, which keep the cost of an event from growing with the number of workers.
    deadlines: BTreeSet<(Duration, WorkerId)>,
    reducing: BTreeSet<WorkerId>,
    finished_maps: Vec<FinishedMap>,
    /// The master's own, and those of attempts that succeeded.
    counters: Counters,
    commands: VecDeque<Command>,
}

impl Master {
    /// A master whose first command is [`Command::SetUpJob`].
    pub fn new(plan: JobPlan) -> Self {
        Self {
            life: Life::SettingUp,
            maps: Stage::new(TaskKind::Map, plan.map, plan.splits.len() as u32, plan.splits),
            reduces: Stage::new(TaskKind::Reduce, plan.reduce, plan.reduces, Vec::new()),
            slow_start: plan.slow_start,
            timeout: plan.timeout,
            busy: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            reducing: BTreeSet::new(),
            finished_maps: Vec::new(),
            counters: Counters::default(),
            commands: [Command::SetUpJob].into(),
        }
    }

    /// Takes an event.
    pub fn handle(&mut self, now: Duration, event: Event) {
        match (event, &self.life) {
            (Event::JobSetUp(Ok(())), Life::SettingUp) => self.life = Life::Running,
            (Event::WorkerReady(id, worker), _) if !self.busy.contains_key(&id) => self.employ(now, id, worker),
            (Event::WorkerLost(id, reason), _) => drop(self.fail_attempt(now, id, Failure::new(reason))),
            (Event::Report(id, attempt, report), _) if self.busy.get(&id).is_some_and(|it| it.attempt == attempt) => {
                self.take_report(now, id, report);
            }
            (Event::JobCommitted(Ok(())), Life::Committing) => self.life = Life::Finished(JobState::Succeeded),
            (Event::JobSetUp(Err(failure)), Life::SettingUp)
            | (Event::JobCommitted(Err(failure)), Life::Committing)
            | (Event::Fail(failure), Life::SettingUp | Life::Running) => self.abort(JobState::Failed(failure)),
            (Event::Kill, Life::SettingUp | Life::Running) => self.abort(JobState::Killed),
            (Event::JobAborted, Life::Aborting(state)) => self.life = Life::Finished(state.clone()),
            _ => {}
        }
        while let Some(&(_, id)) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now) {
            self.act_on_silence(now, id);
        }
        let is_complete = [&self.maps, &self.reduces].iter().all(|stage| stage.finished() == stage.total());
        if is_complete && matches!(self.life, Life::Running) {
            self.life = Life::Committing;
            self.commands.push_back(Command::CommitJob);
        }
    }

    /// The next thing for the driver to do.
    pub fn next_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// The workers that the master wants. Reduces wait for slow start, and for every map to have started: a reduce
    /// that took the last room from a map would wait for that map for ever.
    pub fn demand(&self) -> Option<Demand> {
        let slow_start = (self.slow_start.clamp(0.0, 1.0) * f64::from(self.maps.total())).ceil() as u32;
        let stage =
            if self.maps.waiting() > 0 || self.maps.finished() < slow_start { &self.maps } else { &self.reduces };
        let demand = Demand { kind: stage.kind, workers: stage.waiting(), resources: stage.plan.resources };
        (matches!(self.life, Life::Running) && demand.workers > 0).then_some(demand)
    }

    /// When the master next wants [`Event::Tick`].
    pub fn deadline(&self) -> Option<Duration> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Whether the job has ended and been cleaned up.
    pub fn is_finished(&self) -> bool {
        matches!(self.life, Life::Finished(_))
    }

    /// The job as it stands.
    pub fn status(&self) -> JobStatus {
        let tally = |stage: &Stage| {
            let running = self.busy.values().filter(|busy| busy.attempt.task.kind == stage.kind);
            stage.tally(running.map(|busy| (busy.attempt.task.index, busy.progress.fraction)))
        };
        let mut counters = self.counters.clone();
        self.busy.values().for_each(|busy| counters.merge(&busy.progress.counters));
        let speaking = self.busy.values().filter(|busy| !busy.progress.status.is_empty());
        JobStatus {
            state: if let Life::Finished(state) = &self.life { state.clone() } else { JobState::Running },
            maps: tally(&self.maps),
            reduces: tally(&self.reduces),
            counters,
            messages: speaking.map(|busy| (busy.attempt, busy.progress.status.clone())).collect(),
        }
    }

    fn stage(&mut self, kind: TaskKind) -> &mut Stage {
        match kind {
            TaskKind::Map => &mut self.maps,
            TaskKind::Reduce => &mut self.reduces,
        }
    }

    /// Gives a free worker its next attempt, or releases it.
    fn employ(&mut self, now: Duration, id: WorkerId, worker: Worker) {
        // A worker with more than the task needs would hold back room that other tasks could use.
        let Some(demand) = self.demand().filter(|demand| demand.resources == worker.resources) else {
            return self.commands.push_back(Command::Release(id));
        };
        let stage = self.stage(demand.kind);
        let attempt = stage.start(&worker.host).expect("demand comes from waiting tasks");
        let split = stage.split(attempt.task.index).cloned();
        let ([launched, ..], last_chance) = (stage.counters(), stage.is_last_chance(attempt));
        self.counters.add(launched, 1);
        if split.as_ref().is_some_and(|split| split.hosts.contains(&worker.host)) {
            self.counters.add(Counter::DataLocalMaps, 1);
        }
        self.record(JobEvent::AttemptStarted(attempt, worker.host.clone()));
        self.commands.push_back(Command::Send(id, ToWorker::Run(Assignment { attempt, split, last_chance })));
        if demand.kind == TaskKind::Reduce {
            self.reducing.insert(id);
            self.commands.push_back(Command::Send(id, ToWorker::MapsFinished(self.finished_maps.clone())));
        }
        self.busy.insert(id, Busy { worker, attempt, started: now, deadline: None, progress: Progress::default() });
        self.heard_from(now, id);
    }

    fn take_report(&mut self, now: Duration, id: WorkerId, report: ToMaster) {
        self.heard_from(now, id);
        let freed = match report {
            ToMaster::Progress(progress) => return self.busy.get_mut(&id).expect("checked").progress = progress,
            // A task has one live attempt at a time, and only a live attempt's reports get this far.
            ToMaster::MayCommit => return self.commands.push_back(Command::Send(id, ToWorker::Commit)),
            ToMaster::Succeeded(counters) => self.finish_attempt(now, id, &counters),
            ToMaster::Failed(failure) => self.fail_attempt(now, id, failure),
        };
        self.employ(now, id, freed.expect("checked"));
    }

    fn finish_attempt(&mut self, now: Duration, id: WorkerId, counters: &Counters) -> Option<Worker> {
        let Busy { worker, attempt, .. } = self.end_attempt(now, id)?;
        let had_overflowed = self.counters.overflowed();
        self.counters.merge(counters);
        if self.counters.overflowed() && !had_overflowed {
            self.record(JobEvent::Notice(format!("counters after the first {MAX_USER_COUNTERS} are dropped")));
        }
        self.record(JobEvent::AttemptSucceeded(attempt));
        let stage = self.stage(attempt.task.kind);
        stage.finish(attempt.task.index);
        match stage.split(attempt.task.index) {
            Some(split) => {
                let finished = FinishedMap { attempt, rank: split.rank };
                self.finished_maps.push(finished);
                let tell = |&reducer| Command::Send(reducer, ToWorker::MapsFinished(vec![finished]));
                self.commands.extend(self.reducing.iter().map(tell));
            }
            None => self.commands.push_back(Command::FreePartition(attempt.task.index)),
        }
        Some(worker)
    }

    fn fail_attempt(&mut self, now: Duration, id: WorkerId, mut failure: Box<Failure>) -> Option<Worker> {
        let Busy { worker, attempt, .. } = self.end_attempt(now, id)?;
        let stage = self.stage(attempt.task.kind);
        failure.attempt = Some(attempt);
        failure.host = Some(worker.host.clone());
        failure.input = stage.split(attempt.task.index).map(ToString::to_string);
        let ([_, failed, _], retried) = (stage.counters(), !stage.is_last_chance(attempt));
        self.counters.add(failed, 1);
        self.record(JobEvent::AttemptFailed { failure: failure.clone(), retried });
        if retried {
            self.stage(attempt.task.kind).retry(attempt.task.index);
        } else {
            self.abort(JobState::Failed(failure));
        }
        Some(worker)
    }

    fn end_attempt(&mut self, now: Duration, id: WorkerId) -> Option<Busy> {
        self.set_deadline(id, None);
        self.reducing.remove(&id);
        let busy = self.busy.remove(&id)?;
        let [.., millis] = self.stage(busy.attempt.task.kind).counters();
        self.counters.add(millis, now.saturating_sub(busy.started).as_millis() as u64);
        Some(busy)
    }

    fn heard_from(&mut self, now: Duration, id: WorkerId) {
        self.set_deadline(id, now.checked_add(self.timeout.unwrap_or(SILENCE_NOTICE)));
    }

    fn set_deadline(&mut self, id: WorkerId, deadline: Option<Duration>) {
        let Some(busy) = self.busy.get_mut(&id) else { return };
        if let Some(old) = std::mem::replace(&mut busy.deadline, deadline) {
            self.deadlines.remove(&(old, id));
        }
        self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
    }

    fn act_on_silence(&mut self, now: Duration, id: WorkerId) {
        let (task, setting) = (self.busy[&id].attempt.task, properties::TASK_TIMEOUT.name());
        let silence = self.timeout.unwrap_or(SILENCE_NOTICE).as_secs_f64();
        let what = format!("has not read, written or reported anything for {silence} s");
        if self.timeout.is_some() {
            // Its thread may be stuck in user code, so the worker cannot be used again.
            self.commands.push_back(Command::Release(id));
            let command = self.busy[&id].progress.command.clone();
            self.fail_attempt(now, id, Failure::of_command(format!("it timed out: it {what} ({setting})"), command));
        } else {
            self.set_deadline(id, None);
            self.record(JobEvent::Notice(format!("{task} {what}; set {setting} to stop such tasks")));
        }
    }

    fn abort(&mut self, state: JobState) {
        self.commands.extend(std::mem::take(&mut self.busy).into_keys().map(Command::Release));
        self.deadlines.clear();
        self.reducing.clear();
        self.life = Life::Aborting(state);
        self.commands.push_back(Command::AbortJob);
    }

    fn record(&mut self, event: JobEvent) {
        self.commands.push_back(Command::Record(event));
    }
}
