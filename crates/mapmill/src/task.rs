//! What user code can learn from, and do with, the attempt that runs it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use mapmill_job::{FileSplit, Reporter};

use crate::named_outputs::NamedFiles;
use crate::{AttemptId, Error, JobError, JobInfo, JobResult, Result};

/// A handle on a running attempt. Clones are cheap, and can be kept by readers, writers and other threads.
#[derive(Clone)]
pub struct Task {
    pub(crate) inner: Arc<mapmill_runtime::Task>,
    pub(crate) input_files: Arc<InputFiles>,
    pub(crate) named_files: Arc<NamedFiles>,
    pub(crate) job: JobInfo,
}

/// The files of a map, and which of them it has come to.
#[derive(Default)]
pub(crate) struct InputFiles {
    paths: OnceLock<Vec<PathBuf>>,
    current: AtomicUsize,
}

impl Task {
    pub(crate) fn new(inner: &Arc<mapmill_runtime::Task>) -> Self {
        Self {
            inner: Arc::clone(inner),
            input_files: Arc::default(),
            named_files: Arc::default(),
            job: JobInfo::new(&inner.job),
        }
    }

    /// The job, with its parameters and shipped files.
    pub fn job(&self) -> &JobInfo {
        &self.job
    }

    /// Which task this is, and which try at it.
    pub fn attempt(&self) -> AttemptId {
        self.inner.attempt
    }

    /// The file that this map's latest record is from, or before the first record, its first file.
    pub fn input_file(&self) -> Option<&Path> {
        self.input_files.paths.get()?.get(self.input_files.current.load(Relaxed)).map(PathBuf::as_path)
    }

    pub(crate) fn set_input_files<'a>(&self, ranges: impl IntoIterator<Item = &'a FileSplit>) {
        let path = |range: &FileSplit| range.spooled_from.as_ref().map_or_else(|| range.path.clone(), Into::into);
        self.input_files.paths.get_or_init(|| ranges.into_iter().map(path).collect());
    }

    pub(crate) fn move_to_input_file(&self, index: usize) {
        self.input_files.current.store(index, Relaxed);
    }

    /// Runs `work` as a task that may write to the outputs of these names.
    pub(crate) fn with_named_outputs(
        inner: &Arc<mapmill_runtime::Task>,
        names: &[String],
        work: impl FnOnce(&Self) -> JobResult<()>,
    ) -> JobResult<()> {
        let task = Self { named_files: NamedFiles::new(names), ..Self::new(inner) };
        work(&task).and_then(|()| task.named_files.close())
    }

    /// Says what the task is doing. Also a sign of life, for long work under a time-out. Fails after a kill.
    pub fn set_status(&self, status: &str) -> Result<()> {
        self.reporter().set_status(status);
        Ok(self.reporter().alive()?)
    }

    /// Adds to a counter. In a mapper or reducer, [`Emitter::count`](crate::Emitter::count) is faster.
    pub fn count(&self, group: &str, name: &str, amount: i64) {
        let mut counters = mapmill_job::Counters::default();
        counters.add_user(group, name, amount);
        self.reporter().count_all(&counters);
    }

    /// The name of this task's part of the output, such as `part-00003`.
    pub fn part_name(&self) -> String {
        self.attempt().task.part_name()
    }

    /// Creates a file that appears in the job's output directory if this attempt is the one that commits.
    ///
    /// The name may have subdirectories. If two tasks use one name, the job fails.
    pub fn create_file(&self, name: &str) -> Result<OutputFile> {
        Ok(OutputFile { file: self.inner.output.create(name)?, buffer: Vec::new(), task: self.clone() })
    }

    /// A local directory whose files are committed as those of [`Self::create_file`] are, for libraries that want a path.
    pub fn output_directory(&self) -> &Path {
        self.inner.output.local_directory()
    }

    #[inline(always)]
    pub(crate) fn reporter(&self) -> &Reporter {
        &self.inner.reporter
    }

    /// Fails the attempt even if user code drops the error that this returns.
    #[cold]
    pub(crate) fn doom(&self, error: JobError) -> Error {
        let message = Error::msg(error.to_string());
        self.inner.doom(error);
        message
    }
}

/// A buffered file of a task's output. It is whole only once it is dropped, which must be before the attempt ends. Any
/// failed write fails the attempt.
pub struct OutputFile {
    file: mapmill_storage::OutputFile,
    buffer: Vec<u8>,
    task: Task,
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const BUFFER_BYTES: usize = 64 << 10;
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.file.write(&self.buffer);
        self.buffer.clear();
        written.map_err(|error| io::Error::other(self.task.doom(error)))
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
