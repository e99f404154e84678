//! Jobs as lines for a person. Whatever a job has said is made printable first.

use std::io::{Result, Write};

use mapmill::TaskKind;
use mapmill_history::record::{State, short};
use mapmill_history::words::{count, duration, percent, printable, printable_lines, shortened, time};
use mapmill_history::{Attempt, Counts, Finding, Job, Summary, diagnose};

use super::Part;
use crate::say;

/// Each column but the last is as wide as its widest cell.
fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>, out: &mut dyn Write) -> Result<()> {
    let rows =
        Vec::from_iter([heads.map(String::from)].into_iter().chain(rows.map(|row| row.map(|cell| printable(&cell)))));
    let widths: [_; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        writeln!(out, "{}", cells.collect::<String>().trim_end())
    })
}

fn indented(text: &str) -> String {
    printable_lines(text).lines().map(|line| format!("  {line}\n")).collect()
}

pub fn describe_finding(finding: &Finding) -> String {
    printable(format!("{} {}", finding.text, finding.advice).trim_end())
}

pub(super) fn list(jobs: &[Summary], total: usize, out: &mut dyn Write) -> Result<()> {
    let row = |job: &Summary| {
        let (millis, tasks) = (job.millis().map(duration).unwrap_or_default(), format!("{}+{}", job.maps, job.reduces));
        [job.id.to_string(), job.state.to_string(), time(job.submitted), millis, tasks, shortened(&job.name, 60)]
    };
    table(["JOB", "STATE", "SUBMITTED", "TIME", "TASKS", "NAME"], jobs.iter().map(row), out)?;
    if total > jobs.len() {
        out.flush()?;
        say(format_args!("These are the newest of {}; --limit shows more.", count(total)));
    }
    Ok(())
}

pub(super) fn status(job: &Job, part: Part<'_>, lists_all: bool, out: &mut dyn Write) -> Result<()> {
    let (attempts, counters) = match part {
        Part::Whole => (&job.attempts[..], Some(&job.totals.counters)),
        Part::Task(task) => (task.attempts, task.leader().map(|attempt| &attempt.work.counters)),
        Part::Attempt(attempt) => (std::slice::from_ref(attempt), Some(&attempt.work.counters)),
    };
    match part {
        Part::Whole => overview(job, out)?,
        Part::Task(task) => writeln!(out, "{}: {}", task.id.name(job.summary.id), task.state)?,
        Part::Attempt(it) => writeln!(out, "{}: {}", it.start.attempt.name(job.summary.id), it.state)?,
    }
    let lists_all = lists_all || !matches!(part, Part::Whole);
    let mut shown =
        attempts.iter().filter(|it| lists_all || matches!(it.state, State::Running | State::Failed)).peekable();
    if shown.peek().is_some() {
        writeln!(out)?;
        table(["ATTEMPT", "STATE", "PHASE", "DONE", "TIME", "HOST", "STATUS OR INPUT"], shown.map(attempt_row), out)?;
    }
    counters.map_or(Ok(()), |counts| write_counters(counts, out))
}

fn overview(job: &Job, out: &mut dyn Write) -> Result<()> {
    let it = &job.summary;
    writeln!(out, "{}: {}\n  name       {}", it.id, it.state, printable(&it.name))?;
    writeln!(
        out,
        "  submitted  {} by {}\n  time       {}",
        time(it.submitted),
        printable(&it.user),
        duration(job.millis())
    )?;
    for kind in [TaskKind::Map, TaskKind::Reduce].into_iter().filter(|&kind| job.task_count(kind) > 0) {
        let (share, done, all) =
            (percent(job.totals.progress[kind as usize]), job.finished_tasks(kind), job.task_count(kind));
        writeln!(out, "  {:11}{share}, {} of {} tasks", kind.to_string(), count(done), count(all))?;
    }
    let damage = (job.damaged > 0).then(|| format!("{} of its records could not be read", job.damaged));
    let notices = job.notices.iter().map(|notice| notice.text.clone()).chain(damage);
    let findings = Vec::from_iter(diagnose(job).iter().map(describe_finding)).join("\n");
    let sections =
        [("Failure", &job.failure), ("Diagnosis", &findings), ("Notices", &Vec::from_iter(notices).join("\n"))];
    sections
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .try_for_each(|(title, text)| write!(out, "\n{title}\n{}", indented(text)))
}

fn attempt_row(it: &Attempt) -> [String; 7] {
    let input = it.start.input.as_ref().map_or("", |input| &input.name);
    let note = [&*it.cause, &it.work.status, input].into_iter().find(|text| !text.is_empty()).unwrap_or_default();
    let (name, host) = (short(it.start.attempt), it.start.host.clone());
    [
        name,
        it.state.to_string(),
        it.phase().into(),
        percent(it.progress()),
        duration(it.millis()),
        host,
        shortened(note, 200),
    ]
}

fn write_counters(counts: &Counts, out: &mut dyn Write) -> Result<()> {
    counts.groups().iter().try_for_each(|group| {
        writeln!(out, "\n{}", printable(group[0].group_label))?;
        group.iter().try_for_each(|it| writeln!(out, "  {:>15}  {}", count(it.value), printable(it.label)))
    })
}

pub(super) fn logs(job: &Job, attempts: &[Attempt], out: &mut dyn Write) -> Result<()> {
    let mut speaking = attempts.iter().filter(|it| !it.work.log.is_empty() || it.state == State::Failed).peekable();
    if speaking.peek().is_none() {
        say("No standard error is on record.");
    }
    speaking.try_for_each(|it| {
        let (name, cause) = (it.start.attempt.name(job.summary.id), if it.cause.is_empty() { "" } else { ": " });
        let head = format!("--- {name} on {}, {}{cause}{}", it.start.host, it.state, it.cause);
        write!(out, "{}{}", printable_lines(&head), printable_lines(&it.work.log))
    })
}
