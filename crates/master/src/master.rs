//! The state machine.
//!
//! ```text
//! SettingUp ──> Running ──> Committing ──> Finished
//!     └────────────┴────────────┴──> Aborting ──┘
//! ```

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use mapmill_job::{
    Assignment, AttemptId, Counter, Counters, Failure, FinishedMap, JobEvent, JobState, JobStatus, MAX_USER_COUNTERS,
    TaskKind, ToMaster, ToWorker, properties,
};

use crate::crew::{Busy, Crew};
use crate::stage::Stage;
use crate::{Command, Demand, Event, JobPlan, Sharing, Worker, WorkerId};

/// How long an attempt with no time-out is silent before the user hears of it.
const SILENCE_NOTICE: Duration = Duration::from_secs(600);
/// How long a container may take to fetch its files and start, however short the time-out.
const START_UP: Duration = Duration::from_secs(600);
/// How long maps wait for room that only reduces hold. A cluster with other room grants it well within this.
const STARVATION: Duration = Duration::from_secs(5);

enum Life {
    SettingUp,
    Running,
    Committing,
    /// With the state in which the job will end.
    Aborting(JobState),
    Finished(JobState),
}

/// Decides what runs where, and how a job ends. Times count from any fixed moment.
pub struct Master {
    life: Life,
    maps: Stage,
    reduces: Stage,
    slow_start: f64,
    timeout: Option<Duration>,
    sharing: Option<Sharing>,
    crew: Crew,
    /// When a reduce must give its room to a map.
    preemption_due: Option<Duration>,
    finished_maps: Vec<FinishedMap>,
    /// The attempts whose files make the job's output.
    winners: Vec<AttemptId>,
    /// The master's own, and those of attempts that succeeded.
    counters: Counters,
    commands: VecDeque<Command>,
}

impl Master {
    /// A master whose first command is [`Command::SetUpJob`].
    pub fn new(plan: JobPlan) -> Self {
        let mut master = Self {
            life: Life::SettingUp,
            maps: Stage::new(TaskKind::Map, plan.map, plan.splits.len() as u32, plan.splits, plan.racks.clone()),
            reduces: Stage::new(TaskKind::Reduce, plan.reduce, plan.reduces, Vec::new(), plan.racks),
            slow_start: plan.slow_start,
            timeout: plan.timeout,
            sharing: plan.sharing,
            crew: Crew::default(),
            preemption_due: None,
            finished_maps: Vec::new(),
            winners: Vec::new(),
            counters: plan.counters,
            commands: [Command::SetUpJob].into(),
        };
        if let Some(task) = plan.only {
            master.stage(task.kind).0.keep_only(Some(task.index));
            if task.kind == TaskKind::Map {
                master.reduces.keep_only(None);
            }
        }
        master
    }

    /// Takes an event.
    pub fn handle(&mut self, now: Duration, event: Event) {
        match (event, &self.life) {
            (Event::JobSetUp(Ok(())), Life::SettingUp) => self.life = Life::Running,
            (Event::WorkerReady(id, worker), _) => self.hire(now, id, worker),
            (Event::WorkerStarted(id), _) => self.heard_from(now, id),
            (Event::WorkerLost(id, reason), _) => drop(self.fail_attempt(now, id, Failure::new(reason))),
            (Event::WorkerWithdrawn(id, reason), _) => self.kill_attempt(now, id, reason),
            (Event::Report(id, attempt, report), _) => self.take_report(now, id, attempt, report),
            (Event::JobCommitted(Ok(())), Life::Committing) => self.life = Life::Finished(JobState::Succeeded),
            (Event::JobSetUp(Err(failure)), Life::SettingUp)
            | (Event::JobCommitted(Err(failure)), Life::Committing)
            | (Event::Fail(failure), Life::SettingUp | Life::Running) => self.abort(JobState::Failed(failure)),
            (Event::Kill, Life::SettingUp | Life::Running) => self.abort(JobState::Killed),
            (Event::JobAborted, Life::Aborting(state)) => self.life = Life::Finished(state.clone()),
            _ => {}
        }
        while let Some((_, id)) = self.crew.first_deadline().filter(|(deadline, _)| *deadline <= now) {
            self.act_on_silence(now, id);
        }
        self.feed_starving_maps(now);
        let is_complete = [&self.maps, &self.reduces].iter().all(|stage| stage.finished() == stage.total());
        if is_complete && matches!(self.life, Life::Running) {
            self.life = Life::Committing;
            self.commands.push_back(Command::CommitJob(std::mem::take(&mut self.winners)));
        }
    }

