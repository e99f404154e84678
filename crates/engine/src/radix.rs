//! A stable sort of small entries by the keys that they point to.
//!
//! Entries carry seven bytes of their key and are sorted on those by a most-significant-digit radix sort, whose digit
//! starts at the first bit in which any two differ. Entries that tie take the next bytes and are sorted again, so the
//! records themselves are touched once per round and not once per comparison.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::field::{CHUNK_BYTES, common_prefix, continues};
use crate::hardware::prefetch;
use crate::record::Header;
use crate::{Field, KeyOrder};

const WIDEST_DIGIT: u32 = 11;
/// An insertion sort is faster up to this many entries.
const FEW: usize = 16;
/// How many entries ahead to prefetch a record.
pub(crate) const LOOKAHEAD: usize = 16;

/// One record of a sort buffer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    /// See [`Field::chunk`].
    pub chunk: u64,
    pub offset: u32,
    /// Before the sort, the record's partition. After it, 1 if the entry before has the same key, and otherwise 0.
    pub tag: u32,
}

impl Entry {
    #[inline(always)]
    fn key(self, records: &[u8]) -> Field<'_> {
        Header::read(records, self.offset as usize).key(records)
    }
}

/// Sorts by the keys' bytes. `spare` is at least as long as `entries`.
pub(crate) fn sort_by_bytes(entries: &mut [Entry], spare: &mut [Entry], records: &[u8]) {
    // Ranges whose keys agree before an offset. Keys can be megabytes long, so this is no job for recursion.
    let mut ties = Vec::new();
    sort_round(entries, spare, 0..entries.len(), 0, &mut ties);
    while let Some((range, mut offset)) = ties.pop() {
        if let Some((next, _)) = ties.last() {
            entries[next.clone()].iter().take(LOOKAHEAD).for_each(|entry| prefetch(records, entry.offset as usize));
        }
        let tied = &mut entries[range.clone()];
        if !load_chunks(tied, records, offset) && continues(tied[0].chunk) {
            offset += shared_bytes(tied, records, offset);
            load_chunks(tied, records, offset);
        }
        sort_round(entries, spare, range, offset, &mut ties);
    }
}

/// Sorts with a comparator.
pub(crate) fn sort_by_comparator(entries: &mut [Entry], records: &[u8], order: &KeyOrder) {
    entries.sort_by(|left, right| order.compare(&left.key(records), &right.key(records)));
    let mut previous = None;
    for entry in entries {
        let key = Some(entry.key(records).bytes());
        entry.tag = u32::from(key == previous);
        previous = key;
    }
}

/// Sorts a range on the chunks that it holds from `offset`, tags it, and notes the ties that go deeper.
fn sort_round(
    entries: &mut [Entry],
    spare: &mut [Entry],
    range: Range<usize>,
    offset: usize,
    ties: &mut Vec<(Range<usize>, usize)>,
) {
    let first = range.start;
    let entries = &mut entries[range];
    sort_by_chunk(entries, spare);
    // No chunk has this length byte.
    let (mut previous, mut tie_start) = (u64::MAX, 0);
    for index in 0..entries.len() {
        let chunk = entries[index].chunk;
        let is_tied = chunk == previous;
        entries[index].tag = u32::from(is_tied);
        tie_start = if is_tied { tie_start } else { index };
        let is_last = entries.get(index + 1).is_none_or(|next| next.chunk != chunk);
        if is_tied & is_last & continues(chunk) {
            ties.push((first + tie_start..first + index + 1, offset + CHUNK_BYTES));
        }
        previous = chunk;
    }
}

/// Gives whether any two chunks differ.
fn load_chunks(entries: &mut [Entry], records: &[u8], offset: usize) -> bool {
    let mut differences = 0;
    for index in 0..entries.len() {
        if let Some(ahead) = entries.get(index + LOOKAHEAD) {
            prefetch(records, ahead.offset as usize + offset);
        }
        entries[index].chunk = entries[index].key(records).chunk(offset);
        differences |= entries[index].chunk ^ entries[0].chunk;
    }
    differences != 0
}

/// How many bytes from `offset` all the keys share.
fn shared_bytes(entries: &[Entry], records: &[u8], offset: usize) -> usize {
    let mut shared = &entries[0].key(records).bytes()[offset..];
    for entry in &entries[1..] {
        shared = &shared[..common_prefix(shared, &entry.key(records)[offset..])];
    }
    shared.len()
}

fn sort_by_chunk(entries: &mut [Entry], spare: &mut [Entry]) {
    match entries.len() {
        count if count <= FEW => insertion_sort(entries),
        count if count < 256 => distribute::<256>(entries, spare),
        _ => distribute::<{ 1 << WIDEST_DIGIT }>(entries, spare),
    }
}

fn distribute<const BUCKETS: usize>(entries: &mut [Entry], spare: &mut [Entry]) {
    let differences = entries.iter().fold(0, |bits, entry| bits | (entry.chunk ^ entries[0].chunk));
    if differences == 0 {
        return;
    }
    let shift = (differences.ilog2() + 1).saturating_sub(BUCKETS.ilog2());
    let digit = |entry: &Entry| (entry.chunk >> shift) as usize % BUCKETS;

    let mut ends = [0u32; BUCKETS];
    entries.iter().for_each(|entry| ends[digit(entry)] += 1);
    let (mut start, mut largest) = (0, 0);
    for end in &mut ends {
        largest = largest.max(*end);
        start += std::mem::replace(end, start);
    }
    let spare = &mut spare[..entries.len()];
    for entry in &*entries {
        let end = &mut ends[digit(entry)];
        spare[*end as usize] = *entry;
        *end += 1;
    }
    entries.copy_from_slice(spare);

    // One insertion sort finishes a whole stretch of small buckets, and mispredicts less than one for each.
    let (mut start, mut stretch_start) = (0, 0);
    if largest as usize > FEW {
        for end in ends.map(|end| end as usize) {
            if end - start > FEW {
                insertion_sort(&mut entries[stretch_start..start]);
                sort_by_chunk(&mut entries[start..end], spare);
                stretch_start = end;
            }
            start = end;
        }
    }
    insertion_sort(&mut entries[stretch_start..]);
}

#[inline]
fn insertion_sort(entries: &mut [Entry]) {
    for index in 1..entries.len() {
        let entry = entries[index];
        if entries[index - 1].chunk > entry.chunk {
            let mut hole = index;
            while hole > 0 && entries[hole - 1].chunk > entry.chunk {
                entries[hole] = entries[hole - 1];
                hole -= 1;
            }
            entries[hole] = entry;
        }
    }
}
