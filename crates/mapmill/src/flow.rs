//! Builds a job's code, step by step, with the types checked.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::sync::Arc;

use mapmill_engine::{Batch, Field, Fold, HashPartitioner, KeyOrder, Partitioner};

use crate::mapper::Closure;
use crate::named_inputs::{Both, Named};
use crate::output::Destination;
use crate::pipeline::{Partitioning, Reduce, Stages};
use crate::{
    Datum, Emitter, InputFormat, JobError, JobResult, Mapper, OutputFormat, Pipeline, Reducer, Result, Task, Values,
    reducer,
};

/// Begins a job's code with the format of its input, such as [`Lines`](crate::Lines).
pub fn read<I: InputFormat>(format: I) -> Input<I> {
    Input(format, None)
}

/// A job's input, waiting for a mapper.
#[must_use]
pub struct Input<I>(I, Option<&'static str>);

impl<I: InputFormat> Input<I> {
    /// Reads the paths that [`Submission::named_input`](crate::Submission::named_input) gives this name. See
    /// [`Flow::chain`].
    pub fn named(self, name: &'static str) -> Self {
        Self(self.0, Some(name))
    }

    /// Maps each record with a closure. Name the types that it emits: `|line, out: &mut Emitter<str, u64>| ...`.
    pub fn map<K: Datum + ?Sized, V: Datum + ?Sized>(
        self,
        map: impl Fn(&I::Record, &mut Emitter<'_, K, V>) -> Result<()> + Send + Sync + 'static,
    ) -> Flow<K, V, Mapped> {
        let map = Arc::new(map);
        self.map_with(move |_| Ok(Closure(Arc::clone(&map), PhantomData)))
    }

    /// Maps with a [`Mapper`] that `create` makes for each attempt.
    pub fn map_with<M: Mapper<I::Record>>(
        self,
        create: impl Fn(&Task) -> Result<M> + Send + Sync + 'static,
    ) -> Flow<M::Key, M::Value, Mapped> {
        let stage = Box::new((self.0, create));
        Flow(
            Stages::new::<M::Key>(if let Some(name) = self.1 { Box::new(Named(name, stage)) } else { stage }),
            PhantomData,
        )
    }
}

/// Marks a [`Flow`] of what the mapper emits.
pub enum Mapped {}

/// Marks a [`Flow`] of what the reducer emits.
pub enum Reduced {}

/// Records with `K` keys and `V` values, on their way to the output. Without a reducer they are written sorted, or
/// with no reducers at all as the mapper emits them.
#[must_use]
pub struct Flow<K: ?Sized, V: ?Sized, Stage>(Stages, Types<K, V, Stage>);

type Types<K, V, Stage = ()> = PhantomData<fn(&K, &V, Stage)>;

impl<K: Datum + ?Sized, V: Datum + ?Sized> Flow<K, V, Mapped> {
    /// Adds what another mapper emits from another input. A key's values from `self` come before those from `other`.
    ///
    /// ```
    /// use mapmill::{Emitter, Job, Lines};
    ///
    /// const STOCK: Job = Job::new("stock", |_| {
    ///     let bought = mapmill::read(Lines).named("bought").map(|item, out: &mut Emitter<str, i64>| out.emit(item, 1));
    ///     let sold = mapmill::read(Lines).named("sold").map(|item, out: &mut Emitter<str, i64>| out.emit(item, -1));
    ///     Ok(bought.chain(sold).combine(|sum, change| *sum += change).write_text())
    /// });
    /// # let directory = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&directory)?;
    /// std::fs::write("in.txt", "hat\nhat\n")?;
    /// std::fs::write("out.txt", "hat\n")?;
    /// let job = STOCK.submission().named_input("bought", "in.txt").named_input("sold", "out.txt").run()?;
    /// assert_eq!(job.text()?, "hat\t1\n");
    /// # Ok::<(), mapmill::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If either flow has a step after its mapper. Those steps are the whole job's, so they come after this.
    pub fn chain(self, other: Self) -> Self {
        assert!(self.0.only_maps() && other.0.only_maps(), "only mappers can come before `chain`");
        Self(Stages { map: Box::new(Both([self.0.map, other.0.map])), ..self.0 }, PhantomData)
    }

    /// Folds a later value of a key into an earlier one, before the sort. It may run any number of times on
    /// neighbouring values, so it must be exactly associative. It need not be commutative.
    ///
    /// Without a reducer, each key is written once, with all its values folded.
    pub fn combine(mut self, fold: impl Fn(&mut V::Owned, V::Owned) + Send + Sync + 'static) -> Self {
        self.0.combiner = Some(Box::new(Decoding::<_, K, V>(fold, PhantomData)));
        self
    }

    /// Chooses each record's reducer, from its key, its value and the number of reducers. The default is a hash of
    /// the key, which for text is Hadoop's. A combiner runs first, and equal records may share one call.
    pub fn partition(mut self, choose: impl Fn(&K, &V, u32) -> u32 + Send + Sync + 'static) -> Self {
        self.0.partitioning = Partitioning::Custom(Box::new(Decoding(choose, PhantomData)));
        self
    }

    /// Gives each reducer a range of keys, so that the parts are in order one after another.
    ///
    /// To choose the ranges, the mapper runs on a sample at submission. Its counters and files from that are dropped.
    pub fn total_order(mut self) -> Self {
        self.0.partitioning = Partitioning::TotalOrder;
        self
    }

    /// Sorts keys with a function. Keys that it holds equal are still distinct keys, next to one another.
    ///
    /// Both keys are decoded for each comparison. A key that sorts well by itself, as `(String, Reverse<u64>)` does,
    /// is many times faster.
    pub fn sort_by(mut self, compare: impl Fn(&K, &K) -> Ordering + Send + Sync + 'static) -> Self {
        self.0.order = KeyOrder::Custom(Arc::new(move |left, right| {
            let [left, right] = [left, right].map(|key| K::decode(key).unwrap_or_else(|error| panic!("{error}")));
            compare(&left, &right)
        }));
        self
    }

    /// Gives the reducer all keys that start with the same `part` as one group, and keeps each group on one reducer.
    /// Within a group, values come in the order of their whole keys: a secondary sort.
    ///
    /// `part` must be what keys sort by first, such as the first field of a tuple.
    pub fn group_by_prefix<G: Datum + PartialEq + ?Sized>(
        mut self,
        part: impl Fn(&K) -> &G + Send + Sync + 'static,
    ) -> Self {
        let part = Arc::new(part);
        if matches!(self.0.partitioning, Partitioning::Hash) {
            self.0.partitioning = Partitioning::Custom(Box::new(ByPart(Arc::clone(&part), PhantomData)));
        }
        self = self.group_by(move |first, next| part(first) == part(next));
        self.0.groups_by_equality = true;
        self
    }

    /// Gives the reducer neighbouring keys as one group, for as long as `same` holds between the first and the next.
    ///
    /// With several reducers, this needs a [`partition`](Self::partition) that keeps each group together.
    pub fn group_by(mut self, same: impl Fn(&K, &K) -> bool + Send + Sync + 'static) -> Self {
        self.0.grouping = Some(Box::new(move |first, next| Ok(same(&*K::decode(first)?, &*K::decode(next)?))));
        self.0.groups_by_equality = false;
        self
    }

    /// Reduces each key with a closure. It keeps no state, so several ranges of one partition may be reduced at once;
    /// the output is still in order.
    pub fn reduce<K2: Datum + ?Sized, V2: Datum + ?Sized>(
        self,
        reduce: impl Fn(&K, &mut Values<'_, K, V>, &mut Emitter<'_, K2, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> Flow<K2, V2, Reduced> {
        let reduce = Arc::new(reduce);
        let stage = reducer::stage::<K, V, _>(move |_| Ok(Closure(Arc::clone(&reduce), PhantomData)));
        Flow(Stages { reduce: Some(Reduce { stage, keeps_state: false }), ..self.0 }, PhantomData)
    }

    /// Reduces with a [`Reducer`] that `create` makes for each attempt.
    pub fn reduce_with<R: Reducer<K, V>>(
        self,
        create: impl Fn(&Task) -> Result<R> + Send + Sync + 'static,
    ) -> Flow<R::Key, R::Value, Reduced> {
        Flow(
            Stages { reduce: Some(Reduce { stage: reducer::stage(create), keeps_state: true }), ..self.0 },
            PhantomData,
        )
    }
}

impl<K: Datum + ?Sized, V: Datum + ?Sized, Stage> Flow<K, V, Stage> {
    /// Writes each record as a line, with a tab between fields. A tuple, struct or sequence gives a field for each of
    /// its parts, `None` an empty one and `()` none. Nothing is quoted or escaped.
    pub fn write_text(self) -> Pipeline {
        Pipeline::new(self.0, Destination::text::<K, V>())
    }

    /// Writes each record as the bytes that `write` appends.
    pub fn write_bytes(self, write: impl Fn(&K, &V, &mut Vec<u8>) -> Result<()> + Send + Sync + 'static) -> Pipeline {
        Pipeline::new(self.0, Destination::part(move |_, key, value, out| write(key, value, out)))
    }

    /// Writes records as they are, for another job to read with [`Typed`](crate::Typed).
    pub fn write_typed(self) -> Pipeline {
        Pipeline::new(self.0, crate::typed::destination::<K, V>())
    }

    /// Writes records with an [`OutputFormat`].
    pub fn write(self, format: impl OutputFormat<K, V>) -> Pipeline {
        Pipeline::new(self.0, Destination::format(format))
    }
}

/// Hashes a part of each key.
struct ByPart<F, K: ?Sized, G: ?Sized>(Arc<F>, Types<K, G>);

impl<K: Datum + ?Sized, G: Datum + ?Sized, F: Fn(&K) -> &G + Send + Sync> Partitioner for ByPart<F, K, G> {
    fn assign(&self, batch: Batch<'_>, partitions: u32, assigned: &mut Vec<u32>) -> JobResult<()> {
        let mut part = Vec::new();
        for (key, _) in batch.records() {
            part.clear();
            (self.0)(&*K::decode(&key)?).encode(&mut part)?;
            assigned.push(HashPartitioner::partition(Field::padded(&mut part), partitions));
        }
        Ok(())
    }
}

/// A user's function, with the types that its arguments are decoded to.
struct Decoding<F, K: ?Sized, V: ?Sized>(F, Types<K, V>);

impl<K: ?Sized, V: Datum + ?Sized, F: Fn(&mut V::Owned, V::Owned) + Send + Sync> Fold for Decoding<F, K, V> {
    type Value = V::Owned;

    #[inline(always)]
    fn decode(&self, bytes: &[u8]) -> JobResult<V::Owned> {
        Ok(V::decode(bytes).map(Cow::into_owned)?)
    }

    #[inline(always)]
    fn fold(&self, earlier: &mut V::Owned, later: V::Owned) {
        (self.0)(earlier, later);
    }

    #[inline(always)]
    fn encode(&self, value: &V::Owned, out: &mut Vec<u8>) -> JobResult<()> {
        Ok(value.borrow().encode(out)?)
    }
}

impl<K: Datum + ?Sized, V: Datum + ?Sized, F: Fn(&K, &V, u32) -> u32 + Send + Sync> Partitioner for Decoding<F, K, V> {
    fn assign(&self, batch: Batch<'_>, partitions: u32, assigned: &mut Vec<u32>) -> JobResult<()> {
        for (key, value) in batch.records() {
            let partition = (self.0)(&*K::decode(&key)?, &*V::decode(&value)?, partitions);
            if partition >= partitions {
                return Err(JobError::User(format!("the partitioner chose reducer {partition}, of only {partitions}")));
            }
            assigned.push(partition);
        }
        Ok(())
    }
}
