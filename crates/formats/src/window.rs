//! The part of a stream that has been read and not yet made into records.

use std::io::{self, Read};

use mapmill_job::{Error, MAX_RECORD_BYTES};

const READ_BYTES: usize = 256 << 10;
const FIRST_READ_BYTES: usize = 4 << 10;

pub(crate) struct Window {
    source: Box<dyn Read + Send>,
    bytes: Vec<u8>,
    taken: usize,
    /// Where the untaken bytes start, in the file or in what it unpacks to.
    pub offset: u64,
    pub is_at_end: bool,
}

impl Window {
    pub fn new(source: Box<dyn Read + Send>, offset: u64) -> Self {
        Self { source, bytes: Vec::new(), taken: 0, offset, is_at_end: false }
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    pub fn take(&mut self, count: usize) -> &[u8] {
        self.taken += count;
        self.offset += count as u64;
        &self.bytes[self.taken - count..self.taken]
    }

    /// Reads more, and says whether there was any. It at least doubles what is there, so searching that again from its
    /// start after each call takes linear time in all.
    pub fn extend(&mut self) -> io::Result<bool> {
        let usual = if self.bytes.is_empty() { FIRST_READ_BYTES } else { READ_BYTES };
        self.bytes.drain(..std::mem::take(&mut self.taken));
        if self.bytes.len() >= MAX_RECORD_BYTES {
            return Err(io::Error::other(Error::RecordTooLarge));
        }
        let wanted = self.bytes.len().max(usual);
        self.bytes.reserve(wanted);
        let count = (&mut self.source).take(wanted as u64).read_to_end(&mut self.bytes)?;
        self.is_at_end = count < wanted;
        Ok(count > 0)
    }

    /// Whether there are `count` bytes, after reading as many as it takes.
    pub fn has(&mut self, count: usize) -> io::Result<bool> {
        while self.unread().len() < count && self.extend()? {}
        Ok(self.unread().len() >= count)
    }

    /// Takes `count` bytes, which must be there.
    pub fn need(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.has(count)? {
            Ok(self.take(count))
        } else {
            Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut off"))
        }
    }

    /// Reads until `search` finds something, or to the end.
    pub fn find<T>(&mut self, mut search: impl FnMut(&Self) -> Option<T>) -> io::Result<Option<T>> {
        loop {
            match search(self) {
                None if !self.is_at_end => drop(self.extend()?),
                found => return Ok(found),
            }
        }
    }

    /// Drops bytes up to the first `mark`, and says whether there is one.
    pub fn skip_to(&mut self, mark: &memchr::memmem::Finder<'_>) -> io::Result<bool> {
        loop {
            let found = mark.find(self.unread());
            self.take(found.unwrap_or(self.unread().len().saturating_sub(mark.needle().len())));
            if found.is_some() || !self.extend()? {
                return Ok(found.is_some());
            }
        }
    }
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        buffer.copy_from_slice(self.need(buffer.len())?);
        Ok(buffer.len())
    }
}
