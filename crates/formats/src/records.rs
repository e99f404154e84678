//! Reads a split in any of Hadoop's formats, as keys and values.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use mapmill_job::{FileSplit, IoContext, Result, Settings, properties};
use mapmill_storage::FileSystem;

use crate::delimited::Delimiter;
use crate::sequence_file::{self, Header, SequenceReader};
use crate::text::{self, Meter};
use crate::window::Window;
use crate::{InputFormat, Kind, Kinds, Writable, xml};

const BATCH_RECORDS: usize = 256;
const BATCH_BYTES: usize = 64 << 10;

/// Some records, each as the form that its [`Kind`] has between stages.
#[derive(Default)]
pub struct Records {
    /// All their bytes.
    pub bytes: Vec<u8>,
    /// Where each key and its value are.
    pub spans: Vec<[Range<usize>; 2]>,
}

impl Records {
    fn push(&mut self, key: Writable<'_>, value: Writable<'_>) {
        let span = [key, value].map(|field| {
            let start = self.bytes.len();
            field.encode(&mut self.bytes);
            start..self.bytes.len()
        });
        self.spans.push(span);
    }
}

enum Source {
    /// With the separator of key and value, if the key is not the offset.
    Text(Window, Delimiter, Option<u8>),
    /// With the end of the split.
    Xml(Window, xml::Marks, u64),
    FixedLength(Window, usize),
    /// With the kinds that are stored, unless those are not to be read.
    Sequence(Box<SequenceReader>, Option<Kinds>),
}

/// Gives the records of a split.
pub struct SplitReader {
    /// The kinds of those records.
    pub kinds: Kinds,
    source: Source,
    /// Hadoop's `SequenceFileAsTextRecordReader` makes a Java string even of a `Text`, which replaces invalid UTF-8.
    makes_strings: bool,
    /// Longer lines are passed over, and so are those outside the range.
    longest_line: usize,
    lines: Range<u64>,
    name: String,
    meter: Meter,
}

impl SplitReader {
    /// Opens a split that was made for this format.
    pub fn open(files: &dyn FileSystem, split: &FileSplit, format: InputFormat, settings: &Settings) -> Result<Self> {
        let (source, meter) = open(files, split, format, settings).cannot(|| format!("read {}", split.name()))?;
        let stored = if let Source::Sequence(_, kinds) = source { kinds } else { None };
        Ok(Self {
            kinds: format.kinds().or(stored).unwrap_or([Kind::Long, Kind::Text]),
            source,
            makes_strings: format == InputFormat::SequenceAsText,
            longest_line: settings.optional(&properties::LONGEST_LINE).map_or(usize::MAX, |bytes| bytes as usize),
            lines: split.lines.clone().unwrap_or(0..u64::MAX),
            name: split.name(),
            meter,
        })
    }

    /// Replaces `records` with the next ones, and says whether there were any.
    pub fn read(&mut self, records: &mut Records) -> Result<bool> {
        records.bytes.clear();
        records.spans.clear();
        while records.spans.len() < BATCH_RECORDS && records.bytes.len() < BATCH_BYTES {
            if !self.read_one(records).cannot(|| format!("read {}", self.name))? {
                break;
            }
        }
        Ok(!records.spans.is_empty())
    }

    /// How many bytes of the split have been read.
    pub fn bytes_read(&self) -> u64 {
        self.meter.bytes_read()
    }

    fn read_one(&mut self, records: &mut Records) -> io::Result<bool> {
        match &mut self.source {
            Source::Text(window, delimiter, separator) => {
                let Some((offset, line, size)) = delimiter.next_record(window)?.filter(|_| self.lines.end > 0) else {
                    return Ok(false);
                };
                let is_wanted = self.lines.start == 0 && size < self.longest_line;
                self.lines = self.lines.start.saturating_sub(1)..self.lines.end - 1;
                match separator.map(|separator| memchr::memchr(separator, line)) {
                    _ if !is_wanted => {}
                    Some(Some(at)) => records.push(Writable::Text(&line[..at]), Writable::Text(&line[at + 1..])),
                    Some(None) => records.push(Writable::Text(line), Writable::Text(b"")),
                    // Hadoop's `LineRecordReader` counts a byte order mark as part of the first line.
                    None if offset == self.meter.mark_bytes => records.push(Writable::Integer(0), Writable::Text(line)),
                    None => records.push(Writable::Integer(offset as i64), Writable::Text(line)),
                }
            }
            Source::Xml(window, marks, end) => match marks.next_record(window, *end)? {
                Some(record) => records.push(Writable::Text(record), Writable::Text(b"")),
                None => return Ok(false),
            },
            Source::FixedLength(window, length) => match (window.has(*length)?, window.unread().len(), window.offset) {
                (true, _, offset) => {
                    records.push(Writable::Integer(offset as i64), Writable::Bytes(window.take(*length)))
                }
                (false, 0, _) => return Ok(false),
                (false, rest, _) => {
                    return Err(io::Error::other(format!("it ends with {rest} bytes of a record of {length}")));
                }
            },
            Source::Sequence(reader, stored) => match (reader.next_record()?, *stored) {
                (None, _) => return Ok(false),
                (Some([key, value]), None) => records.push(Writable::Bytes(key), Writable::Bytes(value)),
                (Some(fields), Some(stored)) => {
                    let mut convert = |index: usize| {
                        convert(fields[index], stored[index], self.kinds[index], self.makes_strings, &mut records.bytes)
                    };
                    let span = [convert(0)?, convert(1)?];
                    records.spans.push(span);
                }
            },
        }
        Ok(true)
    }
}

