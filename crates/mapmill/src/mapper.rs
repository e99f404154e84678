//! The map side of a Rust job.

use std::marker::PhantomData;

use mapmill_engine::Collect;
use mapmill_job::{Counter, Phase, Split, SplitSource};

use crate::{Datum, Emitter, InputFormat, JobResult, Planner, RecordReader, Result, Task, encoding, from_user};

/// A mapper of `R` records that keeps state or has hooks. Each attempt gets a new one.
pub trait Mapper<R: ?Sized> {
    /// The type of the keys that it emits.
    type Key: Datum + ?Sized;
    /// The type of the values that it emits.
    type Value: Datum + ?Sized;

    /// Runs before the first record.
    fn setup(&mut self, _out: &mut Emitter<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }

    /// Runs for each record.
    fn map(&mut self, record: &R, out: &mut Emitter<'_, Self::Key, Self::Value>) -> Result<()>;

    /// Runs after the last record. After a failure, the mapper is only dropped.
    fn cleanup(&mut self, _out: &mut Emitter<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}

/// A closure as a mapper or a reducer that emits `K` and `V`.
pub(crate) struct Closure<F, K: ?Sized, V: ?Sized>(pub std::sync::Arc<F>, pub PhantomData<fn(&K, &V)>);

impl<R: ?Sized, K: Datum + ?Sized, V: Datum + ?Sized, F> Mapper<R> for Closure<F, K, V>
where
    F: Fn(&R, &mut Emitter<'_, K, V>) -> Result<()>,
{
    type Key = K;
    type Value = V;

    #[inline(always)]
    fn map(&mut self, record: &R, out: &mut Emitter<'_, K, V>) -> Result<()> {
        (self.0)(record, out)
    }
}

/// An input format and a mapper, with their types erased.
pub(crate) trait MapStage: Send + Sync {
    /// The inputs that it reads. The usual one has an empty name.
    fn input_names(&self) -> Vec<&'static str> {
        vec![""]
    }

    fn splits(&self, planner: &mut Planner<'_>) -> JobResult<Vec<Split>>;

    /// Maps at most `limit` records of a split.
    fn map(&self, task: &Task, split: &Split, limit: u64, next: &mut dyn Collect) -> JobResult<()>;
}

impl<I: InputFormat, M: Mapper<I::Record>, F: Fn(&Task) -> Result<M> + Send + Sync> MapStage for (I, F) {
    fn splits(&self, planner: &mut Planner<'_>) -> JobResult<Vec<Split>> {
        let erase = |(rank, split): (u32, crate::InputSplit<I::Split>)| {
            let (mut encoded, label) = (Vec::new(), format!("{:?}", split.split));
            let file = I::only_file(&split.split).map(|range| Box::new(range.0.clone()));
            encoding::encode(&split.split, &mut encoded)?;
            Ok(Split {
                rank,
                bytes: split.bytes,
                hosts: split.hosts,
                source: SplitSource::Custom { encoded, label, file },
            })
        };
        (0..).zip(self.0.splits(planner).map_err(from_user)?).map(erase).collect()
    }

    fn map(&self, task: &Task, split: &Split, limit: u64, next: &mut dyn Collect) -> JobResult<()> {
        let SplitSource::Custom { encoded, .. } = &split.source else { unreachable!("`splits` made it") };
        let reporter = task.reporter();
        Emitter::run(task, next, |out| {
            let mut reader = self.0.open(encoding::decode(encoded)?, task)?;
            let mut mapper = self.1(task)?;
            mapper.setup(out)?;
            let (mut records, mut counted, mut next_report) = (0, 0, 1);
            while let Some(record) = reader.next_record()? {
                mapper.map(record, out)?;
                records += 1;
                if records == next_report || reporter.is_due() {
                    if records == limit {
                        break;
                    }
                    // Ever more rarely, yet often enough that a mapper which stalls is shown where it is.
                    next_report = limit.min(records + records / 64 + 1);
                    reporter.count(Counter::MapInputRecords, records - std::mem::replace(&mut counted, records));
                    out.share_counters();
                    reporter.advance(Phase::Map, reader.progress())?;
                }
            }
            reporter.count(Counter::MapInputRecords, records - counted);
            mapper.cleanup(out)
        })
    }
}
