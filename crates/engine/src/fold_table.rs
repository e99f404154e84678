//! The hash table in which a combiner folds values.
//!
//! Entries lie in order of arrival, so the common keys, which come early, share cache lines and pages. A sparse index
//! of four bytes a slot points to them. A batch goes through in three passes, so that its cache misses overlap.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use mapmill_job::Result;
use mapmill_platform::prefer_huge_pages;

use crate::field::LONGEST_INLINE;
use crate::hardware::prefetch;
use crate::{Batch, Field, Fold};

/// A key as an entry holds it. A short one is [inline](Field::inline). A long one is its hash, its place in the arena,
/// and [`LONG`] in the last byte.
type Tag = [u64; 2];

const LONG: u64 = 0xff << 56;

/// A slot of the index is 0, or the top bits of a key's hash above its entry's number.
const NUMBER_BITS: u32 = 24;
const NUMBER_MASK: u32 = (1 << NUMBER_BITS) - 1;
const FIRST_CAPACITY: usize = 2 * Batch::RECORDS;

struct Entry<V> {
    tag: Tag,
    value: V,
}

#[derive(Clone, Copy, Default)]
struct Probe {
    tag: Tag,
    hash: u64,
}

pub(crate) struct FoldTable<V> {
    hasher: RandomState,
    /// Linear probing, and at most half full. The length is a power of two.
    index: Vec<u32>,
    entries: Vec<Entry<V>>,
    /// Each long key after its length.
    arena: Vec<u8>,
    value_bytes: usize,
    probes: Box<[Probe; Batch::RECORDS]>,
}

/// A guess at the memory that a value holds outside itself.
#[inline(always)]
pub(crate) fn heap_bytes<V>(encoded: Field<'_>) -> usize {
    if std::mem::needs_drop::<V>() { 16 + 2 * encoded.len() } else { 0 }
}

/// Never 0, which marks an empty slot.
#[inline(always)]
fn signature(hash: u64) -> u32 {
    ((hash >> 32) as u32 | 1 << NUMBER_BITS) & !NUMBER_MASK
}

impl<V> FoldTable<V> {
    pub fn new() -> Self {
        Self {
            hasher: RandomState::default(),
            index: vec![0; 2 * FIRST_CAPACITY],
            entries: Vec::new(),
            arena: Vec::new(),
            value_bytes: 0,
            probes: Box::new([Probe::default(); Batch::RECORDS]),
        }
    }

    pub fn keys(&self) -> usize {
        self.entries.len()
    }

    /// Sees to it that a batch of new keys would fit, unless that takes more than `memory` bytes.
    pub fn make_room(&mut self, memory: usize) -> bool {
        let capacity = self.index.len() / 2;
        let table_bytes = size_of_val(&self.index[..]) + capacity * size_of::<Entry<V>>();
        let Some(spare) = memory.checked_sub(table_bytes + self.arena.len() + self.value_bytes) else {
            return self.entries.is_empty();
        };
        if self.keys() + Batch::RECORDS <= capacity {
            return true;
        }
        let can_grow = spare >= table_bytes && capacity < 1 << NUMBER_BITS;
        if can_grow {
            self.grow(2 * capacity);
        }
        can_grow
    }

    fn grow(&mut self, capacity: usize) {
        let mut entries = Vec::with_capacity(capacity);
        prefer_huge_pages(entries.spare_capacity_mut());
        entries.append(&mut self.entries);
        self.entries = entries;
        self.index = vec![0; 2 * capacity];
        prefer_huge_pages(&mut self.index);
        let mask = self.index.len() - 1;
        for (number, entry) in (0..).zip(&self.entries) {
            let hash = hash_of(&self.hasher, entry.tag);
            let mut slot = hash as usize & mask;
            while self.index[slot] != 0 {
                slot = (slot + 1) & mask;
            }
            self.index[slot] = signature(hash) | number;
        }
    }

    /// Folds in at most [`Batch::RECORDS`] records, after [`Self::make_room`].
    pub fn fold(&mut self, batch: Batch<'_>, fold: &impl Fold<Value = V>) -> Result<()> {
        let Self { hasher, index, entries, arena, value_bytes, probes } = self;
        let (index, probes) = (&mut index[..], &mut probes[..batch.spans.len()]);
        let mask = index.len() - 1;
        for ((key, _), probe) in batch.records().zip(&mut *probes) {
            let tag = tag_of(hasher, key);
            *probe = Probe { tag, hash: hash_of(hasher, tag) };
            prefetch(index, probe.hash as usize & mask);
        }
        for probe in &*probes {
            prefetch(entries, (index[probe.hash as usize & mask] & NUMBER_MASK) as usize);
        }
        for ((key, encoded), &Probe { tag, hash }) in batch.records().zip(&*probes) {
            let value = fold.decode(&encoded)?;
            *value_bytes += heap_bytes::<V>(encoded);
            let mut slot = hash as usize & mask;
            loop {
                if index[slot] & !NUMBER_MASK == signature(hash) {
                    let entry = &mut entries[(index[slot] & NUMBER_MASK) as usize];
                    let is_match = match tag[1] {
                        LONG => entry.tag[0] == tag[0] && entry.tag[1] >= LONG && *long_key(arena, entry.tag) == *key,
                        _ => entry.tag == tag,
                    };
                    if is_match {
                        break fold.fold(&mut entry.value, value);
                    }
                } else if index[slot] == 0 {
                    index[slot] = signature(hash) | entries.len() as u32;
                    break entries.push(Entry { tag: keep_key(arena, tag, &key), value });
                }
                slot = (slot + 1) & mask;
            }
        }
        Ok(())
    }

    /// Empties the table, giving each key and value to `take`.
    pub fn drain(&mut self, mut take: impl FnMut(Field<'_>, &V) -> Result<()>) -> Result<()> {
        for Entry { tag, value } in self.entries.drain(..) {
            let inline = [tag[0], tag[1], 0, 0].map(u64::to_le_bytes);
            let inline = inline.as_flattened();
            match tag[1] {
                LONG.. => take(long_key(&self.arena, tag).into(), &value)?,
                _ => take(Field::within(inline, 0, inline[LONGEST_INLINE].into()), &value)?,
            }
        }
        self.index.fill(0);
        self.arena.clear();
        self.value_bytes = 0;
        Ok(())
    }
}

#[inline(always)]
fn tag_of(hasher: &RandomState, key: Field<'_>) -> Tag {
    key.inline().unwrap_or_else(|| [hasher.hash_one(key.bytes()), LONG])
}

#[inline(always)]
fn hash_of(hasher: &RandomState, tag: Tag) -> u64 {
    if tag[1] >= LONG { tag[0] } else { hasher.hash_one(u128::from(tag[0]) | u128::from(tag[1]) << 64) }
}

#[inline(always)]
fn keep_key(arena: &mut Vec<u8>, mut tag: Tag, key: &[u8]) -> Tag {
    if tag[1] == LONG {
        tag[1] |= arena.len() as u64;
        arena.extend_from_slice(&(key.len() as u32).to_ne_bytes());
        arena.extend_from_slice(key);
    }
    tag
}

fn long_key(arena: &[u8], tag: Tag) -> &[u8] {
    let (length, rest) = arena[(tag[1] & !LONG) as usize..].split_first_chunk().expect("a length");
    &rest[..u32::from_ne_bytes(*length) as usize]
}
