//! Lines of text files as input.

use std::fmt;

use mapmill_formats::TextSplitReader;
use mapmill_job::{Counter, FileSplit, properties};
use serde::{Deserialize, Serialize};

use crate::{InputFormat, InputSplit, Planner, RecordReader, Result, Task};

/// Each line of the input files as a `&str`, without its line end. A line that is not UTF-8 fails the job.
///
/// LF and CR LF end a line, and so does CR in a file that has no LF. A byte order mark is dropped, UTF-16 that has one
/// is decoded, and files in gzip, deflate, bzip2, Snappy, LZ4 or Zstandard are unpacked.
#[derive(Clone, Copy, Debug)]
pub struct Lines;

/// As [`Lines`], but each line is a `&[u8]` and may hold any bytes.
#[derive(Clone, Copy, Debug)]
pub struct ByteLines;

/// A range of a text file.
#[derive(Clone, Serialize, Deserialize)]
pub struct TextSplit(pub(crate) FileSplit);

impl fmt::Debug for TextSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl InputFormat for ByteLines {
    type Record = [u8];
    type Split = TextSplit;
    type Reader = ByteLineReader;

    fn splits(&self, planner: &mut Planner<'_>) -> Result<Vec<InputSplit<TextSplit>>> {
        let settings = &planner.inner.job().spec.settings;
        let mut unheeded =
            [properties::RECORD_DELIMITER.name(), properties::LONGEST_LINE.name(), properties::INPUT_FORMAT.name()]
                .into_iter();
        if let Some(name) = unheeded.find(|name| settings.text(name).is_some()) {
            anyhow::bail!("a job that reads `Lines` or `ByteLines` cannot heed {name}; read `HadoopFiles`");
        }
        let splits = planner.inner.file_splits(mapmill_formats::InputFormat::Text, planner.rule)?.into_iter();
        Ok(splits.map(|(split, hosts)| InputSplit { bytes: split.length, hosts, split: TextSplit(split) }).collect())
    }

    fn open(&self, split: TextSplit, task: &Task) -> Result<ByteLineReader> {
        Chunks::open(&split.0, task).map(ByteLineReader)
    }

    fn only_file(split: &TextSplit) -> Option<&TextSplit> {
        Some(split)
    }
}

impl InputFormat for Lines {
    type Record = str;
    type Split = TextSplit;
    type Reader = LineReader;

    fn splits(&self, planner: &mut Planner<'_>) -> Result<Vec<InputSplit<TextSplit>>> {
        ByteLines.splits(planner)
    }

    fn open(&self, split: TextSplit, task: &Task) -> Result<LineReader> {
        Chunks::open(&split.0, task).map(LineReader)
    }

    fn only_file(split: &TextSplit) -> Option<&TextSplit> {
        Some(split)
    }
}

/// The reader of [`ByteLines`].
pub struct ByteLineReader(Chunks<Vec<u8>>);

/// The reader of [`Lines`].
pub struct LineReader(Chunks<String>);

impl RecordReader for ByteLineReader {
    type Record = [u8];

    #[inline(always)]
    fn next_record(&mut self) -> Result<Option<&[u8]>> {
        let keep = |lines: &[u8], chunk: &mut Vec<u8>| {
            lines.clone_into(chunk);
            Ok(())
        };
        Ok(self.0.next_line(keep)?.map(|line| &self.0.chunk[line]))
    }

    fn progress(&self) -> f64 {
        self.0.progress()
    }
}

impl RecordReader for LineReader {
    type Record = str;

    #[inline(always)]
    fn next_record(&mut self) -> Result<Option<&str>> {
        let keep = |lines: &[u8], chunk: &mut String| {
            std::str::from_utf8(lines).map(|text| text.clone_into(chunk)).map_err(|error| {
                let line_start = memchr::memrchr(b'\n', &lines[..error.valid_up_to()]).map_or(0, |end| end + 1);
                let excerpt =
                    lines[line_start.max(error.valid_up_to().saturating_sub(40))..=error.valid_up_to()].escape_ascii();
                anyhow::anyhow!("a line is not UTF-8 at the end of `{excerpt}`; to take any bytes, read `ByteLines`")
            })
        };
        Ok(self.0.next_line(keep)?.map(|line| &self.0.chunk[line]))
    }

    fn progress(&self) -> f64 {
        self.0.progress()
    }
}

/// Goes through a split a chunk at a time, and through each chunk a line at a time.
struct Chunks<T> {
    /// A damaged file that is skipped has none.
    reader: Option<TextSplitReader>,
    task: Task,
    chunk: T,
    position: usize,
    /// The bytes of the file that had been read before this chunk.
    read_before: u64,
}

impl<T: Default + AsRef<[u8]>> Chunks<T> {
    fn open(split: &FileSplit, task: &Task) -> Result<Self> {
        task.set_input_files([split]);
        let reader =
            (!task.inner.skips(split)?).then(|| TextSplitReader::open(task.inner.job.files(), split)).transpose()?;
        Ok(Self { reader, task: task.clone(), chunk: T::default(), position: 0, read_before: 0 })
    }

    #[inline(always)]
    fn next_line(&mut self, keep: fn(&[u8], &mut T) -> Result<()>) -> Result<Option<std::ops::Range<usize>>> {
        loop {
            if let Some(length) = memchr::memchr(b'\n', &self.chunk.as_ref()[self.position..]) {
                let start = self.position;
                self.position += length + 1;
                return Ok(Some(start..start + length));
            }
            if !self.next_chunk(keep)? {
                return Ok(None);
            }
        }
    }

    #[cold]
    fn next_chunk(&mut self, keep: fn(&[u8], &mut T) -> Result<()>) -> Result<bool> {
        let Some(reader) = &mut self.reader else { return Ok(false) };
        self.task.reporter().count(Counter::BytesRead, reader.bytes_read() - self.read_before);
        self.read_before = reader.bytes_read();
        let Some(lines) = reader.next_lines()? else { return Ok(false) };
        self.position = 0;
        keep(lines, &mut self.chunk).map(|()| true)
    }

    fn progress(&self) -> f64 {
        let Some(reader) = &self.reader else { return 1.0 };
        let share_of_chunk = self.position as f64 / self.chunk.as_ref().len().max(1) as f64;
        let chunk_bytes = (reader.bytes_read() - self.read_before) as f64;
        (self.read_before as f64 + share_of_chunk * chunk_bytes) / reader.bytes_total() as f64
    }
}
