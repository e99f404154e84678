//! Estimates pi from the share of points in a square that fall inside its circle.
//!
//! The job has no input and no output: numbers stand for the points, and the answer comes back in a counter. The points
//! are a Halton sequence, which covers the square more evenly than chance would, and is the same in a retry.

use mapmill::{Emitter, Job, Mapper, Numbers, Result};

use super::Runner;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many maps to run
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    maps: u32,
    /// How many points each tries
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    points: u32,
}

/// The digits of a number in some base, mirrored at the point.
fn halton<const BASE: u64>(mut number: u64) -> f64 {
    let (mut mirrored, mut scale) = (0, 1);
    while number > 0 {
        (mirrored, scale, number) = (mirrored * BASE + number % BASE, scale * BASE, number / BASE);
    }
    mirrored as f64 / scale as f64
}

#[derive(Default)]
struct Darts {
    inside: i64,
}

impl Mapper<u64> for Darts {
    type Key = ();
    type Value = ();

    fn map(&mut self, &point: &u64, _: &mut Emitter<(), ()>) -> Result<()> {
        let (x, y) = (halton::<2>(point) - 0.5, halton::<3>(point) - 0.5);
        self.inside += i64::from(x * x + y * y <= 0.25);
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<(), ()>) -> Result<()> {
        out.count("pi", "points inside", self.inside);
        Ok(())
    }
}

pub const JOB: Job = Job::new("pi", |job| {
    let points = Numbers::new(1..job.parameter::<u64>("points")? + 1, job.parameter("maps")?);
    Ok(mapmill::read(points).map_with(|_| Ok(Darts::default())).write_text())
});

pub fn run(Arguments { maps, points }: Arguments, runner: &Runner) -> Result<()> {
    let points = u64::from(maps) * u64::from(points);
    let job = runner.run(runner.submission(JOB).parameter("maps", maps).parameter("points", points).reducers(0))?;
    println!("{}", 4.0 * job.counters().user("pi", "points inside") as f64 / points as f64);
    Ok(())
}
