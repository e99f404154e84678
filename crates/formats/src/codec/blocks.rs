//! Hadoop's `BlockCompressorStream`, the framing of its Snappy and LZ4.
//!
//! A block is its plain size, and then as many compressed chunks as hold that, each after its own size.

use std::io::{self, BufRead, Read};

use mapmill_job::Compression;

use crate::writable::write_with_length;

/// Within the 256 KiB that Hadoop reads a chunk into, even for data that does not shrink.
const BLOCK_BYTES: usize = 128 << 10;
/// Neither codec shrinks anything by more.
const BEST_RATIO: usize = 256;

pub(super) struct BlockReader<R> {
    source: R,
    codec: Compression,
    chunk: Vec<u8>,
    plain: Vec<u8>,
    unread: std::ops::Range<usize>,
    left_in_block: usize,
}

impl<R: BufRead> BlockReader<R> {
    pub fn new(source: R, codec: Compression) -> Self {
        Self { source, codec, chunk: Vec::new(), plain: Vec::new(), unread: 0..0, left_in_block: 0 }
    }

    fn read_size(&mut self) -> io::Result<usize> {
        let mut size = [0; 4];
        self.source.read_exact(&mut size).map(|()| u32::from_be_bytes(size) as usize)
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let size = self.read_size()?;
        self.chunk.clear();
        if (&mut self.source).take(size as u64).read_to_end(&mut self.chunk)? < size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let room = self.left_in_block.min(size * BEST_RATIO);
        self.plain.resize(room.max(self.plain.len()), 0);
        let plain = &mut self.plain[..room];
        let count = match self.codec {
            Compression::Snappy => snap::raw::Decoder::new().decompress(&self.chunk, plain).map_err(invalid)?,
            _ => lz4_flex::block::decompress_into(&self.chunk, plain).map_err(invalid)?,
        };
        (self.unread, self.left_in_block) = (0..count, self.left_in_block - count);
        Ok(())
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.left_in_block {
                0 if self.source.fill_buf()?.is_empty() => return Ok(0),
                0 => self.left_in_block = self.read_size()?,
                _ => self.next_chunk()?,
            }
        }
        (&self.plain[self.unread.clone()]).read(buffer).inspect(|count| self.unread.start += count)
    }
}

fn invalid(error: impl std::error::Error + Send + Sync + 'static) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}

pub(super) fn pack(codec: Compression, plain: &[u8]) -> io::Result<Vec<u8>> {
    // Nothing at all is still a block.
    let mut out = if plain.is_empty() { vec![0; 4] } else { Vec::new() };
    for block in plain.chunks(BLOCK_BYTES) {
        out.extend_from_slice(&(block.len() as u32).to_be_bytes());
        match codec {
            Compression::Snappy => write_with_length(&snap::raw::Encoder::new().compress_vec(block)?, &mut out),
            _ => write_with_length(&lz4_flex::block::compress(block), &mut out),
        }
    }
    Ok(out)
}
