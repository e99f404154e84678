//! Counts the matches of a regular expression, and lists them from the most frequent down.
//!
//! Counting needs the matches as keys and ranking needs the counts, so this takes two jobs. The first has no output
//! directory: its typed records go to the second, and are removed afterwards.

use std::cmp::Reverse;
use std::path::PathBuf;

use mapmill::{ByteLines, Emitter, Job, Result, Typed};
use regex::bytes::Regex;

use super::Runner;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, directory or glob to read
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The directory to write, with lines of `count TAB match`
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// What to look for
    regex: String,
}

pub const SEARCH: Job = Job::new("grep-search", |job| {
    let regex = Regex::new(&job.parameter::<String>("regex")?)?;
    Ok(mapmill::read(ByteLines)
        .map(move |line, out: &mut Emitter<[u8], u64>| {
            regex.find_iter(line).try_for_each(|found| out.emit(found.as_bytes(), 1))
        })
        .combine(|sum, count| *sum += count)
        .write_typed())
});

pub const RANK: Job = Job::new("grep-rank", |_| {
    Ok(mapmill::read(Typed::<[u8], u64>::new())
        .map(|(found, count), out: &mut Emitter<(Reverse<u64>, Vec<u8>), ()>| out.emit((Reverse(count), found), ()))
        .total_order()
        .write_text())
});

pub fn run(Arguments { input, output, regex }: Arguments, runner: &Runner) -> Result<()> {
    let rank = runner.submission(RANK).output(output).check_output()?;
    let counts = runner.run(runner.submission(SEARCH).input(input).header(false).parameter("regex", regex))?;
    runner.run(rank.input_from(&counts)).map(drop)
}
