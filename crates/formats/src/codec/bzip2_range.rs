//! The lines of a range of a bzip2 file.
//!
//! Blocks start at any bit, with a mark that can be searched for, and each can be unpacked alone. A range owns the
//! blocks whose mark starts in it. As with plain text, it leaves its first line to the range before, and finishes its
//! last from the blocks after.

use std::io::{self, BufRead, BufReader, Read};

use mapmill_job::LineEnds;

const BLOCK_MARK: u64 = 0x3141_5926_5359;
pub(super) const END_MARK: u64 = 0x1772_4538_5090;
pub(super) const MARK_BITS: u64 = 48;
pub(super) const CHECKSUM_BITS: u64 = 32;
pub(super) const HEADER: &[u8] = b"BZh9";
/// No block is larger, so a longer wait for a mark means damage.
const LARGEST_BLOCK: usize = 4 << 20;

/// Finds marks in a stream, and keeps its bytes from the last one that was taken.
struct Marks<R> {
    source: BufReader<R>,
    bytes: Vec<u8>,
    /// Where `bytes` start in the file.
    offset: u64,
    recent: u64,
}

impl<R: Read> Marks<R> {
    /// The next mark, and its bit in the file.
    fn next(&mut self) -> io::Result<Option<(u64, u64)>> {
        loop {
            let available = self.source.fill_buf()?;
            if available.is_empty() || self.bytes.len() > LARGEST_BLOCK {
                return Ok(None);
            }
            let mut found = None;
            let count = available.iter().position(|&byte| {
                self.recent = self.recent << 8 | u64::from(byte);
                let candidates = (0..8).map(|shift| (self.recent >> shift & ((1 << MARK_BITS) - 1), shift));
                found = candidates.into_iter().find(|(mark, _)| matches!(*mark, BLOCK_MARK | END_MARK));
                found.is_some()
            });
            let count = count.map_or(available.len(), |last| last + 1);
            self.bytes.extend_from_slice(&available[..count]);
            self.source.consume(count);
            let end = (self.offset + self.bytes.len() as u64) * 8;
            // Both marks start with a zero, which is also what stands for the bits before the range.
            if let Some((mark, shift)) = found.filter(|(_, shift)| end >= self.offset * 8 + shift + MARK_BITS) {
                return Ok(Some((mark, end - shift - MARK_BITS)));
            }
        }
    }

    fn forget_before(&mut self, bit: u64) {
        self.bytes.drain(..(bit / 8 - self.offset) as usize);
        self.offset = bit / 8;
    }

    /// Unpacks the block between two bits, by making a whole stream of it.
    fn unpack(&self, start: u64, end: u64, plain: &mut Vec<u8>) -> io::Result<()> {
        let (shift, bits) = (start % 8, end - start);
        let aligned = self.bytes.windows(2).map(|pair| (u16::from_be_bytes([pair[0], pair[1]]) << shift >> 8) as u8);
        let mut stream: Vec<u8> = HEADER.iter().copied().chain(aligned.take(bits as usize / 8 + 1)).collect();
        let checksum = stream.get(10..14).ok_or_else(damaged)?.iter().fold(0, |sum, &byte| sum << 8 | u128::from(byte));
        let (last, kept) = (stream.pop().ok_or_else(damaged)?, bits % 8);
        let ending = (u128::from(last) >> (8 - kept) << MARK_BITS | u128::from(END_MARK)) << CHECKSUM_BITS | checksum;
        stream.extend_from_slice(&(ending << (128 - kept - MARK_BITS - CHECKSUM_BITS)).to_be_bytes()[..11]);
        plain.clear();
        bzip2::bufread::BzDecoder::new(&stream[..]).read_to_end(plain).map(drop)
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its bzip2 data is damaged or cut off")
}

pub(crate) struct Bzip2Range<R> {
    marks: Marks<R>,
    next_mark: Option<(u64, u64)>,
    end: u64,
    line_ends: LineEnds,
    plain: Vec<u8>,
    unread: std::ops::Range<usize>,
    is_in_first_line: bool,
    /// The last line end was a CR at the end of a block, so an LF next belongs to it.
    after_cr: bool,
    is_done: bool,
}

impl<R: Read> Bzip2Range<R> {
    /// `source` gives the file from the start of `range` to its end.
    pub fn new(source: R, range: std::ops::Range<u64>, line_ends: LineEnds) -> io::Result<Self> {
        let mut marks = Marks { source: BufReader::new(source), bytes: Vec::new(), offset: range.start, recent: 0 };
        let (header_bytes, mut next_mark) = (HEADER.len() as u64, marks.next()?);
        let is_first_mark = next_mark.is_some_and(|(_, bit)| bit == header_bytes * 8);
        if range.start == 0 && !is_first_mark {
            return Err(damaged());
        }
        // The first block is always the first range's.
        if range.start > 0 && is_first_mark {
            next_mark = marks.next()?;
        }
        let (end, is_in_first_line) = (range.end.max(header_bytes + 1), range.start > 0);
        Ok(Self {
            marks,
            next_mark,
            end,
            line_ends,
            plain: Vec::new(),
            unread: 0..0,
            is_in_first_line,
            after_cr: false,
            is_done: false,
        })
    }