    /// The next thing for the driver to do.
    pub fn next_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// The workers that the master wants: first for maps, then for reduces.
    pub fn demands(&self) -> impl DoubleEndedIterator<Item = Demand> + use<> {
        self.demands_with(0)
    }

    /// Each host and each rack that holds input, with the number of waiting maps that would like to run there.
    pub fn preferred_places(&self) -> impl Iterator<Item = (&str, usize)> {
        self.maps.waiting.by_place()
    }

    /// When the master next wants [`Event::Tick`].
    pub fn deadline(&self) -> Option<Duration> {
        self.crew.first_deadline().map(|(deadline, _)| deadline).into_iter().chain(self.preemption_due).min()
    }

    /// Whether the job has ended and been cleaned up.
    pub fn is_finished(&self) -> bool {
        matches!(self.life, Life::Finished(_))
    }

    /// The job as it stands.
    pub fn status(&self) -> JobStatus {
        let busy = || self.crew.all().map(|(_, busy)| busy);
        let tally = |stage: &Stage| {
            let running = busy().filter(|busy| busy.attempt.task.kind == stage.kind);
            stage.tally(running.map(|busy| (busy.attempt.task.index, busy.progress.fraction)))
        };
        let mut counters = self.counters.clone();
        busy().for_each(|busy| counters.merge(&busy.progress.counters));
        let speaking = busy().filter(|busy| !busy.progress.status.is_empty());
        JobStatus {
            state: if let Life::Finished(state) = &self.life { state.clone() } else { JobState::Running },
            maps: tally(&self.maps),
            reduces: tally(&self.reduces),
            counters,
            messages: speaking.map(|busy| (busy.attempt, busy.progress.status.clone())).collect(),
        }
    }

    /// `idle` workers are in hand, besides the crew.
    fn demands_with(&self, idle: usize) -> impl DoubleEndedIterator<Item = Demand> + use<> {
        let demands = [self.maps.demand(usize::MAX), self.reduces.demand(self.room_for_reduces(idle))];
        matches!(self.life, Life::Running).then_some(demands).into_iter().flatten().flatten()
    }

    /// Reduces wait for slow start. While maps wait too, reduces get a share of the workers that grows with the share
    /// of finished maps, and never the last: a reduce that took that would wait for ever.
    fn room_for_reduces(&self, idle: usize) -> usize {
        let (finished, total) = (f64::from(self.maps.finished()), f64::from(self.maps.total()));
        let (mapping, reducing) = (self.crew.count(TaskKind::Map), self.crew.count(TaskKind::Reduce));
        match self.sharing {
            _ if finished < (self.slow_start.clamp(0.0, 1.0) * total).ceil() => 0,
            _ if self.maps.waiting.len() == 0 => usize::MAX,
            Some(Sharing { ramp_up_limit }) if mapping > 0 => {
                let share = (finished / total).min(ramp_up_limit);
                ((share * (mapping + reducing + idle) as f64) as usize).saturating_sub(reducing)
            }
            _ => 0,
        }
    }

