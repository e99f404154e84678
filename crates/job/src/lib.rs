//! The vocabulary that every other part of mapmill shares: what a job is, how it is going, and what its master and
//! workers say to each other.

mod account;
mod counters;
mod error;
mod ids;
mod messages;
mod overlap;
pub mod properties;
mod reporter;
mod settings;
mod site;
mod spec;
mod split;
mod status;
mod variables;

pub use account::Account;
pub use counters::{Counter, Counters, MAX_USER_COUNTERS};
pub use error::{Error, IoContext, Result};
pub use ids::{AttemptId, JobId, TaskId, TaskKind};
pub use messages::{Assignment, FinishedMap, Progress, RunningCommand, ToMaster, ToWorker};
pub use overlap::{overlap, overlap_on};
pub use reporter::{HeavyKey, Phase, Reporter};
pub use settings::{ByteSize, Framework, Lenient, Priority, Property, Settings, settings_as_xml};
pub use site::Site;
pub use spec::{Commands, Dialect, Header, JobSpec, Output, Program, Replay, Resources, ShippedFile};
pub use split::{Compression, FileSplit, FileVersion, LineEnds, Split, SplitSource, raw_path};
pub use status::{Failure, JobEvent, JobState, JobStatus, TaskTally};

/// The stack of any thread that runs user code: as much as it would have in `main`.
pub const STACK_BYTES: usize = 8 << 20;

/// The longest line, or key and value together, that a job can hold.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

/// The release whose behaviour mapmill follows. Clients choose their options by it.
pub const HADOOP_VERSION: &str = "3.4.2";
