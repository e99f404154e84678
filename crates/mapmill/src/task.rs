//! What user code can learn from, and do with, the attempt that runs it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mapmill_job::Reporter;

use crate::{AttemptId, Error, JobError, JobInfo, Result};

/// A handle on a running attempt. Clones are cheap, and can be kept by readers, writers and other threads.
#[derive(Clone)]
pub struct Task {
    pub(crate) inner: Arc<mapmill_runtime::Task>,
    pub(crate) input_file: Arc<OnceLock<PathBuf>>,
    pub(crate) named_outputs: Arc<[String]>,
    pub(crate) job: JobInfo,
}

impl Task {
    pub(crate) fn new(inner: &Arc<mapmill_runtime::Task>) -> Self {
        Self {
            inner: Arc::clone(inner),
            input_file: Arc::default(),
            named_outputs: Arc::default(),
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

    /// The file whose lines this map reads.
    pub fn input_file(&self) -> Option<&Path> {
        self.input_file.get().map(PathBuf::as_path)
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

/// A buffered file of a task's output. Dropping it writes the rest, and any failed write fails the attempt.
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
