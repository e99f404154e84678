//! Combining as records are emitted, so that only distinct keys are sorted.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use mapmill_job::{Counter, Reporter, Result};

use crate::hardware::{prefer_huge_pages, prefetch};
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

    /// Reads a merge to its end, folding neighbours that have the same key.
    fn combine(&self, merge: &mut Merge, next: &mut dyn Collect) -> Result<()>;
}

impl<F: Fold> Combiner for F {
    fn fold_on_emit(
        &self,
        store: &Store,
        reporter: &Reporter,
        produce: &mut dyn FnMut(&mut dyn Collect) -> Result<()>,
        next: &mut dyn Collect,
    ) -> Result<()> {
        let mut folder = Folder::new(self, store.task_bytes() / 2, next);
        produce(&mut folder)?;
        folder.flush()?;
        reporter.count(Counter::CombineInputRecords, folder.total_in);
        reporter.count(Counter::CombineOutputRecords, folder.total_out);
        Ok(())
    }

    fn combine(&self, merge: &mut Merge, next: &mut dyn Collect) -> Result<()> {
        let (mut batch, mut key) = (BatchBuffer::default(), Vec::new());
        while !merge.is_done() {
            key.clear();
            merge.key().append_to(&mut key);
            let (mut value, mut bytes) = (self.decode(&merge.value())?, 0);
            merge.advance()?;
            // A value that grows with what it takes in must not grow past memory.
            while merge.repeats_key() && bytes < LARGEST_MERGED_VALUE {
                bytes += heap_bytes::<F>(merge.value());
                self.fold(&mut value, self.decode(&merge.value())?);
                merge.advance()?;
            }
            emit(self, &key, &value, &mut batch, next)?;
        }
        batch.flush(next)
    }
}

const LARGEST_MERGED_VALUE: usize = 64 << 10;

/// A guess at the memory that a value holds outside itself.
#[inline(always)]
fn heap_bytes<F: Fold>(encoded: Field<'_>) -> usize {
    if std::mem::needs_drop::<F::Value>() { 16 + 2 * encoded.len() } else { 0 }
}

fn emit<F: Fold>(
    fold: &F,
    key: &[u8],
    value: &F::Value,
    batch: &mut BatchBuffer,
    next: &mut dyn Collect,
) -> Result<()> {
    let write_key = |out: &mut Vec<u8>| {
        out.extend_from_slice(key);
        Ok(())
    };
    batch.push(write_key, |out| fold.encode(value, out))?;
    if batch.is_full() { batch.flush(next) } else { Ok(()) }
}

/// A key as the table holds it. A short one is its bytes, zeros, and its length in the last byte. A long one is its
/// hash, its place in the arena, and [`LONG`] in the last byte.
type Tag = [u64; 2];

const LONGEST_INLINE: usize = 15;
const LONG: u64 = 0xff << 56;
const FIRST_SLOTS: usize = 1 << 10;
/// The number of records after which the table must have shown its worth.
const TRIAL_RECORDS: u64 = 1 << 18;

struct Slot<V> {
    tag: Tag,
    value: Option<V>,
}

/// A hash table in front of the sorter. It empties into it when full, and steps aside when keys rarely repeat.
struct Folder<'a, F: Fold> {
    fold: &'a F,
    next: &'a mut dyn Collect,
    memory: usize,
    hasher: RandomState,
    /// Open addressing with linear probing. The length is a power of two.
    slots: Vec<Slot<F::Value>>,
    keys: usize,
    /// Each long key after its length.
    arena: Vec<u8>,
    value_bytes: usize,
    /// The tag and hash of each record of the batch at hand.
    probes: Vec<(Tag, u64)>,
    records: u64,
    /// Records still to pass unfolded before the table gets another trial.
    bypass: u64,
    total_in: u64,
    total_out: u64,
}

impl<'a, F: Fold> Folder<'a, F> {
    fn new(fold: &'a F, memory: usize, next: &'a mut dyn Collect) -> Self {
        Self {
            fold,
            next,
            memory,
            hasher: RandomState::default(),
            slots: empty_slots(FIRST_SLOTS),
            keys: 0,
            arena: Vec::new(),
            value_bytes: 0,
            probes: Vec::new(),
            records: 0,
            bypass: 0,
            total_in: 0,
            total_out: 0,
        }
    }

    #[inline(always)]
    fn hash(&self, tag: Tag) -> u64 {
        if tag[1] >= LONG { tag[0] } else { self.hasher.hash_one(u128::from(tag[0]) | u128::from(tag[1]) << 64) }
    }

    fn long_key(arena: &[u8], tag: Tag) -> &[u8] {
        let (length, rest) = arena[(tag[1] & !LONG) as usize..].split_first_chunk().expect("a length");
        &rest[..u32::from_ne_bytes(*length) as usize]
    }

