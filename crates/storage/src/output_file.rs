//! A file of a job's output.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use mapmill_job::{Error, IoContext, Result};
use parking_lot::Mutex;

use crate::{FileSystem, Local, NewFile};

/// How an attempt's files have fared. Code that drops a file cannot see an error, so its attempt's commit does.
#[derive(Default)]
pub(crate) struct Closings {
    pub still_open: usize,
    pub first_error: Option<Error>,
}

/// A local file that takes its name only when it is closed. A task's program could otherwise open it by that name, and
/// write over its records in silence.
pub(crate) struct Draft {
    pub file: Box<dyn NewFile>,
    pub path: PathBuf,
    pub final_path: PathBuf,
}

impl NewFile for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write(bytes)
    }

    fn close(&mut self) -> io::Result<()> {
        self.file.close()?;
        Local.rename(&self.path, &self.final_path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => io::Error::other("the task has written another file of that name"),
            _ => error,
        })
    }
}

/// A file that is completed when it is dropped. Give it large pieces.
pub struct OutputFile {
    file: Box<dyn NewFile>,
    /// Where the user will find it, since its staging path would mean nothing to them.
    shown_path: PathBuf,
    closings: Arc<Mutex<Closings>>,
}

impl OutputFile {
    pub(crate) fn new(file: Box<dyn NewFile>, shown_path: PathBuf, closings: &Arc<Mutex<Closings>>) -> Self {
        closings.lock().still_open += 1;
        Self { file, shown_path, closings: Arc::clone(closings) }
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write(bytes).at("write", &self.shown_path)
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        let closed = self.file.close().at("write", &self.shown_path);
        let mut closings = self.closings.lock();
        closings.still_open -= 1;
        closings.first_error = closings.first_error.take().or(closed.err());
    }
}
