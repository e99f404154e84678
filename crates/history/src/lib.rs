//! What a job is doing, why it is slow, and what it did.
//!
//! A [`Recorder`] writes the master's events as a log of [`record`]s, on a [`Shelf`]. Read back, a log is a [`Job`], of
//! which status lines, the [`diagnose`]d findings, pages, REST replies and Hadoop's own history files are views.

mod counts;
mod diagnosis;
mod job;
mod masking;
pub mod record;
mod recorder;
mod secrets;
mod shelf;
mod stock;
mod summary;
#[cfg(feature = "web")]
pub mod web;
pub mod words;

pub use counts::{Count, Counts};
pub use diagnosis::{Finding, diagnose};
pub use job::{Attempt, Job, Task};
pub use recorder::{Recorder, describe};
pub use shelf::{Shelf, home};
pub use stock::StockFiles;
pub use summary::Summary;

/// Somewhere that jobs can be looked up.
pub trait Archive: Send + Sync {
    /// Every job, in any order.
    fn list(&self) -> mapmill_job::Result<Vec<Summary>>;

    /// A job, if it is here.
    fn open(&self, id: mapmill_job::JobId) -> mapmill_job::Result<Option<Job>>;
}

/// The time as records give it: milliseconds since 1970.
pub fn now() -> u64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
