//! Joins two tables of any size on their first field.
//!
//! Each table is an input with a name and a mapper of its own. A key's values arrive in input order, so the reducer has
//! seen all its rows of the left table, and holds only those, before the first of the right.

use std::path::PathBuf;

use mapmill::{Emitter, Job, Lines, Result};

use super::Runner;

#[derive(clap::Args)]
pub struct Arguments {
    /// The table with the fewer rows for each key
    left: PathBuf,
    /// The other table
    right: PathBuf,
    /// The directory to write, with lines of `key TAB left row TAB right row`
    #[arg(value_name = "OUT")]
    output: PathBuf,
}

/// Whether it is of the right table, and its fields after the key.
type Row = (bool, String);

pub fn key_and_rest(line: &str) -> (&str, &str) {
    line.split_once('\t').unwrap_or((line, ""))
}

pub const JOB: Job = Job::new("join", |_| {
    let table = |name, is_right: bool| {
        mapmill::read(Lines).named(name).map(move |line, out: &mut Emitter<str, Row>| {
            let (key, rest) = key_and_rest(line);
            out.emit(key, (is_right, rest))
        })
    };
    Ok(table("left", false)
        .chain(table("right", true))
        .reduce(|key, rows, out: &mut Emitter<str, (String, String)>| {
            let mut lefts = Vec::new();
            for (is_right, row) in rows {
                match is_right {
                    true => lefts.iter().try_for_each(|left| out.emit(key, (left, &row)))?,
                    false => lefts.push(row),
                }
            }
            Ok(())
        })
        .write_text())
});

pub fn run(Arguments { left, right, output }: Arguments, runner: &Runner) -> Result<()> {
    let tables = runner.submission(JOB).named_input("left", left).named_input("right", right);
    runner.run(tables.header(false).output(output)).map(drop)
}