/// Appends a stored field as `wanted`, which is its own kind or text.
fn convert(
    field: &[u8],
    stored: Kind,
    wanted: Kind,
    makes_string: bool,
    out: &mut Vec<u8>,
) -> io::Result<Range<usize>> {
    let start = out.len();
    stored.deserialize(field, out)?;
    if stored != wanted {
        let own = out.split_off(start);
        stored.write_text(&own, out);
    }
    if makes_string && str::from_utf8(&out[start..]).is_err() {
        let invalid = out.split_off(start);
        out.extend(String::from_utf8_lossy(&invalid).bytes());
    }
    Ok(start..out.len())
}

fn open(
    files: &dyn FileSystem,
    split: &FileSplit,
    format: InputFormat,
    settings: &Settings,
) -> io::Result<(Source, Meter)> {
    let (range, size) = (split.start..split.start + split.length, split.version.bytes);
    let is_sequence = format.is_sequence() || (format == InputFormat::Auto && starts_as_sequence(files, split)?);
    if is_sequence {
        let header = Header::read(&mut text::open_bytes(files, split, 0..size)?.0)?;
        let kinds = (format != InputFormat::SequenceAsBinary).then(|| header.kinds()).transpose()?;
        let (window, meter) = text::open_bytes(files, split, range.start.max(header.end)..size)?;
        return Ok((Source::Sequence(Box::new(SequenceReader::new(header, window, range)?), kinds), meter));
    }
    match format {
        InputFormat::FixedLength => {
            let length = settings.optional(&properties::RECORD_LENGTH).map_or(1, |bytes| u64::from(bytes.get()));
            let [start, end] = [range.start, range.end].map(|offset| offset.next_multiple_of(length).min(size));
            text::open_bytes(files, split, start..end)
                .map(|(window, meter)| (Source::FixedLength(window, length as usize), meter))
        }
        InputFormat::Xml => {
            let (window, meter) = match split.length == size {
                true => text::open_text(files, split, &Delimiter::Line(split.line_ends)).map(text::into_window)?,
                false => text::open_bytes(files, split, range.start..size)?,
            };
            Ok((
                Source::Xml(window, xml::Marks::new(settings)?, if range.end == size { u64::MAX } else { range.end }),
                meter,
            ))
        }
        _ => {
            let delimiter = Delimiter::new(format.delimiter(settings), split.line_ends);
            let (window, meter) = text::open_text(files, split, &delimiter).map(text::into_window)?;
            // Hadoop's `KeyValueLineRecordReader` takes the low byte of the first character.
            let separator = settings.get(&properties::KEY_VALUE_SEPARATOR).encode_utf16().next().map(|unit| unit as u8);
            Ok((Source::Text(window, delimiter, separator.filter(|_| format == InputFormat::KeyValue)), meter))
        }
    }
}

/// The names and values in the header of a split's SequenceFile.
pub fn sequence_metadata(files: &dyn FileSystem, split: &FileSplit) -> Result<BTreeMap<String, String>> {
    let header =
        text::open_bytes(files, split, 0..split.version.bytes).and_then(|(mut window, _)| Header::read(&mut window));
    header.map(|header| header.metadata).cannot(|| format!("read {}", split.name()))
}

fn starts_as_sequence(files: &dyn FileSystem, split: &FileSplit) -> io::Result<bool> {
    let mut head = [0; 4];
    files.open(&split.path)?.read_at(&mut head, 0).map(|count| sequence_file::is_start(&head[..count]))
}
