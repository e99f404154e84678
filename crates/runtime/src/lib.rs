//! Runs jobs: submission, the task runner, the link between master and workers, and the master's driver, on one machine
//! and on YARN.

mod archive;
mod cluster;
mod commands;
mod context;
mod driver;
mod embedded;
mod handle;
mod history;
mod kill_switch;
mod link;
mod machine;
mod map_files;
mod map_side;
mod notification;
mod planner;
mod program;
mod pulse;
mod roles;
mod shipping;
mod shuffle;
mod shutdown;
mod submit;
mod supply;
mod task;
mod worker;
mod worker_process;

pub use context::JobContext;
pub use handle::{ClusterJob, FinishedJob, RunningJob};
pub use history::History;
pub use kill_switch::kill;
pub use map_side::MapSide;
pub use planner::Planner;
use program::catch_panic;
pub use program::{CommitHooks, ProgramFactory, TaskProgram};
pub use roles::serve_if_asked;
pub use shutdown::stop_jobs_on_signals;
pub use submit::{Frontend, submit};
pub use task::Task;