    /// Maps can come to wait after reduces have filled the room, if one is lost and others take its place.
    fn feed_starving_maps(&mut self, now: Duration) {
        let is_starving = self.sharing.is_some() && self.maps.waiting.len() > 0 && self.crew.count(TaskKind::Map) == 0;
        let has_victim = is_starving && self.crew.count(TaskKind::Reduce) > 0;
        self.preemption_due = has_victim.then(|| self.preemption_due.unwrap_or(now + STARVATION));
        if self.preemption_due.is_some_and(|due| due <= now) {
            let (youngest, _) = self.crew.reducers().max_by_key(|(_, busy)| busy.started).expect("one is reducing");
            self.commands.push_back(Command::Release(youngest));
            self.kill_attempt(now, youngest, "a map needs its room".into());
            self.preemption_due = (self.crew.count(TaskKind::Reduce) > 0).then_some(now + STARVATION);
        }
    }

    fn stage(&mut self, kind: TaskKind) -> (&mut Stage, &mut Counters) {
        (if kind == TaskKind::Map { &mut self.maps } else { &mut self.reduces }, &mut self.counters)
    }

    fn hire(&mut self, now: Duration, id: WorkerId, worker: Worker) {
        if self.crew.get(id).is_none() && self.employ(now, id, worker) && self.sharing.is_some() {
            self.counters.add(Counter::Containers, 1);
            self.crew.set_deadline(id, Some(now + self.timeout.unwrap_or(SILENCE_NOTICE).max(START_UP)));
        }
    }

    /// Gives a free worker its next attempt, or releases it and says `false`.
    fn employ(&mut self, now: Duration, id: WorkerId, worker: Worker) -> bool {
        // A worker with more than the task needs would hold back room that other tasks could use.
        let mut fitting = self.demands_with(1).rev().filter(|demand| demand.resources == worker.resources);
        let Some(attempt) = fitting.find_map(|demand| {
            let (stage, counters) = self.stage(demand.kind);
            stage.start(&worker, now, counters)
        }) else {
            self.commands.push_back(Command::Release(id));
            return false;
        };
        let can_be_killed = self.sharing.is_some();
        let (stage, _) = self.stage(attempt.task.kind);
        let split = stage.split(attempt.task.index).cloned();
        let last_chance = stage.is_last_chance(attempt.task.index) && !can_be_killed;
        self.record(JobEvent::AttemptStarted(attempt, worker.host.clone()));
        self.commands.push_back(Command::Send(id, ToWorker::Run(Assignment { attempt, split, last_chance })));
        if attempt.task.kind == TaskKind::Reduce {
            self.commands.push_back(Command::Send(id, ToWorker::MapsFinished(self.finished_maps.clone())));
        }
        self.crew.add(id, worker, attempt, now);
        self.heard_from(now, id);
        true
    }

    fn take_report(&mut self, now: Duration, id: WorkerId, attempt: AttemptId, report: ToMaster) {
        let Some(busy) = self.crew.get(id).filter(|busy| busy.attempt == attempt) else { return };
        let freed = match report {
            ToMaster::Progress(progress) => {
                busy.progress = progress;
                None
            }
            // A task has one live attempt at a time, and only a live attempt's reports get this far.
            ToMaster::MayCommit => {
                busy.has_output = true;
                self.commands.push_back(Command::Send(id, ToWorker::Commit));
                None
            }
            ToMaster::Succeeded { counters, server } => self.finish_attempt(now, id, &counters, server),
            ToMaster::Failed(failure) => self.fail_attempt(now, id, failure),
        };
        match freed {
            Some(worker) => drop(self.employ(now, id, worker)),
            None => self.heard_from(now, id),
        }
    }

