//! The state machine.
//!
//! ```text
//! SettingUp ──> Running ──> Committing ──> Finished
//!     └────────────┴────────────┴──> Aborting ──┘
//! ```

mod attempts;
mod backups;
mod losses;
mod silence;

use std::collections::VecDeque;
use std::time::Duration;

use mapmill_job::{
    Account, AttemptId, Counters, Failure, JobEvent, JobState, JobStatus, Progress, Split, TaskId, TaskKind,
};

use crate::bad_nodes::BadNodes;
use crate::crew::Crew;
use crate::outputs::MapOutputs;
use crate::stage::Stage;
use crate::{Command, Decision, Demand, Event, JobPlan, Past, Sharing};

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
    bad_nodes: BadNodes,
    outputs: MapOutputs,
    /// When a reduce must give its room to a map.
    preemption_due: Option<Duration>,
    /// When to look for stragglers.
    review_due: Option<Duration>,
    /// The attempts whose files make the job's output.
    winners: Vec<AttemptId>,
    /// The master's own, and those of the attempt that completed each task.
    counters: Counters,
    commands: VecDeque<Command>,
}

impl Master {
    /// A master whose first command is [`Command::SetUpJob`], unless an earlier one had begun the commit.
    pub fn new(plan: JobPlan) -> Self {
        let (maps, Past { first_attempt, outcomes, decision }) = (plan.splits.len() as u32, plan.past);
        let mut master = Self {
            life: Life::SettingUp,
            bad_nodes: BadNodes::new(plan.sharing.map_or(0, |it| it.failures_per_node), plan.racks.len()),
            maps: Stage::new(TaskKind::Map, plan.map, (maps, first_attempt), plan.splits, plan.racks.clone()),
            reduces: Stage::new(TaskKind::Reduce, plan.reduce, (plan.reduces, first_attempt), Vec::new(), plan.racks),
            slow_start: plan.slow_start,
            timeout: plan.timeout,
            sharing: plan.sharing,
            crew: Crew::default(),
            outputs: MapOutputs::new(maps),
            preemption_due: None,
            review_due: None,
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
        if let Some(decision) = decision {
            [&mut master.maps, &mut master.reduces].into_iter().for_each(|stage| stage.keep_only(None));
            (master.life, master.counters) = (Life::Committing, decision.counters.clone());
            master.commands = [Command::CommitJob(decision)].into();
        } else {
            outcomes.iter().for_each(|outcome| master.recall(outcome));
        }
        master
    }

    /// Takes an event.
    pub fn handle(&mut self, now: Duration, event: Event) {
        match (event, &self.life) {
            (Event::JobSetUp(Ok(())), Life::SettingUp) => self.life = Life::Running,
            (Event::WorkerReady(id, worker), _) => self.hire(now, id, worker),
            (Event::WorkerStarted(id), _) => self.heard_from(now, id, true),
            (Event::WorkerLost(id, reason), _) => drop(self.fail_attempt(now, id, Failure::new(reason))),
            (Event::WorkerWithdrawn(id, reason), _) => self.kill_attempt(now, id, reason),
            (Event::NodeLost(host), Life::Running) => self.lose_node(now, &host),
            (Event::Report(id, attempt, report), _) => self.take_report(now, id, attempt, report),
            (Event::JobCommitted(Ok(())), Life::Committing) => self.life = Life::Finished(JobState::Succeeded),
            (Event::JobSetUp(Err(failure)), Life::SettingUp)
            | (Event::JobCommitted(Err(failure)), Life::Committing)
            | (Event::Fail(failure), Life::SettingUp | Life::Running) => self.abort(JobState::Failed(failure)),
            (Event::Kill, Life::SettingUp | Life::Running) => self.abort(JobState::Killed),
            (Event::JobAborted, Life::Aborting(state)) => self.life = Life::Finished(state.clone()),
            _ => {}
        }
        while let Some(id) = self.crew.next_overdue(now) {
            self.act_on_silence(now, id);
        }
        self.commands.extend(self.bad_nodes.pardon(now).map(Command::Restore));
        self.tell_listeners(now);
        self.feed_starving_maps(now);
        self.review_stragglers(now);
        let is_complete = [&self.maps, &self.reduces].iter().all(|stage| stage.finished() == stage.total());
        if is_complete && matches!(self.life, Life::Running) {
            // Maps may still be making output again that no reduce turned out to need.
            self.disband();
            self.life = Life::Committing;
            let (winners, counters) = (std::mem::take(&mut self.winners), self.counters.clone());
            self.commands.push_back(Command::CommitJob(Decision { winners, counters }));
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
        let others = [self.preemption_due, self.review_due, self.outputs.news_due(), self.bad_nodes.pardon_due()];
        others.into_iter().chain([self.crew.first_alarm()]).flatten().min()
    }

    /// Whether the job has ended and been cleaned up.
    pub fn is_finished(&self) -> bool {
        matches!(self.life, Life::Finished(_))
    }

    /// The job as it stands.
    pub fn status(&self) -> JobStatus {
        let busy = || self.crew.all().map(|(_, busy)| busy).filter(|busy| !busy.is_duplicate);
        let tally = |stage: &Stage| {
            let running = busy().filter(|busy| busy.attempt.task.kind == stage.kind);
            stage.tally(running.map(|busy| (busy.attempt.task.index, busy.progress.fraction)))
        };
        let mut counters = self.counters.clone();
        busy().for_each(|busy| counters.merge(&busy.progress.counters));
        let speaking = busy().filter(|busy| !busy.progress.status.is_empty());
        let mut messages = Vec::from_iter(speaking.map(|busy| (busy.attempt, busy.progress.status.clone())));
        messages.sort();
        JobStatus {
            state: if let Life::Finished(state) = &self.life { state.clone() } else { JobState::Running },
            maps: tally(&self.maps),
            reduces: tally(&self.reduces),
            counters,
            messages,
        }
    }

    /// Each running attempt, with what it last reported.
    pub fn running(&self) -> impl Iterator<Item = (AttemptId, &Progress)> {
        self.crew.all().map(|(_, busy)| (busy.attempt, &busy.progress))
    }

    /// What a task reads, if it is a map.
    pub fn split_of(&self, task: TaskId) -> Option<&Split> {
        self.maps.split(task.index).filter(|_| task.kind == TaskKind::Map)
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
            Some(Sharing { ramp_up_limit, .. }) if mapping > 0 => {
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
            let copying = self.crew.reducers().filter(|(_, busy)| busy.is_copying());
            if let Some((youngest, _)) = copying.max_by_key(|(_, busy)| busy.started) {
                self.dismiss(now, youngest, "a map needs its room".into());
            }
            self.preemption_due = (self.crew.count(TaskKind::Reduce) > 0).then_some(now + STARVATION);
        }
    }

    fn stage(&mut self, kind: TaskKind) -> (&mut Stage, &mut Counters) {
        (if kind == TaskKind::Map { &mut self.maps } else { &mut self.reduces }, &mut self.counters)
    }

    fn disband(&mut self) {
        for (id, busy) in std::mem::take(&mut self.crew).all() {
            let account = Account { last: busy.progress.clone(), ..Account::default() };
            self.commands.extend([Command::Release(id), Command::Archive(busy.attempt, account.into())]);
        }
    }

    fn abort(&mut self, state: JobState) {
        self.disband();
        self.life = Life::Aborting(state);
        self.commands.push_back(Command::AbortJob);
    }

    fn record(&mut self, event: JobEvent) {
        self.commands.push_back(Command::Record(event));
    }
}
