//! Makes one member of chunks that were compressed apart: some readers stop after a file's first member.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use mapmill_job::Compression;

use super::Packer;
use super::bzip2_range::{CHECKSUM_BITS, END_MARK, HEADER, MARK_BITS};

/// RFC 1952, with no name and no time.
const GZIP_HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\xff";
/// RFC 1950.
const ZLIB_HEADER: &[u8] = b"\x78\x9c";
/// RFC 1951: an empty block that is marked as the last.
const END_OF_DEFLATE: &[u8] = b"\x03\0";

/// The size of every chunk but the last.
pub(super) fn chunk_bytes(codec: Compression) -> usize {
    // It must make one block of under 900,000 bytes, even if bzip2's first step makes it a quarter longer.
    if codec == Compression::Bzip2 { 719_000 } else { 1 << 20 }
}

pub(super) fn pack_chunk(codec: Compression, plain: &[u8]) -> io::Result<Vec<u8>> {
    if !matches!(codec, Compression::Gzip | Compression::Deflate) {
        return Packer::default().pack(codec, plain);
    }
    // A flush ends on a whole byte, without ending the stream.
    let mut encoder = DeflateEncoder::new(Vec::new(), Default::default());
    encoder.write_all(plain).and_then(|()| encoder.flush_finish())
}

/// What the end of a member will need.
pub(super) enum Joiner {
    Gzip(flate2::Crc),
    Deflate { adler: u32 },
    Bzip2 { checksum: u32, bits: Bits },
    Blocks,
}

impl Joiner {
    pub fn begin(codec: Compression, out: &mut Vec<u8>) -> Self {
        let (header, joiner) = match codec {
            Compression::Gzip => (GZIP_HEADER, Self::Gzip(flate2::Crc::new())),
            Compression::Deflate => (ZLIB_HEADER, Self::Deflate { adler: 1 }),
            Compression::Bzip2 => (HEADER, Self::Bzip2 { checksum: 0, bits: Bits::default() }),
            _ => (&[][..], Self::Blocks),
        };
        out.extend_from_slice(header);
        joiner
    }

    pub fn append(&mut self, plain: &[u8], packed: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Gzip(crc) => crc.update(plain),
            Self::Deflate { adler } => *adler = zlib_rs::adler32::adler32(*adler, plain),
            Self::Bzip2 { checksum, bits } => {
                let (block_bits, block_checksum) = only_block(packed);
                *checksum = checksum.rotate_left(1) ^ block_checksum;
                return bits.append(&packed[HEADER.len()..], block_bits, out);
            }
            Self::Blocks => {}
        }
        out.extend_from_slice(packed);
    }

    pub fn end(self, out: &mut Vec<u8>) {
        match self {
            Self::Gzip(crc) => {
                out.extend([END_OF_DEFLATE, &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat())
            }
            Self::Deflate { adler } => out.extend([END_OF_DEFLATE, &adler.to_be_bytes()].concat()),
            Self::Bzip2 { checksum, mut bits } => {
                let ending = [&END_MARK.to_be_bytes()[2..], &checksum.to_be_bytes(), &[0]].concat();
                bits.append(&ending, MARK_BITS + CHECKSUM_BITS + 7, out);
            }
            Self::Blocks => {}
        }
    }
}

/// The length in bits and the checksum of the block of a bzip2 stream that has one.
fn only_block(stream: &[u8]) -> (u64, u32) {
    let checksum =
        u32::from_be_bytes(*stream[HEADER.len() + MARK_BITS as usize / 8..].first_chunk().expect("it has a block"));
    let (ending, ending_bits) =
        (u128::from(END_MARK) << CHECKSUM_BITS | u128::from(checksum), MARK_BITS + CHECKSUM_BITS);
    let tail = u128::from_be_bytes(*stream.last_chunk().expect("it has a block"));
    let padding = (0..8).find(|padding| tail >> padding & ((1 << ending_bits) - 1) == ending);
    let padding = padding.expect("a stream of one block ends with that block's checksum");
    ((stream.len() - HEADER.len()) as u64 * 8 - ending_bits - padding, checksum)
}

/// The bits that do not fill a byte yet.
#[derive(Default)]
pub(super) struct Bits {
    held: u32,
    count: u64,
}

impl Bits {
    /// Appends the first `length` bits of `bytes`.
    fn append(&mut self, bytes: &[u8], length: u64, out: &mut Vec<u8>) {
        for (start, &byte) in (0..length).step_by(8).zip(bytes) {
            let taken = (length - start).min(8);
            (self.held, self.count) = (self.held << taken | u32::from(byte) >> (8 - taken), self.count + taken);
            if self.count >= 8 {
                self.count -= 8;
                out.push((self.held >> self.count) as u8);
            }
        }
    }
}
