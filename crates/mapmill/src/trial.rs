//! A mapper or a reducer alone, for unit tests.

use std::marker::PhantomData;
use std::sync::Arc;

use mapmill_engine::{
    Batch, BatchBuffer, Collect, HashPartitioner, KeyOrder, Merge, SegmentWriter, SortBuffer, Sorter, Store,
};
use mapmill_job::TaskKind;
use serde::Serialize;

use crate::mapper::Closure;
use crate::{
    Counters, Datum, Emitter, Job, JobResult, Lend, Mapper, Reducer, Result, Submission, Task, Values, reducer,
};

const MEMORY: usize = 64 << 20;

/// The keys and values that were emitted, in order.
pub type Emitted<K, V> = Vec<(<K as ToOwned>::Owned, <V as ToOwned>::Owned)>;

/// Runs a mapper or a reducer on records in memory, with no job around it.
///
/// ```
/// use mapmill::{Emitter, Result, Trial, Values};
///
/// fn split(line: &str, out: &mut Emitter<str, u64>) -> Result<()> {
///     line.split(' ').try_for_each(|word| out.emit(word, 1))
/// }
/// fn sum(word: &str, counts: &mut Values<str, u64>, out: &mut Emitter<str, u64>) -> Result<()> {
///     out.emit(word, counts.sum::<u64>())
/// }
///
/// assert_eq!(Trial::new().map(split, ["to be"])?, [("to".into(), 1), ("be".into(), 1)]);
/// assert_eq!(Trial::new().reduce(sum, [("to", 1), ("be", 1), ("to", 2)])?, [("be".into(), 1), ("to".into(), 3)]);
/// # Ok::<(), mapmill::Error>(())
/// ```
pub struct Trial {
    submission: Submission,
    named_outputs: Vec<String>,
    counters: Counters,
}

impl Default for Trial {
    fn default() -> Self {
        Self::new()
    }
}

impl Trial {
    /// With no parameters.
    pub fn new() -> Self {
        Self {
            submission: Job::new("trial", |_| unreachable!("it is never submitted")).submission(),
            named_outputs: Vec::new(),
            counters: Counters::default(),
        }
    }

    /// Gives the code a value, as [`Submission::parameter`] does.
    pub fn parameter(self, name: &str, value: impl Serialize) -> Self {
        Self { submission: self.submission.parameter(name, value), ..self }
    }

    /// Allows these names, as [`Pipeline::named_outputs`](crate::Pipeline::named_outputs) does. Their lines are dropped.
    pub fn named_outputs(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { named_outputs: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// What the code has counted in all runs of this trial.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Gives each record to a function such as [`Input::map`](crate::Input::map) takes.
    pub fn map<'r, R: ?Sized + 'r, K: Datum + ?Sized, V: Datum + ?Sized>(
        &mut self,
        map: impl Fn(&R, &mut Emitter<'_, K, V>) -> Result<()>,
        records: impl IntoIterator<Item = &'r R>,
    ) -> Result<Emitted<K, V>> {
        self.map_with(Closure(Arc::new(map), PhantomData), records)
    }

    /// The same for a [`Mapper`], whose `setup` and `cleanup` run too.
    pub fn map_with<'r, R: ?Sized + 'r, M: Mapper<R>>(
        &mut self,
        mut mapper: M,
        records: impl IntoIterator<Item = &'r R>,
    ) -> Result<Emitted<M::Key, M::Value>> {
        self.run::<M::Key, M::Value>(TaskKind::Map, |task, next| {
            Emitter::run(task, next, |out| {
                mapper.setup(out)?;
                records.into_iter().try_for_each(|record| mapper.map(record, out))?;
                mapper.cleanup(out)
            })
        })
    }

    /// Sorts and groups the records, and gives each key to a function such as [`Flow::reduce`](crate::Flow::reduce) takes.
    pub fn reduce<K: Datum + ?Sized, V: Datum + ?Sized, K2: Datum + ?Sized, V2: Datum + ?Sized>(
        &mut self,
        reduce: impl Fn(&K, &mut Values<'_, K, V>, &mut Emitter<'_, K2, V2>) -> Result<()>,
        records: impl IntoIterator<Item = (impl Lend<K>, impl Lend<V>)>,
    ) -> Result<Emitted<K2, V2>> {
        self.reduce_with(Closure(Arc::new(reduce), PhantomData), records)
    }

    /// The same for a [`Reducer`], whose `setup` and `cleanup` run too.
    pub fn reduce_with<K: Datum + ?Sized, V: Datum + ?Sized, R: Reducer<K, V>>(
        &mut self,
        reducer: R,
        records: impl IntoIterator<Item = (impl Lend<K>, impl Lend<V>)>,
    ) -> Result<Emitted<R::Key, R::Value>> {
        self.run::<R::Key, R::Value>(TaskKind::Reduce, |task, next| {
            let store = Store::new(MEMORY, 1, &std::env::temp_dir());
            let (mut buffer, mut writer, mut batch) =
                (SortBuffer::new(&store, false)?, SegmentWriter::new(&store)?, BatchBuffer::default());
            let mut sorter = Sorter::new(&mut buffer, &mut writer, &KeyOrder::Bytes, &HashPartitioner, 1);
            for (key, value) in records {
                batch.push(|out| key.encode_lent(out), |out| value.encode_lent(out))?;
                batch.flush(&mut sorter)?;
            }
            let segments = sorter.finish()?.into_iter().map(|(_, segment)| segment).collect();
            reducer::reduce_all(
                reducer,
                task,
                None,
                &mut Merge::new(segments, &KeyOrder::Bytes, &task.inner.reporter)?,
                next,
            )
            .map(drop)
        })
    }

    fn run<K: Datum + ?Sized, V: Datum + ?Sized>(
        &mut self,
        kind: TaskKind,
        work: impl FnOnce(&Task, &mut dyn Collect) -> JobResult<()>,
    ) -> Result<Emitted<K, V>> {
        let mut emitted = Vec::new();
        let keep = &mut |batch: Batch<'_>| {
            for (key, value) in batch.records() {
                emitted.push((K::decode(&key)?.into_owned(), V::decode(&value)?.into_owned()));
            }
            Ok(())
        };
        let spec = self.submission.spec()?;
        self.counters.merge(&mapmill_runtime::Task::run_alone(spec, kind, |task| {
            Task::with_named_outputs(task, &self.named_outputs, |task| work(task, keep))
        })?);
        Ok(emitted)
    }
}
