//! What passes between the master and its driver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mapmill_job::{
    Account, AttemptId, Counters, Failure, JobEvent, JobSpec, Resources, Split, TaskId, TaskKind, ToMaster, ToWorker,
    properties,
};
use serde::{Deserialize, Serialize};

/// What the master needs to know about a job.
#[derive(Clone, Debug)]
pub struct JobPlan {
    /// One for each map.
    pub splits: Vec<Split>,
    /// The number of reduces.
    pub reduces: u32,
    /// The rules for maps.
    pub map: StagePlan,
    /// The rules for reduces.
    pub reduce: StagePlan,
    /// The share of maps that must finish before a reduce starts.
    pub slow_start: f64,
    /// How long an attempt may be silent before it fails. Without a limit, silence prompts a notice.
    pub timeout: Option<Duration>,
    /// The rack of each host that holds input.
    pub racks: BTreeMap<String, String>,
    /// Set if workers are containers of a cluster that others use too.
    pub sharing: Option<Sharing>,
    /// The one task to run. For a reduce, all maps run too.
    pub only: Option<TaskId>,
    /// What the job's counters start from.
    pub counters: Counters,
    /// What earlier masters of the job did.
    pub past: Past,
}

/// What a master is told of those before it.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// A number that no attempt has had yet.
    pub first_attempt: u32,
    /// What they gave to [`Command::Remember`], in order. The last of each master may be missing.
    pub outcomes: Vec<Outcome>,
    /// The commit, if one of them began it.
    pub decision: Option<Decision>,
}

/// How a task ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// Its last attempt.
    pub attempt: AttemptId,
    /// What that counted.
    pub counters: Counters,
    /// The shuffle service that has a map's output.
    pub server: Option<Arc<str>>,
    /// Whether it has files for the job's output.
    pub has_output: bool,
    /// Whether it failed, and the job goes on without it.
    pub has_failed: bool,
}

/// What a job commits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    /// The attempts whose files are published.
    pub winners: Vec<AttemptId>,
    /// The job's final counters.
    pub counters: Counters,
}

/// The rules for a cluster, where workers are slow to start and can be taken away.
#[derive(Clone, Copy, Debug)]
pub struct Sharing {
    /// The share of the workers that reduces may hold while maps wait.
    pub ramp_up_limit: f64,
    /// How many tasks must fail on a node for it to be set aside. With 0, none is.
    pub failures_per_node: u32,
}

/// The rules for one kind of task.
#[derive(Clone, Copy, Debug)]
pub struct StagePlan {
    /// What each task needs.
    pub resources: Resources,
    /// How many failures of one task fail the job.
    pub max_attempts: u32,
    /// The percentage of tasks that may fail for good without that.
    pub failures_percent: u32,
    /// Whether a straggler gets a second attempt.
    pub has_backups: bool,
}

impl JobPlan {
    /// The plan that a job's settings ask for.
    pub fn new(spec: &JobSpec, splits: Vec<Split>) -> Self {
        let settings = &spec.settings;
        let stage = |kind, attempts, percent, backups| StagePlan {
            resources: spec.resources(kind),
            max_attempts: u32::from(settings.get(attempts)),
            failures_percent: settings.get(percent),
            has_backups: settings.get(backups),
        };
        Self {
            splits,
            reduces: spec.reducers(),
            map: stage(TaskKind::Map, &properties::MAP_ATTEMPTS, &properties::MAP_FAILURES, &properties::MAP_BACKUPS),
            reduce: stage(
                TaskKind::Reduce,
                &properties::REDUCE_ATTEMPTS,
                &properties::REDUCE_FAILURES,
                &properties::REDUCE_BACKUPS,
            ),
            slow_start: settings.get(&properties::SLOW_START),
            timeout: Some(Duration::from_millis(settings.get(&properties::TASK_TIMEOUT).0)).filter(|it| !it.is_zero()),
            racks: BTreeMap::new(),
            sharing: None,
            only: spec.replay.as_ref().map(|replay| replay.task),
            counters: Counters::default(),
            past: Past::default(),
        }
    }
}

/// Identifies a worker. A driver never uses one id twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkerId(pub u64);

/// A thread, process or container that runs one attempt at a time.
#[derive(Clone, Debug)]
pub struct Worker {
    /// Where it is.
    pub host: String,
    /// The rack of that host, on a cluster.
    pub rack: Option<String>,
    /// What it has.
    pub resources: Resources,
}

/// Workers that the master would use if it had them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    /// For which tasks.
    pub kind: TaskKind,
    /// How many.
    pub workers: usize,
    /// What each must have.
    pub resources: Resources,
}

/// From the driver to the master. A late or repeated event changes nothing.
#[derive(Clone, Debug)]
pub enum Event {
    /// The answer to [`Command::SetUpJob`].
    JobSetUp(Result<(), Box<Failure>>),
    /// A worker can be given attempts.
    WorkerReady(WorkerId, Worker),
    /// A container is running, so its attempt's time-out begins.
    WorkerStarted(WorkerId),
    /// A worker is gone, for this reason, and its attempt has failed.
    WorkerLost(WorkerId, String),
    /// A worker was taken away, for this reason, which does not count against its task.
    WorkerWithdrawn(WorkerId, String),
    /// The cluster has given up on this host, and so on the map output there.
    NodeLost(String),
    /// A worker speaks of an attempt.
    Report(WorkerId, AttemptId, ToMaster),
    /// The answer to [`Command::CommitJob`].
    JobCommitted(Result<(), Box<Failure>>),
    /// The answer to [`Command::AbortJob`].
    JobAborted,
    /// The driver cannot go on.
    Fail(Box<Failure>),
    /// The user wants the job stopped. Once the commit has begun, it is too late.
    Kill,
    /// Time has passed.
    Tick,
}

/// From the master to the driver.
#[derive(Clone, Debug)]
pub enum Command {
    /// Run the committer's set-up.
    SetUpJob,
    /// Pass a message to a worker.
    Send(WorkerId, ToWorker),
    /// Stop a worker and whatever it is running, without waiting for user code.
    Release(WorkerId),
    /// No attempt will read this partition's map output again.
    FreePartition(u32),
    /// Offer no more workers on this host.
    SetAside(String),
    /// Offer them again.
    Restore(String),
    /// Keep this for a later master, sooner or later.
    Remember(Outcome),
    /// Keep this for a later master first, and then publish the output.
    CommitJob(Decision),
    /// Remove the output.
    AbortJob,
    /// Add to the job's event stream.
    Record(JobEvent),
    /// Add this to what the history will say of an attempt's end.
    Archive(AttemptId, Box<Account>),
}
