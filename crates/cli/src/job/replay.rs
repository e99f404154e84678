//! Keeps what it takes to run a failed task again, and does so.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mapmill_job::{Commands, JobSpec, JobState, Output, Program, Replay, TaskKind, properties};
use mapmill_runtime::{Frontend, RunningJob};
use serde::{Deserialize, Serialize};

use crate::display::Display;
use crate::say;

/// Older ones are removed.
const KEPT: usize = 100;

#[derive(Serialize, Deserialize)]
struct Record {
    /// Only the release that wrote one reads it.
    version: String,
    directory: OsString,
    spec: JobSpec,
    replay: Replay,
}

fn directory() -> Option<PathBuf> {
    Some(mapmill_history::home()?.join("replay"))
}

/// If a task has failed a job that has ended, gives the command that replays it. Input from a pipe is gone.
pub fn offer_replay(job: &RunningJob) -> Option<String> {
    let (JobState::Failed(failure), spec) = (job.status().state, job.spec()) else { return None };
    let is_piped = |input: &OsString| input == "-" || fs::metadata(input).is_ok_and(|it| !it.is_file() && !it.is_dir());
    let attempt = failure.attempt.filter(|_| matches!(spec.program, Program::Commands(_)) && spec.replay.is_none())?;
    let (directory, here) = (directory().filter(|_| !spec.inputs.iter().any(is_piped))?, std::env::current_dir().ok()?);
    let version = env!("CARGO_PKG_VERSION").into();
    let replay = Replay { task: attempt.task, input: failure.input, was_on_yarn: spec.settings.is_for_yarn() };
    let record = Record { version, directory: here.into(), spec: spec.clone(), replay };
    // Settings can hold passwords.
    DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
    fs::write(directory.join(job.id().to_string()), serde_json::to_vec(&record).ok()?).ok()?;

    newest_first(&directory).iter().skip(KEPT).for_each(|name| drop(fs::remove_file(directory.join(name))));
    Some(format!("mapmill job replay {}", attempt.name(job.id())))
}

fn newest_first(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let dated =
        entries.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.file_name().into_string().ok()?)));
    let mut saved: Vec<_> = dated.filter(|(_, name)| mapmill::JobId::parse(name).is_some()).collect();
    saved.sort();
    saved.into_iter().rev().map(|(_, name)| name).collect()
}

pub fn replay(id: Option<String>) -> Result<()> {
    let id = &*id.or_else(|| newest_first(&directory()?).into_iter().next()).context("no failed task is on record")?;
    let job = super::job_in(id)?;
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let path = directory().map(|directory| directory.join(job.to_string()));
    let (saved, failed_at) = path
        .and_then(|path| fs::read(&path).ok().zip(modified(&path)))
        .with_context(|| format!("no failed task of {job} is on record"))?;
    let record = serde_json::from_slice(&saved).ok().filter(|it: &Record| it.version == env!("CARGO_PKG_VERSION"));
    let Record { directory, mut spec, replay, .. } =
        record.with_context(|| format!("another release of mapmill ran {job}"))?;
    let Replay { task, input, .. } = replay.clone();
    let name = task.name(job);
    ensure!(
        id == job.to_string() || id.contains(&name["task".len()..]),
        "only {name}, which failed the job, is on record"
    );
    std::env::set_current_dir(&directory)
        .with_context(|| format!("cannot enter {}, where the job ran", directory.display()))?;

    // Without reducers, a map's output can be printed. With them, its combiner runs.
    let mut reducers = spec.reducers();
    if let (TaskKind::Map, Program::Commands(commands @ Commands { combiner: None, .. })) =
        (task.kind, &mut spec.program)
    {
        (reducers, commands.reducer) = (0, None);
        let orders = [properties::SORT_BY.name(), properties::PARTITION_BY.name(), properties::TOTAL_ORDER.name()];
        orders.into_iter().for_each(|name| spec.settings.unset(name));
    }
    let once = [(properties::MAP_ATTEMPTS.name(), "1"), (properties::REDUCE_ATTEMPTS.name(), "1")];
    let here = [(properties::FRAMEWORK.name(), "local"), (properties::REDUCES.name(), &reducers.to_string())];
    spec.settings.set(properties::JOB_NAME.name(), &format!("Replay of {name}"))?;
    once.into_iter().chain(here).try_for_each(|(name, value)| spec.settings.set(name, value))?;
    for name in [properties::NOTIFICATION_URL.name(), properties::OUTPUT_FORMAT.name(), properties::SPLIT_BY_KEY.name()]
    {
        spec.settings.unset(name);
    }
    (spec.output, spec.replay, spec.configuration_files) = (Output::Temporary, Some(replay), Vec::new());

    say(format_args!(
        "Replaying {task} of {job}{}",
        input.as_ref().map(|input| format!(", which read {input}")).unwrap_or_default()
    ));
    let file = input.as_deref().and_then(|input| Some(input.rsplit_once(", bytes ")?.0));
    if let Some(file) = file.filter(|file| modified(file.as_ref()) > Some(failed_at)) {
        say(format_args!("{file} has changed since, so this is not the same input"));
    }
    let display = Display::new();
    let job = mapmill_runtime::submit(spec, &Frontend { log: display.log(), ..Frontend::default() })?;
    // The job's notices were given when it ran.
    job.take_events();
    display.follow(job, false)?.map_or(Ok(()), |finished| crate::run::print_parts(&finished).map(drop))
}
