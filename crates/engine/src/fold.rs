//! Combining as records are emitted, so that only distinct keys are sorted.

use mapmill_job::{Counter, Reporter, Result};

use crate::fold_table::{FoldTable, heap_bytes};
use crate::{Batch, BatchBuffer, Collect, Field, Merge, Store};

/// An exactly associative way to make one value of two.
pub trait Fold: Send + Sync {
    /// A decoded value.
    type Value;
    /// Decodes a value.
    fn decode(&self, bytes: &[u8]) -> Result<Self::Value>;
    /// Folds a later value into an earlier one.
    fn fold(&self, earlier: &mut Self::Value, later: Self::Value);
    /// Encodes a value.
    fn encode(&self, value: &Self::Value, out: &mut Vec<u8>) -> Result<()>;
}

/// A [`Fold`] with its type erased.
pub trait Combiner: Send + Sync {
    /// Runs `produce`, folding what it emits on the way to `next`.
    fn fold_on_emit(
        &self,
        store: &Store,
        reporter: &Reporter,
        produce: &mut dyn FnMut(&mut dyn Collect) -> Result<()>,
        next: &mut dyn Collect,
    ) -> Result<()>;

    /// Reads a merge to its end, folding neighbours that have the same key until a value holds about `value_limit`
    /// bytes. Gives the number of values that are left.
    fn combine(&self, merge: &mut Merge, value_limit: usize, next: &mut dyn Collect) -> Result<u64>;
}

impl<F: Fold> Combiner for F {
    fn fold_on_emit(
        &self,
        store: &Store,
        reporter: &Reporter,
        produce: &mut dyn FnMut(&mut dyn Collect) -> Result<()>,
        next: &mut dyn Collect,
    ) -> Result<()> {
        let mut folder = Folder {
            fold: self,
            next,
            table: FoldTable::new(),
            memory: store.task_bytes() / 2,
            records: 0,
            bypass: 0,
            total_in: 0,
            total_out: 0,
        };
        produce(&mut folder)?;
        folder.flush()?;
        reporter.count(Counter::CombineInputRecords, folder.total_in);
        reporter.count(Counter::CombineOutputRecords, folder.total_out);
        Ok(())
    }

    fn combine(&self, merge: &mut Merge, value_limit: usize, next: &mut dyn Collect) -> Result<u64> {
        let (mut batch, mut key, mut values) = (BatchBuffer::default(), Vec::new(), 0);
        while !merge.is_done() {
            key.clear();
            merge.key().append_to(&mut key);
            let (mut value, mut bytes) = (self.decode(&merge.value())?, 0);
            merge.advance()?;
            while merge.repeats_key() && bytes < value_limit {
                bytes += heap_bytes::<F::Value>(merge.value());
                self.fold(&mut value, self.decode(&merge.value())?);
                merge.advance()?;
            }
            emit(self, key[..].into(), &value, &mut batch, next)?;
            values += 1;
        }
        batch.flush(next).map(|()| values)
    }
}

/// The number of records after which the table must have shown its worth.
const TRIAL_RECORDS: u64 = 1 << 18;

#[inline(always)]
fn emit<F: Fold>(
    fold: &F,
    key: Field<'_>,
    value: &F::Value,
    batch: &mut BatchBuffer,
    next: &mut dyn Collect,
) -> Result<()> {
    let write_key = |out: &mut Vec<u8>| {
        key.append_to(out);
        Ok(())
    };
    batch.push(write_key, |out| fold.encode(value, out))?;
    batch.flush_if_full(next)
}

/// A table in front of the sorter. It empties into it when full, and steps aside when keys rarely repeat.
struct Folder<'a, F: Fold> {
    fold: &'a F,
    next: &'a mut dyn Collect,
    table: FoldTable<F::Value>,
    memory: usize,
    /// Records folded into the table since it was last empty.
    records: u64,
    /// Records still to pass unfolded before the table gets another trial.
    bypass: u64,
    total_in: u64,
    total_out: u64,
}

impl<F: Fold> Folder<'_, F> {
    fn prepare_for_batch(&mut self) -> Result<()> {
        let rarely_repeats = self.table.keys() as u64 > self.records / 16 * 15;
        if (rarely_repeats && self.records >= TRIAL_RECORDS) || !self.table.make_room(self.memory) {
            self.bypass = if rarely_repeats { 16 * self.records } else { 0 };
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.total_in += std::mem::take(&mut self.records);
        self.total_out += self.table.keys() as u64;
        let mut batch = BatchBuffer::default();
        self.table.drain(|key, value| emit(self.fold, key, value, &mut batch, self.next))?;
        batch.flush(self.next)
    }
}

impl<F: Fold> Collect for Folder<'_, F> {
    fn collect(&mut self, batch: Batch<'_>) -> Result<()> {
        for spans in batch.spans.chunks(Batch::RECORDS) {
            let (batch, count) = (Batch { spans, ..batch }, spans.len() as u64);
            if self.bypass == 0 {
                self.prepare_for_batch()?;
            }
            if self.bypass == 0 {
                self.records += count;
                self.table.fold(batch, self.fold)?;
            } else {
                self.bypass = self.bypass.saturating_sub(count);
                self.next.collect(batch)?;
            }
        }
        Ok(())
    }
}
