//! What can go wrong, in words that name the cause.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Failure, MAX_RECORD_BYTES};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job was refused, or why it or one of its tasks stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The job's description or settings make no sense, or ask for something that mapmill cannot do.
    #[error("{0}")]
    Invalid(String),
    /// An input is missing or cannot be read as records.
    #[error("{0}")]
    Input(String),
    /// Something already stands where the output should go.
    #[error("output directory {} already exists", .0.display())]
    OutputExists(PathBuf),
    /// The output cannot be published as asked.
    #[error("{0}")]
    Output(String),
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done, and to which file.
        action: String,
        /// The system's answer.
        cause: io::Error,
    },
    /// The cluster cannot be reached, or will not do what was asked.
    #[error("{0}")]
    Cluster(String),
    /// Intermediate data no longer matches its checksum.
    #[error("{0} is damaged: its checksum does not match")]
    Damaged(String),
    /// A single record is past the limit.
    #[error("a record is longer than the limit of {} GiB", MAX_RECORD_BYTES >> 30)]
    RecordTooLarge,
    /// The user's Rust code returned an error or panicked.
    #[error("{0}")]
    User(String),
    /// The job, or a command in one of its attempts, ran and failed.
    #[error("{0}")]
    Failed(Box<Failure>),
    /// The job or the attempt was told to stop.
    #[error("the job was killed")]
    Killed,
}

/// Says what an I/O error happened to.
pub trait IoContext<T>: Sized {
    /// Completes the sentence "cannot ...".
    fn cannot(self, action: impl FnOnce() -> String) -> Result<T>;

    /// Completes the sentence "cannot `verb` `path`".
    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.cannot(|| format!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn cannot(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| Error::Io { action: action(), cause: cause.into() })
    }
}
