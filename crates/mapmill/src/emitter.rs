//! Where mappers and reducers put their records.

use std::marker::PhantomData;

use mapmill_engine::{BatchBuffer, Collect};
use mapmill_job::Counters;

use crate::{Datum, JobResult, Lend, Result, Task};

/// Takes the keys and values that a mapper or reducer emits, and its counters.
pub struct Emitter<'a, K: ?Sized, V: ?Sized> {
    batch: BatchBuffer,
    next: &'a mut dyn Collect,
    task: &'a Task,
    counters: Counters,
    types: PhantomData<fn(&K, &V)>,
}

impl<'a, K: Datum + ?Sized, V: Datum + ?Sized> Emitter<'a, K, V> {
    /// Runs `work` with an emitter that feeds `next`.
    #[inline(always)]
    pub(crate) fn run<T>(
        task: &'a Task,
        next: &'a mut dyn Collect,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> JobResult<T> {
        let mut emitter =
            Self { batch: BatchBuffer::default(), next, task, counters: Counters::default(), types: PhantomData };
        let value = work(&mut emitter).map_err(crate::from_user)?;
        emitter.batch.flush(emitter.next)?;
        emitter.share_counters();
        Ok(value)
    }

    /// Emits a record. It is encoded at once, so both parts can be borrowed: see [`Lend`].
    ///
    /// An error means that the attempt has failed or been killed, so pass it on with `?`.
    #[inline(always)]
    pub fn emit(&mut self, key: impl Lend<K>, value: impl Lend<V>) -> Result<()> {
        match self.batch.push(|out| key.encode_lent(out), |out| value.encode_lent(out)) {
            Ok(()) if self.batch.is_full() => self.flush(),
            Ok(()) => Ok(()),
            Err(error) => Err(self.task.doom(error.into())),
        }
    }

    /// Adds to a counter. Only attempts that succeed count. It is cheap enough to call for every record.
    pub fn count(&mut self, group: &str, name: &str, amount: i64) {
        self.counters.add_user(group, name, amount);
        if self.task.reporter().is_due() {
            self.share_counters();
        }
    }

    /// The running task, for its parameters, status and files.
    pub fn task(&self) -> &'a Task {
        self.task
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<()> {
        let flushed = self.task.reporter().alive().and_then(|()| self.batch.flush(self.next));
        flushed.map_err(|error| self.task.doom(error))
    }

    pub(crate) fn share_counters(&mut self) {
        self.task.reporter().count_all(&std::mem::take(&mut self.counters));
        // A kill is noticed at the next record.
        let _ = self.task.reporter().alive();
    }
}
