//! What stands for HDFS in a build without it: types that can never be made.

use std::io;
use std::ops::Deref;
use std::path::Path;

use mapmill_job::{JobId, Settings};

use crate::{FileSystem, Files};

fn refusal<T>() -> io::Result<T> {
    Err(io::Error::other("mapmill was built without its feature `cluster`, so it cannot use HDFS"))
}

pub(crate) fn user_name(_: &Settings) -> String {
    crate::user_name()
}

/// One HDFS.
pub enum Hdfs {}

impl Hdfs {
    pub(crate) fn connect(_: &str, _: &Settings) -> io::Result<Self> {
        refusal()
    }
}

impl Deref for Hdfs {
    type Target = dyn FileSystem;

    fn deref(&self) -> &Self::Target {
        match *self {}
    }
}

/// A directory on it.
pub enum HdfsLease {}

impl HdfsLease {
    pub(crate) fn create(_: &Files, _: &Path) -> io::Result<Self> {
        refusal()
    }

    pub(crate) fn take(_: &Files, _: &Path, _: JobId) -> io::Result<Self> {
        refusal()
    }

    pub(crate) fn path(&self) -> &Path {
        match *self {}
    }

    pub(crate) fn hand_over(self) {}
}

pub(crate) mod lease {
    pub fn release_all() {}
}
