//! The narrow view of storage that input needs, and the local disk seen through it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use mapmill_job::{Error, FileVersion, Result};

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
    /// Its size and identity.
    pub version: FileVersion,
}

/// A place that input can come from.
pub trait FileSystem: Sync {
    /// Describes a path, or gives `None` if there is nothing there.
    fn status(&self, path: &Path) -> io::Result<Option<FileStatus>>;
    /// The names in a directory, sorted.
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>>;
    /// Opens a file for ranged reads.
    fn open(&self, path: &Path) -> io::Result<Box<dyn OpenFile>>;
}

/// A file that is open for reading.
pub trait OpenFile: Send {
    /// Reads from `offset`, and gives 0 at the end of the file.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// The file as it is now.
    fn version(&self) -> io::Result<FileVersion>;
}

/// This machine's files.
pub struct Local;

impl FileSystem for Local {
    fn status(&self, path: &Path) -> io::Result<Option<FileStatus>> {
        let metadata = match fs::metadata(path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                let Ok(link) = fs::symlink_metadata(path) else { return Ok(None) };
                link
            }
            other => other?,
        };
        let kind = match metadata.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Directory,
            kind if kind.is_symlink() => FileKind::DanglingLink,
            _ => FileKind::Stream,
        };
        Ok(Some(FileStatus { kind, version: version_of(&metadata) }))
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let mut names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(File::open(path)?))
    }
}

impl OpenFile for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn version(&self) -> io::Result<FileVersion> {
        Ok(version_of(&self.metadata()?))
    }
}

fn version_of(metadata: &Metadata) -> FileVersion {
    FileVersion {
        bytes: metadata.len(),
        identity: (metadata.dev(), metadata.ino()),
        modified: (metadata.mtime(), metadata.mtime_nsec()),
    }
}

/// The local path that a plain path or a `file:` URI names. Other file systems are refused.
pub fn local_path(location: &OsStr) -> Result<PathBuf> {
    let bytes = location.as_bytes();
    let path = match bytes.strip_prefix(b"file://").or(bytes.strip_prefix(b"file:")) {
        Some(path) if path.starts_with(b"/") => path,
        _ => bytes,
    };
    let scheme_length = path.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    if scheme_length > 0 && path[scheme_length..].starts_with(b"://") {
        return Err(Error::Invalid(format!(
            "{} is not a local path: mapmill has only local files",
            location.display()
        )));
    }
    if path.is_empty() {
        return Err(Error::Invalid("an empty string is not a path".into()));
    }
    Ok(OsStr::from_bytes(path).into())
}
