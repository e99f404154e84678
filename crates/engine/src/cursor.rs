//! Reads one segment, or a range of its keys, record by record.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use mapmill_job::Result;

use crate::Field;
use crate::hardware::prefetch;
use crate::record::Header;
use crate::segment::{Extent, FRAME_HEADER, Place};

/// A segment's frames in order. Each is let go as it is passed, which frees it unless someone holds the segment.
pub(crate) struct Frames(pub VecDeque<Extent>);

impl Frames {
    /// The next frame, in the memory of `old` if it comes from disk.
    pub fn next(&mut self, old: Bytes) -> Result<Option<Bytes>> {
        let (frame, is_used_up) = match self.0.front_mut().map(|extent| &mut extent.place) {
            None => return Ok(None),
            Some(Place::Memory(frame)) => (std::mem::take(frame), true),
            Some(Place::Disk(blocks)) => (blocks.pop(old)?, blocks.length == 0),
        };
        if is_used_up {
            self.0.pop_front();
        }
        Ok(Some(frame))
    }
}

/// The keys from `low` up to but not including `high`, in byte order.
#[derive(Clone, Default)]
pub(crate) struct KeyRange {
    pub low: Option<Arc<[u8]>>,
    pub high: Option<Arc<[u8]>>,
}

/// What [`Cursor::step`] found.
pub(crate) enum Step {
    /// A record with the key of the one before.
    SameKey,
    /// A record with a key of its own. The key before it is at this offset and length in [`Cursor::frame`].
    NewKey(usize, usize),
    /// The end of the block: call [`Cursor::next_block`].
    EndOfBlock,
}

pub(crate) struct Cursor {
    pub frame: Bytes,
    key_start: usize,
    key_length: usize,
    value_start: usize,
    value_end: usize,
    /// How many more times the current record occurs, as far as has been read.
    pub copies: usize,
    /// Where the next record starts.
    position: usize,
    /// The end of this block's records that are in range.
    end: usize,
    frames: Frames,
    range: KeyRange,
}

impl Cursor {
    /// A cursor before its first block.
    pub fn new(extents: Vec<Extent>, range: KeyRange) -> Self {
        let frames = Frames(extents.into());
        Self {
            frame: Bytes::new(),
            key_start: 0,
            key_length: 0,
            value_start: 0,
            value_end: 0,
            copies: 0,
            position: 0,
            end: 0,
            frames,
            range,
        }
    }

    #[inline(always)]
    pub fn key(&self) -> Field<'_> {
        Field::within(&self.frame, self.key_start, self.key_length)
    }

    #[inline(always)]
    pub fn value(&self) -> Field<'_> {
        Field::within(&self.frame, self.value_start, self.value_end - self.value_start)
    }

    /// Moves to the next record of this block.
    #[inline(always)]
    pub fn step(&mut self) -> Step {
        if self.copies > 0 {
            self.copies -= 1;
            return Step::SameKey;
        }
        if self.position >= self.end {
            return Step::EndOfBlock;
        }
        let header = Header::read(&self.frame, self.position);
        self.position = header.end();
        if header.copies() > 0 {
            self.copies = header.copies() - 1;
            return Step::SameKey;
        }
        (self.value_start, self.value_end) = (header.body + header.key_length(), self.position);
        if !header.has_key() {
            return Step::SameKey;
        }
        // A merge reads more streams at once than the processor can follow.
        prefetch(&self.frame, self.position + 128);
        prefetch(&self.frame, self.position + 192);
        let previous = Step::NewKey(self.key_start, self.key_length);
        (self.key_start, self.key_length) = (header.body, header.key_length());
        previous
    }

    /// Reads how often the current record is repeated, if that comes next.
    #[inline(always)]
    pub fn look_for_copies(&mut self) {
        if self.copies == 0 && self.position < self.end && self.frame[self.position] == 0 {
            let header = Header::read(&self.frame, self.position);
            self.copies = header.copies();
            self.position = if self.copies > 0 { header.end() } else { self.position };
        }
    }

    /// Moves to the first record of the next block that has one in range, or gives `false`.
    pub fn next_block(&mut self) -> Result<bool> {
        while let Some(frame) = self.frames.next(std::mem::take(&mut self.frame))? {
            (self.position, self.end) = (FRAME_HEADER, frame.len());
            if let Some(low) = &self.range.low {
                self.position = first_key_from(&frame, self.position, low);
            }
            if self.position == self.end {
                self.frame = frame;
                continue;
            }
            self.range.low = None;
            // The extents were chosen by their first keys, so only the last can reach past the range.
            if let Some(high) = self.range.high.as_ref().filter(|_| self.is_in_last_extent()) {
                self.end = first_key_from(&frame, self.position, high);
                if self.end < frame.len() {
                    self.frames.0.clear();
                }
            }
            self.frame = frame;
            return Ok(!matches!(self.step(), Step::EndOfBlock));
        }
        Ok(false)
    }

    /// Errs towards `true`: when one extent is left, the block may have come from the one before.
    fn is_in_last_extent(&self) -> bool {
        self.frames.0.len() <= 1 && self.frames.0.front().is_none_or(|last| matches!(last.place, Place::Disk(_)))
    }
}

/// The offset of the first record from `position` whose key is not below `bound`, or the end of the frame.
fn first_key_from(frame: &[u8], mut position: usize, bound: &[u8]) -> usize {
    while position < frame.len() {
        let header = Header::read(frame, position);
        if header.has_key() && *header.key(frame) >= *bound {
            break;
        }
        position = header.end();
    }
    position
}
