//! Where mappers and reducers put their records.

use std::marker::PhantomData;

use mapmill_engine::{BatchBuffer, Collect};
use mapmill_job::Counters;

use crate::named_outputs::NamedLines;
use crate::{Datum, JobResult, Lend, Result, Task};

/// Takes the keys and values that a mapper or reducer emits, and its counters.
pub struct Emitter<'a, K: ?Sized, V: ?Sized> {
    batch: BatchBuffer,
    next: &'a mut dyn Collect,
    task: &'a Task,
    counters: Counters,
    pub(crate) named: NamedLines,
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
        let mut emitter = Self {
            batch: BatchBuffer::default(),
            next,
            task,
            counters: Counters::default(),
            named: NamedLines::default(),
            types: PhantomData,
        };
        let value = work(&mut emitter).map_err(crate::from_user)?;
        emitter.batch.flush(emitter.next)?;
        emitter.share_counters();
        emitter.named.flush(task).map(|()| value)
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

    /// Writes a line, with a field for each part of `record`, to the subdirectory `name` of the output. It is committed
    /// with the rest, and compressed as that is. The job must declare the name.
    ///
    /// ```
    /// use mapmill::{Emitter, Job, Numbers};
    ///
    /// const SIFT: Job = Job::new("sift", |_| {
    ///     Ok(mapmill::read(Numbers::new(1..4, 1))
    ///         .map(|&number, out: &mut Emitter<u64, ()>| match number % 2 {
    ///             0 => out.emit(number, ()),
    ///             _ => out.emit_to("odd", (number, "is odd")),
    ///         })
    ///         .write_text()
    ///         .named_outputs(["odd"]))
    /// });
    /// let job = SIFT.submission().run()?;
    /// assert_eq!(job.text()?, "2\n");
    /// assert_eq!(std::fs::read_to_string(job.directory().join("odd/part-m-00000"))?, "1\tis odd\n3\tis odd\n");
    /// # Ok::<(), mapmill::Error>(())
    /// ```
    pub fn emit_to(&mut self, name: &str, record: impl serde::Serialize) -> Result<()> {
        self.named
            .write(self.task, name, &record)
            .and_then(|()| self.task.reporter().alive())
            .map_err(|error| self.task.doom(error))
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
