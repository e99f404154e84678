//! A job's definition, and what its code can know about one run of it.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use mapmill_job::{IoContext, Program};
use mapmill_runtime::{JobContext, TaskProgram};
use mapmill_storage::FileReader;
use serde::de::DeserializeOwned;

use crate::{JobError, JobId, JobResult, Pipeline, Result, Submission};

/// A job's name, and the function that builds its code.
///
/// That function cannot capture anything. Each process that runs tasks calls it anew, so whatever varies from run to
/// run must reach it as a [parameter](Submission::parameter). The closures that it makes can capture freely.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    name: &'static str,
    build: fn(&JobInfo) -> Result<Pipeline>,
}

impl Job {
    /// Defines a job. The name must be unique in the binary.
    pub const fn new(name: &'static str, build: fn(&JobInfo) -> Result<Pipeline>) -> Self {
        Self { name, build }
    }

    /// The job's name.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Begins to describe one run of the job.
    pub fn submission(self) -> Submission {
        Submission::new(self)
    }

    pub(crate) fn program(self, job: &Arc<JobContext>) -> JobResult<Box<dyn TaskProgram>> {
        let job = JobInfo::new(job);
        let pipeline = (self.build)(&job).map_err(crate::from_user)?;
        pipeline.check(&job)?;
        Ok(Box::new(pipeline))
    }
}

/// Call this first in `main`, with every job that the binary submits.
///
/// In a process that was started as a job's master or worker, it plays that part and never returns. In any other, it has SIGINT, SIGTERM,
/// SIGHUP and SIGQUIT kill running jobs and remove their files before they end the process; a signal that is ignored
/// or has a handler already is left alone. Jobs that run in threads work without it, as in tests.
pub fn init(jobs: &[Job]) -> Result<()> {
    let jobs = jobs.to_vec();
    for (index, job) in jobs.iter().enumerate() {
        anyhow::ensure!(jobs[..index].iter().all(|other| other.name != job.name), "two jobs are named {}", job.name);
    }
    mapmill_runtime::serve_if_asked(&move |context: &Arc<JobContext>| {
        let name = JobInfo::name_in(context);
        let missing = || JobError::Invalid(format!("the job {name} was not given to `mapmill::init`"));
        jobs.iter().find(|job| job.name == name).ok_or_else(missing)?.program(context)
    });
    Ok(mapmill_runtime::stop_jobs_on_signals()?)
}

/// One run of a job, as its code sees it.
#[derive(Clone, Debug)]
pub struct JobInfo(Arc<JobContext>);

impl JobInfo {
    pub(crate) fn new(job: &Arc<JobContext>) -> Self {
        Self(Arc::clone(job))
    }

    /// The run's id.
    pub fn id(&self) -> JobId {
        self.0.id
    }

    /// The number of reducers.
    pub fn reducers(&self) -> u32 {
        self.0.spec.reducers()
    }

    /// A parameter that the submission gave. An `Option` is `None` if there is no such parameter.
    pub fn parameter<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let Program::Rust { parameters, .. } = &self.0.spec.program else { unreachable!("this is a Rust job") };
        match parameters.get(name) {
            Some(json) => {
                serde_json::from_str(json).with_context(|| format!("the parameter `{name}` has another type"))
            }
            None => serde_json::from_str("null").ok().with_context(|| format!("the job has no parameter `{name}`")),
        }
    }

    /// A property's value, or its default.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.0.spec.settings.text(name)
    }

    /// Where to open a file that the submission shipped, given its file name.
    pub fn shipped_file(&self, name: &str) -> Result<PathBuf> {
        self.0.shipped_file(name).with_context(|| format!("no file named {name} was shipped with the job"))
    }

    /// The lines of a shipped text file, read as [`Lines`](crate::Lines) would read them.
    pub fn shipped_lines(&self, name: &str) -> Result<Vec<String>> {
        let text = mapmill_formats::read_whole_text(&self.shipped_file(name)?)?;
        let text = String::from_utf8(text).with_context(|| format!("the shipped file {name} is not UTF-8"))?;
        Ok(text.split_terminator('\n').map(String::from).collect())
    }

    pub(crate) fn spec(&self) -> &mapmill_job::JobSpec {
        &self.0.spec
    }

    /// Opens a file that [`Planner::files`](crate::Planner::files) gave, or any other local path or HDFS URI.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<impl Read + Seek + Send + 'static> {
        Ok(FileReader::open(self.0.files(), path.as_ref()).at("read", path.as_ref())?)
    }

    fn name_in(context: &JobContext) -> &str {
        if let Program::Rust { name, .. } = &context.spec.program { name } else { "" }
    }
}
