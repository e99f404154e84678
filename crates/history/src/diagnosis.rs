//! Why a job is slow, in plain words. A finding needs a margin that chance would not give, so that it can be believed.

use mapmill_job::{Counter, TaskKind};
use serde::Serialize;

use crate::record::{Interface, State, Unsplit};
use crate::words::{bytes, count, counted, duration, percent};
use crate::{Attempt, Job};

/// Something worth knowing about a job's speed.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// `skew`, `straggler`, `unsplittable`, `tiny_files`, `spill` or `time`.
    pub kind: &'static str,
    /// What was seen.
    pub text: String,
    /// What would help. It is empty where nothing is wrong.
    pub advice: String,
}

/// The findings, with the weightiest kinds first.
pub fn diagnose(job: &Job) -> Vec<Finding> {
    let [map, reduce] = [TaskKind::Map, TaskKind::Reduce].map(|kind| straggler(job, kind));
    [skew(job), unsplittable(job), tiny_files(job), map, reduce, spill(job), time(job)].into_iter().flatten().collect()
}

/// Of each task of a kind that has succeeded or is running, the attempt that speaks for it.
pub(crate) fn leaders(job: &Job, kind: TaskKind) -> Vec<&Attempt> {
    let tasks =
        job.tasks().filter(|task| task.id.kind == kind && matches!(task.state, State::Succeeded | State::Running));
    tasks.filter_map(|task| task.leader()).collect()
}

fn skew(job: &Job) -> Option<Finding> {
    // Until it has copied, a reduce does not know its size.
    let reduces = Vec::from_iter(leaders(job, TaskKind::Reduce).into_iter().filter(|it| it.phase() == "reduce"));
    let others = reduces.len().checked_sub(1).filter(|&others| others > 0)? as u64;
    let overloaded = |counter, least_excess| {
        let load = |attempt: &Attempt| attempt.work.counters.get(counter);
        let heaviest = *reduces.iter().max_by_key(|attempt| load(attempt))?;
        let (own, total) = (load(heaviest), reduces.iter().map(|attempt| load(attempt)).sum::<u64>());
        let usual = (total - own) / others;
        (own >= 2 * usual && own >= usual + least_excess).then_some((heaviest, own, usual))
    };
    let (heaviest, load) = match overloaded(Counter::ReduceInputRecords, 500) {
        Some((heaviest, own, usual)) => {
            (heaviest, format!("{}, and the others {} on average", counted(own, "record"), count(usual)))
        }
        None => overloaded(Counter::ReduceShuffleBytes, 4 << 20).map(|(heaviest, own, usual)| {
            (heaviest, format!("{}, and the others {} on average", bytes(own), bytes(usual)))
        })?,
    };
    let records = heaviest.work.counters.get(Counter::ReduceInputRecords).max(1);
    let keys = heaviest.work.heavy_keys.iter().filter(|(_, own)| own * 10 >= records);
    let keys = Vec::from_iter(keys.map(|(key, own)| format!("`{key}` ({})", percent(*own as f64 / records as f64))));
    let (cause, advice) = match &keys[..] {
        [] => (String::new(), "No one key is to blame so far, so look at how keys are partitioned."),
        keys => (
            format!(" Its heaviest key{} {}.", if keys.len() == 1 { " is" } else { "s are" }, keys.join(", ")),
            "More reducers cannot share a key: add a combiner, or spread the key by adding a field to it.",
        ),
    };
    Some(Finding {
        kind: "skew",
        text: format!("Reducer {} got {load}.{cause}", heaviest.task().index),
        advice: advice.into(),
    })
}

fn straggler(job: &Job, kind: TaskKind) -> Option<Finding> {
    let size = |attempt: &Attempt| {
        attempt
            .start
            .input
            .as_ref()
            .map_or(attempt.work.counters.get(Counter::ReduceInputRecords), |it| it.bytes)
            .max(1)
    };
    // Neither the start of a container nor a reduce's wait for maps is the task's fault.
    let own_millis = |attempt: &Attempt| match (kind, attempt.work.phases.last()) {
        (_, Some(&millis)) => Some(millis),
        (TaskKind::Map, None) => Some(attempt.millis()),
        (TaskKind::Reduce, None) => None,
    };
    let timed = Vec::from_iter(leaders(job, kind).into_iter().filter_map(|it| Some((it, own_millis(it)?))));
    let mut done = Vec::from_iter(timed.iter().filter(|(attempt, _)| attempt.state == State::Succeeded));
    done.sort_by_key(|(_, millis)| *millis);
    let (typical, usual) = **done.get(done.len().saturating_sub(1) / 2).filter(|_| timed.len() >= 3)?;
    let expected = |attempt| (usual as f64 * (size(attempt) as f64 / size(typical) as f64).max(1.0)) as u64;
    let slow =
        Vec::from_iter(timed.iter().filter(|(it, millis)| *millis >= (3 * expected(it)).max(expected(it) + 1000)));
    let (worst, millis) = **slow.iter().max_by_key(|(_, millis)| millis)?;
    let verb = if worst.state == State::Running { "has taken" } else { "took" };
    let input = worst.start.input.as_ref().map(|input| format!(" It read {}.", input.name)).unwrap_or_default();
    let more = if slow.len() > 1 { format!(" {} others were slow too.", count(slow.len() - 1)) } else { String::new() };
    let (task, host, millis, expected) = (worst.task(), &worst.start.host, duration(millis), duration(expected(worst)));
    Some(Finding {
        kind: "straggler",
        text: format!("The {task} {verb} {millis} on {host}, where its size would explain {expected}.{input}{more}"),
        advice: if job.head.on_yarn { "Look at its log, and at that host." } else { "Look at its input and its log." }
            .into(),
    })
}

