//! How map output gets to reducers.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use mapmill_engine::{MapOutput, Merger, Segment, SegmentWriter, export_segment, import_segment};
use mapmill_job::{AttemptId, Counter, IoContext, JobId, Result};
use parking_lot::Mutex;

use crate::JobContext;

/// Keeps map output, by attempt, until reducers fetch it.
pub(crate) trait Shuffle: Send + Sync {
    fn publish(&self, map: AttemptId, output: MapOutput, merger: &mut Merger<'_>) -> Result<()>;

    /// One map's segments of a partition, in order. `is_last_use` allows the shuffle to let go of them.
    fn fetch(
        &self,
        map: AttemptId,
        partition: u32,
        is_last_use: bool,
        writer: &mut SegmentWriter,
    ) -> Result<Vec<Segment>>;

    fn free(&self, _partition: u32) {}
}

/// Between threads: reducers read map output where it lies, and a map's spills need no merge of their own.
pub(crate) struct InPlace(Vec<Mutex<BTreeMap<AttemptId, Vec<Segment>>>>);

impl InPlace {
    pub fn new(partitions: u32) -> Self {
        Self((0..partitions).map(|_| Mutex::default()).collect())
    }
}

impl Shuffle for InPlace {
    fn publish(&self, map: AttemptId, output: MapOutput, merger: &mut Merger<'_>) -> Result<()> {
        let bytes = output.iter().map(|(_, segment)| segment.bytes()).sum();
        merger.reporter.count(Counter::MapOutputMaterializedBytes, bytes);
        for (partition, segment) in output {
            self.0[partition as usize].lock().entry(map).or_insert_with(|| Vec::with_capacity(1)).push(segment);
        }
        Ok(())
    }

    fn fetch(&self, map: AttemptId, partition: u32, is_last_use: bool, _: &mut SegmentWriter) -> Result<Vec<Segment>> {
        let mut maps = self.0[partition as usize].lock();
        Ok(if is_last_use { maps.remove(&map) } else { maps.get(&map).cloned() }.unwrap_or_default())
    }

    fn free(&self, partition: u32) {
        self.0[partition as usize].lock().clear();
    }
}

/// Between processes: a data file and an index for each map, laid out as Hadoop's `ShuffleHandler` serves them.
pub(crate) struct InFiles {
    job: JobId,
    root: PathBuf,
    partitions: u32,
}

/// An entry of Hadoop's `SpillRecord`: offset, raw length and stored length, each big-endian.
const INDEX_ENTRY: usize = 24;
const BUFFER_BYTES: usize = 256 << 10;

impl InFiles {
    pub fn new(job: &JobContext) -> Self {
        Self { job: job.id, root: job.scratch.join("output"), partitions: job.spec.reducers() }
    }

    pub fn set_up(&self) -> Result<()> {
        fs::create_dir(&self.root).at("create", &self.root)
    }

    fn paths(&self, map: AttemptId) -> [PathBuf; 3] {
        let directory = self.root.join(map.name(self.job));
        [directory.join("file.out"), directory.join("file.out.index"), directory]
    }
}

impl Shuffle for InFiles {
    fn publish(&self, map: AttemptId, output: MapOutput, merger: &mut Merger<'_>) -> Result<()> {
        let mut segments = merger.merge_partitions(output)?.into_iter().peekable();
        let [data_path, index_path, directory] = self.paths(map);
        let data = fs::create_dir(directory).and_then(|()| File::create_new(&data_path)).at("create", &data_path)?;
        let mut data = BufWriter::with_capacity(BUFFER_BYTES, data);
        let (mut index, mut offset, name) = (Vec::new(), 0, data_path.display().to_string());
        for partition in 0..self.partitions {
            let segment = segments.next_if(|(next, _)| *next == partition).unwrap_or_default().1;
            let length = export_segment(segment, &mut data, &name)?;
            index.extend([offset, length, length].into_iter().flat_map(u64::to_be_bytes));
            offset += length;
            merger.reporter.alive()?;
        }
        data.flush().at("write", &data_path)?;
        merger.reporter.count(Counter::MapOutputMaterializedBytes, offset);
        index.extend(u64::from(crc32fast::hash(&index)).to_be_bytes());
        fs::write(&index_path, index).at("write", &index_path)
    }

    fn fetch(&self, map: AttemptId, partition: u32, _: bool, writer: &mut SegmentWriter) -> Result<Vec<Segment>> {
        let [data_path, index_path, _] = self.paths(map);
        let mut entry = [[0; 8]; 3];
        let at = u64::from(partition) * INDEX_ENTRY as u64;
        let index = File::open(&index_path);
        index.and_then(|index| index.read_exact_at(entry.as_flattened_mut(), at)).at("read", &index_path)?;
        let [offset, _, length] = entry.map(u64::from_be_bytes);

        let mut data = File::open(&data_path).at("read", &data_path)?;
        data.seek(SeekFrom::Start(offset)).at("read", &data_path)?;
        let mut data = BufReader::with_capacity(BUFFER_BYTES, data.take(length));
        Ok(vec![import_segment(&mut data, writer, &data_path.display().to_string())?])
    }
}
