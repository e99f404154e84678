//! A child process as mapper, combiner or reducer.

mod child;
mod command;
mod environment;
mod group;
mod launcher;
mod lines;
mod program;
mod shell;
mod stderr;

pub use child::{Feed, OutputMode};
pub use command::CommandLine;
pub use environment::{Environment, submitters_variables};
pub use group::ProcessGroup;
pub use launcher::{Launcher, StderrLog};
pub use lines::{KeySplitter, write_lines};
