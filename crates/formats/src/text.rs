//! Reads the lines of one split.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mapmill_job::{Compression, Error, FileSplit, FileVersion, IoContext, JobSpec, Program, Result};
use mapmill_storage::{FileSystem, Local, OpenFile};

use crate::codec::bzip2_range::Bzip2Range;
use crate::delimited::Delimiter;
use crate::window::Window;
use crate::{InputFormat, LineBuffer, SplitRule, codec, encoding};

/// The number of lines in a chunk.
pub fn count_lines(lines: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', lines).count() as u64
}

/// Gives a split's lines in chunks, each line ended by one LF.
pub struct TextSplitReader {
    text: Box<dyn Read + Send>,
    buffer: LineBuffer,
    name: String,
    meter: Meter,
}

impl TextSplitReader {
    /// Opens a split. As in Hadoop's `LineRecordReader`, it owns the lines that start after its first byte, up to
    /// and including one that starts just past its last.
    pub fn open(files: &dyn FileSystem, split: &FileSplit) -> Result<Self> {
        let opened = open_text(files, split, &Delimiter::Line(split.line_ends));
        let (text, _, meter) = opened.cannot(|| format!("read {}", split.name()))?;
        Ok(Self { text, buffer: LineBuffer::new(split.line_ends), name: split.name(), meter })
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
        self.meter.bytes_read()
    }

    /// How many bytes of the file will be read in all.
    pub fn bytes_total(&self) -> u64 {
        self.meter.bytes_total
    }
}

/// All lines of a local file, each ended by one LF, as a Rust job would get them as input.
pub fn read_whole_text(path: &Path) -> Result<Vec<u8>> {
    let (spec, mut text) = (JobSpec { whole_files: true, ..JobSpec::new(Program::NONE) }, Vec::new());
    let version = Local.open(path).and_then(|file| file.version()).at("read", path)?;
    let inputs = [crate::InputFile { path: path.into(), spooled_from: None, version, block_size: None }];
    for (split, _) in
        crate::split_files(&Local, &inputs, &spec, (InputFormat::Text, SplitRule::Blocks), &mut Default::default())?
    {
        let mut reader = TextSplitReader::open(&Local, &split)?;
        while let Some(lines) = reader.next_lines()? {
            text.extend_from_slice(lines);
        }
    }
    Ok(text)
}

/// Measures the reading of a split.
pub(crate) struct Meter {
    bytes_read: Arc<AtomicU64>,
    bytes_total: u64,
    /// The size of the byte order mark that was dropped.
    pub mark_bytes: u64,
}

impl Meter {
    /// A reader that finds the end of its split only by passing it has read some more.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed).min(self.bytes_total)
    }
}

/// A split's whole records as UTF-8, and the offset at which they start.
type Text = (Box<dyn Read + Send>, u64, Meter);

pub(crate) fn open_text(files: &dyn FileSystem, split: &FileSplit, delimiter: &Delimiter) -> io::Result<Text> {
    let (file, then) = (files.open(&split.path)?, split.version);
    check_unchanged(&*file, then, split.tail_checksum)?;
    let (end, is_whole) = (split.start + split.length, split.length == then.bytes);
    let after = |range| delimiter.after_first_in(&*file, range, then.bytes);
    let (header, body) = match split.compression {
        Compression::None if !is_whole => {
            // Looking no further than the split's end keeps many splits inside one huge line from each scanning it all.
            let body = match if split.start == 0 { Some(0) } else { after(split.start..end)? } {
                Some(start) => start..after(end..then.bytes)?.unwrap_or(then.bytes).max(start),
                None => 0..0,
            };
            let has_header = split.repeat_header && split.start > 0;
            (0..if has_header { after(0..then.bytes)?.unwrap_or(then.bytes) } else { 0 }, body)
        }
        _ => (0..0, split.start..then.bytes),
    };
    let (start, is_at_top) = (body.start, split.start == 0 || header.end > 0);
    let bytes_total = if split.compression == Compression::None { header.end + body.end - start } else { split.length };
    let ranges = Ranges::new(file, then, split.tail_checksum, header, body);
    let meter = Meter { bytes_read: Arc::clone(&ranges.bytes_read), bytes_total, mark_bytes: 0 };
    let text = match split.compression {
        Compression::Bzip2 if !is_whole => Box::new(Bzip2Range::new(ranges, split.start..end, split.line_ends)?),
        codec if bytes_total > 0 => codec::decompress(ranges, codec)?,
        _ => Box::new(ranges),
    };
    let (text, mark_bytes) = if is_at_top { encoding::to_utf8(text)? } else { (text, 0) };
    Ok((text, start + mark_bytes, Meter { mark_bytes, ..meter }))
}

pub(crate) fn into_window((text, offset, meter): Text) -> (Window, Meter) {
    (Window::new(text, offset), meter)
}

/// A range of a split's file as it is, or all of it unpacked.
pub(crate) fn open_bytes(files: &dyn FileSystem, split: &FileSplit, range: Range<u64>) -> io::Result<(Window, Meter)> {
    let (file, start) = (files.open(&split.path)?, range.start);
    check_unchanged(&*file, split.version, split.tail_checksum)?;
    let ranges = Ranges::new(file, split.version, split.tail_checksum, 0..0, range);
    let meter = Meter { bytes_read: Arc::clone(&ranges.bytes_read), bytes_total: split.length, mark_bytes: 0 };
    Ok((Window::new(codec::decompress(ranges, split.compression)?, start), meter))
}

pub(crate) fn changed() -> io::Error {
    io::Error::other("it changed after the job was submitted")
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
        mut file: Box<dyn OpenFile>,
        version: FileVersion,
        tail_checksum: u32,
        first: Range<u64>,
        second: Range<u64>,
    ) -> Self {
        file.limit_read_ahead(second.end);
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
