//! Submits a job to YARN.

use std::sync::mpsc::channel;
use std::thread;
use std::time::{Duration, SystemTime};

use mapmill_history::record::Submitted;
use mapmill_job::{
    Error, IoContext, JobId, JobSpec, JobState, JobStatus, Output, Resources, Result, Settings, Site, TaskKind,
    TaskTally, properties,
};
use mapmill_master::JobPlan;
use mapmill_storage::{Files, is_on_hdfs, resolve};
use mapmill_yarn::{Application, ApplicationReport, ApplicationState, Client, Launch, Secret};

use super::follower::Follower;
use super::job_file::{self, JobFile};
use super::staging::{StagingArea, remote_file};
use super::uploads::upload_shipped_files;
use super::{credentials, program_cache};
use crate::context::Here;
use crate::shared::Shared;
use crate::shipping::Shipment;
use crate::submit::{Draft, Prepared, make_scratch, stage_output};
use crate::{ClusterJob, Frontend, JobContext, RunningJob, roles};

/// How long submission waits for the sweep, which an exit would cut short.
const SWEEP_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) fn start(mut spec: JobSpec, frontend: &Frontend, mut notices: Vec<String>) -> Result<RunningJob> {
    spec.settings.unset(mapmill_rpc::USER_PROPERTY);
    spec.settings.set(mapmill_rpc::USER_PROPERTY, &mapmill_rpc::user_name(&spec.settings))?;
    let area = StagingArea::locate(&spec.settings)?;
    check_supported(&spec)?;
    let (files, client) = (Files::new(&spec.settings), Client::new(&spec.settings)?);
    let (id, largest) = client.new_job()?;
    check_sizes(&spec, largest, "this cluster")?;

    let (mut scratch, area) = (make_scratch(&spec, id)?, StagingArea::open(&files, area, &spec.settings)?);
    let lease = area.create_directory(id)?;
    let directory = lease.path().to_owned();
    let output = stage_output(&spec, id, &files, &scratch, &directory)?;
    let samples = spec.settings.get(&properties::TOTAL_ORDER);
    let shipment = match samples {
        true => Shipment::stage(&spec, &files, &mut scratch, &mut Vec::new())?,
        false => Shipment::for_client(&spec, &files, scratch.path())?,
    };
    let here = Here { scratch: scratch.path().to_owned(), shipment, samples, ..Here::default() };
    let draft = Draft { id, spec, files: files.clone(), output: &output, here, uploads: Some(directory.join("input")) };
    let Prepared { job, plan, reads_files, .. } = draft.prepare(frontend, &mut notices)?;

    let (settings, is_uber) = (&job.spec.settings, reads_files && is_small(&job.spec, &plan));
    let replicated = Files::new(&with_submit_replication(settings)?);
    let program = program_cache::upload(&replicated, &area, &directory, settings)?;
    let mut remote_files = vec![remote_file(&files, &program, job_file::PROGRAM_NAME, true)?];
    let shipment = upload_shipped_files(&job.spec, &replicated, &directory, &mut remote_files, &mut notices)?;
    let tally = |total| TaskTally { total, ..TaskTally::default() };
    let status = JobStatus { maps: tally(job.maps), reduces: tally(plan.reduces), ..JobStatus::default() };
    let job_file = JobFile {
        job: JobContext { here: Here { shipment, ..Here::default() }, ..JobContext::clone(&job) },
        splits: plan.splits,
        // The scheduler's names win, because an ask for a rack that it does not know is never met.
        racks: plan.racks.into_iter().chain(client.racks()?).collect(),
        files: remote_files.clone(),
        head: Submitted {
            is_uber,
            ..mapmill_history::describe(id, &job.spec, job.maps, mapmill_rpc::user_name(settings))
        },
        directory: directory.clone(),
        resource_managers: client.addresses(),
    };
    remote_files.push(remote_file(&files, &job_file.write(&files)?, job_file::NAME, false)?);

    let (secret, (events, kills)) = (Secret::generate(), channel());
    let credentials = credentials::gather(&secret, &files, &remote_files, &client, settings)?;
    let launch = Launch::new(&remote_files, roles::YARN_MASTER, &credentials, settings);
    let shared = Shared::begin(id, notices, &events);
    shared.publish(status);
    // All of the cluster's users see the name, so it is the masked one, and never the commands.
    let name = if settings.optional(&properties::JOB_NAME).is_some() { &job_file.head.name } else { "mapmill" };
    let application = Application { id, name, settings, master: job.spec.master_resources(), launch: &launch };
    let tracking_url = submit_until_accepted(&client, &application)?.tracking_url;
    output.hand_over();
    lease.hand_over();

    let cluster_job = ClusterJob { resource_managers: client.addresses(), tracking_url, is_uber };
    let handle = RunningJob::new(&job, &shared, &events, Some(cluster_job));
    let (limits, (sweeping, swept)) = (settings.clone(), channel());
    let (sweeper, follower) = (Client::new(settings)?, Follower { job, client, secret, shared, kills, directory });
    let follow = move || follower.run();
    thread::Builder::new().name("mapmill client".into()).spawn(follow).cannot(|| "start a thread".into())?;
    let _ = thread::Builder::new().spawn(move || {
        area.sweep(&sweeper, id, &limits);
        sweeping.send(())
    });
    let _ = swept.recv_timeout(SWEEP_PATIENCE);
    Ok(handle)
}

