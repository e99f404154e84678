//! Jobs as JSON for a program. docs/history.md lists the fields.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use mapmill::{JobId, TaskKind};
use mapmill_history::record::State;
use mapmill_history::{Attempt, Counts, Finding, Job, Summary, Task, diagnose};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Part;

#[derive(Serialize)]
struct Listed<'a> {
    id: String,
    name: &'a str,
    user: &'a str,
    queue: &'a str,
    state: State,
    submitted: u64,
    finished: Option<u64>,
    maps: u32,
    reduces: u32,
}

#[derive(Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    listed: Listed<'a>,
    map_progress: f64,
    reduce_progress: f64,
    failure: &'a str,
    diagnosis: Vec<Finding>,
    notices: Vec<&'a str>,
    damaged_records: usize,
    counters: ByLabel<'a>,
    settings: &'a BTreeMap<String, String>,
    tasks: Vec<OneTask<'a>>,
}

#[derive(Serialize)]
struct OneTask<'a> {
    id: String,
    kind: &'static str,
    state: State,
    progress: f64,
    attempts: Vec<OneAttempt<'a>>,
}

#[derive(Serialize)]
struct OneAttempt<'a> {
    id: String,
    state: State,
    phase: &'static str,
    progress: f64,
    host: &'a str,
    started: u64,
    finished: Option<u64>,
    input: Option<&'a str>,
    status: &'a str,
    cause: &'a str,
    heavy_keys: &'a [(String, u64)],
    counters: ByLabel<'a>,
}

/// Groups of counters, as Hadoop's log names them.
struct ByLabel<'a>(&'a Counts);

impl Serialize for ByLabel<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let groups = self.0.groups();
        serializer.collect_map(
            groups.iter().map(|it| (it[0].group_label, BTreeMap::from_iter(it.iter().map(|it| (it.label, it.value))))),
        )
    }
}

fn print(value: &impl Serialize, out: &mut dyn Write) -> Result<()> {
    let text = serde_json::to_string(value)?;
    // JSON lets these through, and a terminal would obey them.
    let is_special = |character: char| ('\u{7f}'..='\u{9f}').contains(&character);
    text.split_inclusive(is_special).try_for_each(|piece| {
        match piece.chars().next_back().filter(|&last| is_special(last)) {
            Some(last) => write!(out, "{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], last as u32),
            None => out.write_all(piece.as_bytes()),
        }
    })?;
    writeln!(out)
}

fn listed(job: &Summary) -> Listed<'_> {
    let Summary { id, name, user, queue, .. } = job;
    let Summary { state, submitted, finished, maps, reduces, .. } = *job;
    Listed { id: id.to_string(), name, user, queue, state, submitted, finished, maps, reduces }
}

fn one_task(job: JobId, task: Task<'_>) -> OneTask<'_> {
    let kind = if task.id.kind == TaskKind::Map { "map" } else { "reduce" };
    let attempts = task.attempts.iter().map(|attempt| one_attempt(job, attempt)).collect();
    OneTask { id: task.id.name(job), kind, state: task.state, progress: task.progress(), attempts }
}

fn one_attempt(job: JobId, it: &Attempt) -> OneAttempt<'_> {
    OneAttempt {
        id: it.start.attempt.name(job),
        state: it.state,
        phase: it.phase(),
        progress: it.progress(),
        host: &it.start.host,
        started: it.start.at,
        finished: (it.state != State::Running).then_some(it.until),
        input: it.start.input.as_ref().map(|input| &*input.name),
        status: &it.work.status,
        cause: &it.cause,
        heavy_keys: &it.work.heavy_keys,
        counters: ByLabel(&it.work.counters),
    }
}

pub(super) fn list(jobs: &[Summary], out: &mut dyn Write) -> Result<()> {
    print(&Vec::from_iter(jobs.iter().map(listed)), out)
}

pub(super) fn status(job: &Job, part: Part<'_>, out: &mut dyn Write) -> Result<()> {
    let whole = || Whole {
        listed: listed(&job.summary),
        map_progress: job.totals.progress[0],
        reduce_progress: job.totals.progress[1],
        failure: &job.failure,
        diagnosis: diagnose(job),
        notices: job.notices.iter().map(|notice| &*notice.text).collect(),
        damaged_records: job.damaged,
        counters: ByLabel(&job.totals.counters),
        settings: &job.head.settings,
        tasks: job.tasks().map(|task| one_task(job.summary.id, task)).collect(),
    };
    match part {
        Part::Whole => print(&whole(), out),
        Part::Task(task) => print(&one_task(job.summary.id, task), out),
        Part::Attempt(attempt) => print(&one_attempt(job.summary.id, attempt), out),
    }
}

pub(super) fn logs(job: &Job, attempts: &[Attempt], out: &mut dyn Write) -> Result<()> {
    let log = |it: &Attempt| json!({"id": it.start.attempt.name(job.summary.id), "state": it.state, "host": it.start.host, "cause": it.cause, "log": it.work.log});
    print(&Vec::from_iter(attempts.iter().map(log)), out)
}

pub(super) fn killed(job: JobId, out: &mut dyn Write) -> Result<()> {
    print(&json!({"id": job.to_string(), "killed": true}), out)
}
