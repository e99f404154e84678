//! Runs a job on this machine, with its master on a thread of this process.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::time::SystemTime;

use mapmill_history::{Recorder, Shelf, describe, record};
use mapmill_job::{Error, IoContext, JobEvent, JobId, JobSpec, JobState, Result, STACK_BYTES, properties};
use mapmill_master::Master;
use mapmill_storage::Files;

use crate::context::Here;
use crate::driver::Driver;
use crate::shared::Shared;
use crate::shipping::Shipment;
use crate::submit::{Draft, Prepared, make_scratch, stage_output};
use crate::supply::{OnThisMachine, Threads, WorkerSource};
use crate::worker_process::Processes;
use crate::{Frontend, JobContext, RunningJob, machine, notification};

const MAX_CORES: u32 = 4096;

pub(crate) fn start(spec: JobSpec, frontend: &Frontend, mut notices: Vec<String>) -> Result<RunningJob> {
    let (id, capacity, files) = (next_job_id(), machine::capacity(&spec.settings), Files::new(&spec.settings));
    if capacity.cores > MAX_CORES {
        return Err(Error::Invalid(format!("a job can use at most {MAX_CORES} cores")));
    }
    machine::allow_open_files(capacity.cores);

    let mut scratch = make_scratch(&spec, id)?;
    let output = stage_output(&spec, id, &files, &scratch, scratch.path())?;
    let here = Here {
        scratch: scratch.path().to_owned(),
        shipment: Shipment::stage(&spec, &files, &mut scratch, &mut notices)?,
        cores: capacity.cores,
        // Most of the memory is left to the users' programs and the page cache.
        memory: spec.settings.optional(&properties::MEMORY).map_or(capacity.memory_mb << 18, |size| size.0),
        runs_tasks: true,
        samples: false,
    };
    let draft = Draft { id, spec, files, output: &output, here, uploads: None };
    let Prepared { job, program, mut plan, .. } = draft.prepare(frontend, &mut notices)?;
    let source: Box<dyn WorkerSource> = match job.spec.settings.get(&properties::WORKER_PROCESSES) {
        true => Box::new(Processes::new(&job)?),
        false => Box::new(Threads::new(&job, &program, &frontend.log)),
    };
    let (events, inbox) = channel();
    let mut supply = OnThisMachine::new(source, mapmill_storage::host_name(), capacity, &mut plan, events.clone());
    let (master, shared) = (Master::new(plan), Shared::begin(id, notices, &events));
    shared.publish(master.status());
    let shelf =
        Shelf::of_this_machine().inspect(|shelf| shared.begin_history(begin_log(&job, shelf), &shelf.directory));

    let handle = RunningJob::new(&job, &shared, &events, None);
    let drive = move || {
        let status = Driver { master, job: &job, program, supply: &mut supply, shared: &shared, events, journal: None }
            .run(&inbox);
        drop(supply);
        let is_kept = !job.output.is_published() && status.state == JobState::Succeeded;
        shared.keep(is_kept.then_some((output, scratch)));
        if let Err(error) = notification::send(&job, &status.state) {
            shared.record(JobEvent::Notice(error.to_string()));
        }
        shared.end_history(&job, &status).and(shelf).map(|shelf| shelf.prune(&job.spec.settings));
        shared.end(status);
    };
    let builder = std::thread::Builder::new().name("mapmill master".into()).stack_size(STACK_BYTES);
    builder.spawn(drive).cannot(|| "start the master's thread".into())?;
    Ok(handle)
}

fn begin_log(job: &JobContext, shelf: &Shelf) -> std::io::Result<Recorder> {
    let user = std::env::var("USER").unwrap_or_else(|_| mapmill_storage::user_name());
    let head = record::Submitted {
        cores: job.here.cores,
        memory: job.here.memory,
        ..describe(job.id, &job.spec, job.maps, user)
    };
    let master =
        record::Master { at: head.at, number: 1, host: mapmill_storage::host_name(), ..record::Master::default() };
    Recorder::begin(&shelf.directory, (job.id, &job.spec), &head, &[], master)
}

/// The clock tells processes apart, and the sequence the jobs of one process.
pub(crate) fn next_job_id() -> JobId {
    static SEQUENCE: AtomicU32 = AtomicU32::new(1);
    let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    JobId {
        epoch: millis * 100_000 + u64::from(std::process::id()) % 100_000,
        sequence: SEQUENCE.fetch_add(1, Relaxed),
    }
}
