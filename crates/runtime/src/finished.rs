//! What is left of a job that has succeeded.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mapmill_job::{Counters, IoContext, JobId, Result};
use mapmill_storage::{FileReader, FileSystem, Files};

/// Temporary directories that hold a result until it has been read.
pub(crate) type Kept = Arc<dyn Send + Sync>;

/// A job that succeeded. If it had no output directory, its files last until the last clone of this is dropped, and
/// every job that reads them has ended.
#[derive(Clone)]
pub struct FinishedJob {
    pub(crate) id: JobId,
    pub(crate) counters: Counters,
    pub(crate) files: Files,
    pub(crate) directory: PathBuf,
    pub(crate) kept: Option<Kept>,
}

impl FinishedJob {
    /// The job's id.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// The job's counters.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// The directory that holds its files. On HDFS it is a URI.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Whether that directory goes away.
    pub fn is_temporary(&self) -> bool {
        self.kept.is_some()
    }

    /// The paths of its parts, in order.
    pub fn parts(&self) -> Result<Vec<PathBuf>> {
        let mut parts = Vec::new();
        for entry in self.files.list(&self.directory).at("list", &self.directory)? {
            let Some(rest) = entry.name.to_str().and_then(|name| name.strip_prefix("part-")) else { continue };
            let (number, ending) = rest.split_once('.').unwrap_or((rest, ""));
            let is_ours = ending.is_empty() || mapmill_formats::codec_by_class(ending).is_ok();
            parts.extend(number.parse::<u32>().map(|number| (number, !is_ours, self.directory.join(&entry.name))));
        }
        parts.sort();
        // Beside a part that mapmill has named, `part-00000.index` is a side file.
        parts.dedup_by(|later, first| later.0 == first.0 && later.1 && !first.1);
        Ok(parts.into_iter().map(|(.., path)| path).collect())
    }

    /// Whether it wrote anything else.
    #[doc(hidden)]
    pub fn has_side_files(&self) -> Result<bool> {
        let entries = self.files.list(&self.directory).at("list", &self.directory)?;
        Ok(entries.iter().filter(|entry| entry.name != "_SUCCESS").count() > self.parts()?.len())
    }

    /// Opens one of its files, whether that is local or on HDFS, by its name or by a path from [`Self::parts`].
    pub fn open(&self, path: &Path) -> Result<impl Read + Seek + use<>> {
        let path = self.directory.join(path.strip_prefix(&self.directory).unwrap_or(path));
        FileReader::open(&self.files, &path).at("read", &path)
    }

    /// All its parts in one string, for a result that is small, uncompressed text.
    pub fn text(&self) -> Result<String> {
        let mut text = String::new();
        self.parts()?
            .iter()
            .try_for_each(|part| self.open(part)?.read_to_string(&mut text).map(drop).at("read", part))?;
        Ok(text)
    }
}

impl std::fmt::Debug for FinishedJob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FinishedJob").field("directory", &self.directory).finish_non_exhaustive()
    }
}
