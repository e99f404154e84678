//! All maps, or all reduces: which wait, which run and which are done.

use std::collections::{BTreeMap, BTreeSet};

use mapmill_job::{AttemptId, Counter, Split, TaskId, TaskKind, TaskTally};

use crate::StagePlan;

pub(crate) struct Stage {
    pub kind: TaskKind,
    pub plan: StagePlan,
    /// Empty for reduces.
    splits: Vec<Split>,
    /// How many attempts of each task have started.
    attempts: Vec<u32>,
    waiting: BTreeSet<u32>,
    /// These go first: if the job is going to fail, it should do so early.
    retries: BTreeSet<u32>,
    waiting_by_host: BTreeMap<String, BTreeSet<u32>>,
    finished: u32,
    finished_weight: u64,
    total_weight: u64,
}

impl Stage {
    pub fn new(kind: TaskKind, plan: StagePlan, tasks: u32, splits: Vec<Split>) -> Self {
        let mut waiting_by_host = BTreeMap::<String, BTreeSet<u32>>::new();
        for (index, split) in (0..).zip(&splits) {
            for host in &split.hosts {
                waiting_by_host.entry(host.clone()).or_default().insert(index);
            }
        }
        let mut stage = Self {
            kind,
            plan,
            splits,
            attempts: vec![0; tasks as usize],
            waiting: (0..tasks).collect(),
            retries: BTreeSet::new(),
            waiting_by_host,
            finished: 0,
            finished_weight: 0,
            total_weight: 0,
        };
        stage.total_weight = (0..tasks).map(|index| stage.weight(index)).sum();
        stage
    }

    pub fn total(&self) -> u32 {
        self.attempts.len() as u32
    }

    pub fn finished(&self) -> u32 {
        self.finished
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len() + self.retries.len()
    }

    pub fn split(&self, index: u32) -> Option<&Split> {
        self.splits.get(index as usize)
    }

    /// Starts the attempt that suits a worker on `host` best.
    pub fn start(&mut self, host: &str) -> Option<AttemptId> {
        let local = self.waiting_by_host.get(host).and_then(BTreeSet::first);
        let index = *self.retries.first().or(local).or(self.waiting.first())?;
        self.retries.remove(&index);
        self.waiting.remove(&index);
        for host in self.splits.get(index as usize).into_iter().flat_map(|split| &split.hosts) {
            self.waiting_by_host.get_mut(host).map(|tasks| tasks.remove(&index));
        }
        let started = &mut self.attempts[index as usize];
        *started += 1;
        Some(AttemptId { task: TaskId { kind: self.kind, index }, number: *started - 1 })
    }

    pub fn is_last_chance(&self, attempt: AttemptId) -> bool {
        attempt.number + 1 >= self.plan.max_attempts
    }

    pub fn retry(&mut self, index: u32) {
        self.retries.insert(index);
    }

    pub fn finish(&mut self, index: u32) {
        self.finished += 1;
        self.finished_weight += self.weight(index);
    }

    /// `running` gives the index and the progress of each running task.
    pub fn tally(&self, running: impl Iterator<Item = (u32, f64)>) -> TaskTally {
        let under_way: f64 = running.map(|(index, fraction)| self.weight(index) as f64 * fraction).sum();
        let progress = (self.finished_weight as f64 + under_way) / self.total_weight.max(1) as f64;
        TaskTally { total: self.total(), finished: self.finished, progress }
    }

    /// The counters of launches, failures and time for this kind of task.
    pub fn counters(&self) -> [Counter; 3] {
        match self.kind {
            TaskKind::Map => [Counter::LaunchedMaps, Counter::FailedMaps, Counter::MapMillis],
            TaskKind::Reduce => [Counter::LaunchedReduces, Counter::FailedReduces, Counter::ReduceMillis],
        }
    }

    /// Maps weigh as much as their input, so that their progress is the share of it that has been read.
    fn weight(&self, index: u32) -> u64 {
        self.split(index).map_or(1, |split| split.bytes.max(1))
    }
}
