//! Gathers a map's records, and writes them out by partition and key whenever its buffer fills.

use mapmill_job::Result;
use mapmill_platform::prefer_huge_pages;
use memmap2::MmapMut;

use crate::hardware::{HUGE_PAGE, prefetch};
use crate::radix::{self, Entry, LOOKAHEAD};
use crate::record::{self, Header};
use crate::repeats::{Repeats, TABLE_SHARE};
use crate::store::map_memory;
use crate::{Batch, Collect, Field, KeyOrder, MapOutput, Partitioner, SegmentWriter, Span, Store};

const ENTRY: usize = size_of::<Entry>();
/// A larger buffer leaves the cache, and loses more in the sort than its longer runs save in the merge.
const LARGEST_BUFFER: usize = 24 << 20;

/// The memory in which a worker sorts, task after task.
///
/// Records fill it from the front and their entries from the back, with room between for a second copy of the
/// entries. So it is used to the full whatever the size of the records.
pub struct SortBuffer(MmapMut);

impl SortBuffer {
    /// Takes one task's share of the budget, or half of it if a combiner's table needs the rest, and leaves
    /// room for a table of repeats.
    pub fn new(store: &Store, beside_combiner: bool) -> Result<Self> {
        let share = (store.task_bytes() - store.page_bytes()) / if beside_combiner { 2 } else { 1 };
        let mut memory = map_memory((share - share / (TABLE_SHARE + 1)).min(LARGEST_BUFFER) / ENTRY * ENTRY)?;
        // A tiny task touches only the two ends, and would spend longer clearing huge pages than running.
        let end = memory.len().saturating_sub(HUGE_PAGE / 8);
        prefer_huge_pages(&mut memory[end.min(HUGE_PAGE / 8)..end]);
        Ok(Self(memory))
    }
}

/// The [`Collect`] at the end of a map.
pub struct Sorter<'a> {
    buffer: &'a mut [u8],
    writer: &'a mut SegmentWriter,
    order: &'a KeyOrder,
    partitioner: &'a dyn Partitioner,
    partitions: u32,
    record_bytes: usize,
    record_count: usize,
    repeats: Repeats,
    fresh: Vec<Span>,
    assigned: Vec<u32>,
    /// The partition of each segment given to the writer.
    written: Vec<u32>,
}

impl<'a> Sorter<'a> {
    /// A sorter for this many partitions.
    pub fn new(
        buffer: &'a mut SortBuffer,
        writer: &'a mut SegmentWriter,
        order: &'a KeyOrder,
        partitioner: &'a dyn Partitioner,
        partitions: u32,
    ) -> Self {
        let (record_bytes, record_count, repeats, fresh, assigned, written) = Default::default();
        let buffer = &mut buffer.0;
        Self {
            buffer,
            writer,
            order,
            partitioner,
            partitions,
            record_bytes,
            record_count,
            repeats,
            fresh,
            assigned,
            written,
        }
    }

    /// Writes out what is left, and gives all that was collected.
    pub fn finish(mut self) -> Result<MapOutput> {
        self.spill()?;
        Ok(self.written.into_iter().zip(self.writer.take_segments()?).collect())
    }

    #[inline(always)]
    fn has_room(&self, key: Field<'_>, value: Field<'_>) -> bool {
        let needed = self.record_bytes + 1 + key.len() + value.len() + record::OVERHEAD;
        needed + 2 * ENTRY * (self.record_count + 1) <= self.buffer.len()
    }

    fn spill(&mut self) -> Result<()> {
        self.repeats.settle(self.buffer);
        let count = std::mem::take(&mut self.record_count);
        let lines = (std::mem::take(&mut self.record_bytes) / count.max(1) / 64 + 2).min(8);
        let (records, entries) = self.buffer.split_at_mut(self.buffer.len() - 2 * ENTRY * count);
        let (entries, reversed) = bytemuck::cast_slice_mut::<u8, Entry>(entries).split_at_mut(count);
        arrange_by_partition(reversed, entries, self.partitions);

        let mut rest = entries;
        while let Some(&Entry { tag: partition, .. }) = rest.first() {
            let entries;
            (entries, rest) = rest.split_at_mut(rest.partition_point(|entry| entry.tag == partition));
            match self.order {
                KeyOrder::Bytes => radix::sort_by_bytes(entries, reversed, records),
                KeyOrder::Custom(_) => radix::sort_by_comparator(entries, records, self.order),
            }
            write_in_order(entries, records, lines, self.writer)?;
            self.written.push(partition);
        }
        Ok(())
    }

    fn store(&mut self, batch: Batch<'_>) -> Result<()> {
        self.assigned.clear();
        match self.partitions {
            1 => self.assigned.resize(batch.spans.len(), 0),
            partitions => self.partitioner.assign(batch, partitions, &mut self.assigned)?,
        }
        for (index, (key, value)) in batch.records().enumerate() {
            let partition = self.assigned[index];
            if !self.has_room(key, value) {
                self.spill()?;
                if !self.has_room(key, value) {
                    self.writer.push(key, value, false)?;
                    self.writer.end_segment();
                    self.written.push(partition);
                    continue;
                }
            }
            let entry = Entry { chunk: key.chunk(0), offset: self.record_bytes as u32 + 1, tag: partition };
            self.repeats.note(index, entry.offset, self.buffer);
            self.buffer[self.record_bytes] = 0;
            self.record_bytes = record::write(self.buffer, self.record_bytes + 1, Some(key), value);
            self.record_count += 1;
            let at = self.buffer.len() - ENTRY * self.record_count;
            self.buffer[at..at + ENTRY].copy_from_slice(bytemuck::bytes_of(&entry));
        }
        Ok(())
    }
}

impl Collect for Sorter<'_> {
    fn collect(&mut self, batch: Batch<'_>) -> Result<()> {
        if !self.repeats.sift(batch, self.buffer, self.record_count, &mut self.fresh) {
            return self.store(batch);
        }
        let fresh = std::mem::take(&mut self.fresh);
        self.store(Batch { spans: &fresh, ..batch }).map(|()| self.fresh = fresh)
    }
}

/// Copies entries that are in reverse order of arrival to `arranged`, by partition and then in order of arrival.
fn arrange_by_partition(reversed: &[Entry], arranged: &mut [Entry], partitions: u32) {
    if partitions == 1 || reversed.len() < partitions as usize / 16 {
        arranged.iter_mut().zip(reversed.iter().rev()).for_each(|(to, from)| *to = *from);
        return arranged.sort_by_key(|entry| entry.tag);
    }
    let mut next = vec![0u32; partitions as usize];
    reversed.iter().for_each(|entry| next[entry.tag as usize] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for entry in reversed.iter().rev() {
        let next = &mut next[entry.tag as usize];
        arranged[*next as usize] = *entry;
        *next += 1;
    }
}

/// `lines` is how many cache lines a record tends to touch.
fn write_in_order(entries: &[Entry], records: &[u8], lines: usize, writer: &mut SegmentWriter) -> Result<()> {
    for (index, entry) in entries.iter().enumerate() {
        if let Some(ahead) = entries.get(index + LOOKAHEAD) {
            (0..lines).for_each(|line| prefetch(records, ahead.offset as usize + 56 * line));
        }
        let header = Header::read(records, entry.offset as usize);
        writer.push(header.key(records), header.value(records), entry.tag != 0)?;
        writer.push_copies(records[entry.offset as usize - 1].into());
    }
    writer.end_segment();
    Ok(())
}
