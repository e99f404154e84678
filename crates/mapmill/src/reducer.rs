//! The reduce side of a Rust job.

use std::borrow::Cow;
use std::marker::PhantomData;

use mapmill_engine::{Collect, Grouping, Merge};

use crate::mapper::Closure;
use crate::{Datum, Emitter, JobResult, Result, Task};

/// A reducer of `K` keys and `V` values that keeps state or has hooks. Each attempt gets a new one, which sees its
/// whole partition in order.
pub trait Reducer<K: Datum + ?Sized, V: Datum + ?Sized> {
    /// The type of the keys that it emits.
    type Key: Datum + ?Sized;
    /// The type of the values that it emits.
    type Value: Datum + ?Sized;

    /// Runs before the first key, even if there is none.
    fn setup(&mut self, _out: &mut Emitter<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }

    /// Runs for each key, or each group of keys. Values that it does not read are skipped.
    fn reduce(
        &mut self,
        key: &K,
        values: &mut Values<'_, K, V>,
        out: &mut Emitter<'_, Self::Key, Self::Value>,
    ) -> Result<()>;

    /// Runs after the last key. After a failure, the reducer is only dropped.
    fn cleanup(&mut self, _out: &mut Emitter<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}

impl<K, V, OutKey, OutValue, F> Reducer<K, V> for Closure<F, OutKey, OutValue>
where
    K: Datum + ?Sized,
    V: Datum + ?Sized,
    OutKey: Datum + ?Sized,
    OutValue: Datum + ?Sized,
    F: Fn(&K, &mut Values<'_, K, V>, &mut Emitter<'_, OutKey, OutValue>) -> Result<()>,
{
    type Key = OutKey;
    type Value = OutValue;

    #[inline(always)]
    fn reduce(
        &mut self,
        key: &K,
        values: &mut Values<'_, K, V>,
        out: &mut Emitter<'_, OutKey, OutValue>,
    ) -> Result<()> {
        (self.0)(key, values, out)
    }
}

/// The values of one key, in input order. They are read as they are asked for, so they need not fit in memory.
///
/// If reading fails, the values end early and the attempt fails when the reducer returns.
pub struct Values<'a, K: ?Sized, V: ?Sized> {
    merge: &'a mut Merge,
    first_key: &'a [u8],
    grouping: Option<&'a Grouping>,
    place: Place,
    types: PhantomData<fn(&K, &V)>,
}

enum Place {
    /// The merge is at the group's first record, which has not been given out.
    Start,
    /// It is at the record that was given out last.
    Inside,
    /// It is past the group.
    End,
    Failed(Box<mapmill_job::Error>),
}

impl<K: Datum + ?Sized, V: Datum + ?Sized> Values<'_, K, V> {
    /// The next value, without copying it if it is a `str` or a `[u8]`.
    #[inline(always)]
    pub fn next_borrowed(&mut self) -> Option<Cow<'_, V>> {
        if !self.step() {
            return None;
        }
        V::decode(self.merge.value().bytes()).map_err(|error| self.place = Place::Failed(Box::new(error.into()))).ok()
    }

    /// Each value with its own key. Those differ within a group that [`group_by`](crate::Flow::group_by) made.
    pub fn with_keys(&mut self) -> impl Iterator<Item = (K::Owned, V::Owned)> {
        std::iter::from_fn(|| {
            let value = self.next()?;
            let key = K::decode(self.merge.key().bytes()).map(Cow::into_owned);
            Some((key.map_err(|error| self.place = Place::Failed(Box::new(error.into()))).ok()?, value))
        })
    }

    /// Moves to the next record, and gives whether it is in the group.
    #[inline(always)]
    fn step(&mut self) -> bool {
        match self.place {
            Place::Start => self.place = Place::Inside,
            Place::Inside => match self.merge.advance().and_then(|()| self.is_in_group()) {
                Ok(true) => {}
                Ok(false) => self.place = Place::End,
                Err(error) => self.place = Place::Failed(Box::new(error)),
            },
            Place::End | Place::Failed(_) => {}
        }
        matches!(self.place, Place::Inside)
    }

    #[inline(always)]
    fn is_in_group(&self) -> JobResult<bool> {
        match self.grouping {
            Some(same) if !self.merge.repeats_key() && !self.merge.is_done() => same(self.first_key, &self.merge.key()),
            _ => Ok(self.merge.repeats_key()),
        }
    }
}

impl<K: Datum + ?Sized, V: Datum + ?Sized> Iterator for Values<'_, K, V> {
    type Item = V::Owned;

    #[inline(always)]
    fn next(&mut self) -> Option<V::Owned> {
        self.next_borrowed().map(Cow::into_owned)
    }
}

/// Reduces a merge to its end, with the types erased, and gives the number of groups.
pub(crate) type ReduceStage =
    dyn Fn(&Task, Option<&Grouping>, &mut Merge, &mut dyn Collect) -> JobResult<u64> + Send + Sync;

pub(crate) fn stage<K: Datum + ?Sized, V: Datum + ?Sized, R: Reducer<K, V>>(
    create: impl Fn(&Task) -> Result<R> + Send + Sync + 'static,
) -> Box<ReduceStage> {
    Box::new(move |task, grouping, merge, next| {
        reduce_all(create(task).map_err(crate::from_user)?, task, grouping, merge, next)
    })
}

pub(crate) fn reduce_all<K: Datum + ?Sized, V: Datum + ?Sized>(
    mut reducer: impl Reducer<K, V>,
    task: &Task,
    grouping: Option<&Grouping>,
    merge: &mut Merge,
    next: &mut dyn Collect,
) -> JobResult<u64> {
    Emitter::run(task, next, |out| {
        out.named.order = merge.in_order.clone();
        reducer.setup(out)?;
        let (mut first_key, mut groups) = (Vec::new(), 0);
        while !merge.is_done() {
            // The block that holds the key may be gone before its values are.
            first_key.clear();
            merge.key().append_to(&mut first_key);
            let mut values = Values { merge, first_key: &first_key, grouping, place: Place::Start, types: PhantomData };
            let reduced = reducer.reduce(&*K::decode(&first_key)?, &mut values, out);
            while reduced.is_ok() && values.step() {}
            if let Place::Failed(error) = values.place {
                return Err((*error).into());
            }
            reduced?;
            groups += 1;
        }
        reducer.cleanup(out).map(|()| groups)
    })
}

/// The reducer of a job that has none.
pub(crate) fn pass_through(merge: &mut Merge, next: &mut dyn Collect) -> JobResult<u64> {
    let (mut batch, mut keys) = (mapmill_engine::BatchBuffer::default(), 0);
    while !merge.is_done() {
        keys += u64::from(!merge.repeats_key());
        batch.push_fields(merge.key(), merge.value());
        batch.flush_if_full(next)?;
        merge.advance()?;
    }
    batch.flush(next).map(|()| keys)
}
