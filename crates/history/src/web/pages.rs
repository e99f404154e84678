//! The pages. Each is one file that needs nothing else, and its links are relative, so that it works behind a proxy.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use mapmill_job::{AttemptId, Counter, TaskKind};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::charts::{Sizes, Timeline};
use super::{Refusal, not_found};
use crate::record::{self, State, short};
use crate::{Attempt, Finding, Job, Summary, Task, diagnose, words};

const STYLE: &str = include_str!("../../templates/style.css");
const SCRIPT: &str = include_str!("../../templates/live.js");
const ROWS: usize = 50;
const ROWS_IN_A_REPORT: usize = 1000;
const MOST_FAILURES: usize = 20;

/// Should a job's text ever get into a page as markup, it can run no script and load nothing.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{script}'; connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
});

/// What every page has.
struct Frame {
    title: String,
    /// Where the list of jobs is, if there is one.
    home: Option<&'static str>,
    /// How many milliseconds to wait before each update, if it is to update itself.
    refresh: Option<u32>,
    style: &'static str,
    script: &'static str,
    policy: &'static str,
}

impl Frame {
    fn new(title: String, home: Option<&'static str>, refresh: Option<u32>) -> Self {
        Self { title, home, refresh, style: STYLE, script: SCRIPT, policy: &POLICY }
    }
}

/// Which rows of a long table are shown.
struct Pager {
    number: usize,
    rows: Range<usize>,
    total: usize,
}

impl Pager {
    fn cut<T>(items: &mut Vec<T>, number: Option<usize>, size: usize) -> Self {
        let (total, number) = (items.len(), number.unwrap_or(1).clamp(1, items.len().div_ceil(size).max(1)));
        let rows = (number - 1) * size..total.min(number * size);
        *items = items.drain(rows.clone()).collect();
        Self { number, rows, total }
    }
}

#[derive(Deserialize)]
pub(super) struct ListQuery {
    #[serde(default)]
    q: String,
    page: Option<usize>,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct ListPage<'a> {
    frame: Frame,
    search: &'a str,
    jobs: Vec<Summary>,
    pager: Pager,
}

pub(super) fn list(mut jobs: Vec<Summary>, query: &ListQuery) -> String {
    jobs.retain(|job| job.matches(&query.q));
    jobs.sort_by_key(|job| Reverse((job.state == State::Running, job.submitted)));
    let pager = Pager::cut(&mut jobs, query.page, ROWS);
    ListPage { frame: Frame::new("Jobs".into(), Some("./"), Some(3000)), search: &query.q, jobs, pager }.to_string()
}

#[derive(Default, Deserialize)]
pub(super) struct JobQuery {
    attempt: Option<String>,
    page: Option<usize>,
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    frame: Frame,
    job: &'a Job,
    /// A report has no server behind it, so it has no links.
    is_served: bool,
    findings: Vec<Finding>,
    failures: Vec<&'a Attempt>,
    failure_count: usize,
    timeline: Timeline<'a>,
    sizes: Option<Sizes<'a>>,
    tasks: Vec<Task<'a>>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "attempt.html")]
struct AttemptPage<'a> {
    frame: Frame,
    job: &'a Job,
    attempt: &'a Attempt,
}

pub(super) fn job(job: &Job, query: &JobQuery, home: Option<&'static str>) -> Result<String, Refusal> {
    let Some(name) = &query.attempt else {
        let frame = Frame::new(job.summary.name.clone(), home, job.is_running().then_some(1000));
        return Ok(JobPage::new(frame, job, query.page, true).to_string());
    };
    let id = record::task_in(name).and_then(|(task, number)| Some(AttemptId { task, number: number? }));
    let attempt = id.and_then(|id| job.attempt(id)).ok_or_else(|| not_found(name))?;
    let frame = Frame::new(short(attempt.start.attempt), home, (attempt.state == State::Running).then_some(1000));
    Ok(AttemptPage { frame, job, attempt }.to_string())
}

/// A job's page as one file.
pub fn report(job: &Job) -> String {
    JobPage::new(Frame::new(job.summary.name.clone(), None, None), job, None, false).to_string()
}

impl<'a> JobPage<'a> {
    fn new(frame: Frame, job: &'a Job, page: Option<usize>, is_served: bool) -> Self {
        let mut failures = Vec::from_iter(job.attempts.iter().filter(|attempt| attempt.state == State::Failed));
        failures.sort_by_key(|attempt| Reverse(attempt.until));
        let (failure_count, mut tasks) = (failures.len(), Vec::from_iter(job.tasks()));
        failures.truncate(MOST_FAILURES);
        let urgency =
            |state| [State::Failed, State::Running, State::Succeeded, State::Killed].iter().position(|it| *it == state);
        tasks.sort_by_cached_key(|task| {
            let millis = task.leader().filter(|_| task.state != State::Running).map(Attempt::millis);
            (urgency(task.state).unwrap_or(usize::MAX), Reverse(millis))
        });
        let pager = Pager::cut(&mut tasks, page, if is_served { ROWS } else { ROWS_IN_A_REPORT });
        let (findings, timeline, sizes) = (diagnose(job), Timeline::of(job), Sizes::of(job));
        Self { frame, job, is_served, findings, failures, failure_count, timeline, sizes, tasks, pager }
    }

    /// The name, the progress and the finished and total tasks of each stage that has any.
    fn stages(&self) -> Vec<(&'static str, f64, u32, u32)> {
        let stage = |(name, kind)| {
            (name, self.job.totals.progress[kind as usize], self.job.finished_tasks(kind), self.job.task_count(kind))
        };
        [("Map", TaskKind::Map), ("Reduce", TaskKind::Reduce)]
            .map(stage)
            .into_iter()
            .filter(|stage| stage.3 > 0)
            .collect()
    }

    /// A label, a figure and a note for each step of the data's way.
    fn figures(&self) -> Vec<(&'static str, String, String)> {
        let get = |counter| self.job.totals.counters.get(counter);
        let figure = |label, bytes, records| (label, words::bytes(get(bytes)), words::counted(get(records), "record"));
        let has_reduces = self.job.summary.reduces > 0;
        let written = if has_reduces { Counter::ReduceOutputRecords } else { Counter::MapOutputRecords };
        let mut figures = vec![figure("Read", Counter::BytesRead, Counter::MapInputRecords)];
        figures
            .extend(has_reduces.then(|| figure("Shuffled", Counter::ReduceShuffleBytes, Counter::ReduceInputRecords)));
        figures.push(figure("Wrote", Counter::BytesWritten, written));
        figures
    }
}

fn records_in(attempt: &Attempt) -> String {
    let is_map = attempt.task().kind == TaskKind::Map;
    words::count(attempt.work.counters.get(if is_map { Counter::MapInputRecords } else { Counter::ReduceInputRecords }))
}

/// The stretches of a text, each with whether it stood between backticks.
fn quoted_stretches(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.split('`').zip([false, true].into_iter().cycle())
}
