//! Writes sorted records as segments: a page at a time, to memory while the budget allows and otherwise to disk.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use mapmill_job::{IoContext, Result};
use mapmill_platform::prefer_huge_pages;
use memmap2::MmapMut;

use crate::record::{self, Header};
use crate::segment::{Extent, FRAME_HEADER, INDEXED_KEY_BYTES, Place, SpilledBlocks, frame_header};
use crate::store::{Reservation, map_memory};
use crate::{Field, Segment, Store};

/// Makes one segment after another. Small ones share pages and files, so a worker keeps one writer for all its tasks.
pub struct SegmentWriter {
    store: Arc<Store>,
    page: MmapMut,
    used: usize,
    /// Where the open block's frame starts, and where its records must end. Without an open block, the limit is 0.
    frame_start: usize,
    block_limit: usize,
    /// The closed frames in `page`.
    frames: Vec<Frame>,
    /// Finished segments, and last the open one.
    segments: Vec<Segment>,
    records: u64,
    spill_file: Option<(Arc<File>, u64)>,
    spilled_records: u64,
    spilled_bytes: u64,
}

struct Frame {
    segment: usize,
    range: Range<usize>,
    records: u64,
}

/// Keeps memory charged to the budget for as long as any block in it is in use.
struct Retained<T>(T, #[expect(dead_code, reason = "held for its drop")] Reservation);

impl<T: AsRef<[u8]>> AsRef<[u8]> for Retained<T> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

impl SegmentWriter {
    /// A writer with an empty open segment.
    pub fn new(store: &Arc<Store>) -> Result<Self> {
        Ok(Self {
            store: Arc::clone(store),
            page: map_memory(store.page_bytes())?,
            used: 0,
            frame_start: 0,
            block_limit: 0,
            frames: Vec::new(),
            segments: vec![Segment::default()],
            records: 0,
            spill_file: None,
            spilled_records: 0,
            spilled_bytes: 0,
        })
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// The records and the bytes that went to disk since the last call.
    pub fn take_spilled(&mut self) -> (u64, u64) {
        (std::mem::take(&mut self.spilled_records), std::mem::take(&mut self.spilled_bytes))
    }

    /// Adds a record. `repeats_key` says that the one before it has the same bytes as its key.
    #[inline(always)]
    pub(crate) fn push(&mut self, key: Field<'_>, value: Field<'_>, mut repeats_key: bool) -> Result<()> {
        let key_bytes = if repeats_key { 0 } else { key.len() };
        if self.used + key_bytes + value.len() + record::OVERHEAD > self.block_limit {
            // Each block starts with a key, so that it can be read alone.
            self.open_block(key.len() + value.len() + record::OVERHEAD)?;
            repeats_key = false;
        }
        self.used = record::write(&mut self.page, self.used, (!repeats_key).then_some(key), value);
        self.records += 1;
        Ok(())
    }

    /// Adds copies of the record that has just been pushed.
    #[inline(always)]
    pub(crate) fn push_copies(&mut self, copies: usize) {
        if copies > 0 {
            self.used = record::write_copies(&mut self.page, self.used, copies);
            self.records += copies as u64;
        }
    }

    /// Adds a whole block, which `fill` writes and whose records it counts.
    pub(crate) fn push_block(&mut self, length: usize, fill: impl FnOnce(&mut [u8]) -> Result<u64>) -> Result<()> {
        self.open_block(length)?;
        self.records = fill(&mut self.page[self.used..self.used + length])?;
        self.used += length;
        self.close_block();
        Ok(())
    }

    /// Ends the open segment and starts another.
    pub(crate) fn end_segment(&mut self) {
        self.close_block();
        self.segments.push(Segment::default());
    }

    /// The segments ended since the last call, in order.
    pub(crate) fn take_segments(&mut self) -> Result<Vec<Segment>> {
        self.flush_page()?;
        self.segments.pop();
        // With many reducers, most segments have one extent, and spare capacity would outweigh their data.
        self.segments.iter_mut().for_each(|segment| segment.extents.shrink_to_fit());
        Ok(std::mem::replace(&mut self.segments, vec![Segment::default()]))
    }

    #[cold]
    fn open_block(&mut self, least_bytes: usize) -> Result<()> {
        self.close_block();
        let least_frame = FRAME_HEADER + least_bytes;
        if self.used + least_frame > self.page.len() {
            self.flush_page()?;
            if least_frame > self.page.len() {
                self.page = huge_page(least_frame)?;
            }
        }
        self.frame_start = self.used;
        self.block_limit = (self.used + least_frame.max(self.store.block_bytes())).min(self.page.len());
        self.used += FRAME_HEADER;
        Ok(())
    }

    fn close_block(&mut self) {
        if std::mem::take(&mut self.block_limit) != 0 {
            let (segment, records) = (self.segments.len() - 1, std::mem::take(&mut self.records));
            self.frames.push(Frame { segment, range: self.frame_start..self.used, records });
        }
    }

    fn flush_page(&mut self) -> Result<()> {
        let used = std::mem::take(&mut self.used);
        if used == 0 {
            return Ok(());
        }
        let page_bytes = self.store.page_bytes();
        let is_worth_keeping = used > self.page.len() / 8 * 7;
        match self.store.reserve(if is_worth_keeping { self.page.len() } else { used }) {
            Some(room) if is_worth_keeping => {
                let page = std::mem::replace(&mut self.page, huge_page(page_bytes)?);
                self.index_in_memory(Bytes::from_owner(Retained(page, room)));
            }
            Some(room) => self.index_in_memory(Bytes::from_owner(Retained(self.page[..used].to_vec(), room))),
            None => self.spill(used)?,
        }
        if self.page.len() > page_bytes {
            self.page = huge_page(page_bytes)?;
        }
        Ok(())
    }

    fn index_in_memory(&mut self, page: Bytes) {
        for frame in self.frames.drain(..) {
            let place = Place::Memory(page.slice(frame.range.clone()));
            frame.add_to(&mut self.segments).extents.push(Extent { first_key: frame.first_key(&page), place });
        }
    }

    fn spill(&mut self, used: usize) -> Result<()> {
        for Frame { range, .. } in &self.frames {
            let (header, block) = self.page[range.clone()].split_at_mut(FRAME_HEADER);
            header.copy_from_slice(&frame_header(block));
        }
        // Both grow with the data, so that the number of index entries and of open files grows only as its logarithm.
        let total = self.store.add_spilled(used);
        let (extent_bytes, file_bytes) = (total as usize >> 16, (total / 8).max(256 << 20));

        let (file, offset) = match self.spill_file.take() {
            Some((file, length)) if length < file_bytes => (file, length),
            _ => (Arc::new(self.store.create_spill_file()?), 0),
        };
        file.write_all_at(&self.page[..used], offset).at("write a spill file in", self.store.scratch())?;
        for frame in self.frames.drain(..) {
            let (offset, length) = (offset + frame.range.start as u64, frame.range.len());
            let segment = frame.add_to(&mut self.segments);
            segment.largest_spilled_block = segment.largest_spilled_block.max(length);
            self.spilled_records += frame.records;
            match segment.extents.last_mut().map(|extent| &mut extent.place) {
                Some(Place::Disk(last))
                    if last.length < extent_bytes
                        && Arc::ptr_eq(&last.file, &file)
                        && last.offset + last.length as u64 == offset =>
                {
                    last.length += length;
                }
                _ => {
                    let (file, first_block_length) = (Arc::clone(&file), length - FRAME_HEADER);
                    let place = Place::Disk(SpilledBlocks { file, offset, length, first_block_length });
                    segment.extents.push(Extent { first_key: frame.first_key(&self.page), place });
                }
            }
        }
        self.spilled_bytes += used as u64;
        self.spill_file = Some((file, offset + used as u64));
        Ok(())
    }
}

impl Frame {
    fn add_to<'a>(&self, segments: &'a mut [Segment]) -> &'a mut Segment {
        let segment = &mut segments[self.segment];
        segment.records += self.records;
        segment.bytes += self.range.len() as u64;
        segment
    }

    fn first_key(&self, page: &[u8]) -> Box<[u8]> {
        let key = Header::read(page, self.range.start + FRAME_HEADER).key(page).bytes();
        key[..key.len().min(INDEXED_KEY_BYTES)].into()
    }
}

/// A writer's first page is an ordinary one, because a tiny job would spend longer clearing a huge page than running.
fn huge_page(bytes: usize) -> Result<MmapMut> {
    let mut page = map_memory(bytes)?;
    prefer_huge_pages(&mut page);
    Ok(page)
}