    fn finish_attempt(
        &mut self,
        now: Duration,
        id: WorkerId,
        counters: &Counters,
        server: Option<Arc<str>>,
    ) -> Option<Worker> {
        let Busy { worker, attempt, has_output, .. } = self.end_attempt(now, id)?;
        let had_overflowed = self.counters.overflowed();
        self.counters.merge(counters);
        if self.counters.overflowed() && !had_overflowed {
            self.record(JobEvent::Notice(format!("counters after the first {MAX_USER_COUNTERS} are dropped")));
        }
        self.record(JobEvent::AttemptSucceeded(attempt));
        self.winners.extend(has_output.then_some(attempt));
        let (stage, _) = self.stage(attempt.task.kind);
        stage.finish(attempt.task.index);
        match stage.split(attempt.task.index) {
            Some(split) => {
                let finished = FinishedMap { attempt, rank: split.rank, server };
                let tell = |(reducer, _)| Command::Send(reducer, ToWorker::MapsFinished(vec![finished.clone()]));
                self.commands.extend(self.crew.reducers().map(tell));
                self.finished_maps.push(finished);
            }
            None => self.commands.push_back(Command::FreePartition(attempt.task.index)),
        }
        Some(worker)
    }

    fn fail_attempt(&mut self, now: Duration, id: WorkerId, mut failure: Box<Failure>) -> Option<Worker> {
        let Busy { worker, attempt, .. } = self.end_attempt(now, id)?;
        let (stage, counters) = self.stage(attempt.task.kind);
        failure.attempt = Some(attempt);
        failure.host = Some(worker.host.clone());
        failure.input = stage.split(attempt.task.index).map(ToString::to_string);
        let retried = stage.fail(attempt.task.index, counters);
        self.record(JobEvent::AttemptFailed { failure: failure.clone(), retried });
        match (retried, self.sharing) {
            (false, _) => self.abort(JobState::Failed(failure)),
            (true, None) => self.stage(attempt.task.kind).0.waiting.retry(attempt.task.index),
            (true, Some(_)) => {
                self.stage(attempt.task.kind).0.waiting.retry_elsewhere(attempt.task.index, &worker.host, now)
            }
        }
        Some(worker)
    }

    fn kill_attempt(&mut self, now: Duration, id: WorkerId, reason: String) {
        let Some(Busy { attempt, .. }) = self.end_attempt(now, id) else { return };
        let (stage, counters) = self.stage(attempt.task.kind);
        stage.kill(attempt.task.index, counters);
        self.record(JobEvent::AttemptKilled(attempt, reason));
    }

    fn end_attempt(&mut self, now: Duration, id: WorkerId) -> Option<Busy> {
        let busy = self.crew.remove(id)?;
        let (stage, counters) = self.stage(busy.attempt.task.kind);
        stage.charge(now.saturating_sub(busy.started), counters);
        Some(busy)
    }

    fn heard_from(&mut self, now: Duration, id: WorkerId) {
        self.crew.set_deadline(id, now.checked_add(self.timeout.unwrap_or(SILENCE_NOTICE)));
    }

    fn act_on_silence(&mut self, now: Duration, id: WorkerId) {
        let Busy { attempt, progress, .. } = self.crew.get(id).expect("only the busy have deadlines");
        let (task, command, setting) = (attempt.task, progress.command.clone(), properties::TASK_TIMEOUT.name());
        let silence = self.timeout.unwrap_or(SILENCE_NOTICE).as_secs_f64();
        let what = format!("has not read, written or reported anything for {silence} s");
        if self.timeout.is_some() {
            // Its thread may be stuck in user code, so the worker cannot be used again.
            self.commands.push_back(Command::Release(id));
            self.fail_attempt(now, id, Failure::of_command(format!("it timed out: it {what} ({setting})"), command));
        } else {
            self.crew.set_deadline(id, None);
            self.record(JobEvent::Notice(format!("{task} {what}; set {setting} to stop such tasks")));
        }
    }

    fn abort(&mut self, state: JobState) {
        self.commands.extend(std::mem::take(&mut self.crew).all().map(|(id, _)| Command::Release(id)));
        self.life = Life::Aborting(state);
        self.commands.push_back(Command::AbortJob);
    }

    fn record(&mut self, event: JobEvent) {
        self.commands.push_back(Command::Record(event));
    }
}
