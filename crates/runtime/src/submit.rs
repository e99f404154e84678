//! Submission: gets an id, checks the output, stages files, computes splits, and starts the master.

use std::cell::Cell;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::time::SystemTime;

use mapmill_engine::Store;
use mapmill_job::{
    AttemptId, Error, Failure, IoContext, JobEvent, JobId, JobSpec, JobState, JobStatus, Output, Resources, Result,
    STACK_BYTES, Split, TaskId, TaskKind, properties,
};
use mapmill_master::{JobPlan, Master};
use mapmill_storage::{OutputCommitter, Scratch, local_path};
use mapmill_streaming::StderrLog;

use crate::embedded::Driver;
use crate::handle::Shared;
use crate::shipping::Shipment;
use crate::shuffle::InPlace;
use crate::shutdown::{self, Registration};
use crate::supply::{Threads, WorkerSupply};
use crate::worker::{Site, cores_per_reduce};
use crate::worker_process::Processes;
use crate::{JobContext, Planner, ProgramFactory, RunningJob, Task, TaskProgram, catch_panic, machine, program};

const MAX_REDUCERS: u32 = 1_000_000;
const MAX_CORES: u32 = 4096;
const SMALLEST_BUDGET: u64 = 4 << 10;

/// What a front end gives a job that cannot be written in its description.
pub struct Frontend {
    /// Builds the job, if it is a Rust job.
    pub rust_jobs: Box<ProgramFactory>,
    /// Shows the standard error of its commands.
    pub log: Arc<StderrLog>,
}

impl Default for Frontend {
    fn default() -> Self {
        Self {
            rust_jobs: Box::new(|_| Err(Error::Invalid("this program defines no Rust jobs".into()))),
            log: Arc::new(|lines| drop(std::io::stderr().write_all(lines))),
        }
    }
}

/// A job's temporary directories, removed in this order when it is dropped.
pub(crate) struct Staging {
    committer: OutputCommitter,
    scratch: Scratch,
}

/// Starts a job on this machine. If it is refused, nothing has run and nothing is left behind.
pub fn submit(spec: JobSpec, frontend: &Frontend) -> Result<RunningJob> {
    start(spec, frontend).inspect_err(|_| shutdown::yield_to_signal())
}

fn start(spec: JobSpec, frontend: &Frontend) -> Result<RunningJob> {
    let (id, capacity) = (next_job_id(), machine::capacity(&spec.settings));
    // Most of the memory is left to the users' programs and the page cache.
    let memory = spec.settings.optional(&properties::MEMORY).map_or(capacity.memory_mb << 18, |size| size.0);
    check_limits(&spec, capacity, memory)?;
    machine::allow_open_files(capacity.cores);

    let (mut staging, mut notices) = (stage(&spec, id)?, Vec::new());
    let job = Arc::new(JobContext {
        id,
        boundaries: Vec::new(),
        maps: 0,
        scratch: staging.scratch.path().to_owned(),
        output: staging.committer.staged_output(),
        shipment: Shipment::stage(&spec, &mut staging.scratch, &mut notices)?,
        cores: capacity.cores,
        memory,
        spec,
    });
    let program: Arc<dyn TaskProgram> = program::build(&job, &*frontend.rust_jobs)?.into();
    let mut planner = Planner { job: &job, files: None, notices };
    let splits = catch_panic(|| program.splits(&mut planner))?;
    let inputs = planner.files.iter().flatten().map(|file| &*file.path);
    staging.committer.check_spares(inputs.chain(job.spec.files.iter().map(|file| &*file.source)))?;

    let shared = Arc::<Shared>::default();
    planner.notices.drain(..).for_each(|notice| shared.record(JobEvent::Notice(notice)));
    let boundaries = choose_boundaries(&*program, &mut planner, frontend)?;
    let job = Arc::new(JobContext { boundaries, maps: splits.len() as u32, ..JobContext::clone(&job) });
    let (master, supply) = (Master::new(plan(&job.spec, splits, capacity)), supply(&job, &program, frontend)?);
    shared.publish(master.status());

    let (events, inbox) = channel();
    let registration = Registration::new(id, events.clone());
    let directory = staging.committer.result_directory();
    let handle = RunningJob { id, shared: Arc::clone(&shared), to_master: events.clone(), directory };
    let drive = move || {
        let is_temporary = matches!(job.spec.output, Output::Temporary);
        let (committer, workers) = (&staging.committer, Default::default());
        let driver = Driver { master, job, program, committer, workers, supply, capacity, shared: &shared, events };
        let status = catch_panic(|| Ok(driver.run(&inbox))).unwrap_or_else(|error| JobStatus {
            state: JobState::Failed(Failure::new(format!("the master {error}"))),
            ..JobStatus::default()
        });
        *shared.kept.lock() = Some(staging).filter(|_| is_temporary && status.state == JobState::Succeeded);
        // In this order, so that whoever sees the job end may exit at once.
        drop(registration);
        shared.publish(status);
    };
    let builder = std::thread::Builder::new().name("mapmill master".into()).stack_size(STACK_BYTES);
    builder.spawn(drive).cannot(|| "start the master's thread".into())?;
    Ok(handle)
}

