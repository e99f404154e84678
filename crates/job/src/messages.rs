//! What a master and its workers say to each other. Records never pass this way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Account, AttemptId, Counters, Failure, Split};

/// From the master to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// Run this attempt.
    Run(Assignment),
    /// These maps have output for the running reduce. It is sent the first news unasked.
    MapsFinished(Arc<[FinishedMap]>),
    /// The running attempt is the one that may commit its task.
    Commit,
}

/// One attempt, as given to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    /// The attempt.
    pub attempt: AttemptId,
    /// What a map reads. A reduce has none.
    pub split: Option<Split>,
    /// Whether the job fails if this attempt does, so that no other attempt will need its input.
    pub last_chance: bool,
    /// Whether an earlier attempt has committed this map, so that only its output for reduces is wanted.
    pub is_committed: bool,
}

/// A map whose output can be fetched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FinishedMap {
    /// The attempt that won.
    pub attempt: AttemptId,
    /// Its split's place in input order.
    pub rank: u32,
    /// The `host:port` of the shuffle service that has its output, on a cluster.
    pub server: Option<Arc<str>>,
    /// Whether the job goes on without it, so that there is nothing to fetch.
    pub has_failed: bool,
}

/// From a worker to the master, about one attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToMaster {
    /// The attempt has done something since its last report.
    Progress(Progress),
    /// It has not.
    Silent {
        /// Whether it has been using the processor meanwhile, if that can be told.
        is_computing: Option<bool>,
    },
    /// The reduce is ready for the next [`ToWorker::MapsFinished`].
    WantsMaps,
    /// The reduce has given up on the output of these attempts, for this reason, and waits for others.
    CannotFetch(Vec<AttemptId>, String),
    /// The attempt has written its output and asks to commit it.
    MayCommit,
    /// The attempt is about to end, and this is for the job's history.
    Account(Box<Account>),
    /// The attempt is complete.
    Succeeded {
        /// Its final counters.
        counters: Counters,
        /// See [`FinishedMap::server`].
        server: Option<Arc<str>>,
    },
    /// The attempt gave up.
    Failed(Box<Failure>),
}

/// How far a running attempt has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// From 0 to 1.
    pub fraction: f64,
    /// What the user's code last said that it is doing.
    pub status: String,
    /// Its counters so far.
    pub counters: Counters,
    /// The heaviest keys that a reduce has met, each with about how many records it has.
    pub heavy_keys: Vec<(String, u64)>,
    /// The command that it is running.
    pub command: Option<RunningCommand>,
}

/// A command of the user's, as a failure shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningCommand {
    /// As the user wrote it.
    pub text: String,
    /// The end of its standard error.
    pub stderr: String,
}
