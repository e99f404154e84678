//! Where a job's records come from.

use std::fmt::Debug;
use std::path::PathBuf;

use mapmill_formats::SplitRule;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{JobInfo, Result, Task, TextSplit};

/// Cuts a job's input into splits, and reads each.
pub trait InputFormat: Send + Sync + 'static {
    /// What the mapper is given.
    type Record: ?Sized;
    /// Tells a map what to read. Its `Debug` form names the input when a map fails.
    type Split: Debug + Serialize + DeserializeOwned;
    /// Reads one split.
    type Reader: RecordReader<Record = Self::Record>;

    /// Runs at submission. Each split gets a map, and a key's values reach its reducer in the order of the splits.
    fn splits(&self, planner: &mut Planner<'_>) -> Result<Vec<InputSplit<Self::Split>>>;

    /// Runs at the start of each attempt at a map.
    fn open(&self, split: Self::Split, task: &Task) -> Result<Self::Reader>;

    #[doc(hidden)]
    fn only_file(_split: &Self::Split) -> Option<&TextSplit> {
        None
    }
}

/// Reads the records of one split.
pub trait RecordReader {
    /// What it reads.
    type Record: ?Sized;

    /// The next record, which can borrow from the reader.
    fn next_record(&mut self) -> Result<Option<&Self::Record>>;

    /// The share of the split that has been read, from 0 to 1.
    fn progress(&self) -> f64;
}

/// A split, with what the master needs to know about it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputSplit<S> {
    /// What [`InputFormat::open`] is given.
    pub split: S,
    /// Its size, which weighs its progress against that of the others.
    pub bytes: u64,
    /// The hosts on which it is best read, if any.
    pub hosts: Vec<String>,
}

impl<S> InputSplit<S> {
    /// A split that can be read anywhere, until it is given [`Self::hosts`].
    pub fn new(split: S, bytes: u64) -> Self {
        Self { split, bytes, hosts: Vec::new() }
    }
}

/// Helps an [`InputFormat`] to make its splits.
pub struct Planner<'a> {
    pub(crate) inner: &'a mut mapmill_runtime::Planner,
    pub(crate) rule: SplitRule,
}

impl Planner<'_> {
    /// The job, with its parameters.
    pub fn job(&self) -> JobInfo {
        JobInfo::new(self.inner.job())
    }

    /// The path and size of each file that the submission's input stands for, in input order. A path
    /// may be a URI on HDFS, so read it with [`JobInfo::open`].
    pub fn files(&mut self) -> Result<Vec<(PathBuf, u64)>> {
        Ok(self.inner.files()?.iter().map(|file| (file.path.clone(), file.version.bytes)).collect())
    }
}
