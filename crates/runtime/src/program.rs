//! What the runtime needs from a job's code, whether that is commands or Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mapmill_engine::{Combiner, KeyOrder, ReduceInput};
use mapmill_job::{Error, HeavyKey, Program, Result, Split};

use crate::commands::CommandProgram;
use crate::{JobContext, MapSide, Planner, Sampler, Task};

/// A job's code. Each process that runs tasks builds one from the [`JobContext`].
pub trait TaskProgram: Send + Sync {
    /// Cuts the input into splits, one for each map.
    fn splits(&self, planner: &mut Planner) -> Result<Vec<Split>>;

    /// Chooses [`JobContext::boundaries`].
    fn boundaries(&self, _planner: &mut Planner, _sampler: &Sampler<'_>) -> Result<Vec<Vec<u8>>> {
        Ok(Vec::new())
    }

    /// Maps a split into `side`, or without one into a part of the output.
    fn map(&self, task: &Arc<Task>, split: &Split, side: Option<&mut MapSide<'_>>) -> Result<()>;

    /// Reduces a partition into a part of the output.
    fn reduce(&self, task: &Arc<Task>, input: ReduceInput<'_>) -> Result<()>;

    /// A key of the shuffle as text, given the start of one of its values.
    fn show_key(&self, key: &[u8], value: &[u8]) -> Vec<u8>;

    /// The order of keys.
    fn order(&self) -> &KeyOrder {
        &KeyOrder::Bytes
    }

    /// A combiner that can run on emit and inside merges.
    fn combiner(&self) -> Option<&dyn Combiner> {
        None
    }

    /// A committer that runs beside the one for the output directory.
    fn commit_hooks(&self) -> Option<&dyn CommitHooks> {
        None
    }
}

/// The steps of a commit. The job's run where the master is, and a task's where the task is.
#[expect(missing_docs, reason = "`mapmill::Committer` describes each")]
pub trait CommitHooks: Send + Sync {
    fn setup_job(&self, job: &Arc<JobContext>) -> Result<()>;
    fn setup_task(&self, task: &Arc<Task>) -> Result<()>;
    fn commit_task(&self, task: &Arc<Task>) -> Result<()>;
    fn abort_task(&self, task: &Arc<Task>) -> Result<()>;
    fn commit_job(&self, job: &Arc<JobContext>) -> Result<()>;
    fn abort_job(&self, job: &Arc<JobContext>) -> Result<()>;
}

/// Builds the code of a Rust job.
pub type ProgramFactory = dyn Fn(&Arc<JobContext>) -> Result<Box<dyn TaskProgram>> + Sync;

pub(crate) fn build(job: &Arc<JobContext>, rust_jobs: &ProgramFactory) -> Result<Box<dyn TaskProgram>> {
    match &job.spec.program {
        Program::Commands(commands) => Ok(Box::new(CommandProgram::new(commands, job)?)),
        Program::Rust { .. } => catch_panic(|| rust_jobs(job)),
    }
}

/// Runs a step of the job's committer, if it has one.
pub(crate) fn run_hook(program: &dyn TaskProgram, step: impl FnOnce(&dyn CommitHooks) -> Result<()>) -> Result<()> {
    program.commit_hooks().map_or(Ok(()), |hooks| catch_panic(|| step(hooks)))
}

pub(crate) fn show_key(program: &dyn TaskProgram, HeavyKey { key, value, .. }: &HeavyKey) -> String {
    let text = catch_panic(|| Ok(program.show_key(key, value))).unwrap_or_default();
    mapmill_history::words::shortened(&String::from_utf8_lossy(&text), 120)
}

/// Makes an error of a panic in user code.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Error::User(format!("panicked: {}", text.unwrap_or("with no message"))))
    })
}
