//! Joins a table with one that fits in memory, with no shuffle.
//!
//! The small table is shipped with the job. Each process that runs tasks builds the job's code once, and loads it then.

use std::collections::HashMap;
use std::path::PathBuf;

use mapmill::{Emitter, Job, Lines, Result};

use super::Runner;
use super::join::key_and_rest;

#[derive(clap::Args)]
pub struct Arguments {
    /// The small table: a local file, or an hdfs: URI
    small: PathBuf,
    /// The other table
    large: PathBuf,
    /// The directory to write, with lines of `key TAB small row TAB large row`
    #[arg(value_name = "OUT")]
    output: PathBuf,
}

pub const JOB: Job = Job::new("map-join", |job| {
    let mut small = HashMap::<String, Vec<String>>::new();
    for line in job.shipped_lines("small")? {
        let (key, rest) = key_and_rest(&line);
        small.entry(key.into()).or_default().push(rest.into());
    }
    Ok(mapmill::read(Lines)
        .map(move |line, out: &mut Emitter<str, (String, String)>| {
            let (key, rest) = key_and_rest(line);
            small.get(key).into_iter().flatten().try_for_each(|row| out.emit(key, (row, rest)))
        })
        .write_text())
});

pub fn run(Arguments { small, large, output }: Arguments, runner: &Runner) -> Result<()> {
    runner
        .run(runner.submission(JOB).ship_as(small, "small").input(large).header(false).output(output).reducers(0))
        .map(drop)
}
