//! Workers that keep to the protocol of the real task runner, and do no real work.

use std::time::Duration;

use mapmill_job::{Assignment, AttemptId, Error, FinishedMap, Progress, TaskKind, ToMaster, ToWorker};
use mapmill_master::{Event, WorkerId};

use super::{Happening, World, host};
use crate::ledger::counters_of;

const HEARTBEAT_SECONDS: f64 = 5.0;
const FETCH_PATIENCE_SECONDS: f64 = 30.0;

pub(super) struct Container {
    pub node: usize,
    /// It has died, which the master may not know yet.
    pub is_gone: bool,
    /// What the master last gave it.
    pub assigned: Option<AttemptId>,
    /// Messages to a worker stay in order.
    last_delivery: Duration,
    run: Option<Run>,
}

impl Container {
    pub fn new(node: usize, started: Duration) -> Self {
        Self { node, is_gone: false, assigned: None, last_delivery: started, run: None }
    }
}

struct Run {
    attempt: AttemptId,
    is_committed: bool,
    is_hung: bool,
    /// A bit for each map that a reduce has fetched, and the number that it lacks.
    fetched: Vec<u64>,
    missing: u32,
    /// When its work began, and the seconds that it takes.
    work: Option<(Duration, f64)>,
}

pub(super) enum Step {
    Receive(ToWorker),
    Beat(AttemptId),
    Say(AttemptId, ToMaster),
    Finish(AttemptId),
}

impl World {
    pub(super) fn send(&mut self, id: WorkerId, message: ToWorker) {
        let container = self.containers.get_mut(&id).expect("the master speaks only to workers that it holds");
        if let ToWorker::Run(Assignment { attempt, .. }) = message {
            container.assigned.replace(attempt).into_iter().for_each(|ended| self.ledger.end(ended));
        }
        container.last_delivery = container.last_delivery.max(self.now).max(self.nodes[container.node].cut_off_until);
        let time = container.last_delivery;
        self.schedule_at(time, Happening::AtWorker(id, Step::Receive(message)));
    }

    fn say(&mut self, id: WorkerId, attempt: AttemptId, report: ToMaster) {
        let cut_off = self.nodes[self.containers[&id].node].cut_off_until.saturating_sub(self.now).as_secs_f64();
        let disorder = self.scenario.faults.disorder;
        for _ in 0..1 + usize::from(self.happens(disorder)) {
            let lateness = if self.happens(disorder) { 20.0 * self.random.f64() } else { 0.001 };
            self.post(cut_off + lateness, Event::Report(id, attempt, report.clone()));
        }
    }

