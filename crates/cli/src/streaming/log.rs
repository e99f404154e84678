//! The lines that Hadoop's `Job.monitorAndPrintJob` prints, which other programs parse.

use std::fmt::{Display, Write};
use std::time::Duration;

use mapmill::{Counter, Counters, JobEvent, JobState, RunningJob};
use mapmill_history::words::printable;

use crate::job::offer_replay;

pub const STREAM_JOB: &str = "streaming.StreamJob";
const JOB: &str = "mapreduce.Job";
const SUBMITTER: &str = "mapreduce.JobSubmitter";
const POLL: Duration = Duration::from_millis(250);

pub fn info(logger: &str, message: impl Display) {
    line("INFO", logger, message);
}

pub fn warn(logger: &str, message: impl Display) {
    line("WARN", logger, message);
}

pub fn error(logger: &str, message: impl Display) {
    line("ERROR", logger, message);
}

fn line(level: &str, logger: &str, message: impl Display) {
    crate::say(format_args!(
        "{} {level} {logger}: {message}",
        jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S,%3f")
    ));
}

/// Prints what Hadoop's `JobSubmitter` does.
pub fn announce(job: &RunningJob) {
    if let Some(cluster) = job.cluster() {
        let connecting = format_args!("Connecting to ResourceManager at {}", cluster.resource_managers);
        info("client.DefaultNoHARMFailoverProxyProvider", connecting);
    }
    info(SUBMITTER, format_args!("number of splits:{}", job.status().maps.total));
    if let Some(cluster) = job.cluster() {
        info(SUBMITTER, format_args!("Submitting tokens for job: {}", job.id()));
        info("impl.YarnClientImpl", format_args!("Submitted application {}", job.id().application_name()));
        info(JOB, format_args!("The url to track the job: {}", cluster.tracking_url));
    }
}

/// Prints what has happened since the last call.
pub fn show_events(job: &RunningJob) {
    for event in job.take_events() {
        match event {
            JobEvent::Notice(notice) => warn(JOB, notice),
            JobEvent::AttemptFailed { failure, .. } => {
                let attempt = failure.attempt.map(|attempt| attempt.name(job.id())).unwrap_or_default();
                info(JOB, format_args!("Task Id : {attempt}, Status : FAILED\nError: {failure}"));
            }
            _ => {}
        }
    }
}

/// Prints a job's progress until it ends, and then its counters.
pub fn follow(job: &RunningJob) {
    let (id, mut status, mut shown) = (job.id(), job.status(), None);
    info(JOB, format_args!("Running job: {id}"));
    if let Some(cluster) = job.cluster() {
        info(JOB, format_args!("Job {id} running in uber mode : {}", cluster.is_uber));
    }
    loop {
        let percents = [status.maps, status.reduces].map(|tally| (tally.progress * 100.0).round());
        if shown.replace(percents) != Some(percents) {
            info(JOB, format_args!(" map {}% reduce {}%", percents[0], percents[1]));
        }
        show_events(job);
        let ending = match &status.state {
            JobState::Running => {
                job.wait_for(POLL);
                status = job.status();
                continue;
            }
            JobState::Succeeded => "completed successfully".into(),
            JobState::Killed => "failed with state KILLED due to: it was killed".into(),
            JobState::Failed(failure) => match failure.attempt {
                Some(attempt) => format!("failed with state FAILED due to: Task failed {}", attempt.task.name(id)),
                None => format!("failed with state FAILED due to: {failure}"),
            },
        };
        info(JOB, format_args!("Job {id} {ending}"));
        offer_replay(job).inspect(|command| info(JOB, format_args!("To run the task that failed again: {command}")));
        if let unread @ 1.. = status.counters.get(Counter::UnreadBytes) {
            warn(JOB, format_args!("commands exited leaving {unread} bytes of their input unread"));
        }
        return info(JOB, counter_block(&status.counters));
    }
}

/// Hadoop's `AbstractCounters.toString`: the framework's groups, the job's own, and last those of the formats.
fn counter_block(counters: &Counters) -> String {
    let built_in = counters.built_in_counters().map(|(counter, value)| {
        let (group, name) = counter.label();
        (group, name, value as i64)
    });
    let (formats, framework): (Vec<_>, Vec<_>) = built_in.partition(|(group, ..)| group.starts_with("File "));
    let all: Vec<_> = framework.into_iter().chain(counters.user_counters()).chain(formats).collect();
    let mut block = format!("Counters: {}", all.len());
    for group in all.chunk_by(|left, right| left.0 == right.0) {
        let _ = write!(block, "\n\t{}", printable(group[0].0));
        let _ = group.iter().try_for_each(|(_, name, value)| write!(block, "\n\t\t{}={value}", printable(name)));
    }
    block
}
