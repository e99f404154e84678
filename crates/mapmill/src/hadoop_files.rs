//! Hadoop's file formats, as the input and output of Rust jobs.

use std::io::Write;
use std::ops::Range;

use mapmill_formats::{
    InputFormat as Format, Kind, Kinds, Records, SequenceWriter, SplitReader, SplitRule, combine_splits,
};
use mapmill_job::{Counter, Settings, properties};

use crate::{
    InputFormat, InputSplit, OutputFile, OutputFormat, Planner, RecordReader, RecordWriter, Result, Task, TextSplit,
    Writable,
};

/// Input in one of Hadoop's formats, as keys and values. Compressed files are unpacked.
#[derive(Clone, Debug)]
pub struct HadoopFiles {
    format: Format,
    options: Vec<(&'static str, String)>,
}

impl HadoopFiles {
    fn new(format: Format, options: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        Self { format, options: options.into_iter().collect() }
    }

    /// SequenceFiles of any of the types that a [`Writable`] can be.
    pub fn sequence() -> Self {
        Self::new(Format::Sequence, [])
    }

    /// Each line, cut into key and value at its first `separator`.
    pub fn key_value(separator: u8) -> Self {
        Self::new(Format::KeyValue, [(properties::KEY_VALUE_SEPARATOR.name(), char::from(separator).into())])
    }

    /// The text between delimiters, with its offset as the key.
    pub fn delimited(delimiter: &str) -> Self {
        Self::new(Format::Text, [(properties::RECORD_DELIMITER.name(), delimiter.into())])
    }

    /// Lines with their offsets, this many for each map.
    pub fn n_lines(count: u32) -> Self {
        Self::new(Format::NLine, [(properties::LINES_PER_MAP.name(), count.to_string())])
    }

    /// Lines with their offsets, from as many files for each map as make up [`split_size`](crate::Submission::split_size).
    pub fn combined_lines() -> Self {
        Self::new(Format::CombinedText, [])
    }

    /// Records of this many bytes, with their offsets.
    pub fn fixed_length(bytes: u32) -> Self {
        Self::new(Format::FixedLength, [(properties::RECORD_LENGTH.name(), bytes.to_string())])
    }

    /// The text from each `begin` to the end of the next `end`, as the key.
    pub fn xml(begin: &str, end: &str) -> Self {
        Self::new(Format::Xml, [(properties::XML_BEGIN.name(), begin.into()), (properties::XML_END.name(), end.into())])
    }

    fn settings(&self, of_job: &Settings) -> Result<Settings> {
        let mut settings = of_job.clone();
        for (name, value) in &self.options {
            anyhow::ensure!(!value.is_empty(), "{name} cannot be empty");
            settings.set(name, value)?;
        }
        Ok(settings)
    }
}

impl InputFormat for HadoopFiles {
    type Record = Record;
    type Split = Vec<TextSplit>;
    type Reader = HadoopReader;

    fn splits(&self, planner: &mut Planner<'_>) -> Result<Vec<InputSplit<Vec<TextSplit>>>> {
        let settings = self.settings(&planner.inner.job().spec.settings)?;
        let rule = if self.format.is_combined() { SplitRule::Combined } else { planner.rule };
        let splits = planner.inner.file_splits_with(self.format, rule, &settings)?;
        let groups = match self.format.is_combined() {
            true => combine_splits(splits, &settings),
            false => splits.into_iter().map(|(split, hosts)| (vec![split], hosts)).collect(),
        };
        let describe = |(ranges, hosts): (Vec<mapmill_job::FileSplit>, _)| InputSplit {
            bytes: ranges.iter().map(|range| range.length).sum(),
            split: ranges.into_iter().map(TextSplit).collect(),
            hosts,
        };
        Ok(groups.into_iter().map(describe).collect())
    }

    fn only_file(ranges: &Vec<TextSplit>) -> Option<&TextSplit> {
        ranges.first().filter(|_| ranges.len() == 1)
    }

    fn open(&self, ranges: Vec<TextSplit>, task: &Task) -> Result<HadoopReader> {
        task.set_input_files(ranges.iter().map(|range| &range.0));
        Ok(HadoopReader {
            format: self.format,
            settings: self.settings(&task.inner.job.spec.settings)?,
            task: task.clone(),
            bytes: (0, ranges.iter().map(|range| range.0.length).sum()),
            ranges: ranges.into_iter().enumerate(),
            range: 0,
            reader: None,
            record: Record { kinds: [Kind::Null; 2], records: Records::default(), next: 0 },
        })
    }
}

/// A key and its value.
pub struct Record {
    kinds: Kinds,
    records: Records,
    next: usize,
}

impl Record {
    /// The key.
    pub fn key(&self) -> Writable<'_> {
        self.field(0)
    }