/// The clock tells processes apart, and the sequence the jobs of one process.
fn next_job_id() -> JobId {
    static SEQUENCE: AtomicU32 = AtomicU32::new(1);
    let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    JobId {
        epoch: millis * 100_000 + u64::from(std::process::id()) % 100_000,
        sequence: SEQUENCE.fetch_add(1, Relaxed),
    }
}

fn check_limits(spec: &JobSpec, capacity: Resources, memory: u64) -> Result<()> {
    properties::refuse_unsupported(&spec.settings)?;
    let problem = if spec.reducers() > MAX_REDUCERS {
        format!("a job can have at most {MAX_REDUCERS} reducers")
    } else if capacity.cores > MAX_CORES {
        format!("a job can use at most {MAX_CORES} cores")
    } else if memory < SMALLEST_BUDGET {
        format!("a memory budget of {memory} bytes is too small; give it a unit, as in 512M")
    } else {
        return Ok(());
    };
    Err(Error::Invalid(problem))
}

fn stage(spec: &JobSpec, id: JobId) -> Result<Staging> {
    let directories = spec.settings.optional(&properties::SCRATCH);
    let first = directories.as_deref().map(|list| match Path::new(list).is_dir() {
        true => list,
        false => list.split(',').next().unwrap_or(list),
    });
    let scratch = Scratch::create(first.map(|it| local_path(it.as_ref())).transpose()?.as_deref(), id)?;
    let committer = match &spec.output {
        Output::Directory { path, overwrite } => {
            OutputCommitter::for_directory(&local_path(path)?, *overwrite, id, &scratch)
        }
        Output::Temporary => OutputCommitter::temporary(id, &scratch),
    };
    Ok(Staging { committer: committer?, scratch })
}

fn choose_boundaries(
    program: &dyn TaskProgram,
    planner: &mut Planner<'_>,
    frontend: &Frontend,
) -> Result<Vec<Vec<u8>>> {
    let (job, samplers) = (planner.job, Cell::new(0));
    let new_task = || {
        let attempt = AttemptId { task: TaskId { kind: TaskKind::Map, index: samplers.get() }, number: u32::MAX };
        samplers.update(|count| count + 1);
        Task::begin(job, attempt, None, &Arc::default(), &frontend.log)
    };
    catch_panic(|| program.boundaries(planner, &new_task))
}

/// A task that asks for more than the machine has gets all of it, as Hadoop's local mode would run it anyway.
fn plan(spec: &JobSpec, splits: Vec<Split>, capacity: Resources) -> JobPlan {
    let mut plan = JobPlan::new(spec, splits);
    for need in [&mut plan.map.resources, &mut plan.reduce.resources] {
        *need = Resources { memory_mb: need.memory_mb.min(capacity.memory_mb), cores: need.cores.min(capacity.cores) };
    }
    plan
}

fn supply(job: &Arc<JobContext>, program: &Arc<dyn TaskProgram>, frontend: &Frontend) -> Result<Box<dyn WorkerSupply>> {
    if job.spec.settings.get(&properties::WORKER_PROCESSES) {
        return Ok(Box::new(Processes::new(job)?));
    }
    Ok(Box::new(Threads(Arc::new(Site {
        job: Arc::clone(job),
        program: Arc::clone(program),
        store: Store::new(job.memory as usize, job.cores as usize, &job.scratch),
        shuffle: Arc::new(InPlace::new(job.spec.reducers())),
        log: Arc::clone(&frontend.log),
        reduce_shares: cores_per_reduce(job),
    }))))
}
