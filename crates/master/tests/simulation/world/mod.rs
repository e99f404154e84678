//! A cluster and its master's driver, in simulated time.

mod faults;
mod workers;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mapmill_job::{AttemptId, Counters, JobEvent, JobState, Resources, Split, SplitSource, TaskKind, ToWorker};
use mapmill_master::{Command, Decision, Event, JobPlan, Master, Outcome, Past, Sharing, StagePlan, Worker, WorkerId};

pub use self::faults::Faults;
use self::workers::{Container, Step};
use crate::ledger::Ledger;

const SIZE: Resources = Resources { memory_mb: 1024, cores: 1 };
const NODES_PER_RACK: usize = 40;
/// No fault strikes after this.
const CALM: Duration = Duration::from_secs(300);
const STUCK: Duration = Duration::from_secs(30_000);

#[derive(Clone, Copy)]
pub struct Scenario {
    pub seed: u64,
    pub maps: u32,
    pub reduces: u32,
    pub nodes: usize,
    /// Containers for each node.
    pub slots: u32,
    /// The share of nodes that are ten times as slow.
    pub slow_share: f64,
    pub slow_start: f64,
    pub task_seconds: f64,
    pub has_backups: bool,
    pub max_attempts: u32,
    pub faults: Faults,
}

impl Default for Scenario {
    fn default() -> Self {
        let (seed, maps, reduces, nodes, slow_share, faults) = Default::default();
        let (slots, slow_start, task_seconds, has_backups, max_attempts) = (1, 0.05, 60.0, true, 4);
        Self {
            seed,
            maps,
            reduces,
            nodes,
            slots,
            slow_share,
            slow_start,
            task_seconds,
            has_backups,
            max_attempts,
            faults,
        }
    }
}

/// How often each kind of thing happened.
pub type Tally = BTreeMap<&'static str, u64>;

#[derive(Default)]
pub struct Report {
    pub seconds: f64,
    pub tally: Tally,
    pub counters: Counters,
    /// Real time.
    pub in_master: Duration,
}

enum Happening {
    /// The scheduler's round, and a chance for faults.
    Second,
    /// For the master of this number.
    ToMaster(u32, Event),
    AtWorker(WorkerId, Step),
}

#[derive(Clone, Default)]
struct Node {
    slowness: f64,
    used: u32,
    is_avoided: bool,
    /// How often it has lost its disk.
    losses: u32,
    cut_off_until: Duration,
    down_until: Duration,
}

pub struct World {
    scenario: Scenario,
    random: fastrand::Rng,
    now: Duration,
    agenda: BTreeMap<(Duration, u64), Happening>,
    serial: u64,
    master: Master,
    master_number: u32,
    nodes: Vec<Node>,
    containers: BTreeMap<WorkerId, Container>,
    /// For each map, its attempts' sound outputs, each with its node and that node's losses then.
    outputs: Vec<Vec<(AttemptId, usize, u32)>>,
    journal: Vec<Outcome>,
    decision: Option<Decision>,
    ledger: Ledger,
    report: Report,
}

fn host(node: usize) -> String {
    format!("n{node}")
}

fn node_of(host: &str) -> Option<usize> {
    host.strip_prefix('n')?.parse().ok()
}

fn rack(node: usize) -> String {
    format!("/{}", node / NODES_PER_RACK)
}

fn new_master(scenario: &Scenario, past: Past) -> Master {
    let mut random = fastrand::Rng::with_seed(scenario.seed);
    let split = |rank| Split {
        rank,
        bytes: 128 << 20,
        hosts: (0..3).map(|_| host(random.usize(..scenario.nodes))).collect(),
        source: SplitSource::Custom { encoded: Vec::new(), label: String::new(), file: None },
    };
    let (max_attempts, has_backups) = (scenario.max_attempts, scenario.has_backups);
    let stage = StagePlan { resources: SIZE, max_attempts, failures_percent: 0, has_backups };
    Master::new(JobPlan {
        splits: (0..scenario.maps).map(split).collect(),
        reduces: scenario.reduces,
        map: stage,
        reduce: stage,
        slow_start: scenario.slow_start,
        timeout: Some(Duration::from_secs(600)),
        racks: (0..scenario.nodes).map(|node| (host(node), rack(node))).collect(),
        sharing: Some(Sharing { ramp_up_limit: 0.5, failures_per_node: 3 }),
        only: None,
        counters: Counters::default(),
        past,
    })
}

impl World {
    /// Runs a job to its end, and panics if any promise is broken on the way.
    pub fn run(scenario: Scenario) -> Report {
        let mut random = fastrand::Rng::with_seed(scenario.seed);
        let node =
            |_| Node { slowness: if random.f64() < scenario.slow_share { 10.0 } else { 1.0 }, ..Node::default() };
        let (now, agenda, serial, master_number, containers, journal, decision, ledger, report) = Default::default();
        let (nodes, outputs) = ((0..scenario.nodes).map(node).collect(), vec![Vec::new(); scenario.maps as usize]);
        let master = new_master(&scenario, Past::default());
        let mut world = Self {
            scenario,
            random,
            now,
            agenda,
            serial,
            master,
            master_number,
            nodes,
            containers,
            outputs,
            journal,
            decision,
            ledger,
            report,
        };
        world.schedule(0.0, Happening::Second);
        while !world.master.is_finished() {
            assert!(world.now < STUCK, "the job is stuck");
            world.step();
        }
        let status = world.master.status();
        assert_eq!(status.state, JobState::Succeeded);
        assert!(world.containers.values().all(|container| container.is_gone), "a container is left");
        Report { seconds: world.now.as_secs_f64(), counters: status.counters, ..world.report }
    }