/// Kills a job on the site's cluster, and says whether it was running there.
pub(crate) fn kill(job: JobId) -> Result<bool> {
    let mut settings = Settings::default();
    settings.resolve(&Site::from_environment()?)?;
    let Ok(area) = StagingArea::locate(&settings) else { return Ok(false) };
    let client = Client::new(&settings)?;
    let has_master = match client.report(job)?.map(|report| report.state) {
        None | Some(ApplicationState::Ended(..)) => return Ok(false),
        Some(state) => matches!(state, ApplicationState::Running(..)),
    };
    while !client.kill(job)? {
        thread::sleep(Duration::from_millis(50));
    }
    // A job that was detached may have nobody else to wind it up.
    if !has_master && let Ok(area) = StagingArea::open(&Files::new(&settings), area, &settings) {
        area.sweep_job(&client, job, SystemTime::now());
    }
    Ok(true)
}

pub(crate) fn check_supported(spec: &JobSpec) -> Result<()> {
    roles::check_can_serve("on YARN")?;
    let problem = match &spec.output {
        Output::Directory { path, .. } if !is_on_hdfs(&resolve(path, &spec.settings)?) => {
            format!(
                "{} is on this machine, where the cluster's nodes cannot write; name a path on HDFS",
                path.display()
            )
        }
        _ if spec.reducers() > 0 && spec.settings.says("mapreduce.shuffle.ssl.enabled", "true") => {
            "mapmill cannot shuffle over TLS, which mapreduce.shuffle.ssl.enabled asks for".into()
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(problem))
}

/// Refuses containers larger than `place` has.
pub(super) fn check_sizes(spec: &JobSpec, largest: Resources, place: &str) -> Result<()> {
    let needs = [
        ("the master", spec.master_resources(), "yarn.app.mapreduce.am.resource.mb and .cpu-vcores"),
        ("a map", spec.resources(TaskKind::Map), "mapreduce.map.memory.mb and .cpu.vcores"),
        ("a reduce", spec.resources(TaskKind::Reduce), "mapreduce.reduce.memory.mb and .cpu.vcores"),
    ];
    let mut needs = needs.iter().take(if spec.reducers() == 0 { 2 } else { 3 });
    needs.find(|(_, need, _)| largest.minus(*need).is_none()).map_or(Ok(()), |(who, need, names)| {
        Err(Error::Invalid(format!(
            "{who} asks for {need} ({names}), but the largest container in {place} has {largest}"
        )))
    })
}

/// Hadoop's `JobImpl.makeUberDecision`, in which a size that is not set fits any master.
fn is_small(spec: &JobSpec, plan: &JobPlan) -> bool {
    let (settings, master) = (&spec.settings, spec.master_resources());
    let most_bytes = settings.optional(&properties::UBER_MAX_BYTES).unwrap_or(settings.get(&properties::BLOCK_SIZE)).0;
    let fits = |kind, memory| {
        settings.optional(memory).unwrap_or(0) <= master.memory_mb as i64 && spec.resources(kind).cores <= master.cores
    };
    settings.get(&properties::UBER)
        && plan.splits.len() <= settings.get(&properties::UBER_MAX_MAPS) as usize
        && plan.reduces <= settings.get(&properties::UBER_MAX_REDUCES)
        && plan.splits.iter().map(|split| split.bytes).sum::<u64>() <= most_bytes
        && fits(TaskKind::Map, &properties::MAP_MEMORY_MB)
        && (plan.reduces == 0 || fits(TaskKind::Reduce, &properties::REDUCE_MEMORY_MB))
}

/// Every node reads these files at once.
fn with_submit_replication(settings: &Settings) -> Result<Settings> {
    let mut settings = settings.clone();
    settings
        .set(properties::REPLICATION.name(), &settings.get(&properties::SUBMIT_REPLICATION).to_string())
        .map(|()| settings)
}

/// A queue refuses a job only after the call that submits it has returned.
fn submit_until_accepted(client: &Client, application: &Application<'_>) -> Result<ApplicationReport> {
    client.submit(application)?;
    loop {
        match client.report(application.id)? {
            // The ResourceManager failed over before it had stored the application.
            None => client.submit(application)?,
            Some(ApplicationReport { state: ApplicationState::New, .. }) => thread::sleep(Duration::from_millis(10)),
            Some(ApplicationReport { state: ApplicationState::Ended(JobState::Failed(failure), _), .. }) => {
                return Err(Error::Cluster(format!("the ResourceManager refused the job: {failure}")));
            }
            Some(report) => return Ok(report),
        }
    }
}
