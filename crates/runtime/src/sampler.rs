//! Finds the ranges of a total order from a sample of the mapper's keys, before the job starts and on all cores.

use std::fs;
use std::sync::Arc;

use mapmill_engine::{KeyOrder, RangePartitioner};
use mapmill_job::{AttemptId, JobId, Result, Split, TaskId, TaskKind, overlap_on};
use mapmill_storage::OutputStaging;
use mapmill_streaming::StderrLog;

use crate::{JobContext, Task, machine};

/// Runs a job's mapper on samples. What it counts or writes is thrown away.
pub struct Sampler<'a> {
    pub(crate) job: &'a Arc<JobContext>,
    pub(crate) log: &'a Arc<StderrLog>,
}

/// A part of the input that is sampled by one run of the mapper.
pub struct Stratum<T> {
    /// Where to read.
    pub source: T,
    /// What the mapper's task says that it reads.
    pub split: Option<Split>,
    /// How much of the input its keys stand for.
    pub weight: f64,
}

impl Sampler<'_> {
    /// Chooses [`JobContext::boundaries`]. They do not depend on the number of cores.
    pub fn boundaries<T: Sync>(
        &self,
        strata: &[Stratum<T>],
        order: &KeyOrder,
        keys_in: impl Fn(&Arc<Task>, &Stratum<T>) -> Result<Vec<Vec<u8>>> + Sync,
    ) -> Result<Vec<Vec<u8>>> {
        // What samplers write need not go to HDFS.
        let id = JobId { sequence: 0, ..self.job.id };
        let discarded = OutputStaging::temporary(self.job.files(), id, &self.job.here.scratch)?;
        let job = Arc::new(JobContext { output: discarded.staged().clone(), ..JobContext::clone(self.job) });
        // No more mappers run at once than would in the job.
        let (capacity, need) = (machine::capacity(&job.spec.settings), job.spec.resources(TaskKind::Map));
        let cores = std::iter::successors(capacity.minus(need), |left| left.minus(need)).count().max(1);
        let numbered = Vec::from_iter((0..).zip(strata));
        let shares = Vec::from_iter(numbered.chunks(strata.len().div_ceil(cores).max(1)));
        let samples = overlap_on(cores, &shares, |share| -> Result<_> {
            let (mut sample, mut last) = (Vec::new(), None::<Arc<Task>>);
            for &(number, stratum @ Stratum { split, weight, .. }) in *share {
                // Commands share a directory, and may name their files after the task.
                let index = if split.is_some() { number } else { 0 };
                let attempt = AttemptId { task: TaskId { kind: TaskKind::Map, index }, number: u32::MAX - number };
                // There can be thousands of strata, and a directory for each would cost more than its sample.
                let task = match last.take().filter(|task| split.is_none() && has_no_files(task)) {
                    Some(task) => task,
                    None => Task::begin(&job, attempt, split.clone(), &Arc::default(), self.log)?,
                };
                let keys = keys_in(last.insert(task), stratum)?;
                let weight = weight / keys.len() as f64;
                sample.extend(keys.into_iter().map(|key| (key, weight)));
            }
            // That leaves only a merge to be done on one core.
            sample.sort_by(|left, right| order.compare(&left.0, &right.0));
            Ok(sample)
        })?;
        Ok(RangePartitioner::choose_boundaries(samples.into_iter().flatten().collect(), job.spec.reducers(), order))
    }
}

fn has_no_files(task: &Task) -> bool {
    fs::read_dir(task.output.local_directory()).is_ok_and(|entries| entries.count() == 0)
}
