//! What stands for YARN in a build without it.

use mapmill_job::{Error, JobId, JobSpec, Result};
use mapmill_master::{Decision, Outcome};

use crate::{Frontend, ProgramFactory, RunningJob};

fn refusal<T>() -> Result<T> {
    Err(Error::Invalid("mapmill was built without its feature `cluster`, so it cannot run on YARN".into()))
}

pub(crate) fn check_supported(_: &JobSpec) -> Result<()> {
    refusal()
}

pub(crate) fn start(_: JobSpec, _: &Frontend, _: Vec<String>) -> Result<RunningJob> {
    refusal()
}

pub(crate) fn serve_as_master(_: &ProgramFactory) -> Result<()> {
    refusal()
}

pub(crate) fn serve_as_worker(_: &str, _: &str, _: &ProgramFactory) -> Result<()> {
    refusal()
}

pub(crate) fn kill(_: JobId) -> Result<bool> {
    Ok(false)
}

/// Only a master on YARN has one.
pub(crate) enum Journal {}

impl Journal {
    pub fn remember(&self, _: Outcome) {}

    pub fn decide(&self, _: Decision) -> Result<(Decision, bool)> {
        match *self {}
    }

    pub fn run_once(&self, _: impl FnOnce() -> Result<()>) -> Result<()> {
        match *self {}
    }
}