fn unsplittable(job: &Job) -> Option<Finding> {
    let inputs = Vec::from_iter(leaders(job, TaskKind::Map).into_iter().filter_map(|it| it.start.input.as_ref()));
    let (largest, total) = (inputs.iter().max_by_key(|it| it.bytes)?, inputs.iter().map(|it| it.bytes).sum::<u64>());
    let (workers, least) = if job.head.on_yarn { (4, 256 << 20) } else { (u64::from(job.head.cores), 2 << 20) };
    let (why, advice) = match largest.unsplit? {
        Unsplit::Compressed => {
            ("its compression cannot be split", "Store it as several files, or as bzip2 or plain text.")
        }
        Unsplit::MayHaveHeader if job.head.interface == Interface::Rust => {
            ("it may have a header", "Say whether it has, with Submission::header.")
        }
        Unsplit::MayHaveHeader => ("it may have a header", "Say whether it has, with --header or --no-header."),
        Unsplit::ByRequest => ("the job asks for whole files", "Cut it into several files."),
    };
    let name = largest.name.rsplit_once(", bytes ").map_or(&*largest.name, |(name, _)| name);
    (largest.bytes >= least && 2 * largest.bytes * workers >= 3 * total && inputs.len() == job.summary.maps as usize)
        .then(|| Finding {
            kind: "unsplittable",
            text: format!("One map had to read all {} of {name}, because {why}.", bytes(largest.bytes)),
            advice: advice.into(),
        })
}

fn tiny_files(job: &Job) -> Option<Finding> {
    let inputs = Vec::from_iter(leaders(job, TaskKind::Map).into_iter().filter_map(|it| it.start.input.as_ref()));
    // A file that was split gives only one split that starts at 0.
    let tiny = Vec::from_iter(inputs.iter().filter(|it| it.bytes < 128 << 10 && it.name.contains(", bytes 0-")));
    let advice = match job.head.interface {
        Interface::Run => "Join them first, or pipe them in with -i -.",
        Interface::Streaming => "Use -inputformat org.apache.hadoop.mapred.lib.CombineTextInputFormat.",
        Interface::Rust => "Read them with HadoopFiles::combined_lines.",
    };
    (tiny.len() >= 100 && 2 * tiny.len() > inputs.len()).then(|| {
        let mean = bytes(tiny.iter().map(|it| it.bytes).sum::<u64>() / tiny.len() as u64);
        let text = format!(
            "{} maps each read one tiny file, of {mean} on average, so starting them outweighs the work.",
            count(tiny.len())
        );
        Finding { kind: "tiny_files", text, advice: advice.into() }
    })
}

fn spill(job: &Job) -> Option<Finding> {
    let spilled = Some(job.totals.counters.get(Counter::SpilledBytes)).filter(|&spilled| spilled > 0)?;
    let advice = if job.head.on_yarn {
        let worst = job.winners().max_by_key(|attempt| attempt.work.counters.get(Counter::SpilledBytes))?;
        let held =
            [Counter::MapOutputMaterializedBytes, Counter::ReduceShuffleBytes].map(|it| worst.work.counters.get(it));
        // A container keeps data in three sixteenths of its memory.
        let megabytes = ((held[0].max(held[1]) >> 20) * 6).max(1).next_multiple_of(1024);
        format!("More tasks would avoid it, or about {megabytes} in mapreduce.{}.memory.mb.", worst.task().kind)
    } else {
        // The budget keeps map output in an eighth of itself, or in all but an eighth once tasks have their fill.
        let (held, for_tasks) = (
            job.totals.counters.get(Counter::MapOutputMaterializedBytes).max(spilled),
            u64::from(job.head.cores) << 28,
        );
        let megabytes =
            ((held * 9).min((held + for_tasks) / 3 * 4).max(2 * job.head.memory) >> 20).max(1).next_multiple_of(64);
        let option = match job.head.interface {
            Interface::Run => "--memory ",
            Interface::Streaming => "-D mapmill.memory=",
            Interface::Rust => "Setting mapmill.memory to ",
        };
        format!("{option}{megabytes}M would avoid it.")
    };
    Some(Finding {
        kind: "spill",
        text: format!("{} did not fit in memory, and went to scratch.", bytes(spilled)),
        advice,
    })
}

fn time(job: &Job) -> Option<Finding> {
    let (mut theirs, mut all) = (0, 0);
    for attempt in job.winners() {
        let Some(millis) = attempt.work.program_millis else { continue };
        // A reduce's first phase is mostly a wait for maps.
        (theirs, all) = (theirs + millis, all + attempt.work.phases.iter().rev().take(2).sum::<u64>());
    }
    let share = ((theirs as f64 / all as f64).min(1.0) * 100.0).round();
    let text = match job.head.interface {
        Interface::Rust => {
            format!("Maps spent {share}% of their time in your reader and mapper, and {}% in mapmill.", 100.0 - share)
        }
        _ => {
            format!("Tasks spent {share}% of their time waiting for your commands, and {}% in mapmill.", 100.0 - share)
        }
    };
    (all >= 100).then_some(Finding { kind: "time", text, advice: String::new() })
}
