//! The master at the size of a large cluster, simulated: `cargo bench -p mapmill-master`.

#[path = "../tests/simulation/ledger.rs"]
mod ledger;
#[path = "../tests/simulation/world/mod.rs"]
mod world;

use mapmill_job::Counter;
use world::{Faults, Scenario, World};

fn main() {
    let usual =
        Scenario { maps: 200_000, reduces: 5000, nodes: 2000, slots: 8, slow_share: 0.01, ..Scenario::default() };
    let smaller =
        |times: u32| Scenario { maps: 200_000 / times, reduces: 5000 / times, nodes: 2000 / times as usize, ..usual };
    println!(
        "| Job | Simulated seconds | Node-local maps | Events | Master's ns per event | Peak MB, simulator included |"
    );
    println!("|---|---|---|---|---|---|");
    for (name, scenario) in [
        ("A hundredth of the size", smaller(100)),
        ("A tenth", smaller(10)),
        ("Whole", usual),
        ("Without backups", Scenario { has_backups: false, ..usual }),
        ("A tenth of the nodes killed", Scenario { faults: Faults { massacre: Some(250), ..usual.faults }, ..usual }),
    ] {
        let report = World::run(scenario);
        let local = 100 * report.counters.get(Counter::DataLocalMaps) / report.tally["map attempts"];
        let (events, status) =
            (report.tally["events"], std::fs::read_to_string("/proc/self/status").unwrap_or_default());
        let peak = status.split_once("VmHWM:").and_then(|it| it.1.split_whitespace().next()?.parse::<u64>().ok());
        let (cost, megabytes) = (report.in_master.as_nanos() / u128::from(events), peak.unwrap_or(0) >> 10);
        println!("| {name} | {:.0} | {local}% | {events} | {cost} | {megabytes} |", report.seconds);
    }
}
