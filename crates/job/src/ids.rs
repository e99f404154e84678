//! Names of jobs, tasks and attempts, spelt as Hadoop spells them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Identifies a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId {
    /// When the issuer of this id started.
    pub epoch: u64,
    /// Which of that issuer's jobs this is, from 1.
    pub sequence: u32,
}

impl JobId {
    /// What YARN calls the job.
    pub fn application_name(self) -> String {
        format!("application_{}_{:04}", self.epoch, self.sequence)
    }

    /// Reads an id as it is displayed.
    pub fn parse(text: &str) -> Option<Self> {
        let (epoch, sequence) = text.strip_prefix("job_")?.split_once('_')?;
        Some(Self { epoch: epoch.parse().ok()?, sequence: sequence.parse().ok()? })
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job_{}_{:04}", self.epoch, self.sequence)
    }
}

/// The side of the shuffle that a task is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TaskKind {
    /// Reads one split.
    Map,
    /// Reads one partition.
    Reduce,
}

impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Map => "map",
            Self::Reduce => "reduce",
        })
    }
}

/// Identifies a task within its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId {
    /// Map or reduce.
    pub kind: TaskKind,
    /// The number of the split or partition, from 0.
    pub index: u32,
}

impl TaskId {
    /// The full name, such as `task_17_0001_m_000003`.
    pub fn name(self, job: JobId) -> String {
        format!("task_{}", self.stem(job))
    }

    /// The name of the output file that this task writes.
    pub fn part_name(self) -> String {
        format!("part-{:05}", self.index)
    }

    fn stem(self, job: JobId) -> String {
        let letter = if self.kind == TaskKind::Map { 'm' } else { 'r' };
        format!("{}_{:04}_{letter}_{:06}", job.epoch, job.sequence, self.index)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} task {}", self.kind, self.index)
    }
}

/// Identifies one try at a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AttemptId {
    /// The task being tried.
    pub task: TaskId,
    /// Which try this is, from 0.
    pub number: u32,
}

impl AttemptId {
    /// The full name, such as `attempt_17_0001_m_000003_0`.
    pub fn name(self, job: JobId) -> String {
        format!("attempt_{}_{}", self.task.stem(job), self.number)
    }
}
