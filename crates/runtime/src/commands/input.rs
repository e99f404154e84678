//! Reads a map's split.

use mapmill_engine::{Batch, Outlet, Span};
use mapmill_formats::{InputFormat, Kinds, Records, SplitReader, TextSplitReader, count_lines};
use mapmill_job::{Counter, FileSplit, Phase, Result, Settings, Split, properties};
use mapmill_streaming::{Encoder, Feed};

use super::{TakeRecords, ranges_in};
use crate::Task;

/// Gives a split's records to a command.
pub(super) fn feed_split(
    task: &Task,
    split: &Split,
    format: InputFormat,
    encoder: &Encoder,
    feed: Feed<'_>,
) -> Result<()> {
    if !is_passed_as_it_is(format, encoder, &task.job.spec.settings) {
        return Outlet::drain_to(feed, |outlet| {
            read_records(task, split, format, &mut |kinds, batch| {
                batch.records().for_each(|(key, value)| encoder.write(kinds, key, value, &mut outlet.bytes));
                outlet.flush_if_full()
            })
        });
    }
    for_each_range(task, split, |range, advance| {
        let mut reader = TextSplitReader::open(task.job.files(), range)?;
        while let Some(lines) = reader.next_lines()? {
            task.reporter.count(Counter::MapInputRecords, count_lines(lines));
            feed(lines)?;
            advance(reader.bytes_read())?;
        }
        Ok(reader.bytes_read())
    })
}

/// Whether the command gets the file's own lines, which then need not be taken apart.
fn is_passed_as_it_is(format: InputFormat, encoder: &Encoder, settings: &Settings) -> bool {
    let is_plain = format.delimiter(settings).is_none() && settings.optional(&properties::LONGEST_LINE).is_none();
    matches!(format, InputFormat::Text | InputFormat::CombinedText) && *encoder == Encoder::Values && is_plain
}

pub(super) fn read_records(task: &Task, split: &Split, format: InputFormat, take: TakeRecords<'_>) -> Result<()> {
    let (mut records, mut spans) = (Records::default(), Vec::new());
    for_each_range(task, split, |range, advance| {
        let mut reader = SplitReader::open(task.job.files(), range, format, &task.job.spec.settings)?;
        while reader.read(&mut records)? {
            spans.clear();
            spans.extend(records.spans.drain(..).map(|[key, value]| Span::new(key, value)));
            task.reporter.count(Counter::MapInputRecords, spans.len() as u64);
            take(reader.kinds, Batch { bytes: &records.bytes, spans: &spans })?;
            advance(reader.bytes_read())?;
        }
        Ok(reader.bytes_read())
    })
}

pub(super) fn kinds_of(task: &Task, split: &Split, format: InputFormat) -> Result<Kinds> {
    let open = || SplitReader::open(task.job.files(), &ranges_in(&split.source)[0], format, &task.job.spec.settings);
    format.kinds().map_or_else(|| open().map(|reader| reader.kinds), Ok)
}

/// `read` is given a way to report the bytes that it has read, and returns their total.
fn for_each_range(
    task: &Task,
    split: &Split,
    mut read: impl FnMut(&FileSplit, &dyn Fn(u64) -> Result<()>) -> Result<u64>,
) -> Result<()> {
    task.reporter.count(Counter::MapInputRecords, 0);
    let mut before = 0;
    for range in ranges_in(&split.source) {
        if !task.skips(range)? {
            let advance = |bytes: u64| task.reporter.advance(Phase::Map, (before + bytes) as f64 / split.bytes as f64);
            task.reporter.count(Counter::BytesRead, read(range, &advance)?);
        }
        before += range.length;
    }
    Ok(())
}
