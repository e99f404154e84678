//! Where a map's records go when the job has reducers.

use std::sync::Arc;

use mapmill_engine::{
    Batch, Collect, HashPartitioner, MapOutput, Merge, Merger, Partitioner, Produce, SegmentWriter, SortBuffer, Sorter,
    Store,
};
use mapmill_job::{Counter, Reporter, Result};

use crate::{Task, TaskProgram};

/// The memory that a worker keeps from one attempt to the next.
pub(crate) struct Workspace {
    pub store: Arc<Store>,
    pub writer: SegmentWriter,
    /// Let go when the worker turns to reducing, which needs the memory.
    pub buffer: Option<SortBuffer>,
}

impl Workspace {
    pub fn new(store: &Arc<Store>) -> Result<Self> {
        Ok(Self { store: Arc::clone(store), writer: SegmentWriter::new(store)?, buffer: None })
    }
}

/// Partitions, combines and sorts what one map emits.
pub struct MapSide<'a> {
    task: &'a Task,
    program: &'a dyn TaskProgram,
    store: &'a Arc<Store>,
    writer: &'a mut SegmentWriter,
    buffer: &'a mut SortBuffer,
    pub(crate) output: MapOutput,
}

impl<'a> MapSide<'a> {
    pub(crate) fn new(task: &'a Task, program: &'a dyn TaskProgram, workspace: &'a mut Workspace) -> Result<Self> {
        let Workspace { store, writer, buffer } = workspace;
        let buffer = match buffer {
            Some(buffer) => buffer,
            None => buffer.insert(SortBuffer::new(store, program.combiner().is_some())?),
        };
        // Hadoop prints these even for a job with no combiner.
        task.reporter.count(Counter::CombineInputRecords, 0);
        task.reporter.count(Counter::CombineOutputRecords, 0);
        Ok(Self { task, program, store, writer, buffer, output: MapOutput::new() })
    }

    /// Takes all that `mapper` emits.
    pub fn collect(&mut self, partitioner: &dyn Partitioner, mapper: Produce<'_>) -> Result<()> {
        let (order, reporter) = (self.program.order(), &self.task.reporter);
        let mut sorter = Sorter::new(self.buffer, self.writer, order, partitioner, self.task.job.spec.reducers());
        let mapper = &mut |next: &mut dyn Collect| count_map_output(reporter, mapper, next);
        match self.program.combiner() {
            Some(combiner) => combiner.fold_on_emit(self.store, reporter, mapper, &mut sorter)?,
            None => mapper(&mut sorter)?,
        }
        self.output = sorter.finish()?;
        Ok(())
    }

    /// Sorts all that `mapper` emits, gives it to `combiner` as one stream, and takes what that emits.
    ///
    /// So a combining command starts once per map, and is free to change keys or their order.
    pub fn collect_through(
        &mut self,
        partitioner: &dyn Partitioner,
        mapper: Produce<'_>,
        combiner: impl FnOnce(&mut Merge, &mut dyn Collect) -> Result<()>,
    ) -> Result<()> {
        let (order, reporter) = (self.program.order(), &self.task.reporter);
        // A writer of its own, whose spill files go when the combiner has read them.
        let mut writer = SegmentWriter::new(self.store)?;
        let mut sorter = Sorter::new(self.buffer, &mut writer, order, &HashPartitioner, 1);
        count_map_output(reporter, mapper, &mut sorter)?;
        let segments: Vec<_> = sorter.finish()?.into_iter().map(|(_, segment)| segment).collect();
        if segments.is_empty() {
            return Ok(());
        }
        reporter.count(Counter::CombineInputRecords, segments.iter().map(|segment| segment.records()).sum());
        let mut merger = Merger { writer: &mut writer, order, combiner: None, reporter };
        let segments = merger.fit(segments, self.store.task_bytes() / 4, &|_| Ok(()))?;
        count_spills(reporter, &mut writer);

        let mut sorter = Sorter::new(self.buffer, self.writer, order, partitioner, self.task.job.spec.reducers());
        combiner(&mut Merge::new(segments, order, reporter)?, &mut sorter)?;
        self.output = sorter.finish()?;
        reporter.count(Counter::CombineOutputRecords, self.output.iter().map(|(_, segment)| segment.records()).sum());
        Ok(())
    }
}

fn count_map_output(reporter: &Reporter, mapper: Produce<'_>, next: &mut dyn Collect) -> Result<()> {
    let (mut records, mut bytes) = (0, 0);
    mapper(&mut |batch: Batch<'_>| {
        records += batch.spans.len() as u64;
        bytes += batch.record_bytes();
        next.collect(batch)
    })?;
    reporter.count(Counter::MapOutputRecords, records);
    reporter.count(Counter::MapOutputBytes, bytes);
    Ok(())
}

pub(crate) fn count_spills(reporter: &Reporter, writer: &mut SegmentWriter) {
    let (records, bytes) = writer.take_spilled();
    reporter.count(Counter::SpilledRecords, records);
    reporter.count(Counter::SpilledBytes, bytes);
}
