//! What a person sees of a job: bars and a summary on a terminal, and elsewhere only what needs their attention.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use mapmill::{Counter, FinishedJob, JobEvent, JobStatus, RunningJob, TaskKind};
use mapmill_history::words::{self, printable};
use mapmill_history::{Archive, diagnose};

use crate::job::{describe_finding, history, offer_replay};
use crate::say;

const REFRESH: Duration = Duration::from_millis(100);
const BAR_STEPS: u64 = 1000;

pub struct Display {
    /// Draws nothing unless standard error is a terminal.
    screen: MultiProgress,
    started: Instant,
}

impl Display {
    pub fn new() -> Self {
        Self { screen: MultiProgress::new(), started: Instant::now() }
    }

    /// Prints above the bars.
    pub fn log(&self) -> Arc<impl Fn(&[u8]) + Send + Sync + use<>> {
        let screen = self.screen.clone();
        Arc::new(move |lines: &[u8]| screen.suspend(|| drop(std::io::stderr().write_all(lines))))
    }

    /// Shows a job until it ends, or with `detaches`, prints its id and leaves it.
    pub fn follow(&self, job: RunningJob, detaches: bool) -> anyhow::Result<Option<FinishedJob>> {
        if let Some(cluster) = job.cluster().filter(|_| detaches || std::io::stderr().is_terminal()) {
            say(format_args!("Submitted {}: {}", job.id().application_name(), cluster.tracking_url));
        }
        let mut bars = None;
        loop {
            let has_ended = !detaches && job.wait_for(REFRESH);
            for event in job.take_events() {
                match event {
                    JobEvent::Notice(notice) => self.screen.suspend(|| say(format_args!("mapmill: {notice}"))),
                    JobEvent::AttemptFailed { failure, retried: true } => {
                        self.screen.suspend(|| say(format_args!("mapmill: {failure}\n  it will be tried again")));
                    }
                    _ => {}
                }
            }
            if detaches {
                return Ok(writeln!(std::io::stdout(), "{}", job.detach()?).map(|()| None)?);
            }
            if has_ended {
                bars.iter().flatten().for_each(ProgressBar::finish_and_clear);
                return match (offer_replay(&job), job.wait()) {
                    (Some(command), Err(error)) => Err(anyhow::anyhow!("{error}\n  replay:  {command}")),
                    (_, ended) => Ok(Some(ended?)),
                };
            }
            draw(bars.get_or_insert_with(|| [(); 2].map(|()| self.screen.add(new_bar()))), &job.status());
        }
    }

    pub fn summarise(&self, job: &FinishedJob) {
        let counters = job.counters();
        let bytes = |counter| words::bytes(counters.get(counter));
        let count = |counter, noun| words::counted(counters.get(counter), noun);
        if std::io::stderr().is_terminal() {
            let has_reducers = counters.get(Counter::LaunchedReduces) > 0;
            let records = if has_reducers { Counter::ReduceOutputRecords } else { Counter::MapOutputRecords };
            let place = if job.is_temporary() { String::new() } else { format!(" to {}", job.directory().display()) };
            say(format_args!("Done in {:.2} s", self.started.elapsed().as_secs_f64()));
            say(format_args!(
                "  read     {}, {}",
                count(Counter::MapInputRecords, "record"),
                bytes(Counter::BytesRead)
            ));
            if has_reducers {
                let (sorted, keys) =
                    (count(Counter::MapOutputRecords, "record"), count(Counter::ReduceInputGroups, "key"));
                say(format_args!("  sorted   {sorted}, {keys}"));
            }
            say(format_args!("  wrote    {}, {}{place}", count(records, "record"), bytes(Counter::BytesWritten)));
            if let Some(recorded) = history().ok().and_then(|history| history.open(job.id()).ok()?) {
                say(format_args!("  job      {}", job.id()));
                for finding in diagnose(&recorded) {
                    say(format_args!(
                        "  {:9}{}",
                        if finding.advice.is_empty() { "time" } else { "slow" },
                        describe_finding(&finding)
                    ));
                }
            }
        }
        for (group, name, value) in counters.user_counters() {
            say(format_args!("  counter  {}: {} = {value}", printable(group), printable(name)));
        }
        if counters.get(Counter::UnreadBytes) > 0 {
            say(format_args!("mapmill: commands exited leaving {} of their input unread", bytes(Counter::UnreadBytes)));
        }
    }
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:6} {bar:30.cyan/dim} {percent:>3}%  {wide_msg}");
    ProgressBar::new(BAR_STEPS).with_style(style.expect("the template is valid").progress_chars("━╸─"))
}

fn draw(bars: &[ProgressBar; 2], status: &JobStatus) {
    let stages = [(TaskKind::Map, status.maps), (TaskKind::Reduce, status.reduces)];
    for (bar, (kind, tally)) in bars.iter().zip(stages).filter(|(_, (_, tally))| tally.total > 0) {
        let message = status.messages.iter().find(|(attempt, _)| attempt.task.kind == kind);
        let message = message.map(|(_, message)| printable(message)).unwrap_or_default();
        bar.set_prefix(kind.to_string());
        bar.set_position((tally.progress * BAR_STEPS as f64) as u64);
        bar.set_message(format!("{}/{} tasks  {message}", tally.finished, tally.total));
    }
}
