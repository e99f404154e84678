//! One attempt, as its program sees it.

use std::sync::Arc;

use mapmill_formats::{is_damaged, output_codec};
use mapmill_job::{
    AttemptId, Compression, Counters, Error, FileSplit, JobSpec, Reporter, Result, Split, TaskId, TaskKind, properties,
};
use mapmill_storage::{AttemptOutput, Files, OutputStaging};
use mapmill_streaming::{Feed, ProcessGroup, StderrLog};
use parking_lot::Mutex;

use crate::context::Here;
use crate::submit::make_scratch;
use crate::worker::cores_per_reduce;
use crate::{Frontend, JobContext, PartFile};

/// Such a thread holds up to 10 MB, outside the budget, so this keeps them all to a sixth as much.
const BUDGET_FOR_A_CODEC_THREAD: u64 = 64 << 20;

/// A running attempt.
pub struct Task {
    /// Its job.
    pub job: Arc<JobContext>,
    /// Which attempt it is.
    pub attempt: AttemptId,
    /// What it reads, if it is a map.
    pub split: Option<Split>,
    /// Takes its progress, counters and status.
    pub reporter: Arc<Reporter>,
    /// Its files.
    pub output: AttemptOutput,
    pub(crate) group: Arc<ProcessGroup>,
    pub(crate) log: Arc<StderrLog>,
    hidden_failure: Mutex<Option<Error>>,
}

impl Task {
    pub(crate) fn begin(
        job: &Arc<JobContext>,
        attempt: AttemptId,
        split: Option<Split>,
        group: &Arc<ProcessGroup>,
        log: &Arc<StderrLog>,
    ) -> Result<Arc<Self>> {
        let (reporter, log) = (Arc::<Reporter>::default(), Arc::clone(log));
        Ok(Arc::new(Self {
            job: Arc::clone(job),
            attempt,
            split,
            reporter: Arc::clone(&reporter),
            output: AttemptOutput::begin(job.files(), &job.output, attempt, &job.here.scratch)?,
            group: Arc::clone(group),
            log: Arc::new(move |lines| {
                reporter.log(lines);
                log(lines);
            }),
            hidden_failure: Mutex::new(None),
        }))
    }

    /// Runs `work` as an attempt with no master, whose files are thrown away. Gives what it counted.
    pub fn run_alone(spec: JobSpec, kind: TaskKind, work: impl FnOnce(&Arc<Self>) -> Result<()>) -> Result<Counters> {
        let (id, files) = (crate::embedded::next_job_id(), Files::new(&spec.settings));
        let scratch = make_scratch(&spec, id)?;
        let staging = OutputStaging::temporary(&files, id, scratch.path())?;
        let (here, output) = (Here { scratch: scratch.path().into(), ..Here::default() }, staging.staged().clone());
        let job = JobContext {
            id,
            spec,
            boundaries: Vec::new(),
            maps: 1,
            output,
            variables: Vec::new(),
            here,
            files: files.into(),
        };
        let attempt = AttemptId { task: TaskId { kind, index: 0 }, number: 0 };
        let task = Self::begin(&Arc::new(job), attempt, None, &Arc::default(), &Frontend::default().log)?;
        task.outcome(work(&task)).map(|()| task.reporter.take_counters())
    }

    /// Writes the task's part of the output, compressed if the job asks for that.
    pub fn write_part<T>(&self, produce: impl FnOnce(Feed<'_>) -> Result<T>) -> Result<T> {
        self.write_file(&self.attempt.task.part_name(), self.codec()?, produce)
    }

    /// A result that has no directory is about to be printed or read, so it stays plain.
    pub fn codec(&self) -> Result<Compression> {
        if self.job.output.is_published() { output_codec(&self.job.spec.settings) } else { Ok(Compression::None) }
    }

    /// Creates a file in the attempt's directory. The codec adds its extension to the name.
    pub fn create_part_file(&self, name: &str, codec: Compression) -> Result<PartFile> {
        let Here { memory, cores, .. } = self.job.here;
        let affordable = (memory / BUDGET_FOR_A_CODEC_THREAD).min(cores.into()) as usize;
        let threads = match self.attempt.task.kind {
            TaskKind::Map => 1,
            TaskKind::Reduce => cores_per_reduce(&self.job) * affordable / cores.max(1) as usize,
        };
        // Of other files, many may be written at once.
        let threads = (name == self.attempt.task.part_name()).then_some(threads);
        PartFile::create(&self.output, name, codec, threads)
    }

    /// Writes such a file whole. With lazy output, no bytes make no file.
    pub fn write_file<T>(
        &self,
        name: &str,
        codec: Compression,
        produce: impl FnOnce(Feed<'_>) -> Result<T>,
    ) -> Result<T> {
        let open = || self.create_part_file(name, codec);
        let mut opened = (!self.job.spec.settings.get(&properties::LAZY_OUTPUT)).then(open).transpose()?;
        let result = produce(&mut |bytes| match &mut opened {
            Some(file) => file.write(bytes),
            None if bytes.is_empty() => Ok(()),
            None => opened.insert(open()?).write(bytes),
        })?;
        opened.map_or(Ok(()), PartFile::close).map(|()| result)
    }

    /// Whether a file is left out, because it is damaged and the job allows that. A counter then names it.
    pub fn skips(&self, split: &FileSplit) -> Result<bool> {
        if !self.job.spec.settings.get(&properties::SKIP_DAMAGED) {
            return Ok(false);
        }
        let Some(damage) = is_damaged(self.job.files(), split, || self.reporter.alive())? else { return Ok(false) };
        let mut counters = Counters::default();
        counters.add_user("Damaged files that were skipped", &format!("{} ({damage})", split.name()), 1);
        self.reporter.count_all(&counters);
        Ok(true)
    }

    /// Makes the attempt fail with the first error given here, even if user code never sees it or drops it.
    pub fn doom(&self, error: Error) {
        self.hidden_failure.lock().get_or_insert(error);
    }

    /// The first cause of the attempt's failure, if it failed.
    pub(crate) fn outcome<T>(&self, result: Result<T>) -> Result<T> {
        match (self.hidden_failure.lock().take(), result) {
            // When one range of a reduce fails, the others are told that they have been killed.
            (Some(Error::Killed), Err(error)) | (Some(error), _) => Err(error),
            (None, result) => result,
        }
    }
}
