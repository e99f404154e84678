//! `mapmill example`: jobs that use the public Rust API and nothing else.

mod sort;
mod word_count;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use mapmill::{Job, Result};

use crate::display::Display;
use crate::options::JobOptions;

pub const JOBS: [Job; 2] = [word_count::JOB, sort::JOB];

#[derive(Subcommand)]
pub enum Example {
    /// Count words, which are split at ASCII white space, and write `word TAB count`
    Wordcount(Paths),
    /// Sort lines by the text before their first tab, in total order across the parts
    Sort(Paths),
}

#[derive(Args)]
pub struct Paths {
    /// Files, directories or globs to read; - is standard input
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The directory to write, which must not exist
    #[arg(value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    job: JobOptions,
}

impl Example {
    pub fn execute(self) -> Result<()> {
        let (job, paths) = match self {
            Self::Wordcount(paths) => (word_count::JOB, paths),
            Self::Sort(paths) => (sort::JOB, paths),
        };
        let detaches = paths.job.detach;
        let submission = paths.inputs.iter().fold(job.submission(), |submission, path| submission.input(path));
        let submission =
            paths.job.properties().fold(submission, |submission, (name, value)| submission.set(&name, value));
        let display = Display::new();
        let finished = display.follow(submission.header(false).output(paths.output).submit()?, detaches)?;
        finished.inspect(|finished| display.summarise(finished, true));
        Ok(())
    }
}
