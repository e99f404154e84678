//! Writes the records of the sort benchmark: the same bytes as Hadoop's `TeraGen`, and as sortbenchmark.org's gensort.
//!
//! Each comes from one step of a 128-bit linear congruential generator, in which a map can jump to its first row.

use std::path::PathBuf;

use mapmill::{Emitter, Job, Mapper, Numbers, Result};

use super::Runner;

const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const INCREMENT: u128 = 0x4a69_6d47_7261_7952_4950_2020_2020_2001;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many records of 100 bytes to write
    rows: u64,
    /// The directory to write
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// How many maps write them, each to a part
    #[arg(long, default_value_t = 2)]
    maps: u32,
}

/// The generator's state after so many steps, by repeated squaring.
fn state_after(steps: u64) -> u128 {
    let (mut state, mut multiplier, mut increment) = (0u128, MULTIPLIER, INCREMENT);
    for bit in 0..64 {
        if steps >> bit & 1 == 1 {
            state = state.wrapping_mul(multiplier).wrapping_add(increment);
        }
        (multiplier, increment) =
            (multiplier.wrapping_mul(multiplier), increment.wrapping_mul(multiplier.wrapping_add(1)));
    }
    state
}

fn record(random: u128, row: u64) -> [u8; 100] {
    let digit =
        |number: u128, from_the_right: usize| b"0123456789ABCDEF"[(number >> (4 * from_the_right)) as usize % 16];
    let mut record = [0; 100];
    record[..10].copy_from_slice(&random.to_be_bytes()[..10]);
    record[10..12].copy_from_slice(b"\x00\x11");
    (0..32).for_each(|place| record[43 - place] = digit(row.into(), place));
    record[44..48].copy_from_slice(b"\x88\x99\xaa\xbb");
    (0..12).for_each(|place| record[92 - 4 * place..][..4].fill(digit(random, place)));
    record[96..].copy_from_slice(b"\xcc\xdd\xee\xff");
    record
}

#[derive(Default)]
struct Generator {
    state: Option<u128>,
}

impl Mapper<u64> for Generator {
    type Key = [u8];
    type Value = ();

    fn map(&mut self, &row: &u64, out: &mut Emitter<[u8], ()>) -> Result<()> {
        let state = self.state.get_or_insert_with(|| state_after(row));
        *state = state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
        out.emit(&record(*state, row)[..], ())
    }
}

pub const JOB: Job = Job::new("teragen", |job| {
    Ok(mapmill::read(Numbers::new(0..job.parameter("rows")?, job.parameter("maps")?))
        .map_with(|_| Ok(Generator::default()))
        .write_bytes(|record, (), file| {
            file.extend_from_slice(record);
            Ok(())
        }))
});

pub fn run(Arguments { rows, output, maps }: Arguments, runner: &Runner) -> Result<()> {
    runner
        .run(runner.submission(JOB).parameter("rows", rows).parameter("maps", maps).output(output).reducers(0))
        .map(drop)
}
