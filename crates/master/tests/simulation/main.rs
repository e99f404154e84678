//! The real master, in a simulated cluster that misbehaves. `SEEDS=7..8` replays one run, and `SEEDS=0..100000` tries
//! many.

mod ledger;
mod world;

use std::panic::catch_unwind;

use mapmill_job::Counter;
use world::{Faults, Scenario, Tally, World};

fn scenario(seed: u64) -> Scenario {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut rate = |most: f64| if random.bool() { random.f64() * most } else { 0.0 };
    let harmless = Faults { preemptions: rate(0.2), restarts: rate(0.02), disorder: rate(0.5), ..Faults::default() };
    let all = Faults {
        crashes: rate(0.1),
        errors: rate(0.1),
        hangs: rate(0.05),
        damage: rate(0.1),
        node_losses: rate(0.03),
        partitions: rate(0.03),
        ..harmless
    };
    // Neither a kill nor a restart may use up a task's only attempt.
    let (faults, max_attempts) = if seed.is_multiple_of(4) { (harmless, 1) } else { (all, 1000) };
    Scenario {
        seed,
        maps: random.u32(0..30),
        reduces: random.u32(0..5),
        nodes: random.usize(1..8),
        slots: random.u32(1..4),
        slow_share: random.f64() * 0.3,
        slow_start: random.f64(),
        task_seconds: 20.0,
        has_backups: random.bool(),
        max_attempts,
        faults,
    }
}

#[test]
fn every_job_ends_with_each_task_committed_and_counted_once() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..2000".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut total = Tally::default();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let run = catch_unwind(|| World::run(scenario(seed)));
        for (what, count) in run.unwrap_or_else(|_| panic!("SEEDS={seed}..{} fails", seed + 1)).tally {
            *total.entry(what).or_default() += count;
        }
    }
    println!("{total:#?}");
    let recoveries =
        ["lost outputs", "lost races", "nodes set aside", "resumed commits", "tasks recalled", "time-outs"];
    assert!(seeds != "0..2000" || recoveries.iter().all(|what| total.contains_key(what)), "some recovery never ran");
}

#[test]
fn backups_help_with_slow_nodes_and_are_not_made_without_them() {
    let run = |slow_share, has_backups| {
        let size = Scenario { maps: 400, reduces: 20, nodes: 50, slots: 2, ..Scenario::default() };
        World::run(Scenario { slow_share, has_backups, ..size })
    };
    assert!(run(0.1, true).seconds < 0.7 * run(0.1, false).seconds);
    assert_eq!(run(0.0, true).counters.get(Counter::LaunchedMaps), 400);
}
