//! `mapmill example`: jobs that use the public Rust API and nothing else.

mod grep;
mod inverted_index;
mod join;
mod map_join;
mod page_rank;
mod pi;
mod secondary_sort;
mod sort;
mod teragen;
mod terasort;
mod teravalidate;
mod top;
mod word_count;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use mapmill::{FinishedJob, Job, Result, Submission};

use crate::display::Display;
use crate::options::JobOptions;

pub const JOBS: &[Job] = &[
    grep::SEARCH,
    grep::RANK,
    inverted_index::JOB,
    join::JOB,
    map_join::JOB,
    page_rank::BUILD,
    page_rank::ITERATE,
    page_rank::RANK,
    pi::JOB,
    secondary_sort::JOB,
    sort::JOB,
    teragen::JOB,
    terasort::JOB,
    teravalidate::JOB,
    top::JOB,
    word_count::JOB,
];

#[derive(Args)]
pub struct Examples {
    #[command(subcommand)]
    example: Example,
    #[command(flatten, next_help_heading = "Options of every example")]
    options: JobOptions,
}

#[derive(Subcommand)]
enum Example {
    /// Count words, which are split at ASCII white space, and write `word TAB count`
    Wordcount(Paths),
    /// Sort lines by the text before their first tab, in total order across the parts
    Sort(Paths),
    /// Count the matches of a regular expression, the most frequent first: two chained jobs
    Grep(grep::Arguments),
    /// Write each word with the files that have it
    InvertedIndex(Paths),
    /// From lines of `user TAB time TAB page`, write each user's pages in order of time
    SecondarySort(Paths),
    /// Join two tables on their first field, in the reducers
    Join(join::Arguments),
    /// Join a table with a small one on their first field, in the mappers
    MapJoin(map_join::Arguments),
    /// From lines of `item TAB number`, write those with the largest numbers
    Top(top::Arguments),
    /// Estimate pi
    Pi(pi::Arguments),
    /// From lines of `page linked-page`, work out PageRank: jobs in a loop until it converges
    Pagerank(page_rank::Arguments),
    /// Write the records of the sort benchmark, as Hadoop's TeraGen does
    Teragen(teragen::Arguments),
    /// Sort those records
    Terasort(Paths),
    /// Check that they are in order, and write their checksum
    Teravalidate(Paths),
}

#[derive(Args)]
pub struct Paths {
    /// Files, directories or globs to read; - is standard input
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The directory to write, which must not exist
    #[arg(value_name = "OUT")]
    output: PathBuf,
}

impl Paths {
    fn of(&self, job: Job) -> Submission {
        job.submission().inputs(&self.inputs).header(false).output(&self.output)
    }
}

/// What [`Submission::run`] is to a program of one's own, with the command line's options and progress bars.
pub struct Runner {
    properties: Vec<(String, String)>,
    detaches: bool,
}

impl Runner {
    /// A submission of the job with the command line's options, which an example can then override.
    fn submission(&self, job: Job) -> Submission {
        self.configure(job.submission())
    }

    fn configure(&self, submission: Submission) -> Submission {
        self.properties.iter().fold(submission, |submission, (name, value)| submission.set(name, value))
    }

    fn run(&self, submission: Submission) -> Result<FinishedJob> {
        let display = Display::new();
        let Some(finished) = display.follow(submission.submit()?, self.detaches)? else { std::process::exit(0) };
        display.summarise(&finished);
        Ok(finished)
    }
}

impl Examples {
    pub fn execute(self) -> Result<()> {
        let follows_up =
            matches!(self.example, Example::Grep(_) | Example::Pi(_) | Example::Pagerank(_) | Example::Teravalidate(_));
        anyhow::ensure!(
            !(follows_up && self.options.detach),
            "this example has more to do after its job, so it cannot be detached"
        );
        let runner = &Runner { detaches: self.options.detach, properties: self.options.properties().collect() };
        let plain = |paths: Paths, job| runner.run(runner.configure(paths.of(job))).map(drop);
        match self.example {
            Example::Wordcount(paths) => plain(paths, word_count::JOB),
            Example::Sort(paths) => plain(paths, sort::JOB),
            Example::InvertedIndex(paths) => plain(paths, inverted_index::JOB),
            Example::SecondarySort(paths) => plain(paths, secondary_sort::JOB),
            Example::Terasort(paths) => plain(paths, terasort::JOB),
            Example::Teravalidate(paths) => teravalidate::run(paths, runner),
            Example::Grep(arguments) => grep::run(arguments, runner),
            Example::Join(arguments) => join::run(arguments, runner),
            Example::MapJoin(arguments) => map_join::run(arguments, runner),
            Example::Top(arguments) => top::run(arguments, runner),
            Example::Pi(arguments) => pi::run(arguments, runner),
            Example::Pagerank(arguments) => page_rank::run(arguments, runner),
            Example::Teragen(arguments) => teragen::run(arguments, runner),
        }
    }
}
