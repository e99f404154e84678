//! One run of a job, before it starts.

use std::path::Path;
use std::time::Duration;

use mapmill_job::{Header, JobSpec, Output, Program, ShippedFile, properties};
use mapmill_runtime::Frontend;
use serde::Serialize;

use crate::{FinishedJob, Job, JobError, JobEvent, JobResult, RunningJob};

/// The paths, parameters and settings of one run of a [`Job`]. A mistake in any shows when it is submitted.
#[must_use]
pub struct Submission {
    job: Job,
    spec: JobSpec,
    sources: Vec<FinishedJob>,
    mistake: Option<JobError>,
}

impl Submission {
    pub(crate) fn new(job: Job) -> Self {
        let spec = JobSpec::new(Program::Rust { name: job.name().into(), parameters: Default::default() });
        Self { job, spec, sources: Vec::new(), mistake: None }.set(properties::JOB_NAME.name(), job.name())
    }

    /// Adds a file, a directory or a glob to the input. `-` is standard input.
    pub fn input(mut self, path: impl AsRef<Path>) -> Self {
        self.spec.inputs.push(path.as_ref().into());
        self
    }

    /// Adds several.
    pub fn inputs(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        paths.into_iter().fold(self, Self::input)
    }

    /// Adds one to the input that [`Input::named`](crate::Input::named) gives this name.
    pub fn named_input(mut self, name: &str, path: impl AsRef<Path>) -> Self {
        let paths = if name.is_empty() {
            &mut self.spec.inputs
        } else {
            self.spec.named_inputs.entry(name.into()).or_default()
        };
        paths.push(path.as_ref().into());
        self
    }

    /// Adds the parts of an earlier job. If they are temporary, they last at least until this job has ended.
    pub fn input_from(self, earlier: &FinishedJob) -> Self {
        self.named_input_from("", earlier)
    }

    /// The same, for an input with a name.
    pub fn named_input_from(mut self, name: &str, earlier: &FinishedJob) -> Self {
        self.sources.push(earlier.clone());
        let parts = earlier.parts().map_err(|error| self.mistake = Some(error)).unwrap_or_default();
        if parts.is_empty() && earlier.has_side_files().unwrap_or(true) {
            let problem = format!("{} holds no file named like part-00000 to read", earlier.directory().display());
            self.mistake.get_or_insert(JobError::Input(problem));
        }
        parts.into_iter().fold(self, |submission, part| {
            // Without a scheme, a local path would be taken for one on the default file system.
            let mut uri = std::ffi::OsString::from(if mapmill_storage::is_on_hdfs(&part) { "" } else { "file:" });
            uri.push(part);
            submission.named_input(name, uri)
        })
    }

    /// Says whether input files start with a header line. If they do, every map reads its file's header first. Until
    /// this is said, `.csv` and `.tsv` files are not split.
    pub fn header(mut self, is_present: bool) -> Self {
        self.spec.header = if is_present { Header::Present } else { Header::Absent };
        self
    }

    /// Names the output directory, which must not exist. Without one, the job's files are temporary: see
    /// [`FinishedJob::parts`].
    pub fn output(mut self, path: impl AsRef<Path>) -> Self {
        self.spec.output = Output::Directory { path: path.as_ref().into(), overwrite: false };
        self
    }

    /// Names the output directory. If it holds an earlier job's output and nothing else, success replaces that.
    pub fn overwrite_output(mut self, path: impl AsRef<Path>) -> Self {
        self.spec.output = Output::Directory { path: path.as_ref().into(), overwrite: true };
        self
    }

    /// Sets the number of reducers, and so of parts. The default is 1. With 0, each map writes a part, unsorted.
    pub fn reducers(mut self, count: u32) -> Self {
        self.spec.settings.unset(properties::AUTO_REDUCES.name());
        self.set(properties::REDUCES.name(), count)
    }

    /// Sets the budget for mapmill's own buffers. The default is a quarter of the machine's memory.
    pub fn memory(self, bytes: u64) -> Self {
        self.set(properties::MEMORY.name(), bytes)
    }

