//! All maps, or all reduces: which wait, which run and which are done.

use std::collections::BTreeMap;
use std::time::Duration;

use mapmill_job::{AttemptId, Counter, Counters, Split, TaskId, TaskKind, TaskTally};

use crate::waiting::Waiting;
use crate::{Demand, StagePlan, Worker};

pub(crate) struct Stage {
    pub kind: TaskKind,
    pub plan: StagePlan,
    pub waiting: Waiting,
    /// Until then, its tasks may have been waiting for maps.
    pub unblocked: Duration,
    /// Empty for reduces.
    splits: Vec<Split>,
    tries: Vec<Tries>,
    finished: u32,
    finished_weight: u64,
    total_weight: u64,
    given_up: u32,
    /// The seconds and the weight of the attempts that have succeeded, and their number.
    measured: (f64, u64, u32),
}

/// A task's attempts. One that was killed has started, but has not failed.
#[derive(Clone, Copy, Default)]
struct Tries {
    started: u32,
    failed: u32,
    excused: u32,
    is_finished: bool,
}

impl Stage {
    pub fn new(
        kind: TaskKind,
        plan: StagePlan,
        (tasks, first_attempt): (u32, u32),
        splits: Vec<Split>,
        racks: BTreeMap<String, String>,
    ) -> Self {
        let waiting = Waiting::new((0..tasks).map(|index| hosts_of(&splits, index)), racks);
        let tries = vec![Tries { started: first_attempt, ..Tries::default() }; tasks as usize];
        let (unblocked, finished, finished_weight, total_weight, given_up, measured) = Default::default();
        let mut stage = Self {
            kind,
            plan,
            waiting,
            unblocked,
            splits,
            tries,
            finished,
            finished_weight,
            total_weight,
            given_up,
            measured,
        };
        stage.total_weight = (0..tasks).map(|index| stage.weight(index)).sum();
        stage
    }

    pub fn total(&self) -> u32 {
        self.tries.len() as u32
    }

    pub fn finished(&self) -> u32 {
        self.finished
    }

    pub fn split(&self, index: u32) -> Option<&Split> {
        self.splits.get(index as usize)
    }

    /// A demand for up to `most` workers, if any task waits.
    pub fn demand(&self, most: usize) -> Option<Demand> {
        let workers = (self.waiting.len() + self.waiting.backups()).min(most);
        (workers > 0).then_some(Demand { kind: self.kind, workers, resources: self.plan.resources })
    }

    /// Starts the attempt that suits a worker best, if any does.
    pub fn start(&mut self, worker: &Worker, now: Duration, counters: &mut Counters) -> Option<AttemptId> {
        let index = self.waiting.best_for(worker, now)?;
        let hosts = hosts_of(&self.splits, index);
        self.waiting.remove(index, hosts);
        counters.add(self.pick(Counter::LaunchedMaps, Counter::LaunchedReduces), 1);
        match &worker.rack {
            _ if hosts.contains(&worker.host) => counters.add(Counter::DataLocalMaps, 1),
            Some(rack) if self.waiting.shares_rack(hosts, rack) => counters.add(Counter::RackLocalMaps, 1),
            Some(_) if self.kind == TaskKind::Map => counters.add(Counter::OtherLocalMaps, 1),
            _ => {}
        }
        let tries = &mut self.tries[index as usize];
        tries.started += 1;
        Some(AttemptId { task: TaskId { kind: self.kind, index }, number: tries.started - 1 })
    }

    /// Whether one more failure of a task fails the job.
    pub fn is_last_chance(&self, index: u32) -> bool {
        self.tries[index as usize].failed + 1 >= self.plan.max_attempts
    }

    pub fn has_no_chance(&self, index: u32) -> bool {
        self.tries[index as usize].failed >= self.plan.max_attempts
    }

    pub fn is_finished(&self, index: u32) -> bool {
        self.tries[index as usize].is_finished
    }

