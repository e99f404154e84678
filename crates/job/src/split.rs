//! The piece of input that one map reads.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One map's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Split {
    /// Its place in input order, which is the order in which reducers see its values.
    pub rank: u32,
    /// Its size, which weighs its progress.
    pub bytes: u64,
    /// The hosts that hold its data.
    pub hosts: Vec<String>,
    /// What to read.
    pub source: SplitSource,
}

/// What a split refers to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SplitSource {
    /// A range of a file.
    File(FileSplit),
    /// Several, one after another. There is at least one.
    Files(Vec<FileSplit>),
    /// Something that only the job's own input format understands.
    Custom {
        /// The split as that format encoded it.
        encoded: Vec<u8>,
        /// What to call it in a failure.
        label: String,
        /// The range of a file that it stands for, if that is known.
        file: Option<Box<FileSplit>>,
    },
}

impl SplitSource {
    /// The range that it reads, if that is just one.
    pub fn only_file(&self) -> Option<&FileSplit> {
        match self {
            Self::File(file) => Some(file),
            Self::Files(_) => None,
            Self::Custom { file, .. } => file.as_deref(),
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            SplitSource::File(split) => split.fmt(f),
            SplitSource::Files(splits) => write!(f, "{}, and {} more ranges", splits[0], splits.len() - 1),
            SplitSource::Custom { label, .. } => f.write_str(label),
        }
    }
}

/// A range of bytes of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSplit {
    /// The file to open: a local path, or a URI on HDFS.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    /// What the user called it, where `path` is a copy.
    pub spooled_from: Option<String>,
    /// The offset of the first byte.
    pub start: u64,
    /// The number of bytes.
    pub length: u64,
    /// The file as it was at submission.
    pub version: FileVersion,
    /// The CRC-32 of its last bytes then, which tells a file that has grown from one that was written anew.
    pub tail_checksum: u32,
    /// How its bytes are packed. Of packed files, only those with bzip2 can be read from the middle.
    pub compression: Compression,
    /// What ends its lines.
    pub line_ends: LineEnds,
    /// Whether the file's first line is read before this range.
    pub repeat_header: bool,
    /// The numbers of the lines to keep, if not all.
    pub lines: Option<std::ops::Range<u64>>,
}

impl FileSplit {
    /// Whether the file's name, before that of any codec, says that it is a table, which may have a header.
    pub fn is_table(&self) -> bool {
        let name = self.name().to_ascii_lowercase();
        let mut endings = name.rsplit('.').take(if self.compression == Compression::None { 1 } else { 2 });
        name.contains('.') && endings.any(|ending| ending == "csv" || ending == "tsv")
    }

    /// What to call the file.
    pub fn name(&self) -> String {
        self.spooled_from.clone().unwrap_or_else(|| self.path.display().to_string())
    }
}

impl fmt::Display for FileSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, bytes {}-{}", self.name(), self.start, self.start + self.length)
    }
}

/// Enough about a file to tell that it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileVersion {
    /// Its size.
    pub bytes: u64,
    /// Its device and inode, or on HDFS a hash of its path.
    pub identity: (u64, u64),
    /// Its modification time, in seconds and nanoseconds.
    pub modified: (i64, i64),
}

/// How a file's bytes are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    /// Not at all.
    None,
    /// One or more gzip members.
    Gzip,
    /// One or more zlib streams, as Hadoop's `DefaultCodec` writes.
    Deflate,
    /// One or more bzip2 streams.
    Bzip2,
    /// Snappy, in Hadoop's framing.
    Snappy,
    /// LZ4, in Hadoop's framing.
    Lz4,
    /// Zstandard.
    Zstd,
}

/// What ends a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LineEnds {
    /// LF alone; every CR is data.
    Lf,
    /// LF or CR LF; a lone CR is data.
    LfOrCrLf,
    /// LF, CR LF or a lone CR, as in Hadoop's `LineReader`.
    Any,
}

/// Serde's own form of a path refuses names that are not UTF-8.
#[expect(missing_docs, reason = "the two functions that `serde(with)` looks for")]
pub mod raw_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}
