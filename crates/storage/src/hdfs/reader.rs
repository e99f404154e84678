//! Reads from a file on HDFS. Each range costs a request to a DataNode, so ranges grow while reads follow each other.

use std::io;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use hdfs_native::Client;
use hdfs_native::file::FileReader;
use mapmill_job::FileVersion;
use mapmill_rpc::block_on;
use parking_lot::Mutex;

use super::{status_of, to_io};
use crate::OpenFile;

/// Less than a packet, so a look at a small file or at the end of a line needs only one.
const FIRST_RANGE: u64 = 32 << 10;
const LARGEST_RANGE: u64 = 256 << 20;

pub(super) struct HdfsFile {
    client: Client,
    path: String,
    reader: FileReader,
    read_ahead_end: u64,
    window: Mutex<Window>,
}

/// The packet that was received last, and the rest of its range.
#[derive(Default)]
struct Window {
    start: u64,
    packet: Bytes,
    rest: Option<BoxStream<'static, hdfs_native::Result<Bytes>>>,
    range_end: u64,
    range_bytes: u64,
}

impl HdfsFile {
    pub fn open(client: &Client, path: &str) -> io::Result<Self> {
        let reader = block_on(client.read(path)).map_err(to_io)?;
        Ok(Self {
            client: client.clone(),
            path: path.into(),
            reader,
            read_ahead_end: u64::MAX,
            window: Mutex::default(),
        })
    }

    /// Moves the window to the packet that holds `offset`, which is inside the file.
    fn fetch(&self, window: &mut Window, offset: u64) -> io::Result<()> {
        let follows = !window.packet.is_empty() && offset == window.start + window.packet.len() as u64;
        let mut rest = match window.rest.take().filter(|_| follows && offset < window.range_end) {
            Some(rest) => rest,
            None => {
                window.range_bytes = if follows { (window.range_bytes * 16).min(LARGEST_RANGE) } else { FIRST_RANGE };
                let end = (offset + window.range_bytes).min(self.read_ahead_end.max(offset + FIRST_RANGE));
                // hdfs-native panics at a range that passes the end of the file.
                window.range_end = end.min(self.reader.file_length() as u64);
                self.reader.read_range_stream(offset as usize, (window.range_end - offset) as usize).boxed()
            }
        };
        window.packet = block_on(rest.next()).ok_or(io::ErrorKind::UnexpectedEof)?.map_err(to_io)?;
        (window.start, window.rest) = (offset, Some(rest));
        Ok(())
    }
}

impl OpenFile for HdfsFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let length = (self.reader.file_length() as u64).saturating_sub(offset).min(buffer.len() as u64) as usize;
        let (window, mut filled) = (&mut *self.window.lock(), 0);
        while filled < length {
            let position = offset + filled as u64;
            if !(window.start..window.start + window.packet.len() as u64).contains(&position) {
                self.fetch(window, position)?;
            }
            let available = &window.packet[(position - window.start) as usize..];
            let count = available.len().min(length - filled);
            buffer[filled..filled + count].copy_from_slice(&available[..count]);
            filled += count;
        }
        Ok(filled)
    }

    fn version(&self) -> io::Result<FileVersion> {
        Ok(status_of(&block_on(self.client.get_file_info(&self.path)).map_err(to_io)?).version)
    }

    fn limit_read_ahead(&mut self, end: u64) {
        self.read_ahead_end = end;
    }
}
