//! A data file and an index for each map, laid out as Hadoop's `ShuffleHandler` serves them.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use mapmill_engine::{MapOutput, Merger, Segment, SegmentWriter, export_segment, import_segment};
use mapmill_job::{AttemptId, Counter, IoContext, JobId, Result, properties};

use crate::JobContext;

const DATA: &str = "file.out";
const INDEX: &str = "file.out.index";
/// An entry of Hadoop's `SpillRecord`: offset, raw length and stored length, each big-endian.
const INDEX_ENTRY: u64 = 24;
const BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct MapFiles {
    job: JobId,
    /// One for each disk.
    roots: Vec<PathBuf>,
    partitions: u32,
    is_compressed: bool,
}

impl MapFiles {
    pub fn new(job: &JobContext, directories: &[PathBuf]) -> Self {
        Self {
            job: job.id,
            roots: directories.iter().map(|directory| directory.join("output")).collect(),
            partitions: job.spec.reducers(),
            is_compressed: job.spec.settings.get(&properties::COMPRESS_MAP_OUTPUT),
        }
    }

    pub fn write(&self, map: AttemptId, output: MapOutput, merger: &mut Merger<'_>) -> Result<()> {
        let mut segments = merger.merge_partitions(output)?.into_iter().peekable();
        let directory = self.directories(map).next().expect("there is a root");
        let (data_path, index_path) = (directory.join(DATA), directory.join(INDEX));
        let data = fs::create_dir_all(&directory).and_then(|()| File::create_new(&data_path));
        let mut data = Counted(BufWriter::with_capacity(BUFFER_BYTES, data.at("create", &data_path)?), 0);
        let mut index = Vec::new();
        for partition in 0..self.partitions {
            let (segment, offset) = (segments.next_if(|(next, _)| *next == partition).unwrap_or_default().1, data.1);
            let raw_length = self.export(segment, &mut data, &data_path)?;
            index.extend([offset, raw_length, data.1 - offset].into_iter().flat_map(u64::to_be_bytes));
            merger.reporter.alive()?;
        }
        data.0.flush().at("write", &data_path)?;
        merger.reporter.count(Counter::MapOutputMaterializedBytes, data.1);
        index.extend(u64::from(crc32fast::hash(&index)).to_be_bytes());
        fs::write(&index_path, index).at("write", &index_path)
    }

    pub fn has(&self, map: AttemptId) -> bool {
        self.directories(map).any(|directory| directory.exists())
    }

    /// Reads a partition from this machine's disk, and gives the size that it has there.
    pub fn read(&self, map: AttemptId, partition: u32, writer: &mut SegmentWriter) -> Result<(Segment, u64)> {
        let usual = self.directories(map).next().expect("there is a root");
        let directory = self.directories(map).find(|directory| directory.exists()).unwrap_or(usual);
        let (data_path, index_path, mut entry) = (directory.join(DATA), directory.join(INDEX), [[0; 8]; 3]);
        let at = u64::from(partition) * INDEX_ENTRY;
        File::open(&index_path)
            .and_then(|it| it.read_exact_at(entry.as_flattened_mut(), at))
            .at("read", &index_path)?;
        let [offset, raw_length, length] = entry.map(u64::from_be_bytes);

        let mut data = File::open(&data_path).at("read", &data_path)?;
        data.seek(SeekFrom::Start(offset)).at("read", &data_path)?;
        // A block is larger than this buffer, so it is read straight into its place.
        let segment =
            self.import(&mut BufReader::new(data.take(length)), raw_length, writer, &data_path.display().to_string())?;
        Ok((segment, length))
    }

    /// Reads and checks a partition as it is stored.
    pub fn import(
        &self,
        source: &mut dyn Read,
        raw_length: u64,
        writer: &mut SegmentWriter,
        name: &str,
    ) -> Result<Segment> {
        match self.is_compressed {
            true => import_segment(&mut FrameDecoder::new(source), raw_length, writer, name),
            false => import_segment(source, raw_length, writer, name),
        }
    }

    fn export(&self, segment: Segment, out: &mut dyn Write, path: &Path) -> Result<u64> {
        let name = path.display().to_string();
        if !self.is_compressed {
            return export_segment(segment, out, &name);
        }
        let mut encoder = FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), out);
        let raw_length = export_segment(segment, &mut encoder, &name)?;
        encoder.finish().at("write", path).map(|_| raw_length)
    }

    /// Where a map's files may be, starting with where a new one's go. Containers can differ on which disks are sound.
    fn directories(&self, map: AttemptId) -> impl Iterator<Item = PathBuf> {
        let (name, disks) = (map.name(self.job), self.roots.len());
        let roots = self.roots.iter().cycle().skip(crc32fast::hash(name.as_bytes()) as usize % disks).take(disks);
        roots.map(move |root| root.join(&name))
    }
}

/// Counts the bytes that pass.
struct Counted<W>(W, u64);

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1 += count as u64)
    }

    /// The encoder flushes after each partition, which would make a write for each.
    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
