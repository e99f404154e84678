//! Turns a stream of bytes into chunks of whole lines, each ended by one LF.

use mapmill_job::{Error, LineEnds, MAX_RECORD_BYTES, Result};
use memchr::{memchr, memrchr, memrchr2};

/// Small enough to stay in the second-level cache between the read and its use.
const CHUNK_BYTES: usize = 256 << 10;
/// Most of the time of a tiny task, or of a sample, would go to zeroing a full chunk.
const FIRST_CHUNK_BYTES: usize = 4 << 10;

/// Takes bytes as they come, and gives back the lines that they complete.
pub struct LineBuffer {
    line_ends: LineEnds,
    bytes: Vec<u8>,
    /// `bytes[taken..filled]` is the unfinished line.
    taken: usize,
    filled: usize,
    /// The last byte ended a line as a CR, so an LF next is part of the same line end.
    after_cr: bool,
}

impl LineBuffer {
    /// An empty buffer.
    pub fn new(line_ends: LineEnds) -> Self {
        Self { line_ends, bytes: Vec::new(), taken: 0, filled: 0, after_cr: false }
    }

    /// Room for the next read, which [`Self::lines`] then takes.
    pub fn space(&mut self) -> Result<&mut [u8]> {
        let was_full = self.filled == self.bytes.len();
        if self.taken > 0 {
            self.bytes.copy_within(self.taken..self.filled, 0);
            (self.taken, self.filled) = (0, self.filled - self.taken);
        }
        if self.filled >= MAX_RECORD_BYTES {
            return Err(Error::RecordTooLarge);
        }
        if self.filled == self.bytes.len() || was_full && self.bytes.len() < CHUNK_BYTES {
            self.bytes.resize((self.bytes.len() * 2).max(FIRST_CHUNK_BYTES), 0);
        }
        let end = self.bytes.len().min(self.filled + CHUNK_BYTES);
        Ok(&mut self.bytes[self.filled..end])
    }

    /// The lines completed by `count` more bytes in [`Self::space`], if any. A count of 0 is the end of the stream,
    /// which completes a last line that has no line end.
    pub fn lines(&mut self, count: usize) -> &[u8] {
        let fresh = self.filled;
        self.filled += count;
        if std::mem::take(&mut self.after_cr) && self.bytes[fresh..self.filled].starts_with(b"\n") {
            self.taken += 1;
        }
        let start = self.taken;
        if count == 0 && start < self.filled {
            self.bytes[self.filled] = b'\n';
            self.filled += 1;
        }
        let unsearched = fresh.max(start);
        let last_end = match self.line_ends {
            LineEnds::Any => memrchr2(b'\n', b'\r', &self.bytes[unsearched..self.filled]),
            _ => memrchr(b'\n', &self.bytes[unsearched..self.filled]),
        };
        let Some(last_end) = last_end else { return &[] };
        self.taken = unsearched + last_end + 1;
        self.after_cr = self.bytes[self.filled - 1] == b'\r' && self.taken == self.filled;
        let lines = &mut self.bytes[start..self.taken];
        let length = if self.line_ends == LineEnds::Lf { lines.len() } else { end_with_lf(lines, self.line_ends) };
        &lines[..length]
    }
}

/// Rewrites line ends in place, and gives the new length.
fn end_with_lf(lines: &mut [u8], line_ends: LineEnds) -> usize {
    let Some(first) = memchr(b'\r', lines) else { return lines.len() };
    let (mut from, mut to) = (first, first);
    while from < lines.len() {
        if lines.get(from + 1) != Some(&b'\n') {
            lines[to] = if line_ends == LineEnds::Any { b'\n' } else { b'\r' };
            to += 1;
        }
        from += 1;
        let stretch = memchr(b'\r', &lines[from..]).unwrap_or(lines.len() - from);
        lines.copy_within(from..from + stretch, to);
        (from, to) = (from + stretch, to + stretch);
    }
    to
}
