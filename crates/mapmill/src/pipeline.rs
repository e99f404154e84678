//! A job's code with its types erased, as the runtime runs it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mapmill_engine::{
    Batch, Collect, Combiner, Grouping, HashPartitioner, KeyOrder, Merge, Partitioner, RangePartitioner, ReduceInput,
};
use mapmill_formats::SplitRule;
use mapmill_job::{Counter, Split};
use mapmill_runtime::{CommitHooks, MapSide, Sampler, Stratum, TaskProgram};

use crate::committer::Hooks;
use crate::encoding::TextLine;
use crate::mapper::MapStage;
use crate::output::Destination;
use crate::reducer::{self, ReduceStage};
use crate::{Committer, Datum, JobError, JobInfo, JobResult, Planner, Task};

/// A sample takes about this many keys, from the first records at each of many places.
const SAMPLE_KEYS: usize = 1 << 16;
/// It takes fewer from a place once they fill its share of this.
const SAMPLE_BYTES: usize = 8 << 20;

/// All of a job's code, from input to output.
pub struct Pipeline {
    stages: Stages,
    destination: Destination,
    committer: Option<Box<dyn CommitHooks>>,
    named_outputs: Vec<String>,
}

pub(crate) struct Stages {
    pub map: Box<dyn MapStage>,
    pub combiner: Option<Box<dyn Combiner>>,
    pub partitioning: Partitioning,
    pub order: KeyOrder,
    pub grouping: Option<Box<Grouping>>,
    /// Whether a group is the same wherever in it one starts to look.
    pub groups_by_equality: bool,
    pub reduce: Option<Reduce>,
    pub show_key: fn(&[u8]) -> Vec<u8>,
}

pub(crate) enum Partitioning {
    Hash,
    TotalOrder,
    Custom(Box<dyn Partitioner>),
}

pub(crate) struct Reduce {
    pub stage: Box<ReduceStage>,
    pub keeps_state: bool,
}

impl Stages {
    pub fn new<K: Datum + ?Sized>(map: Box<dyn MapStage>) -> Self {
        let show_key = |key: &[u8]| {
            let mut text = Vec::new();
            let _ = K::decode(key).and_then(|key| key.add_to(&mut TextLine::new(&mut text, b"\t")));
            text
        };
        Self {
            map,
            combiner: None,
            partitioning: Partitioning::Hash,
            order: KeyOrder::Bytes,
            grouping: None,
            groups_by_equality: false,
            reduce: None,
            show_key,
        }
    }

    pub fn only_maps(&self) -> bool {
        let has_defaults = matches!((&self.partitioning, &self.order), (Partitioning::Hash, KeyOrder::Bytes));
        has_defaults && self.combiner.is_none() && self.grouping.is_none()
    }
}

impl Pipeline {
    pub(crate) fn new(stages: Stages, destination: Destination) -> Self {
        Self { stages, destination, committer: None, named_outputs: Vec::new() }
    }

    /// Adds a [`Committer`].
    pub fn commit_with(self, committer: impl Committer) -> Self {
        Self { committer: Some(Box::new(Hooks(committer))), ..self }
    }

    /// Declares the names that [`Emitter::emit_to`](crate::Emitter::emit_to) may be given.
    pub fn named_outputs(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { named_outputs: names.into_iter().map(Into::into).collect(), ..self }
    }