    /// Pins the size of splits, which otherwise suits the machine.
    pub fn split_size(self, bytes: u64) -> Self {
        self.set(properties::SPLIT_MAX.name(), bytes)
    }

    /// Runs the job on the YARN cluster that `HADOOP_CONF_DIR` describes. That is the default if its files say so.
    pub fn on_yarn(self) -> Self {
        self.set(properties::FRAMEWORK.name(), "yarn")
    }

    /// Sets how many times each task is tried. The default is 1, or 4 on YARN.
    pub fn attempts(self, count: u32) -> Self {
        self.set(properties::MAP_ATTEMPTS.name(), count).set(properties::REDUCE_ATTEMPTS.name(), count)
    }

    /// Sets any property, by Hadoop's name for it.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.mistake = self.mistake.or(self.spec.settings.set(name, &value.to_string()).err());
        self
    }

    /// Gives the job's code a value, for [`JobInfo::parameter`](crate::JobInfo::parameter).
    pub fn parameter(mut self, name: &str, value: impl Serialize) -> Self {
        match (serde_json::to_string(&value), &mut self.spec.program) {
            (Ok(json), Program::Rust { parameters, .. }) => drop(parameters.insert(name.into(), json)),
            (Err(error), _) => self.mistake = Some(JobError::Invalid(format!("the parameter `{name}`: {error}"))),
            (_, Program::Commands(_)) => unreachable!("this is a Rust job"),
        }
        self
    }

    /// Ships a file or directory to the tasks, for [`JobInfo::shipped_file`](crate::JobInfo::shipped_file).
    pub fn ship(mut self, path: impl AsRef<Path>) -> Self {
        self.spec.files.push(ShippedFile::new(path.as_ref()));
        self
    }

    /// The same, under another name than its own.
    pub fn ship_as(mut self, path: impl AsRef<Path>, name: &str) -> Self {
        self.spec.files.push(ShippedFile { alias: Some(name.into()), ..ShippedFile::new(path.as_ref()) });
        self
    }

    /// Ships a `.zip`, `.jar`, `.tar`, `.tgz` or `.tar.gz` file, which tasks find unpacked under its own name.
    pub fn ship_archive(mut self, path: impl AsRef<Path>) -> Self {
        self.spec.files.push(ShippedFile { is_archive: true, ..ShippedFile::new(path.as_ref()) });
        self
    }

    /// Compresses the output. `codec` is the extension of its files: `gz`, `deflate`, `bz2`, `snappy`, `lz4` or `zst`.
    pub fn compress_output(self, codec: &str) -> Self {
        self.set(properties::COMPRESS_OUTPUT.name(), true).set(properties::OUTPUT_CODEC.name(), codec)
    }

    pub(crate) fn spec(&self) -> JobResult<JobSpec> {
        self.mistake
            .as_ref()
            .map_or_else(|| Ok(self.spec.clone()), |mistake| Err(JobError::Invalid(mistake.to_string())))
    }

    /// Checks the output, computes the splits and starts the job.
    pub fn submit(self) -> JobResult<RunningJob> {
        let Self { job, spec, sources, mistake } = self;
        let frontend = Frontend { rust_jobs: Box::new(move |context| job.program(context)), ..Frontend::default() };
        mistake.map_or_else(|| mapmill_runtime::submit(spec, &frontend).map(|job| job.reading(sources)), Err)
    }

    /// Refuses the output now if submission would. Call it on the last job of a chain before the first one runs.
    pub fn check_output(self) -> JobResult<Self> {
        mapmill_runtime::check_output(self.spec.clone()).map(|()| self)
    }

    /// Submits the job and waits for it. Notices, such as of skipped input files, go to standard error.
    pub fn run(self) -> JobResult<FinishedJob> {
        let job = self.submit()?;
        loop {
            let has_ended = job.wait_for(Duration::from_millis(200));
            for event in job.take_events() {
                if let JobEvent::Notice(notice) = event {
                    eprintln!("mapmill: {notice}");
                }
            }
            if has_ended {
                return job.wait();
            }
        }
    }
}
