//! Sorted records of one partition, in memory or on disk.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use mapmill_job::{Error, IoContext, Result};

/// An index entry keeps this much of a key.
pub(crate) const INDEXED_KEY_BYTES: usize = 128;

/// An immutable sorted sequence of records. A clone shares the data, which is freed with the last one.
#[derive(Clone, Default)]
pub struct Segment {
    pub(crate) extents: Vec<Extent>,
    pub(crate) records: u64,
    pub(crate) bytes: u64,
    /// The memory that a reader needs: nothing for blocks that are in memory already.
    pub(crate) largest_spilled_block: usize,
}

impl Segment {
    /// The number of records.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The size as stored.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

/// One entry of a segment's sparse index: a block, or on disk several adjacent ones.
#[derive(Clone)]
pub(crate) struct Extent {
    /// Cut to [`INDEXED_KEY_BYTES`].
    pub first_key: Box<[u8]>,
    pub place: Place,
}

#[derive(Clone)]
pub(crate) enum Place {
    /// A frame whose header is not filled in.
    Memory(Bytes),
    Disk(SpilledBlocks),
}

impl Extent {
    pub fn bytes(&self) -> usize {
        match &self.place {
            Place::Memory(frame) => frame.len(),
            Place::Disk(blocks) => blocks.length,
        }
    }
}

/// A frame is a block after a header: its length and its CRC-32, both little-endian.
pub(crate) const FRAME_HEADER: usize = 8;

pub(crate) fn frame_header(block: &[u8]) -> [u8; FRAME_HEADER] {
    (block.len() as u64 | u64::from(crc32fast::hash(block)) << 32).to_le_bytes()
}

pub(crate) fn framed_length(header: &[u8]) -> usize {
    u32::from_le_bytes(*header.first_chunk().expect("a whole frame header")) as usize
}

/// Adjacent frames in a spill file.
#[derive(Clone)]
pub(crate) struct SpilledBlocks {
    pub file: Arc<File>,
    pub offset: u64,
    pub length: usize,
    pub first_block_length: usize,
}

impl SpilledBlocks {
    /// Takes the first frame off, checked, reusing the memory of `old` if nothing else holds it.
    pub fn pop(&mut self, old: Bytes) -> Result<Bytes> {
        let frame = FRAME_HEADER + self.first_block_length;
        // The next frame's header comes along, so that each block costs one read.
        let wanted = (frame + FRAME_HEADER).min(self.length);
        let mut buffer = old.try_into_mut().unwrap_or_default();
        buffer.resize(wanted, 0);
        self.file.read_exact_at(&mut buffer, self.offset).cannot(|| "read a spill file".into())?;
        let damaged = || Error::Damaged("a spill file".into());
        if buffer[..FRAME_HEADER] != frame_header(buffer.get(FRAME_HEADER..frame).ok_or_else(damaged)?) {
            return Err(damaged());
        }
        (self.offset, self.length) = (self.offset + frame as u64, self.length - frame);
        if self.length > 0 {
            self.first_block_length = framed_length(&buffer[frame..]);
        }
        buffer.truncate(frame);
        Ok(buffer.freeze())
    }
}