    /// Whether the job can do without a task. It cannot without a map of which some reduces may have the output.
    pub fn may_give_up(&self, index: u32) -> bool {
        let allowed = u64::from(self.plan.failures_percent) * u64::from(self.total());
        !self.is_finished(index) && u64::from(self.given_up + 1) * 100 <= allowed
    }

    /// Notes a failure, and says whether the task may be tried again.
    pub fn fail(&mut self, index: u32, counters: &mut Counters) -> bool {
        counters.add(self.pick(Counter::FailedMaps, Counter::FailedReduces), 1);
        self.tries[index as usize].failed += 1;
        !self.has_no_chance(index)
    }

    /// Says whether an attempt that went out of touch may go uncounted.
    pub fn excuse(&mut self, index: u32) -> bool {
        self.tries[index as usize].excused += 1;
        self.tries[index as usize].excused <= self.plan.max_attempts
    }

    pub fn count_kill(&self, counters: &mut Counters) {
        counters.add(self.pick(Counter::KilledMaps, Counter::KilledReduces), 1);
    }

    /// Takes every task but this one as finished.
    pub fn keep_only(&mut self, kept: Option<u32>) {
        for index in (0..self.total()).filter(|&index| Some(index) != kept) {
            self.finish(index, false);
        }
    }

    /// Says whether that is news.
    pub fn finish(&mut self, index: u32, has_failed: bool) -> bool {
        self.waiting.remove(index, hosts_of(&self.splits, index));
        let is_news = !std::mem::replace(&mut self.tries[index as usize].is_finished, true);
        if is_news {
            self.finished += 1;
            self.finished_weight += self.weight(index);
            self.given_up += u32::from(has_failed);
        }
        is_news
    }

    pub fn note_speed(&mut self, index: u32, now: Duration, started: Duration) {
        let (seconds, weight, count) = self.measured;
        let took = now.saturating_sub(started.max(self.unblocked)).as_secs_f64();
        self.measured = (seconds + took, weight + self.weight(index), count + 1);
    }

    /// How long a new attempt at a task should take, once any has succeeded. A small one still has to start.
    pub fn usual_seconds(&self, index: u32) -> Option<f64> {
        let (seconds, weight, count) = self.measured;
        (count > 0).then(|| seconds * (self.weight(index) as f64 / weight as f64).max(1.0 / f64::from(count)))
    }

    /// Counts the time that an attempt took, and what it held for that long.
    pub fn charge(&self, time: Duration, counters: &mut Counters) {
        let (millis, held) = (time.as_millis() as u64, self.plan.resources);
        counters.add(self.pick(Counter::MapMillis, Counter::ReduceMillis), millis);
        if held.memory_mb > 0 {
            counters.add(self.pick(Counter::MapCoreMillis, Counter::ReduceCoreMillis), millis * u64::from(held.cores));
            counters.add(self.pick(Counter::MapMbMillis, Counter::ReduceMbMillis), millis * held.memory_mb);
        }
    }

    /// `running` gives the index and the progress of each running task.
    pub fn tally(&self, running: impl Iterator<Item = (u32, f64)>) -> TaskTally {
        let under_way: f64 = running.map(|(index, fraction)| self.weight(index) as f64 * fraction).sum();
        let progress = (self.finished_weight as f64 + under_way) / self.total_weight.max(1) as f64;
        TaskTally { total: self.total(), finished: self.finished, progress }
    }

    fn pick(&self, for_maps: Counter, for_reduces: Counter) -> Counter {
        if self.kind == TaskKind::Map { for_maps } else { for_reduces }
    }

    /// Maps weigh as much as their input, so that their progress is the share of it that has been read.
    fn weight(&self, index: u32) -> u64 {
        self.split(index).map_or(1, |split| split.bytes.max(1))
    }
}

fn hosts_of(splits: &[Split], index: u32) -> &[String] {
    splits.get(index as usize).map_or(&[], |split| &split.hosts)
}