    /// Moves past the next mark, and leaves the bytes after it, if any, in `plain`.
    fn next_block(&mut self, (mark, start): (u64, u64)) -> io::Result<()> {
        self.marks.forget_before(start);
        self.next_mark = self.marks.next()?;
        if mark == END_MARK {
            // Only another stream may follow. Otherwise a block whose mark is damaged would be passed over.
            let stream_end = (start + MARK_BITS + CHECKSUM_BITS).next_multiple_of(8);
            let is_sound = match self.next_mark {
                Some((_, next)) => next == stream_end + HEADER.len() as u64 * 8,
                None => (self.marks.offset + self.marks.bytes.len() as u64) * 8 == stream_end,
            };
            self.plain.clear();
            return if is_sound { Ok(()) } else { Err(damaged()) };
        }
        // Once in 2^47 bits, a mark turns up by chance inside a block.
        self.marks.unpack(start, self.next_mark.ok_or_else(damaged)?.1, &mut self.plain).or_else(|_| {
            self.next_mark = self.marks.next()?;
            self.marks.unpack(start, self.next_mark.ok_or_else(damaged)?.1, &mut self.plain).map_err(|_| damaged())
        })
    }

    /// The offset in the block just past its first line end.
    fn after_first_line(&mut self) -> Option<usize> {
        if std::mem::take(&mut self.after_cr) {
            return Some(usize::from(self.plain[0] == b'\n'));
        }
        let cr = if self.line_ends == LineEnds::Any { b'\r' } else { b'\n' };
        let end = memchr::memchr2(b'\n', cr, &self.plain)?;
        self.after_cr = self.plain[end..] == *b"\r";
        (!self.after_cr).then(|| end + 1 + usize::from(self.plain[end..].starts_with(b"\r\n")))
    }
}

impl<R: Read> Read for Bzip2Range<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let Some(mark) = self.next_mark.filter(|_| !self.is_done) else { return Ok(0) };
            let is_own = mark.1 / 8 < self.end;
            if !is_own && self.is_in_first_line && !self.after_cr {
                return Ok(0);
            }
            self.next_block(mark)?;
            self.unread = 0..self.plain.len();
            if self.is_in_first_line && !self.plain.is_empty() {
                let after = self.after_first_line();
                (self.unread.start, self.is_in_first_line) = (after.unwrap_or(self.plain.len()), after.is_none());
            }
            if !is_own && !self.plain.is_empty() {
                let after = self.after_first_line();
                (self.unread.end, self.is_done) = (after.unwrap_or(self.plain.len()), after.is_some());
            }
        }
        (&self.plain[self.unread.clone()]).read(buffer).inspect(|count| self.unread.start += count)
    }
}
