//! How map output gets to reducers, and the two ways that need no network.

use std::collections::BTreeMap;
use std::sync::Arc;

use mapmill_engine::{MapOutput, Merger, Segment, SegmentWriter};
use mapmill_job::{AttemptId, Counter, Error, FinishedMap, Phase, Reporter, Result};
use parking_lot::Mutex;

use crate::map_files::MapFiles;

/// Keeps map output, by attempt, until reducers fetch it.
pub(crate) trait Shuffle: Send + Sync {
    /// Gives the map's [`FinishedMap::server`].
    fn publish(&self, map: AttemptId, output: MapOutput, merger: &mut Merger<'_>) -> Result<Option<Arc<str>>>;

    /// Adds these maps' output to a reduce's input, in any order.
    fn fetch(&self, maps: &[FinishedMap], input: &Copying<'_>, writer: &mut SegmentWriter) -> Result<()>;

    fn free(&self, _partition: u32) {}
}

/// A reduce's input while it arrives.
pub(crate) struct Copying<'a> {
    pub partition: u32,
    /// Whether the shuffle may let go of what it gives.
    pub is_last_use: bool,
    pub reporter: &'a Reporter,
    pub maps: u32,
    /// Tells the master that these outputs cannot be had, and why.
    pub give_up: &'a (dyn Fn(&[&FinishedMap], &Error) + Sync),
    pub by_rank: Mutex<BTreeMap<u32, Vec<Segment>>>,
}

impl Copying<'_> {
    /// Takes one map's segments, in order, which took `bytes` to store.
    pub fn add(&self, map: &FinishedMap, segments: Vec<Segment>, bytes: u64) -> Result<()> {
        let mut by_rank = self.by_rank.lock();
        by_rank.insert(map.rank, segments);
        self.reporter.count(Counter::ShuffledMaps, 1);
        self.reporter.count(Counter::ReduceShuffleBytes, bytes);
        self.reporter.advance(Phase::Copy, by_rank.len() as f64 / f64::from(self.maps))
    }

    /// Of some news, the latest output of each map that is still needed.
    pub fn still_needed(&self, news: &[FinishedMap]) -> Vec<FinishedMap> {
        let mut by_rank = self.by_rank.lock();
        by_rank.extend(news.iter().filter(|map| map.has_failed).map(|map| (map.rank, Vec::new())));
        let needed = news.iter().filter(|map| !by_rank.contains_key(&map.rank));
        needed.map(|map| (map.rank, map.clone())).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub fn is_complete(&self) -> bool {
        self.by_rank.lock().len() == self.maps as usize
    }
}

/// Between threads: reducers read map output where it lies, and a map's spills need no merge of their own.
pub(crate) struct InPlace(Vec<Mutex<BTreeMap<AttemptId, Vec<Segment>>>>);

impl InPlace {
    pub fn new(partitions: u32) -> Self {
        Self((0..partitions).map(|_| Mutex::default()).collect())
    }
}

impl Shuffle for InPlace {
    fn publish(&self, map: AttemptId, output: MapOutput, merger: &mut Merger<'_>) -> Result<Option<Arc<str>>> {
        let bytes = output.iter().map(|(_, segment)| segment.bytes()).sum();
        merger.reporter.count(Counter::MapOutputMaterializedBytes, bytes);
        for (partition, segment) in output {
            self.0[partition as usize].lock().entry(map).or_insert_with(|| Vec::with_capacity(1)).push(segment);
        }
        Ok(None)
    }

    fn fetch(&self, maps: &[FinishedMap], input: &Copying<'_>, _: &mut SegmentWriter) -> Result<()> {
        maps.iter().try_for_each(|map| {
            let mut kept = self.0[input.partition as usize].lock();
            let segments = if input.is_last_use { kept.remove(&map.attempt) } else { kept.get(&map.attempt).cloned() };
            let bytes = segments.iter().flatten().map(Segment::bytes).sum();
            input.add(map, segments.unwrap_or_default(), bytes)
        })
    }

    fn free(&self, partition: u32) {
        self.0[partition as usize].lock().clear();
    }
}

/// Between the processes of one machine.
impl Shuffle for MapFiles {
    fn publish(&self, map: AttemptId, output: MapOutput, merger: &mut Merger<'_>) -> Result<Option<Arc<str>>> {
        self.write(map, output, merger).map(|()| None)
    }

    fn fetch(&self, maps: &[FinishedMap], input: &Copying<'_>, writer: &mut SegmentWriter) -> Result<()> {
        maps.iter().try_for_each(|map| {
            let (segment, bytes) = self.read(map.attempt, input.partition, writer)?;
            input.add(map, vec![segment], bytes)
        })
    }
}
