//! A segment as a stream of bytes, for the way from one process to another.
//!
//! The stream is the segment's frames, each with its checksum, and then a frame with no block.

use std::io::{Read, Write};

use bytes::Bytes;
use mapmill_job::{Error, IoContext, MAX_RECORD_BYTES, Result};

use crate::cursor::Frames;
use crate::record::Header;
use crate::segment::{FRAME_HEADER, frame_header, framed_length};
use crate::{Segment, SegmentWriter};

/// Unlike the header of an empty block, this is not all zeros, which is what a damaged file tends to hold.
const END: [u8; FRAME_HEADER] = *b"\0\0\0\0END.";

/// Writes a segment, and gives the number of bytes. `name` says where to.
pub fn export_segment(segment: Segment, out: &mut dyn Write, name: &str) -> Result<u64> {
    let mut write = |bytes: &[u8]| out.write_all(bytes).cannot(|| format!("write {name}"));
    let (mut frames, mut frame) = (Frames(segment.extents.into()), Bytes::new());
    while let Some(next) = frames.next(frame)? {
        frame = next;
        write(&frame_header(&frame[FRAME_HEADER..]))?;
        write(&frame[FRAME_HEADER..])?;
    }
    write(&END).map(|()| segment.bytes + END.len() as u64)
}

/// Reads and checks a segment, and keeps it in memory or scratch. It took `bytes` to export, so a damaged length
/// cannot ask for more. `name` says where from.
pub fn import_segment(source: &mut dyn Read, bytes: u64, writer: &mut SegmentWriter, name: &str) -> Result<Segment> {
    let mut read = |bytes: &mut [u8]| source.read_exact(bytes).cannot(|| format!("read {name}"));
    loop {
        let mut header = [0; FRAME_HEADER];
        read(&mut header)?;
        if header == END {
            writer.end_segment();
            return Ok(writer.take_segments()?.remove(0));
        }
        let length = framed_length(&header);
        if !(1..(2 * MAX_RECORD_BYTES).min(bytes as usize)).contains(&length) {
            return Err(Error::Damaged(name.into()));
        }
        writer.push_block(length, |block| {
            read(block)?;
            if frame_header(block) == header { Ok(count_records(block)) } else { Err(Error::Damaged(name.into())) }
        })?;
    }
}

fn count_records(block: &[u8]) -> u64 {
    let next = |&start: &usize| Some(Header::read(block, start).end()).filter(|&end| end < block.len());
    std::iter::successors(Some(0), next).map(|start| Header::read(block, start).copies().max(1) as u64).sum()
}
