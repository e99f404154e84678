//! Tells a damaged file from one that cannot be read just now.

use std::io::{self, Read};

use mapmill_job::{Compression, FileSplit, IoContext, Result};
use mapmill_storage::FileSystem;

/// Unpacks a whole compressed file for nothing, and gives what is wrong with its data, if anything.
pub fn is_damaged(
    files: &dyn FileSystem,
    split: &FileSplit,
    on_progress: impl Fn() -> Result<()>,
) -> Result<Option<String>> {
    if split.compression == Compression::None {
        return Ok(None);
    }
    let reading = || format!("read {}", split.name());
    let mut file = Watched(mapmill_storage::FileReader::open(files, &split.path).cannot(reading)?, None);
    let mut buffer = vec![0; 256 << 10];
    let unpacked = crate::decompress(&mut file, split.compression).and_then(|mut plain| {
        while plain.read(&mut buffer)? > 0 && on_progress().is_ok() {}
        Ok(())
    });
    on_progress()?;
    // A disk or network that fails is no reason to leave a file out.
    file.1.map_or(Ok(()), Err).cannot(reading).map(|()| unpacked.err().map(|error| error.to_string()))
}

/// Keeps the error of its source.
struct Watched<R>(R, Option<io::Error>);

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| self.1.insert(error).kind().into())
    }
}
