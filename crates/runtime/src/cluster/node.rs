//! A job's process in a container.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use mapmill_engine::Store;
use mapmill_job::{Error, IoContext, Resources, Result, properties};
use mapmill_yarn::ThisContainer;

use super::fetch::ThroughService;
use super::handshake;
use crate::context::Here;
use crate::worker::Site;
use crate::{Frontend, JobContext, ProgramFactory, link, program};

/// A master can have tens of thousands of workers.
const HEARTBEAT: Duration = Duration::from_millis(500);

pub(crate) fn serve_as_worker(master: &str, number: &str, rust_jobs: &ProgramFactory) -> Result<()> {
    let (container, talking) = (ThisContainer::find()?, || format!("talk to the master at {master}"));
    let number = number.parse().map_err(|_| Error::Invalid(format!("{number} is no container's number")))?;
    let stream = handshake::connect(master, number, &container.secret).cannot(talking)?;
    let (job, size) = (link::receive(&stream).cannot(talking)?, link::receive(&stream).cannot(talking)?);
    let site = settle(size, job, true).map(Arc::new).and_then(|job| {
        let store = Store::for_one_task(job.here.memory as usize, &job.here.scratch);
        Ok(Site {
            program: program::build(&job, rust_jobs)?.into(),
            shuffle: Arc::new(ThroughService::new(&job, &container, &store)),
            log: Frontend::default().log,
            reduce_shares: 1,
            heartbeat: HEARTBEAT,
            store,
            job,
        })
    });
    link::serve_master(site, stream.try_clone().cannot(talking)?, stream)
}

/// Gives a job what it has in this container, which is of this size. Its node removes all that afterwards.
pub(super) fn settle(size: Resources, mut job: JobContext, runs_tasks: bool) -> Result<JobContext> {
    let directory = std::env::current_dir().cannot(|| "find the working directory".into())?;
    let (scratch, temporary) = (directory.join("scratch"), directory.join("scratch/tmp"));
    DirBuilder::new().mode(0o700).recursive(true).create(&temporary).at("create", &temporary)?;
    job.variables.push(("TMPDIR".into(), Some(temporary.into())));
    job.here = Here {
        shipment: job.here.shipment.unpack(&directory, &scratch)?,
        scratch,
        cores: size.cores,
        // Most of the container is left to the user's program.
        memory: job.spec.settings.optional(&properties::MEMORY).map_or((size.memory_mb << 20) / 8 * 3, |it| it.0),
        runs_tasks,
        samples: false,
    };
    Ok(job)
}