    fn run_map(&self, task: &Task, split: &Split, side: Option<&mut MapSide<'_>>) -> JobResult<()> {
        let mapper = &mut |next: &mut dyn Collect| {
            let (started, mut downstream) = (Instant::now(), Duration::ZERO);
            self.stages.map.map(task, split, u64::MAX, &mut |batch: Batch<'_>| {
                let started = Instant::now();
                next.collect(batch).map(|()| downstream += started.elapsed())
            })?;
            task.reporter().charge_program(started.elapsed() - downstream);
            Ok(())
        };
        let Some(side) = side else { return self.destination.write(task, Counter::MapOutputRecords, mapper) };
        match &self.stages.partitioning {
            Partitioning::Hash => side.collect(&HashPartitioner, mapper),
            Partitioning::TotalOrder => {
                side.collect(&RangePartitioner::new(&task.inner.job.boundaries, self.order()), mapper)
            }
            Partitioning::Custom(partitioner) => side.collect(&**partitioner, mapper),
        }
    }

    fn run_reduce(&self, task: &Task, input: ReduceInput<'_>) -> JobResult<()> {
        let grouping = self.stages.grouping.as_deref();
        let reduce = |merge: &mut Merge, next: &mut dyn Collect| {
            let groups = match (&self.stages.reduce, &self.stages.combiner) {
                (Some(reduce), _) => (reduce.stage)(task, grouping, merge, next),
                // Partial results would differ with the splits and the memory.
                (None, Some(combiner)) => combiner.combine(merge, usize::MAX, next),
                (None, None) => reducer::pass_through(merge, next),
            };
            groups.map(|groups| task.reporter().count(Counter::ReduceInputGroups, groups))
        };
        if grouping.is_some() && !self.stages.groups_by_equality
            || self.stages.reduce.as_ref().is_some_and(|reduce| reduce.keeps_state)
        {
            input.read_whole(|merge| {
                self.destination.write(task, Counter::ReduceOutputRecords, &mut |next| reduce(merge, next))
            })
        } else {
            self.destination.write_ranges(task, ReduceInput { grouping, ..input }, &reduce)
        }
    }

    /// Refuses combinations that would give a wrong answer.
    pub(crate) fn check(&self, job: &JobInfo) -> JobResult<()> {
        let Stages { combiner, partitioning, grouping, reduce, .. } = &self.stages;
        let (spec, read) = (job.spec(), self.stages.map.input_names());
        let mut given = spec.named_inputs.keys().map(String::as_str).chain((!spec.inputs.is_empty()).then_some(""));
        if let Some(name) = given.find(|name| !read.contains(name)) {
            let which = if name.is_empty() { "without a name".into() } else { format!("named {name}") };
            return Err(JobError::Invalid(format!("the job would not read its input {which}")));
        }
        let problem = match job.reducers() {
            0 if reduce.is_some() || combiner.is_some() => {
                "the job reduces or combines, so it cannot run with 0 reducers"
            }
            0 if !self.stages.only_maps() => "the job sorts or partitions, so it cannot run with 0 reducers",
            2.. if grouping.is_some() && !matches!(partitioning, Partitioning::Custom(_)) => {
                "with several reducers, `group_by` needs a `partition` that keeps each group together"
            }
            _ => return Ok(()),
        };
        Err(JobError::Invalid(problem.into()))
    }
}

impl TaskProgram for Pipeline {
    fn splits(&self, planner: &mut mapmill_runtime::Planner) -> JobResult<Vec<Split>> {
        self.stages.map.splits(&mut Planner { rule: planner.machine_rule(), inner: planner })
    }

    fn boundaries(&self, planner: &mut mapmill_runtime::Planner, sampler: &Sampler<'_>) -> JobResult<Vec<Vec<u8>>> {
        let reducers = planner.job().spec.reducers();
        if reducers < 2 || !matches!(self.stages.partitioning, Partitioning::TotalOrder) {
            return Ok(Vec::new());
        }
        // Many places, because input is often nearly sorted already.
        let places = (4 * reducers as usize).clamp(256, 4096);
        let (most_keys, most_bytes) = (SAMPLE_KEYS / places, SAMPLE_BYTES / places);
        let splits = self.stages.map.splits(&mut Planner { rule: SplitRule::Count(places as u64), inner: planner })?;
        let strata = splits.chunks(splits.len().div_ceil(2 * places).max(1)).map(|neighbours| {
            let weight = neighbours.iter().map(|split| split.bytes.max(1)).sum::<u64>() as f64;
            Stratum { source: &neighbours[0], split: None, weight }
        });
        sampler.boundaries(&Vec::from_iter(strata), self.order(), |task, stratum| {
            let (mut keys, mut key_bytes) = (Vec::new(), 0);
            let keep = &mut |batch: Batch<'_>| {
                for (key, _) in batch.records() {
                    if keys.len() < most_keys && key_bytes < most_bytes {
                        // In byte order, the start of a key makes as good a boundary as the whole.
                        let can_cut = matches!(self.stages.order, KeyOrder::Bytes);
                        keys.push(key[..if can_cut { key.len().min(most_bytes) } else { key.len() }].to_vec());
                        key_bytes += key.len();
                    }
                }
                Ok(())
            };
            let map = |task: &Task| self.stages.map.map(task, stratum.source, most_keys as u64, keep);
            Task::with_named_outputs(task, &self.named_outputs, map).map(|()| keys)
        })
    }

    fn map(&self, task: &Arc<mapmill_runtime::Task>, split: &Split, side: Option<&mut MapSide<'_>>) -> JobResult<()> {
        Task::with_named_outputs(task, &self.named_outputs, |task| self.run_map(task, split, side))
    }

    fn reduce(&self, task: &Arc<mapmill_runtime::Task>, input: ReduceInput<'_>) -> JobResult<()> {
        Task::with_named_outputs(task, &self.named_outputs, |task| self.run_reduce(task, input))
    }

    fn show_key(&self, key: &[u8], _: &[u8]) -> Vec<u8> {
        (self.stages.show_key)(key)
    }

    fn order(&self) -> &KeyOrder {
        &self.stages.order
    }

    fn combiner(&self) -> Option<&dyn Combiner> {
        self.stages.combiner.as_deref()
    }

    fn commit_hooks(&self) -> Option<&dyn CommitHooks> {
        self.committer.as_deref()
    }
}
