//! `mapmill job`: what can be done to a job from another shell.

mod kill;
mod replay;

use anyhow::Result;
use clap::Subcommand;

pub use self::kill::{Killable, kill};
pub use self::replay::offer_replay;

#[derive(Subcommand)]
pub enum Job {
    /// Kill a job that is running on this machine or on YARN
    Kill {
        /// The job's id, or its application's
        id: String,
    },
    /// Run the task that failed a job again, here and on the same input, and print its output
    Replay {
        /// The id of the attempt, its task or its job
        id: String,
    },
}

impl Job {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Kill { id } => kill(&id),
            Self::Replay { id } => replay::replay(&id),
        }
    }
}

/// The job that any id of Hadoop's belongs to.
fn job_in(id: &str) -> Result<mapmill::JobId> {
    let numbers: Vec<_> = id.split('_').skip(1).take(2).collect();
    mapmill::JobId::parse(&format!("job_{}", numbers.join("_")))
        .ok_or_else(|| anyhow::anyhow!("{id} is not the id of a job"))
}
