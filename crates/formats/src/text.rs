//! Reads the lines of one split.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mapmill_job::{Error, FileSplit, FileVersion, IoContext, LineEnds, Result};
use mapmill_storage::{FileSystem, OpenFile};

use crate::LineBuffer;
use crate::decode;

/// The number of lines in a chunk.
pub fn count_lines(lines: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', lines).count() as u64
}

/// Gives a split's lines in chunks, each line ended by one LF.
pub struct TextSplitReader {
    text: Box<dyn Read + Send>,
    buffer: LineBuffer,
    name: String,
    bytes_read: Arc<AtomicU64>,
    bytes_total: u64,
}

impl TextSplitReader {
    /// Opens a split. As in Hadoop's `LineRecordReader`, it owns the lines that start after its first byte, up to
    /// and including one that starts just past its last.
    pub fn open(files: &dyn FileSystem, split: &FileSplit) -> Result<Self> {
        let (text, bytes_read, bytes_total) = open(files, split).cannot(|| format!("read {}", split.name()))?;
        Ok(Self { text, buffer: LineBuffer::new(split.line_ends), name: split.name(), bytes_read, bytes_total })
    }

    /// The next chunk, which may be empty, or `None` after the last.
    pub fn next_lines(&mut self) -> Result<Option<&[u8]>> {
        let space = self.buffer.space().map_err(|error| Error::Input(format!("in {}, {error}", self.name)))?;
        let count = self.text.read(space).cannot(|| format!("read {}", self.name))?;
        let lines = self.buffer.lines(count);
        Ok((count > 0 || !lines.is_empty()).then_some(lines))
    }

    /// How many bytes of the file have been read.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }

    /// How many bytes of the file will be read in all.
    pub fn bytes_total(&self) -> u64 {
        self.bytes_total
    }
}

fn open(files: &dyn FileSystem, split: &FileSplit) -> io::Result<(Box<dyn Read + Send>, Arc<AtomicU64>, u64)> {
    let mut file = files.open(&split.path)?;
    let then = split.version;
    check_unchanged(&*file, then, split.tail_checksum)?;
    let after_line = |offset| after_line_at(&*file, offset..then.bytes, split.line_ends);
    let end = split.start + split.length;
    // Looking no further than the split's end keeps many splits inside one huge line from each scanning all of it.
    let start = match split.start {
        0 => Some(0),
        start => after_line_at(&*file, start..end, split.line_ends)?,
    };
    let body = match start {
        Some(start) => start..after_line(end)?.unwrap_or(then.bytes).max(start),
        None => 0..0,
    };
    let header_end = if split.repeat_header && split.start > 0 { after_line(0)?.unwrap_or(then.bytes) } else { 0 };

    file.limit_read_ahead(body.end);
    let bytes_total = header_end + body.end - body.start;
    let ranges = Ranges::new(file, then, split.tail_checksum, 0..header_end, body);
    let bytes_read = Arc::clone(&ranges.bytes_read);
    let text: Box<dyn Read + Send> = if bytes_total > 0 && (split.start == 0 || header_end > 0) {
        decode::open_text(ranges, split.compression)?
    } else {
        Box::new(ranges)
    };
    Ok((text, bytes_read, bytes_total))
}

fn changed() -> io::Error {
    io::Error::other("it changed after the job was submitted")
}

/// The offset just past the first line end that begins in `range`.
fn after_line_at(file: &dyn OpenFile, range: Range<u64>, line_ends: LineEnds) -> io::Result<Option<u64>> {
    let mut window = [0; 4096];
    let mut offset = range.start;
    while offset < range.end {
        let length = (range.end - offset).min(window.len() as u64) as usize;
        let count = file.read_at(&mut window[..length], offset)?;
        let found = match line_ends {
            _ if count == 0 => return Err(changed()),
            LineEnds::Any => memchr::memchr2(b'\n', b'\r', &window[..count]),
            _ => memchr::memchr(b'\n', &window[..count]),
        };
        if let Some(found) = found {
            let (after, mut next) = (offset + found as u64 + 1, [0]);
            let is_cr_lf = window[found] == b'\r' && file.read_at(&mut next, after)? == 1 && next == *b"\n";
            return Ok(Some(after + u64::from(is_cr_lf)));
        }
        offset += count as u64;
    }
    Ok(None)
}

/// Two ranges of a file, read one after the other.
pub(crate) struct Ranges {
    file: Box<dyn OpenFile>,
    version: FileVersion,
    tail_checksum: u32,
    current: Range<u64>,
    next: Range<u64>,
    bytes_read: Arc<AtomicU64>,
}

impl Ranges {
    pub fn new(
        file: Box<dyn OpenFile>,
        version: FileVersion,
        tail_checksum: u32,
        first: Range<u64>,
        second: Range<u64>,
    ) -> Self {
        Self { file, version, tail_checksum, current: first, next: second, bytes_read: Arc::default() }
    }
}

impl Read for Ranges {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            self.current = std::mem::take(&mut self.next);
        }
        let length = (self.current.end - self.current.start).min(buffer.len() as u64) as usize;
        if length == 0 {
            return check_unchanged(&*self.file, self.version, self.tail_checksum).map(|()| 0);
        }
        let count = self.file.read_at(&mut buffer[..length], self.current.start)?;
        self.current.start += count as u64;
        self.bytes_read.fetch_add(count as u64, Relaxed);
        if count == 0 { Err(changed()) } else { Ok(count) }
    }
}

/// A log that has only grown is read up to its size at submission.
fn check_unchanged(file: &dyn OpenFile, then: FileVersion, tail_then: u32) -> io::Result<()> {
    let now = file.version()?;
    let has_grown = now.identity == then.identity && now.bytes > then.bytes;
    if now == then || (has_grown && tail_checksum(file, then.bytes)? == tail_then) { Ok(()) } else { Err(changed()) }
}

/// The checksum of the bytes just before `end`.
pub(crate) fn tail_checksum(file: &dyn OpenFile, end: u64) -> io::Result<u32> {
    let mut tail = [0; 4096];
    let length = end.min(tail.len() as u64);
    let count = file.read_at(&mut tail[..length as usize], end - length)?;
    Ok(crc32fast::hash(&tail[..count]))
}
