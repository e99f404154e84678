//! A new file on this machine. A durable one goes to the disk as it is written, so that the commit's sync is short.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::NewFile;
use crate::direct::DirectWriter;

/// Up to here, a file costs little to cache, and whoever reads it next finds it in memory.
const ALWAYS_CACHED: u64 = 16 << 20;
const WRITE_BACK_STEP: u64 = 8 << 20;
/// A file keeps only its latest bytes in the page cache, so that a large one does not push out input and spills.
const MOST_CACHED: u64 = 1 << 30;

pub(crate) struct LocalFile {
    cached: CachedFile,
    direct: Option<DirectWriter>,
}

impl LocalFile {
    pub fn new(file: File, is_durable: bool) -> Self {
        Self { cached: CachedFile { file, is_durable, written: 0, written_back: 0 }, direct: None }
    }
}

impl NewFile for LocalFile {
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let room = ALWAYS_CACHED.saturating_sub(self.cached.written) as usize;
        if self.cached.is_durable && (1..=bytes.len()).contains(&room) {
            self.cached.write(&bytes[..room])?;
            (self.direct, bytes) = (DirectWriter::take_over(&self.cached), &bytes[room..]);
        }
        match &mut self.direct {
            Some(direct) => direct.write(bytes),
            None => self.cached.write(bytes),
        }
    }

    fn close(&mut self) -> io::Result<()> {
        self.direct.as_mut().map_or(Ok(()), DirectWriter::close)
    }
}

pub(crate) struct CachedFile {
    pub file: File,
    is_durable: bool,
    pub written: u64,
    written_back: u64,
}

impl CachedFile {
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { file: self.file.try_clone()?, ..*self })
    }

    /// Notes bytes that have gone past the cache.
    pub fn skip(&mut self, length: usize) {
        self.written += length as u64;
        self.written_back = self.written;
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.written)?;
        self.written += bytes.len() as u64;
        if self.is_durable && self.written - self.written_back >= WRITE_BACK_STEP {
            let step = self.written - self.written_back;
            mapmill_platform::start_write_back(&self.file, self.written_back, step);
            if let Some(start) = self.written_back.checked_sub(MOST_CACHED) {
                // A large page that straddles the start of a range would stay.
                let earlier = start.saturating_sub(WRITE_BACK_STEP);
                mapmill_platform::forget_cached(&self.file, earlier, start + step - earlier);
            }
            self.written_back = self.written;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_whole_wherever_its_writes_and_its_end_fall() {
        let (directory, cached) = (tempfile::tempdir().unwrap(), ALWAYS_CACHED as usize);
        let bytes = Vec::from_iter((0..7_000_000u32).flat_map(u32::to_le_bytes));
        for length in [cached - 1, cached, cached + 1, cached + (4 << 20), bytes.len()] {
            for piece_bytes in [100_003, 1 << 20, length] {
                let path = directory.path().join("part");
                let mut file = LocalFile::new(File::create(&path).unwrap(), true);
                bytes[..length].chunks(piece_bytes).for_each(|piece| file.write(piece).unwrap());
                file.close().unwrap();
                assert!(std::fs::read(path).unwrap() == bytes[..length], "{length} in pieces of {piece_bytes}");
            }
        }
    }
}
