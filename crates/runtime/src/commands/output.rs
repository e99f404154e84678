//! Writes a task's part, in the job's output format.

use mapmill_engine::{Batch, Collect, Outlet};
use mapmill_formats::{Kinds, SequenceWriter, count_lines};
use mapmill_job::{Compression, Counter, IoContext, Result, properties};
use mapmill_streaming::{Encoder, Feed, OutputFormat};

use super::by_key::ByKey;
use crate::Task;

/// Writes bytes as they come, and counts their lines.
pub(super) fn write_lines(task: &Task, counter: Counter, produce: impl FnOnce(Feed<'_>) -> Result<()>) -> Result<()> {
    let (mut lines, mut last_byte) = (0, b'\n');
    let produce = |write: Feed<'_>| {
        produce(&mut |bytes| {
            lines += count_lines(bytes);
            last_byte = *bytes.last().unwrap_or(&last_byte);
            write(bytes)
        })
    };
    match task.job.spec.settings.get(&properties::SPLIT_BY_KEY) {
        true => ByKey::write(task, produce)?,
        false => task.write_part(produce)?,
    }
    task.reporter.count(counter, lines + u64::from(last_byte != b'\n'));
    Ok(())
}

pub(super) fn write_records(
    task: &Task,
    format: &OutputFormat,
    kinds: Kinds,
    counter: Counter,
    produce: impl FnOnce(&mut dyn Collect) -> Result<()>,
) -> Result<()> {
    task.reporter.count(counter, 0);
    let produce = |next: &mut dyn Collect| {
        produce(&mut |batch: Batch<'_>| {
            task.reporter.count(counter, batch.spans.len() as u64);
            next.collect(batch)
        })
    };
    match format {
        OutputFormat::Text(encoder) => task.write_part(|part| {
            Outlet::drain_to(part, |outlet| produce(&mut |batch: Batch<'_>| write_text(batch, encoder, kinds, outlet)))
        }),
        OutputFormat::Sequence => task.write_file(&task.attempt.task.part_name(), Compression::None, |part| {
            Outlet::drain_to(part, |outlet| write_sequence(task, kinds, produce, outlet))
        }),
        OutputFormat::Null => produce(&mut |_: Batch<'_>| Ok(())),
        OutputFormat::Verbatim => unreachable!("`run` has only commands, whose bytes are not taken apart"),
    }
}

pub(super) fn write_text(batch: Batch<'_>, encoder: &Encoder, kinds: Kinds, outlet: &mut Outlet<'_>) -> Result<()> {
    batch.records().for_each(|(key, value)| encoder.write(kinds, key, value, &mut outlet.bytes));
    outlet.flush_if_full()
}

fn write_sequence(
    task: &Task,
    kinds: Kinds,
    produce: impl FnOnce(&mut dyn Collect) -> Result<()>,
    outlet: &mut Outlet<'_>,
) -> Result<()> {
    let settings = &task.job.spec.settings;
    let writer = SequenceWriter::new(kinds, settings, &mut outlet.bytes)?;
    if !fill_sequence_file(writer, produce, outlet)? && settings.get(&properties::LAZY_OUTPUT) {
        outlet.bytes.clear();
    }
    Ok(())
}

/// Writes all that `produce` gives to a SequenceFile that has been begun, and says whether there were any records.
pub fn fill_sequence_file(
    mut writer: SequenceWriter,
    produce: impl FnOnce(&mut dyn Collect) -> Result<()>,
    outlet: &mut Outlet<'_>,
) -> Result<bool> {
    let (compressing, mut has_records) = (|| "compress a SequenceFile".into(), false);
    produce(&mut |batch: Batch<'_>| {
        has_records |= !batch.spans.is_empty();
        batch
            .records()
            .try_for_each(|(key, value)| writer.write(&key, &value, &mut outlet.bytes))
            .cannot(compressing)?;
        outlet.flush_if_full()
    })?;
    writer.flush(&mut outlet.bytes).cannot(compressing).map(|()| has_records)
}
