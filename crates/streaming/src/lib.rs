//! Hadoop Streaming: a child process as mapper, combiner or reducer, and the classes that can stand beside one.

mod advice;
mod child;
mod command;
mod environment;
mod group;
mod key_spec;
mod launcher;
mod library;
mod lines;
mod pace;
mod partitioning;
mod program;
mod protocol;
mod recipe;
mod shell;
mod sorting;
mod stderr;
mod usage;

pub use advice::advise;
pub use child::{Feed, OutputMode};
pub use command::CommandLine;
pub use environment::{Environment, submitters_variables};
pub use group::ProcessGroup;
pub use launcher::{Launcher, StderrLog};
pub use library::{MapperClass, ReducerClass};
pub use lines::KeySplitter;
pub use partitioning::Partitioning;
pub use protocol::{Decoder, Encoder};
pub use recipe::{OutputFormat, Piped, Recipe, Step};
pub use sorting::{Sorted, Sorting};
pub use usage::processor_time;