    fn step(&mut self) {
        let next = self.agenda.first_key_value().expect("there is always another second").0.0;
        if let Some(deadline) = self.master.deadline().filter(|deadline| *deadline < next) {
            self.now = self.now.max(deadline);
            self.tell_master(Event::Tick);
            return assert!(
                self.master.deadline().is_none_or(|it| it > self.now) || self.count("idle ticks") < 1 << 20
            );
        }
        self.now = next;
        match self.agenda.pop_first().expect("it was just seen").1 {
            Happening::Second => {
                self.strike();
                self.tell_master(Event::Tick);
                self.grant();
                self.schedule(1.0, Happening::Second);
            }
            Happening::ToMaster(number, event) if number == self.master_number => self.tell_master(event),
            Happening::ToMaster(..) => {}
            Happening::AtWorker(id, step) => self.work(id, step),
        }
    }

    fn schedule(&mut self, seconds: f64, happening: Happening) {
        self.schedule_at(self.now + Duration::from_secs_f64(seconds), happening);
    }

    fn schedule_at(&mut self, time: Duration, happening: Happening) {
        self.serial += 1;
        self.agenda.insert((time, self.serial), happening);
    }

    fn post(&mut self, seconds: f64, event: Event) {
        self.schedule(seconds, Happening::ToMaster(self.master_number, event));
    }

    fn count(&mut self, what: &'static str) -> u64 {
        let count = self.report.tally.entry(what).or_default();
        *count += 1;
        *count
    }

    /// Offers free room, first on the nodes that the master prefers.
    fn grant(&mut self) {
        let mut wanted: usize = self.master.demands().map(|demand| demand.workers).sum();
        let preferred = self.master.preferred_places().filter(|(_, count)| *count > 0 && wanted > 0);
        let preferred: Vec<_> = preferred.filter_map(|(place, _)| node_of(place)).collect();
        let (count, first) = (self.nodes.len(), self.random.usize(..self.nodes.len()));
        for node in preferred.into_iter().chain((first..first + count).map(|node| node % count)) {
            let it = &mut self.nodes[node];
            if wanted > 0 && it.used < self.scenario.slots && !it.is_avoided && it.down_until <= self.now {
                (it.used, wanted, self.serial) = (it.used + 1, wanted - 1, self.serial + 1);
                let (id, worker) =
                    (WorkerId(self.serial), Worker { host: host(node), rack: Some(rack(node)), resources: SIZE });
                self.containers.insert(id, Container::new(node, self.now + Duration::from_secs(1)));
                self.tell_master(Event::WorkerReady(id, worker));
            }
        }
    }

    fn tell_master(&mut self, event: Event) {
        let lost = if let Event::WorkerLost(id, _) | Event::WorkerWithdrawn(id, _) = event { Some(id) } else { None };
        lost.into_iter().for_each(|id| self.release(id));
        let started = Instant::now();
        self.master.handle(self.now, event);
        self.report.in_master += started.elapsed();
        self.count("events");
        while let Some(command) = self.master.next_command() {
            self.carry_out(command);
        }
    }

    fn carry_out(&mut self, command: Command) {
        match command {
            Command::SetUpJob => self.post(0.1, Event::JobSetUp(Ok(()))),
            Command::Send(id, message) => {
                match &message {
                    ToWorker::Run(it) => self.ledger.start(it.attempt, it.is_committed),
                    ToWorker::Commit => self.ledger.permit(self.containers[&id].assigned.expect("it has an attempt")),
                    ToWorker::MapsFinished(_) => {}
                }
                self.send(id, message);
            }
            Command::Release(id) => self.release(id),
            Command::SetAside(host) => self.nodes[node_of(&host).unwrap()].is_avoided = true,
            Command::Restore(host) => self.nodes[node_of(&host).unwrap()].is_avoided = false,
            Command::Remember(outcome) => {
                self.ledger.accept(&outcome);
                self.journal.extend((self.scenario.faults.restarts > 0.0).then_some(outcome));
            }
            Command::CommitJob(decision) => {
                self.ledger.check(&decision, self.scenario.maps + self.scenario.reduces);
                let standing = self.decision.get_or_insert_with(|| decision.clone());
                assert_eq!(standing.winners, decision.winners, "a second commit differs from the first");
                self.post(5.0, Event::JobCommitted(Ok(())));
            }
            Command::AbortJob => self.post(0.1, Event::JobAborted),
            Command::Record(JobEvent::AttemptKilled(_, why)) if why.contains("first") => _ = self.count("lost races"),
            Command::Record(JobEvent::Notice(it)) if it.contains("set aside") => _ = self.count("nodes set aside"),
            Command::Record(JobEvent::AttemptFailed { failure, .. }) => {
                self.count(if failure.cause == "fault" { "failures" } else { "time-outs" });
            }
            Command::Record(JobEvent::AttemptStarted { attempt, .. }) if attempt.task.kind == TaskKind::Map => {
                self.count("map attempts");
            }
            Command::Record(_) | Command::Archive(..) | Command::FreePartition(_) => {}
        }
    }

    fn release(&mut self, id: WorkerId) {
        if let Some(container) = self.containers.remove(&id) {
            self.nodes[container.node].used -= 1;
            container.assigned.into_iter().for_each(|attempt| self.ledger.end(attempt));
        }
    }
}