    /// Hashing the whole batch first lets its cache misses overlap.
    fn fold_batch(&mut self, batch: Batch<'_>) -> Result<()> {
        let mask = self.slots.len() - 1;
        let mut probes = std::mem::take(&mut self.probes);
        probes.clear();
        probes.extend(batch.records().map(|(key, _)| {
            let tag = if key.len() <= LONGEST_INLINE {
                let bytes = u128::from_le_bytes(key.load(0)) & ((1 << (8 * key.len())) - 1);
                [bytes as u64, (bytes >> 64) as u64 | (key.len() as u64) << 56]
            } else {
                [self.hasher.hash_one(key.bytes()), LONG]
            };
            let hash = self.hash(tag);
            prefetch(&self.slots, hash as usize & mask);
            (tag, hash)
        }));
        for ((key, encoded), &(tag, hash)) in batch.records().zip(&probes) {
            let value = self.fold.decode(&encoded)?;
            self.value_bytes += heap_bytes::<F>(encoded);
            let mut index = hash as usize & mask;
            loop {
                let slot = &mut self.slots[index];
                let Some(earlier) = &mut slot.value else {
                    break self.insert(index, tag, &key, value);
                };
                let is_match = match tag[1] {
                    LONG => {
                        slot.tag[0] == tag[0] && slot.tag[1] >= LONG && *Self::long_key(&self.arena, slot.tag) == *key
                    }
                    _ => (slot.tag[0] ^ tag[0]) | (slot.tag[1] ^ tag[1]) == 0,
                };
                if is_match {
                    break self.fold.fold(earlier, value);
                }
                index = (index + 1) & mask;
            }
        }
        self.probes = probes;
        self.records += batch.spans.len() as u64;
        Ok(())
    }

    #[inline(always)]
    fn insert(&mut self, index: usize, mut tag: Tag, key: &[u8], value: F::Value) {
        if tag[1] == LONG {
            tag[1] |= self.arena.len() as u64;
            self.arena.extend_from_slice(&(key.len() as u32).to_ne_bytes());
            self.arena.extend_from_slice(key);
        }
        self.slots[index] = Slot { tag, value: Some(value) };
        self.keys += 1;
    }

    /// Sees to it that a batch of new keys would fit.
    fn make_room(&mut self) -> Result<()> {
        let (table_bytes, other_bytes) = (size_of_val(&self.slots[..]), self.arena.len() + self.value_bytes);
        let load = (self.keys + Batch::RECORDS) * 100 / self.slots.len();
        // While it grows, the old table and the new are both in memory.
        let can_grow = 3 * table_bytes + other_bytes <= self.memory;
        let is_full = (load > 70 && !can_grow) || (self.keys > 0 && table_bytes + other_bytes > self.memory);
        let is_futile = (is_full || self.records >= TRIAL_RECORDS) && self.keys as u64 > self.records / 16 * 15;
        if is_futile {
            self.bypass = 16 * self.records;
        }
        if is_full || is_futile {
            self.flush()?;
        } else if load > 50 && can_grow {
            self.grow();
        }
        Ok(())
    }

    fn grow(&mut self) {
        let larger = empty_slots(2 * self.slots.len());
        let mask = larger.len() - 1;
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.value.is_some()) {
            let mut index = self.hash(slot.tag) as usize & mask;
            while self.slots[index].value.is_some() {
                index = (index + 1) & mask;
            }
            self.slots[index] = slot;
        }
    }

    fn flush(&mut self) -> Result<()> {
        let mut batch = BatchBuffer::default();
        for slot in &mut self.slots {
            let Some(value) = slot.value.take() else { continue };
            let inline = (u128::from(slot.tag[0]) | u128::from(slot.tag[1]) << 64).to_le_bytes();
            let key = match slot.tag[1] {
                LONG.. => Self::long_key(&self.arena, slot.tag),
                _ => &inline[..usize::from(inline[LONGEST_INLINE])],
            };
            emit(self.fold, key, &value, &mut batch, self.next)?;
        }
        self.total_in += std::mem::take(&mut self.records);
        self.total_out += std::mem::take(&mut self.keys) as u64;
        self.arena.clear();
        self.value_bytes = 0;
        batch.flush(self.next)
    }
}

impl<F: Fold> Collect for Folder<'_, F> {
    fn collect(&mut self, batch: Batch<'_>) -> Result<()> {
        for spans in batch.spans.chunks(Batch::RECORDS) {
            let batch = Batch { spans, ..batch };
            if self.bypass == 0 {
                self.make_room()?;
            }
            if self.bypass == 0 {
                self.fold_batch(batch)?;
            } else {
                self.bypass = self.bypass.saturating_sub(spans.len() as u64);
                self.next.collect(batch)?;
            }
        }
        Ok(())
    }
}

fn empty_slots<V>(count: usize) -> Vec<Slot<V>> {
    let mut slots = Vec::with_capacity(count);
    prefer_huge_pages(slots.spare_capacity_mut());
    slots.resize_with(count, || Slot { tag: [0; 2], value: None });
    slots
}
