//! Runs jobs: submission, the task runner, the link between master and workers, and the master's driver, on one machine
//! and on YARN.
#![cfg_attr(not(feature = "cluster"), allow(dead_code, reason = "what only the cluster calls"))]

mod archive;
#[cfg(feature = "cluster")]
mod cluster;
#[cfg(not(feature = "cluster"))]
#[path = "no_cluster.rs"]
mod cluster;
mod commands;
mod context;
mod driver;
mod embedded;
mod finished;
mod handle;
#[cfg(feature = "cluster")]
mod history;
mod kill_switch;
mod link;
mod machine;
mod map_files;
mod map_side;
#[cfg(feature = "notification")]
mod notification;
mod part_file;
mod planner;
mod program;
mod pulse;
mod replay;
mod roles;
mod sampler;
mod shared;
mod shipping;
mod shuffle;
mod shutdown;
mod submit;
mod supply;
mod task;
mod worker;
mod worker_process;

pub use commands::fill_sequence_file;
pub use context::JobContext;
pub use finished::FinishedJob;
pub use handle::{ClusterJob, RunningJob};
#[cfg(feature = "cluster")]
pub use history::History;
pub use kill_switch::kill;
pub use map_side::MapSide;
pub use part_file::PartFile;
pub use planner::Planner;
use program::catch_panic;
pub use program::{CommitHooks, ProgramFactory, TaskProgram};
pub use roles::serve_if_asked;
pub use sampler::{Sampler, Stratum};
pub use shutdown::stop_jobs_on_signals;
pub use submit::{Frontend, check_output, submit};
pub use task::Task;

/// Submission refuses a job that asks for one.
#[cfg(not(feature = "notification"))]
mod notification {
    pub fn send(_: &crate::JobContext, _: &mapmill_job::JobState) -> mapmill_job::Result<()> {
        Ok(())
    }
}
