//! How a job is going, and how it ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{AttemptId, Counters, Error, RunningCommand};

/// Where a job is in its life.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum JobState {
    /// It has not ended yet.
    #[default]
    Running,
    /// Its output is published.
    Succeeded,
    /// It gave up, and left no output.
    Failed(Box<Failure>),
    /// It was killed, and left no output.
    Killed,
}

/// A job at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobStatus {
    /// Running, or how it ended.
    pub state: JobState,
    /// The maps. Their progress is the share of the input that has been read.
    pub maps: TaskTally,
    /// The reduces. Copying, sorting and reducing are each a third of their progress.
    pub reduces: TaskTally,
    /// The counters of the attempts that succeeded and of those still running.
    pub counters: Counters,
    /// What running attempts last said that they are doing.
    pub messages: Vec<(AttemptId, String)>,
}

/// All of a job's maps, or all of its reduces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskTally {
    /// How many there are.
    pub total: u32,
    /// How many have succeeded.
    pub finished: u32,
    /// From 0 to 1.
    pub progress: f64,
}

/// Something that happened to a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum JobEvent {
    /// An attempt was given to a worker.
    AttemptStarted {
        /// Which one.
        attempt: AttemptId,
        /// Where the worker is.
        host: String,
        /// The rack of that host, on a cluster.
        rack: Option<String>,
        /// The worker's number. On YARN, it is that of its container.
        worker: u64,
    },
    /// An attempt completed its task.
    AttemptSucceeded(AttemptId),
    /// An attempt failed.
    AttemptFailed {
        /// Which one, and why.
        failure: Box<Failure>,
        /// Whether the task will be tried again.
        retried: bool,
    },
    /// An attempt was stopped through no fault of its own, for this reason. Its task will run again.
    AttemptKilled(AttemptId, String),
    /// Something that the user should know, and that does not stop the job.
    Notice(String),
}

/// The first cause of a failure, with all that is known about where it happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// What went wrong.
    pub cause: String,
    /// The attempt, unless the job failed outside its tasks.
    pub attempt: Option<AttemptId>,
    /// The host that ran it.
    pub host: Option<String>,
    /// The file and range that it was reading.
    pub input: Option<String>,
    /// The command that failed.
    pub command: Option<RunningCommand>,
}

impl Failure {
    /// A failure of which only the cause is known so far.
    pub fn new(cause: impl Into<String>) -> Box<Self> {
        Self::of_command(cause, None)
    }

    /// A failure that happened while a command was running, if one was.
    pub fn of_command(cause: impl Into<String>, command: Option<RunningCommand>) -> Box<Self> {
        Box::new(Self { cause: cause.into(), command, ..Self::default() })
    }
}

impl From<Error> for Box<Failure> {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(failure) => failure,
            other => Failure::new(other.to_string()),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.attempt {
            Some(AttemptId { task, number: 0 }) => write!(f, "{task} failed: ")?,
            Some(AttemptId { task, number }) => write!(f, "{task} failed on attempt {}: ", number + 1)?,
            None => {}
        }
        f.write_str(&self.cause)?;
        let (command, stderr) = self.command.as_ref().map_or((None, ""), |it| (Some(&it.text), &it.stderr));
        for (label, detail) in [("command:", command), ("input:", self.input.as_ref()), ("host:", self.host.as_ref())] {
            if let Some(detail) = detail {
                write!(f, "\n  {label:9}{detail}")?;
            }
        }
        if !stderr.is_empty() {
            f.write_str("\n  its standard error ended with:")?;
        }
        stderr.lines().try_for_each(|line| write!(f, "\n    {line}"))
    }
}
