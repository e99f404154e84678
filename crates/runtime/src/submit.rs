//! Submission, as far as it is the same on one machine and on a cluster.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mapmill_job::{Commands, Dialect, Error, JobId, JobSpec, Output, Program, Result, Site, properties};
use mapmill_master::JobPlan;
use mapmill_storage::{Files, OutputStaging, Scratch, local_path, resolve, split_path_list};
use mapmill_streaming::StderrLog;

use crate::context::Here;
use crate::replay::restore_split;
use crate::shipping::named_sources;
use crate::{
    JobContext, Planner, ProgramFactory, RunningJob, Sampler, TaskProgram, catch_panic, cluster, embedded, program,
    shutdown,
};

pub(crate) const NOT_DETACHABLE: &str = "only a job on YARN with an output directory can be detached";
const MAX_REDUCERS: u32 = 1_000_000;
const SMALLEST_BUDGET: u64 = 4 << 10;

/// What a front end gives a job that cannot be written in its description.
pub struct Frontend {
    /// Builds the job, if it is a Rust job.
    pub rust_jobs: Box<ProgramFactory>,
    /// Shows the standard error of its commands.
    pub log: Arc<StderrLog>,
    /// It will be detached, so it is not to start unless it can be.
    pub detaches: bool,
}

impl Default for Frontend {
    fn default() -> Self {
        Self {
            rust_jobs: Box::new(|_| Err(Error::Invalid("this program defines no Rust jobs".into()))),
            log: Arc::new(|lines| drop(std::io::stderr().write_all(lines))),
            detaches: false,
        }
    }
}

/// Starts a job where its settings and the site's say. If it is refused, nothing has run and nothing is left behind.
pub fn submit(mut spec: JobSpec, frontend: &Frontend) -> Result<RunningJob> {
    let notices = apply_site(&mut spec)?;
    mapmill_formats::output_codec(&spec.settings)?;
    check_limits(&spec)?;
    if frontend.detaches && !(spec.settings.is_for_yarn() && matches!(spec.output, Output::Directory { .. })) {
        return Err(Error::Invalid(NOT_DETACHABLE.into()));
    }
    let start = if spec.settings.is_for_yarn() { cluster::start } else { embedded::start };
    start(spec, frontend, notices).inspect_err(|_| shutdown::yield_to_signal())
}

/// Refuses an output that [`submit`] would, by staging it and dropping that.
pub fn check_output(mut spec: JobSpec) -> Result<()> {
    apply_site(&mut spec)?;
    if spec.settings.is_for_yarn() {
        cluster::check_supported(&spec)?;
    }
    let id = embedded::next_job_id();
    let scratch = make_scratch(&spec, id)?;
    stage_output(&spec, id, &Files::new(&spec.settings), &scratch, scratch.path()).map(drop)
}

/// Completes the job's settings, and gives the notices about them.
fn apply_site(spec: &mut JobSpec) -> Result<Vec<String>> {
    let mut site = Site::from_environment()?;
    // Those directories are the nodes', and a client may lack them.
    site.forget(properties::SCRATCH.name());
    if spec.dialect() == Dialect::Native {
        // With several reducers, `run` would no longer equal the pipeline that it stands for.
        site.forget(properties::REDUCES.name());
    }
    if matches!(spec.output, Output::Temporary) {
        // Such a result is printed, or read as text.
        site.forget(properties::COMPRESS_OUTPUT.name());
    }
    spec.configuration_files.iter().try_for_each(|file| site.add_file(&local_path(file)?))?;
    let given = spec.settings.clone();
    let mut notices = spec.settings.resolve(&site)?;
    notices.extend(given.misspellings());
    if let Program::Commands(commands) = &spec.program {
        notices.extend(mapmill_streaming::advise(commands, &given, &spec.settings));
    }
    expand_options(spec).map(|()| notices)
}

/// Hadoop's `StreamJob` keeps its paths and `-cmdenv` in properties, so `${name}` works in them.
fn expand_options(JobSpec { program, inputs, output, settings, .. }: &mut JobSpec) -> Result<()> {
    let Program::Commands(Commands { dialect: Dialect::Hadoop, environment, .. }) = program else { return Ok(()) };
    for (_, value) in environment {
        *value = settings.expand(value)?;
    }
    if let Output::Directory { path, .. } = output {
        *path = settings.expand(&path.to_string_lossy())?.into();
    }
    let lists = inputs.iter().map(|list| settings.expand(&list.to_string_lossy())).collect::<Result<Vec<_>>>()?;
    *inputs = lists.iter().flat_map(|list| split_path_list(list)).map(Into::into).collect();
    Ok(())
}

