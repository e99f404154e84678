//! Checks that the records of the sort benchmark are in order, and sums their CRC-32s as Hadoop's `TeraValidate` does.
//!
//! Each map checks its own split, and sends the reducer a summary. Those arrive in input order, so the reducer has only
//! to check where one ends and the next begins.

use anyhow::ensure;
use mapmill::{Emitter, HadoopFiles, Job, Mapper, Record, Result};
use serde::{Deserialize, Serialize};

use super::terasort::{KEY_BYTES, RECORD_BYTES};
use super::{Paths, Runner};

/// What is known of some records that follow one another.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Stretch {
    /// Its first key and its last.
    ends: Option<[[u8; KEY_BYTES]; 2]>,
    checksum: u128,
    misordered: i64,
}

impl Stretch {
    fn append(&mut self, next: Self) {
        let Some([first, last]) = next.ends else { return };
        let ends = self.ends.get_or_insert([first; 2]);
        self.misordered += next.misordered + i64::from(first < std::mem::replace(&mut ends[1], last));
        self.checksum += next.checksum;
    }
}

impl Mapper<Record> for Stretch {
    type Key = ();
    type Value = Self;

    fn map(&mut self, record: &Record, _: &mut Emitter<(), Self>) -> Result<()> {
        let record = record.value().bytes()?;
        self.append(Self {
            ends: record.first_chunk().map(|&key| [key; 2]),
            checksum: crc32fast::hash(record).into(),
            misordered: 0,
        });
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<(), Self>) -> Result<()> {
        out.emit((), &*self)
    }
}

pub const JOB: Job = Job::new("teravalidate", |_| {
    Ok(mapmill::read(HadoopFiles::fixed_length(RECORD_BYTES))
        .map_with(|_| Ok(Stretch::default()))
        .reduce(|(), stretches, out: &mut Emitter<str, str>| {
            let mut whole = Stretch::default();
            stretches.for_each(|next| whole.append(next));
            out.emit("checksum", format!("{:x}", whole.checksum))?;
            if whole.misordered > 0 {
                out.count("teravalidate", "misordered records", whole.misordered);
                out.emit("error", format!("{} records are out of order", whole.misordered))?;
            }
            Ok(())
        })
        .write_text())
});

pub fn run(paths: Paths, runner: &Runner) -> Result<()> {
    let job = runner.run(runner.configure(paths.of(JOB)).reducers(1))?;
    ensure!(job.counters().user("teravalidate", "misordered records") == 0, "the records are not in order");
    Ok(())
}
