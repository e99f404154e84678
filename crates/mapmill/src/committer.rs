//! A commit protocol for output that does not go to the output directory.

use std::sync::Arc;

use mapmill_runtime::{CommitHooks, JobContext};

use crate::{JobInfo, JobResult, Result, Task, from_user};

/// Makes a job's effects all-or-nothing, wherever they are. It runs beside the committer of the output directory, and
/// an error from a set-up or a commit fails the attempt or the job.
///
/// The job's steps run in the master's process and a task's in the task's, so they cannot share memory.
pub trait Committer: Send + Sync + 'static {
    /// Runs before any task, and again if another master takes over on YARN.
    fn setup_job(&self, _job: &JobInfo) -> Result<()> {
        Ok(())
    }

    /// Runs at the start of each attempt, map or reduce.
    fn setup_task(&self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Runs at the end of an attempt that the master lets commit. If the attempt dies before the master hears that it
    /// succeeded, the task runs again, so a second commit must replace the first.
    fn commit_task(&self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Runs after an attempt fails. It may not for one that is killed or whose process dies.
    fn abort_task(&self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Runs once, after every task has committed and just before the output directory appears.
    fn commit_job(&self, _job: &JobInfo) -> Result<()> {
        Ok(())
    }

    /// Runs once if the job fails or is killed, even after `commit_job`. Killed attempts may not have stopped yet.
    fn abort_job(&self, _job: &JobInfo) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Hooks<C>(pub C);

macro_rules! forward {
    ($($step:ident($inner:ty => $wrap:expr);)*) => {$(
        fn $step(&self, subject: &Arc<$inner>) -> JobResult<()> {
            self.0.$step(&$wrap(subject)).map_err(|error| from_user(error.context(stringify!($step))))
        }
    )*};
}

impl<C: Committer> CommitHooks for Hooks<C> {
    forward! {
        setup_job(JobContext => JobInfo::new);
        setup_task(mapmill_runtime::Task => Task::new);
        commit_task(mapmill_runtime::Task => Task::new);
        abort_task(mapmill_runtime::Task => Task::new);
        commit_job(JobContext => JobInfo::new);
        abort_job(JobContext => JobInfo::new);
    }
}
