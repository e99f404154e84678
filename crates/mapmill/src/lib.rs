//! MapReduce in Rust: write a mapper and a reducer, and mapmill sorts, spills, retries and commits on every core.
//!
//! ```
//! use mapmill::{Emitter, Job, Lines};
//!
//! const WORD_COUNT: Job = Job::new("wordcount", |_| {
//!     Ok(mapmill::read(Lines)
//!         .map(|line, out: &mut Emitter<str, u64>| line.split_whitespace().try_for_each(|word| out.emit(word, 1)))
//!         .combine(|sum, count| *sum += count)
//!         .reduce(|word, counts, out: &mut Emitter<str, u64>| out.emit(word, counts.sum::<u64>()))
//!         .write_text())
//! });
//!
//! fn main() -> mapmill::Result<()> {
//!     mapmill::init(&[WORD_COUNT])?;
//! #   let directory = tempfile::tempdir()?;
//! #   std::env::set_current_dir(&directory)?;
//!     std::fs::write("in.txt", "to be or\nnot to be\n")?;
//!     WORD_COUNT.submission().input("in.txt").output("counts").run()?;
//!     assert_eq!(std::fs::read_to_string("counts/part-00000")?, "be\t2\nnot\t1\nor\t1\nto\t2\n");
//!     Ok(())
//! }
//! ```
//!
//! A [`Job`] is a name and a function that builds a [`Pipeline`], starting from [`read`]. A [`Submission`] gives it
//! paths, parameters and settings. Keys and values can be of any type that is a [`Datum`].

mod committer;
mod datum;
mod emitter;
mod encoding;
mod flow;
mod hadoop_files;
mod input;
mod job;
mod mapper;
mod named_inputs;
mod named_outputs;
mod numbers;
mod output;
mod pipeline;
mod reducer;
mod submission;
mod task;
mod text_input;
mod trial;
mod typed;

pub use anyhow::{Error, Result};
pub use committer::Committer;
pub use datum::{Datum, Lend};
pub use emitter::Emitter;
pub use flow::{Flow, Input, Mapped, Reduced, read};
pub use hadoop_files::{AsWritable, HadoopFiles, HadoopReader, Record, SequenceFile, SequenceFileWriter};
pub use input::{InputFormat, InputSplit, Planner, RecordReader};
pub use job::{Job, JobInfo, init};
pub use mapmill_formats::Writable;
pub use mapmill_job::{
    AttemptId, Counter, Counters, Error as JobError, Failure, JobEvent, JobId, JobState, JobStatus, RunningCommand,
    TaskId, TaskKind, TaskTally,
};
pub use mapmill_runtime::{ClusterJob, FinishedJob, RunningJob};
pub use mapper::Mapper;
pub use numbers::{NumberReader, Numbers};
pub use output::{OutputFormat, RecordWriter};
pub use pipeline::Pipeline;
pub use reducer::{Reducer, Values};
pub use submission::Submission;
pub use task::{OutputFile, Task};
pub use text_input::{ByteLineReader, ByteLines, LineReader, Lines, TextSplit};
pub use trial::{Emitted, Trial};
pub use typed::{Typed, TypedReader};

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust-api.md")]
struct Manual;

/// The result type of the crates below this one.
type JobResult<T> = mapmill_job::Result<T>;

/// Takes an error from user code into the runtime, with its chain of causes.
fn from_user(error: Error) -> JobError {
    if error.chain().count() > 1 {
        return JobError::User(format!("{error:#}"));
    }
    error.downcast().unwrap_or_else(|error| JobError::User(error.to_string()))
}