    pub(super) fn work(&mut self, id: WorkerId, step: Step) {
        let Some(container) = self.containers.get_mut(&id).filter(|container| !container.is_gone) else { return };
        match (step, &container.run) {
            (Step::Receive(ToWorker::Run(assignment)), run) => {
                assert!(run.is_none(), "a worker that is busy is given another attempt");
                self.begin(id, &assignment);
            }
            (Step::Receive(ToWorker::MapsFinished(maps)), Some(run)) if run.missing > 0 => self.fetch(id, &maps),
            (Step::Receive(ToWorker::Commit), Some(run)) => {
                self.ledger.commit(run.attempt);
                self.succeed(id);
            }
            (Step::Beat(attempt), Some(run)) if run.attempt == attempt => {
                let copied = if attempt.task.kind == TaskKind::Map { 0.0 } else { 1.0 / 3.0 };
                let fraction = match run.work {
                    None => copied * (1.0 - f64::from(run.missing) / f64::from(self.scenario.maps)),
                    Some((began, it)) => copied + (1.0 - copied) * ((self.now - began).as_secs_f64() / it).min(1.0),
                };
                let progress = ToMaster::Progress(Progress { fraction, ..Progress::default() });
                let report = if run.is_hung { ToMaster::Silent { is_computing: Some(false) } } else { progress };
                self.say(id, attempt, report);
                self.schedule(HEARTBEAT_SECONDS, Happening::AtWorker(id, Step::Beat(attempt)));
            }
            (Step::Say(attempt, report), _) => self.say(id, attempt, report),
            (Step::Finish(attempt), Some(run)) if run.attempt == attempt && !run.is_hung => {
                let is_committed = run.is_committed;
                if self.happens(self.scenario.faults.errors) {
                    self.containers.get_mut(&id).unwrap().run = None;
                    self.say(id, attempt, ToMaster::Failed(Error::User("fault".into()).into()));
                } else if is_committed {
                    self.succeed(id);
                } else {
                    self.say(id, attempt, ToMaster::MayCommit);
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, id: WorkerId, &Assignment { attempt, is_committed, .. }: &Assignment) {
        let missing = if attempt.task.kind == TaskKind::Reduce { self.scenario.maps } else { 0 };
        let (is_hung, fetched) = (self.happens(self.scenario.faults.hangs), vec![0; missing.div_ceil(64) as usize]);
        let run = Run { attempt, is_committed, is_hung, fetched, missing, work: None };
        self.containers.get_mut(&id).unwrap().run = Some(run);
        self.post(0.0, Event::WorkerStarted(id));
        self.schedule(1.0, Happening::AtWorker(id, Step::Beat(attempt)));
        self.compute_if_ready(id);
    }

    fn compute_if_ready(&mut self, id: WorkerId) {
        let Container { node, run: Some(run), .. } = self.containers.get_mut(&id).unwrap() else { return };
        if run.missing == 0 {
            let seconds = self.scenario.task_seconds * (0.9 + 0.2 * self.random.f64()) * self.nodes[*node].slowness;
            run.work = Some((self.now, seconds));
            let finish = Step::Finish(run.attempt);
            self.schedule(seconds, Happening::AtWorker(id, finish));
        }
    }

    fn fetch(&mut self, id: WorkerId, maps: &[FinishedMap]) {
        let Container { node: own, run: Some(run), .. } = self.containers.get_mut(&id).unwrap() else { return };
        let (mut unfetched, attempt) = (Vec::new(), run.attempt);
        let is_reachable = |node: usize| self.nodes[node].cut_off_until <= self.now;
        for map in maps {
            let (word, bit) = (&mut run.fetched[map.rank as usize / 64], 1 << (map.rank % 64));
            if *word & bit == 0 {
                let output = self.outputs[map.rank as usize].iter().find(|output| output.0 == map.attempt);
                let &(_, node, losses) = output.expect("the master tells only of attempts that succeeded");
                if self.nodes[node].losses == losses && is_reachable(node) && is_reachable(*own) {
                    (*word, run.missing) = (*word | bit, run.missing - 1);
                } else {
                    unfetched.push(map.attempt);
                }
            }
        }
        let mut seconds = 0.0;
        if !unfetched.is_empty() {
            seconds = FETCH_PATIENCE_SECONDS;
            self.count("lost outputs");
            self.schedule(
                seconds,
                Happening::AtWorker(id, Step::Say(attempt, ToMaster::CannotFetch(unfetched, "fault".into()))),
            );
        }
        self.schedule(seconds, Happening::AtWorker(id, Step::Say(attempt, ToMaster::WantsMaps)));
        self.compute_if_ready(id);
    }

    fn succeed(&mut self, id: WorkerId) {
        let container = self.containers.get_mut(&id).unwrap();
        let (node, attempt) = (container.node, container.run.take().unwrap().attempt);
        let is_map = attempt.task.kind == TaskKind::Map;
        if is_map {
            let losses = if self.happens(self.scenario.faults.damage) { u32::MAX } else { self.nodes[node].losses };
            self.outputs[attempt.task.index as usize].push((attempt, node, losses));
        }
        let server = is_map.then(|| format!("{}:13562", host(node)).into());
        self.say(id, attempt, ToMaster::Succeeded { counters: counters_of(attempt), server });
    }
}