    /// The value.
    pub fn value(&self) -> Writable<'_> {
        self.field(1)
    }

    fn field(&self, side: usize) -> Writable<'_> {
        self.kinds[side].view(&self.records.bytes[Range::clone(&self.records.spans[self.next - 1][side])])
    }
}

/// The reader of [`HadoopFiles`].
pub struct HadoopReader {
    format: Format,
    settings: Settings,
    task: Task,
    /// Those of the ranges that have been read, and of all.
    bytes: (u64, u64),
    ranges: std::iter::Enumerate<std::vec::IntoIter<TextSplit>>,
    /// The number of the one that is open.
    range: usize,
    reader: Option<SplitReader>,
    record: Record,
}

impl RecordReader for HadoopReader {
    type Record = Record;

    fn next_record(&mut self) -> Result<Option<&Record>> {
        while self.record.next == self.record.records.spans.len() {
            if let Some(reader) = &mut self.reader {
                (self.record.kinds, self.record.next) = (reader.kinds, 0);
                if !reader.read(&mut self.record.records)? {
                    self.task.reporter().count(Counter::BytesRead, reader.bytes_read());
                    self.bytes.0 += reader.bytes_read();
                    self.reader = None;
                }
                if !self.record.records.spans.is_empty() {
                    self.task.move_to_input_file(self.range);
                }
                continue;
            }
            let Some((index, TextSplit(range))) = self.ranges.next() else { return Ok(None) };
            self.range = index;
            if !self.task.inner.skips(&range)? {
                self.reader =
                    Some(SplitReader::open(self.task.inner.job.files(), &range, self.format, &self.settings)?);
            }
        }
        self.record.next += 1;
        Ok(Some(&self.record))
    }

    fn progress(&self) -> f64 {
        (self.bytes.0 + self.reader.as_ref().map_or(0, SplitReader::bytes_read)) as f64 / self.bytes.1 as f64
    }
}

/// A type that Hadoop has a `Writable` for.
pub trait AsWritable {
    #[doc(hidden)]
    const KIND: Kind;

    /// The value as Hadoop sees it.
    fn as_writable(&self) -> Writable<'_>;
}

macro_rules! as_writable {
    ($($type:ty: $kind:ident = |$it:ident| $writable:expr;)*) => {$(
        impl AsWritable for $type {
            const KIND: Kind = Kind::$kind;

            fn as_writable(&self) -> Writable<'_> {
                let $it = self;
                $writable
            }
        }
    )*};
}

as_writable! {
    str: Text = |it| Writable::Text(it.as_bytes());
    String: Text = |it| Writable::Text(it.as_bytes());
    [u8]: Bytes = |it| Writable::Bytes(it);
    (): Null = |_it| Writable::Null;
    bool: Boolean = |it| Writable::Boolean(*it);
    i32: Int = |it| Writable::Integer((*it).into());
    i64: Long = |it| Writable::Integer(*it);
    f32: Float = |it| Writable::Float((*it).into());
    f64: Double = |it| Writable::Float(*it);
}

/// Output as Hadoop's SequenceFiles. [`compress_output`](crate::Submission::compress_output) compresses their records.
#[derive(Clone, Copy, Debug)]
pub struct SequenceFile;

/// The writer of [`SequenceFile`].
pub struct SequenceFileWriter {
    writer: SequenceWriter,
    file: OutputFile,
    fields: [Vec<u8>; 2],
    ready: Vec<u8>,
}

impl<K: AsWritable + ?Sized, V: AsWritable + ?Sized> OutputFormat<K, V> for SequenceFile {
    type Writer = SequenceFileWriter;

    fn create(&self, task: &Task) -> Result<SequenceFileWriter> {
        let mut ready = Vec::new();
        let writer = SequenceWriter::new([K::KIND, V::KIND], &task.inner.job.spec.settings, &mut ready)?;
        Ok(SequenceFileWriter { writer, file: task.create_file(&task.part_name())?, fields: Default::default(), ready })
    }
}

impl<K: AsWritable + ?Sized, V: AsWritable + ?Sized> RecordWriter<K, V> for SequenceFileWriter {
    fn write(&mut self, key: &K, value: &V) -> Result<()> {
        for (field, writable) in self.fields.iter_mut().zip([key.as_writable(), value.as_writable()]) {
            field.clear();
            writable.encode(field);
        }
        self.writer.write(&self.fields[0], &self.fields[1], &mut self.ready)?;
        Ok(self.file.write_all(&self.ready).map(|()| self.ready.clear())?)
    }

    fn close(mut self) -> Result<()> {
        self.writer.flush(&mut self.ready)?;
        Ok(self.file.write_all(&self.ready)?)
    }
}
