//! The narrow view of storage that input and output need.

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use mapmill_job::FileVersion;

/// What a path leads to, once links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// Bytes that can be read at any offset.
    File,
    /// A directory.
    Directory,
    /// A pipe or device, which can be read only once.
    Stream,
    /// A link to nothing.
    DanglingLink,
}

/// What is known about a path without opening it.
#[derive(Clone, Copy, Debug)]
pub struct FileStatus {
    /// What it is.
    pub kind: FileKind,
    /// Whether the path itself is a link.
    pub is_link: bool,
    /// Its size and identity.
    pub version: FileVersion,
    /// The size of its blocks, if they are spread over hosts.
    pub block_size: Option<u64>,
}

/// A name in a directory.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The name.
    pub name: OsString,
    /// What it is, if listing tells that for nothing.
    pub status: Option<FileStatus>,
}

/// A stretch of a file, and where it is kept.
#[derive(Clone, Debug)]
pub struct Block {
    /// Its offsets.
    pub range: Range<u64>,
    /// The host and the rack of each replica.
    pub replicas: Vec<(String, String)>,
}

/// A place that keeps files.
pub trait FileSystem: Send + Sync {
    /// Describes a path, or gives `None` if there is nothing there.
    fn status(&self, path: &Path) -> io::Result<Option<FileStatus>>;
    /// The entries of a directory, sorted.
    fn list(&self, directory: &Path) -> io::Result<Vec<Entry>>;
    /// Opens a file for ranged reads.
    fn open(&self, path: &Path) -> io::Result<Box<dyn OpenFile>>;
    /// A file's blocks in order, or none if its place is not known.
    fn blocks(&self, path: &Path) -> io::Result<Vec<Block>>;

    /// Makes a directory, unless there is one. Its parent must exist, so that a killed task cannot bring that back.
    fn create_directory(&self, path: &Path) -> io::Result<()>;
    /// Makes a directory and whatever is missing above it.
    fn create_directories(&self, path: &Path) -> io::Result<()>;
    /// Makes a file that does not exist yet. `is_durable` says that it will be synced.
    fn create(&self, path: &Path, is_durable: bool) -> io::Result<Box<dyn NewFile>>;
    /// Makes a file that does not exist yet, with these bytes in it.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.create(path, false)?;
        file.write(bytes).and_then(|()| file.close())
    }
    /// Renames in one step, and never replaces anything.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Shuts out of `new` all whom the mode of `old` shuts out, and gives it the same group if that is allowed.
    fn restrict_like(&self, new: &Path, old: &Path) -> io::Result<()>;
    /// Gives a file an extended attribute in the namespace `user`.
    fn set_mark(&self, path: &Path, mark: &str) -> io::Result<()>;
    /// Whether it has that attribute.
    fn has_mark(&self, path: &Path, mark: &str) -> io::Result<bool>;
    /// Removes a file or a whole tree as far as it can, and says whether there was one.
    fn remove(&self, path: &Path) -> bool;
    /// Waits until a file, or a directory's entries, would survive a crash.
    fn sync(&self, path: &Path) -> io::Result<()>;
}

/// A file that is open for reading.
pub trait OpenFile: Send {
    /// Reads from `offset`, and gives 0 at the end of the file.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// The file as it is now.
    fn version(&self) -> io::Result<FileVersion>;
    /// Says that nothing from this offset on is likely to be read.
    fn limit_read_ahead(&mut self, _end: u64) {}
}

/// A file that is being written.
pub trait NewFile: Send {
    /// Appends bytes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Completes the file. Until then, what was written may be lost.
    fn close(&mut self) -> io::Result<()>;
}

/// Reads a file, local or on HDFS, from a position that moves.
pub struct FileReader {
    file: Box<dyn OpenFile>,
    position: u64,
}

impl FileReader {
    /// Opens a file at its start.
    pub fn open(files: &dyn FileSystem, path: &Path) -> io::Result<Self> {
        Ok(Self { file: files.open(path)?, position: 0 })
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&count| self.position += count as u64)
    }
}

impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.file.version()?.bytes.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Gives all that `source` has to a new file, closes that, and returns the number of bytes.
pub fn copy_into(source: &mut dyn Read, file: &mut dyn NewFile) -> io::Result<u64> {
    let (mut buffer, mut total) = (vec![0; 256 << 10], 0);
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return file.close().map(|()| total),
            Ok(count) => total += file.write(&buffer[..count]).map(|()| count as u64)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Copies a file, or a directory with all that is in it. Links are followed, and directories merge.
pub fn copy_tree(files: &dyn FileSystem, from: &Path, to: &Path) -> io::Result<()> {
    if files.status(from)?.is_none_or(|status| status.kind != FileKind::Directory) {
        return copy_into(&mut FileReader::open(files, from)?, &mut *files.create(to, false)?).map(drop);
    }
    if to.starts_with(from) {
        return Err(io::Error::other(format!("it holds {}", to.display())));
    }
    files.create_directory(to)?;
    files.list(from)?.iter().try_for_each(|entry| copy_tree(files, &from.join(&entry.name), &to.join(&entry.name)))
}

/// `mode` without the rights that `old` withholds from others. Rights of one group do not pass to another.
pub(crate) fn restricted_mode(mode: u32, old: u32, has_same_group: bool) -> u32 {
    let of_group = if has_same_group { old } else { old << 3 };
    mode & (0o7700 | of_group & 0o70 | old & 0o7)
}
