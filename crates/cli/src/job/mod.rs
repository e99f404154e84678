//! `mapmill job`: what can be seen of a job, and done to it, from another shell.

mod json;
mod replay;
mod text;

use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use mapmill::{AttemptId, JobId};
use mapmill_history::record::State;
use mapmill_history::record::task_in;
use mapmill_history::{Archive, Attempt, Task};
use mapmill_runtime::History;

pub use self::replay::offer_replay;
pub use self::text::describe_finding;
use crate::say;

#[derive(Subcommand)]
pub enum Job {
    /// List running and finished jobs, the newest first
    List {
        /// Words that a job's id, name, user, queue or state must have
        search: Vec<String>,
        /// How many to show [default: 20, or all with --json]
        #[arg(short = 'n', long, value_name = "N")]
        limit: Option<usize>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show how far a job, a task or an attempt is, and why it is slow or has failed
    Status {
        #[command(flatten)]
        subject: Subject,
        /// List every attempt, and not only those that are running or have failed
        #[arg(long)]
        tasks: bool,
    },
    /// Print the standard error of a job's attempts
    Logs(Subject),
    /// Kill a job that is running on this machine or on YARN
    Kill {
        /// The job's id, or its application's
        id: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Run the task that failed a job again, here and on the same input, and print its output
    Replay {
        /// The id of the attempt, its task or its job [default: the task that failed last]
        id: Option<String>,
    },
    /// Write a job's page as one HTML file
    Report {
        /// The job's id [default: the newest job]
        id: Option<String>,
        /// The file to write, or - to print it [default: ID.html on a terminal, and otherwise -]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Subject {
    /// The id of a job, its application, or one of its tasks or attempts [default: the newest job]
    id: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The part of a job that an id names.
#[derive(Clone, Copy)]
enum Part<'a> {
    Whole,
    Task(Task<'a>),
    Attempt(&'a Attempt),
}

impl Job {
    pub fn execute(self) -> Result<()> {
        let out = &mut BufWriter::new(io::stdout().lock());
        match self.write(out).and_then(|()| Ok(out.flush()?)) {
            Err(error) if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) => {
                Ok(())
            }
            other => other,
        }
    }

    fn write(self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::List { search, limit, json } => {
                let (mut jobs, search) = (history()?.list()?, search.join(" "));
                jobs.retain(|job| job.matches(&search));
                jobs.sort_by_key(|job| Reverse(job.submitted));
                let shown = &jobs[..limit.unwrap_or(if json { usize::MAX } else { 20 }).min(jobs.len())];
                if json { json::list(shown, out) } else { text::list(shown, jobs.len(), out) }?;
            }
            Self::Status { subject, tasks } => {
                let job = open(subject.id.as_deref())?;
                let part = subject.part_of(&job)?;
                if subject.json { json::status(&job, part, out) } else { text::status(&job, part, tasks, out) }?;
            }
            Self::Logs(subject) => {
                let job = open(subject.id.as_deref())?;
                let attempts = match subject.part_of(&job)? {
                    Part::Whole => &job.attempts[..],
                    Part::Task(task) => task.attempts,
                    Part::Attempt(attempt) => std::slice::from_ref(attempt),
                };
                if subject.json { json::logs(&job, attempts, out) } else { text::logs(&job, attempts, out) }?;
            }
            Self::Kill { id, json } => {
                let job = job_in(&id)?;
                ensure!(mapmill_runtime::kill(job)?, "there is no running job {job}");
                // A commit that has begun is completed.
                let has_succeeded = open(Some(&id)).is_ok_and(|it| it.summary.state == State::Succeeded);
                ensure!(!has_succeeded, "{job} succeeded before it could be killed");
                if json { json::killed(job, out) } else { writeln!(out, "Killed job {job}") }?;
            }
            Self::Replay { id } => replay::replay(id)?,
            Self::Report { id, output } => report(&open(id.as_deref())?, output, out)?,
        }
        Ok(())
    }
}

impl Subject {
    fn part_of<'a>(&self, job: &'a mapmill_history::Job) -> Result<Part<'a>> {
        let id = self.id.as_deref().unwrap_or_default();
        let part = match task_in(id) {
            None => Some(Part::Whole),
            Some((task, None)) => job.task(task).map(Part::Task),
            Some((task, Some(number))) => job.attempt(AttemptId { task, number }).map(Part::Attempt),
        };
        part.with_context(|| format!("{} has no {id}", job.summary.id))
    }
}

pub fn history() -> Result<History> {
    Ok(History::of_this_user(|error| say(format_args!("mapmill: the cluster's jobs are left out: {error}")))?)
}

fn open(id: Option<&str>) -> Result<mapmill_history::Job> {
    let history = history()?;
    let job = match id {
        Some(id) => job_in(id)?,
        None => history.list()?.iter().max_by_key(|job| job.submitted).context("no job has run yet")?.id,
    };
    history.open(job)?.with_context(|| format!("{job} is not in the history"))
}

fn report(job: &mapmill_history::Job, output: Option<PathBuf>, out: &mut dyn Write) -> Result<()> {
    let page = mapmill_history::web::report(job);
    let usual = || io::IsTerminal::is_terminal(&io::stdout()).then(|| format!("{}.html", job.summary.id).into());
    let Some(path) = output.or_else(usual).filter(|path| path != "-") else {
        return Ok(out.write_all(page.as_bytes())?);
    };
    std::fs::write(&path, page).with_context(|| format!("cannot write {}", path.display()))?;
    say(format_args!("Wrote {}", path.display()));
    Ok(())
}

/// The job that any id of Hadoop's belongs to.
fn job_in(id: &str) -> Result<JobId> {
    let numbers: Vec<_> = id.split('_').skip(1).take(2).collect();
    JobId::parse(&format!("job_{}", numbers.join("_"))).with_context(|| format!("{id} is not the id of a job"))
}
