//! The shapes of a job's two charts. However many tasks it has, neither has more than the eye can tell apart.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mapmill_job::{Counter, TaskKind};

use crate::diagnosis::leaders;
use crate::record::State;
use crate::{Attempt, Job, words};

const MOST_LANES: usize = 48;
/// In percent of the width. A bar that is narrower joins its neighbour.
const NARROWEST_BAR: f64 = 0.4;
const MOST_COLUMNS: usize = 128;

/// Attempts by worker and phase.
pub(super) struct Timeline<'a> {
    pub lanes: Vec<Lane<'a>>,
    pub workers: usize,
    /// Each place in percent, with its label.
    pub ticks: Vec<(f64, String)>,
    /// The kinds of bar that it has.
    pub legend: Vec<&'static str>,
}

pub(super) struct Lane<'a> {
    pub label: String,
    pub bars: Vec<Bar<'a>>,
}

pub(super) struct Bar<'a> {
    /// A phase, or how the attempt ended if it did not succeed.
    pub kind: &'static str,
    pub left: f64,
    pub width: f64,
    pub attempt: &'a Attempt,
}

impl<'a> Timeline<'a> {
    pub fn of(job: &'a Job) -> Self {
        let mut by_worker = BTreeMap::<_, Vec<_>>::new();
        job.attempts.iter().for_each(|it| by_worker.entry((it.master, it.start.worker)).or_default().push(it));
        let (workers, mut lanes) = (by_worker.len(), Vec::from_iter(by_worker));
        // Those that had a failure, and those that the job waited for, tell the most.
        let interest = |attempts: &[&Attempt]| attempts.iter().map(|it| (it.state == State::Failed, it.millis())).max();
        lanes.sort_by_cached_key(|(_, attempts)| Reverse(interest(attempts)));
        lanes.truncate(MOST_LANES);
        lanes.sort_by_key(|(worker, _)| *worker);
        let lanes = Vec::from_iter(lanes.into_iter().map(|(_, attempts)| Lane::of(job, attempts)));
        let kinds = ["start", "map", "copy", "sort", "reduce", "failed", "killed"].into_iter();
        let legend =
            kinds.filter(|kind| lanes.iter().flat_map(|lane| &lane.bars).any(|bar| bar.kind == *kind)).collect();
        Self { lanes, workers, ticks: ticks(job.millis().max(1)), legend }
    }
}

impl<'a> Lane<'a> {
    fn of(job: &Job, mut attempts: Vec<&'a Attempt>) -> Self {
        let place = |time: u64| {
            (100.0 * time.saturating_sub(job.summary.submitted) as f64 / job.millis().max(1) as f64).min(100.0)
        };
        attempts.sort_by_key(|attempt| attempt.start.at);
        let mut bars = Vec::<Bar<'_>>::new();
        for &attempt in &attempts {
            let has_no_phases = matches!(attempt.state, State::Failed | State::Killed);
            let mut left = place(attempt.start.at);
            for (kind, until) in
                if has_no_phases { vec![(attempt.state.name(), attempt.until)] } else { attempt.phases() }
            {
                let width = place(until) - left;
                // On one machine, a start is only the rounding of times.
                let is_minor = width < NARROWEST_BAR || (kind == "start" && !job.head.on_yarn);
                let is_minor = is_minor && !["map", "reduce", "failed", "killed"].contains(&kind);
                match bars.last_mut() {
                    _ if is_minor => continue,
                    Some(last) if last.kind == kind && left + width - last.left < 2.0 * NARROWEST_BAR => {
                        last.width = left + width - last.left
                    }
                    _ => bars.push(Bar { kind, left, width, attempt }),
                }
                left += width;
            }
        }
        let (host, number) = (&attempts[0].start.host, attempts[0].start.worker & ((1 << 40) - 1));
        Self { label: if job.head.on_yarn { format!("{host} #{number}") } else { format!("worker {number}") }, bars }
    }
}

fn ticks(millis: u64) -> Vec<(f64, String)> {
    let round =
        [1, 10, 100, 1000, 60_000, 3_600_000].into_iter().flat_map(|unit| [1, 2, 5, 10, 20].map(|it| it * unit));
    let step = round.filter(|step| millis / step < 8).min().unwrap_or(millis / 4);
    let times = (0..millis * 95 / 100 + 1).step_by(step as usize);
    times
        .map(|time| (100.0 * time as f64 / millis as f64, if time == 0 { "0".into() } else { words::duration(time) }))
        .collect()
}

/// The records that each reducer got.
pub(super) struct Sizes<'a> {
    /// Each is the largest of its neighbours, with its records.
    pub columns: Vec<(&'a Attempt, u64)>,
    pub largest: u64,
    pub mean: u64,
    /// Each key, with its reducer and about how many records it has.
    pub heavy_keys: Vec<(&'a str, u32, u64)>,
}

impl<'a> Sizes<'a> {
    pub fn of(job: &'a Job) -> Option<Self> {
        let reduces = leaders(job, TaskKind::Reduce);
        let sizes = Vec::from_iter(reduces.iter().map(|&it| (it, it.work.counters.get(Counter::ReduceInputRecords))));
        let largest = sizes.iter().map(|size| size.1).max().filter(|&largest| largest > 0)?;
        let columns = sizes
            .chunks(sizes.len().div_ceil(MOST_COLUMNS))
            .filter_map(|it| it.iter().max_by_key(|size| size.1).copied());
        let keys = reduces
            .iter()
            .flat_map(|it| it.work.heavy_keys.iter().map(|(key, records)| (&**key, it.task().index, *records)));
        let mut heavy_keys = Vec::from_iter(keys);
        heavy_keys.sort_by_key(|key| Reverse(key.2));
        heavy_keys.truncate(5);
        let mean = sizes.iter().map(|size| size.1).sum::<u64>() / sizes.len() as u64;
        Some(Self { columns: columns.collect(), largest, mean, heavy_keys })
    }

    /// In percent of the height.
    pub fn height(&self, records: &u64) -> f64 {
        100.0 * *records as f64 / self.largest as f64
    }
}
