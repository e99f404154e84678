//! What a map leaves behind, and the merges that come before the last one.

use std::ops::Range;
use std::sync::Arc;

use mapmill_job::{Counter, Reporter, Result};

use crate::{Batch, Combiner, KeyOrder, Merge, Segment, SegmentWriter};

/// Each segment that a map wrote, after its partition. A partition's segments are in the order written.
pub type MapOutput = Vec<(u32, Segment)>;

/// Merges segments into new ones, combining on the way.
pub struct Merger<'a> {
    /// Where the results go.
    pub writer: &'a mut SegmentWriter,
    /// The order of the segments.
    pub order: &'a KeyOrder,
    /// The job's combiner, if it can run inside a merge.
    pub combiner: Option<&'a dyn Combiner>,
    /// Gets counters and signs of life.
    pub reporter: &'a Arc<Reporter>,
}

impl Merger<'_> {
    /// Leaves one segment for each partition that has records, in the order of the partitions.
    pub fn merge_partitions(&mut self, mut output: MapOutput) -> Result<MapOutput> {
        output.sort_by_key(|(partition, _)| *partition);
        let mut partitions = Vec::<(u32, Vec<Segment>)>::new();
        for (partition, segment) in output {
            match partitions.last_mut() {
                Some((last, segments)) if *last == partition => segments.push(segment),
                _ => partitions.push((partition, vec![segment])),
            }
        }
        let merge = |(partition, mut segments): (u32, Vec<Segment>)| {
            if segments.len() == 1 {
                return Ok((partition, segments.remove(0)));
            }
            let segments = self.fit(segments, self.writer.store().task_bytes(), &|_| Ok(()))?;
            Ok((partition, self.merge(segments)?))
        };
        partitions.into_iter().map(merge).collect()
    }

    /// Merges just enough that the rest can be read at once in half of `memory` bytes. Only neighbours are merged,
    /// so equal keys keep their order. `on_progress` gets the share that is done.
    pub fn fit(
        &mut self,
        mut segments: Vec<Segment>,
        memory: usize,
        on_progress: &dyn Fn(f64) -> Result<()>,
    ) -> Result<Vec<Segment>> {
        let limit = memory / 2;
        let first_need = read_memory(&segments);
        let (mut need, mut start) = (first_need, 0);
        while need > limit && segments.len() > 2 {
            // Go round again only when all have had their turn, so that no record is rewritten more than it must be.
            start = if start + 2 > segments.len() { 0 } else { start };
            let neighbours: Vec<_> = segments.drain(next_group(&segments, start, limit, need - limit)).collect();
            need -= read_memory(&neighbours);
            segments.insert(start, self.merge(neighbours)?);
            need += segments[start].largest_spilled_block;
            start += 1;
            on_progress(first_need.saturating_sub(need) as f64 / (first_need - limit) as f64)?;
        }
        Ok(segments)
    }

    fn merge(&mut self, segments: Vec<Segment>) -> Result<Segment> {
        let (reporter, writer) = (self.reporter, &mut *self.writer);
        let records_in = segments.iter().map(Segment::records).sum();
        let mut merge = Merge::new(segments, self.order, reporter)?;
        if let Some(combiner) = self.combiner {
            // A value that grows with what it takes in must not outgrow the block that a later merge holds.
            combiner.combine(&mut merge, writer.store().block_bytes(), &mut |batch: Batch<'_>| {
                batch.records().try_for_each(|(key, value)| writer.push(key, value, false))
            })?;
        }
        while !merge.is_done() {
            writer.push(merge.key(), merge.value(), merge.repeats_key())?;
            writer.push_copies(merge.skip_copies());
            merge.advance()?;
        }
        writer.end_segment();
        let merged = writer.take_segments()?.remove(0);
        if self.combiner.is_some() {
            reporter.count(Counter::CombineInputRecords, records_in);
            reporter.count(Counter::CombineOutputRecords, merged.records());
        }
        Ok(merged)
    }
}

/// The memory that it takes to read segments at once.
pub(crate) fn read_memory(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.largest_spilled_block).sum()
}

/// At least two segments from `start`: as many as fit in `limit`, and no more than it takes to save `excess`.
fn next_group(segments: &[Segment], start: usize, limit: usize, excess: usize) -> Range<usize> {
    let (mut end, mut need) = (start + 2, read_memory(&segments[start..start + 2]));
    while let Some(next) = segments.get(end).map(|segment| segment.largest_spilled_block) {
        if need + next > limit || need > excess + 2 * next {
            break;
        }
        (end, need) = (end + 1, need + next);
    }
    start..end
}
