//! Writes the lines with the largest numbers.
//!
//! Each mapper keeps only its own best and emits them at its end, so the one reducer has little to choose from.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Context;
use mapmill::{Emitter, Job, Lines, Mapper, Reducer, Result, Values};

use super::{Paths, Runner};

#[derive(clap::Args)]
pub struct Arguments {
    /// How many to keep
    #[arg(short, default_value_t = 10)]
    k: usize,
    #[command(flatten)]
    paths: Paths,
}

/// The largest number sorts first, and equal ones by their item.
type Entry = (Reverse<i64>, String);

struct Best {
    k: usize,
    /// The worst is on top.
    entries: BinaryHeap<Entry>,
}

impl Mapper<str> for Best {
    type Key = Entry;
    type Value = ();

    fn map(&mut self, line: &str, _: &mut Emitter<Entry, ()>) -> Result<()> {
        let parsed = line.rsplit_once('\t').and_then(|(item, number)| Some((Reverse(number.parse().ok()?), item)));
        let (number, item) = parsed.with_context(|| format!("`{line}` does not end with a tab and a whole number"))?;
        if self.entries.len() < self.k || self.entries.peek().is_some_and(|worst| (number, item) < (worst.0, &worst.1))
        {
            self.entries.push((number, item.into()));
        }
        if self.entries.len() > self.k {
            self.entries.pop();
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<Entry, ()>) -> Result<()> {
        self.entries.iter().try_for_each(|entry| out.emit(entry, ()))
    }
}

struct First {
    room: usize,
}

impl Reducer<Entry, ()> for First {
    type Key = str;
    type Value = i64;

    fn reduce(
        &mut self,
        (Reverse(number), item): &Entry,
        repeats: &mut Values<Entry, ()>,
        out: &mut Emitter<str, i64>,
    ) -> Result<()> {
        for () in repeats.take(self.room) {
            self.room -= 1;
            out.emit(item, number)?;
        }
        Ok(())
    }
}

pub const JOB: Job = Job::new("top", |job| {
    let k = job.parameter("k")?;
    Ok(mapmill::read(Lines)
        .map_with(move |_| Ok(Best { k, entries: BinaryHeap::new() }))
        .reduce_with(move |_| Ok(First { room: k }))
        .write_text())
});

pub fn run(Arguments { k, paths }: Arguments, runner: &Runner) -> Result<()> {
    runner.run(runner.configure(paths.of(JOB)).parameter("k", k).reducers(1)).map(drop)
}