fn check_limits(spec: &JobSpec) -> Result<()> {
    properties::refuse_unsupported(&spec.settings)?;
    let problem = match spec.settings.optional(&properties::MEMORY) {
        _ if !cfg!(feature = "notification") && spec.settings.optional(&properties::NOTIFICATION_URL).is_some() => {
            "the job asks for an end notification, but mapmill was built without its feature `notification`".into()
        }
        _ if spec.reducers() > MAX_REDUCERS => format!("a job can have at most {MAX_REDUCERS} reducers"),
        Some(budget) if budget.0 < SMALLEST_BUDGET => {
            format!("a memory budget of {} bytes is too small; give it a unit, as in 512M", budget.0)
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(problem))
}

/// The submitter's own temporary space.
pub(crate) fn make_scratch(spec: &JobSpec, id: JobId) -> Result<Scratch> {
    let directories = spec.settings.optional(&properties::SCRATCH);
    let first = directories.as_deref().map(|list| match Path::new(list).is_dir() {
        true => list,
        false => list.split(',').next().unwrap_or(list),
    });
    Scratch::create(first.map(|it| local_path(it.as_ref())).transpose()?.as_deref(), id)
}

/// Checks the output and stages it. A result with no directory of its own is staged in `temporary`.
pub(crate) fn stage_output(
    spec: &JobSpec,
    id: JobId,
    files: &Files,
    scratch: &Scratch,
    temporary: &Path,
) -> Result<OutputStaging> {
    let Output::Directory { path, overwrite } = &spec.output else {
        return OutputStaging::temporary(files, id, temporary);
    };
    let target = (&*resolve(path, &spec.settings)?, *overwrite);
    OutputStaging::for_directory(files, target, id, scratch, spec.settings.is_for_yarn())
}

/// A job that has its splits, and only needs a master.
pub(crate) struct Prepared {
    pub job: Arc<JobContext>,
    pub program: Arc<dyn TaskProgram>,
    pub plan: JobPlan,
    /// If not, the sizes of its splits say little about its work.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "it decides where on a cluster tasks run"))]
    pub reads_files: bool,
}

/// What submission has made by the time that the job's own code is needed.
pub(crate) struct Draft<'a> {
    pub id: JobId,
    pub spec: JobSpec,
    pub files: Files,
    pub output: &'a OutputStaging,
    pub here: Here,
    /// See [`Planner::uploads`].
    pub uploads: Option<PathBuf>,
}

impl Draft<'_> {
    /// Builds the job's code, and has it make its splits.
    pub fn prepare(self, frontend: &Frontend, notices: &mut Vec<String>) -> Result<Prepared> {
        let Self { id, spec, files, output, here, uploads } = self;
        let variables = mapmill_streaming::submitters_variables(spec.dialect(), spec.settings.is_for_yarn());
        let (boundaries, output) = (Vec::new(), output.staged().clone());
        let job = Arc::new(JobContext { id, spec, boundaries, maps: 0, output, variables, here, files: files.into() });
        let mut planner = Planner::new(&job, uploads);
        let job = choose_reducers(&mut planner)?;
        planner.job = Arc::clone(&job);
        let program: Arc<dyn TaskProgram> = program::build(&job, &*frontend.rust_jobs)?.into();
        let mut splits = catch_panic(|| program.splits(&mut planner))?;
        let inputs = planner.listed.values().flatten().map(|file| &*file.path);
        job.output.check_spares(job.files(), inputs.chain(named_sources(&job.spec)?.values().map(Path::new)))?;

        job.spec.replay.as_ref().map_or(Ok(()), |replay| restore_split(replay, &mut splits))?;
        let findings = std::mem::take(&mut planner.findings);
        notices.extend(findings.notices);
        let boundaries = catch_panic(|| program.boundaries(&mut planner, &Sampler { job: &job, log: &frontend.log }))?;
        let reads_files = !planner.listed.is_empty();
        let job = Arc::new(JobContext { boundaries, maps: splits.len() as u32, ..JobContext::clone(&job) });
        Ok(Prepared {
            plan: JobPlan { racks: findings.racks, ..JobPlan::new(&job.spec, splits) },
            job,
            program,
            reads_files,
        })
    }
}

/// For `--reducers auto`: one for each core that the input can keep busy, or on a cluster for each half gigabyte.
fn choose_reducers(planner: &mut Planner) -> Result<Arc<JobContext>> {
    const MOST_ON_A_CLUSTER: u32 = 1000;
    let mut job = Arc::clone(&planner.job);
    if job.spec.settings.get(&properties::AUTO_REDUCES) {
        let bytes: u64 = planner.total_bytes()?;
        let (each, most) =
            if job.spec.settings.is_for_yarn() { (512 << 20, MOST_ON_A_CLUSTER) } else { (4 << 20, job.here.cores) };
        let settings = &mut Arc::make_mut(&mut job).spec.settings;
        settings.set(properties::REDUCES.name(), &bytes.div_ceil(each).clamp(1, most.into()).to_string())?;
        settings.unset(properties::AUTO_REDUCES.name());
    }
    Ok(job)
}
