//! Runs jobs: submission, the task runner, the link between master and workers, and the embedded driver.

mod commands;
mod context;
mod embedded;
mod handle;
mod link;
mod machine;
mod map_side;
mod program;
mod shipping;
mod shuffle;
mod shutdown;
mod submit;
mod supply;
mod task;
mod worker;
mod worker_process;

pub use context::JobContext;
pub use handle::{FinishedJob, RunningJob};
pub use map_side::MapSide;
use program::catch_panic;
pub use program::{CommitHooks, Planner, ProgramFactory, TaskProgram};
pub use shutdown::stop_jobs_on_signals;
pub use submit::{Frontend, submit};
pub use task::Task;
pub use worker_process::serve_if_worker;
