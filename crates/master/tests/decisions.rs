//! The master's decisions, with the test as its driver.

use std::collections::BTreeMap;
use std::time::Duration;

use mapmill_job::{
    AttemptId, Counter, Counters, Failure, JobEvent, JobState, Progress, Resources, Split, SplitSource, TaskId,
    TaskKind, ToMaster, ToWorker,
};
use mapmill_master::{Command, Event, JobPlan, Master, Past, Sharing, StagePlan, Worker, WorkerId};

const SMALL: Resources = Resources { memory_mb: 1024, cores: 1 };

fn plan(hosts: &[&str], reduces: u32) -> JobPlan {
    let split = |(rank, host): (u32, &&str)| Split {
        rank,
        bytes: 100 * u64::from(rank + 1),
        hosts: vec![host.to_string()],
        source: SplitSource::Custom { encoded: Vec::new(), label: format!("split {rank}"), file: None },
    };
    let stage = StagePlan { resources: SMALL, max_attempts: 2, failures_percent: 0, has_backups: false };
    JobPlan {
        splits: (0..).zip(hosts).map(split).collect(),
        reduces,
        map: stage,
        reduce: stage,
        slow_start: 0.5,
        timeout: None,
        racks: [("a", "/1"), ("b", "/1"), ("c", "/2")].map(|(host, rack)| (host.into(), rack.into())).into(),
        sharing: None,
        only: None,
        counters: Counters::default(),
        past: Past::default(),
    }
}

fn attempt(kind: TaskKind, index: u32, number: u32) -> AttemptId {
    AttemptId { task: TaskId { kind, index }, number }
}

/// Answers the master's job-level commands, and remembers the rest.
struct Driver {
    master: Master,
    now: Duration,
    running: BTreeMap<WorkerId, AttemptId>,
    log: Vec<Command>,
}

impl Driver {
    fn new(plan: JobPlan) -> Self {
        let mut driver =
            Self { master: Master::new(plan), now: Duration::ZERO, running: BTreeMap::new(), log: Vec::new() };
        driver.handle(Event::Tick);
        driver
    }

    fn handle(&mut self, event: Event) {
        self.master.handle(self.now, event);
        while let Some(command) = self.master.next_command() {
            match &command {
                Command::SetUpJob => self.master.handle(self.now, Event::JobSetUp(Ok(()))),
                Command::CommitJob(_) => self.master.handle(self.now, Event::JobCommitted(Ok(()))),
                Command::AbortJob => self.master.handle(self.now, Event::JobAborted),
                Command::Send(id, ToWorker::Run(assignment)) => drop(self.running.insert(*id, assignment.attempt)),
                Command::Release(id) => drop(self.running.remove(id)),
                _ => {}
            }
            self.log.push(command);
        }
    }

    /// Gives what the worker is told to run.
    fn offer(&mut self, id: u64, host: &str, resources: Resources) -> Option<AttemptId> {
        let rack = Some(if host < "c" { "/1" } else { "/2" }.into());
        self.handle(Event::WorkerReady(WorkerId(id), Worker { host: host.into(), rack, resources }));
        self.running.get(&WorkerId(id)).copied()
    }

    /// Gives what the worker is running afterwards.
    fn report(&mut self, id: u64, report: ToMaster) -> Option<AttemptId> {
        self.handle(Event::Report(WorkerId(id), self.running[&WorkerId(id)], report));
        self.running.get(&WorkerId(id)).copied()
    }

    fn events(&self) -> impl Iterator<Item = &JobEvent> {
        self.log.iter().filter_map(|command| if let Command::Record(event) = command { Some(event) } else { None })
    }
}

fn one_record() -> Counters {
    let mut counters = Counters::default();
    counters.add(Counter::MapInputRecords, 1);
    counters
}

fn succeeded() -> ToMaster {
    ToMaster::Succeeded { counters: one_record(), server: None }
}

fn on_a_cluster(plan: JobPlan) -> JobPlan {
    JobPlan { sharing: Some(Sharing { ramp_up_limit: 0.5, failures_per_node: 0 }), ..plan }
}

#[test]
fn a_map_goes_to_the_host_that_has_its_data_then_to_its_rack_then_anywhere() {
    let mut driver = Driver::new(plan(&["c", "a", "b"], 0));
    assert_eq!(driver.offer(1, "b", SMALL), Some(attempt(TaskKind::Map, 2, 0)));
    let places: Vec<_> = driver.master.preferred_places().collect();
    assert_eq!(places, [("a", 1), ("b", 0), ("c", 1), ("/1", 1), ("/2", 1)]);
    assert_eq!(driver.offer(2, "b", SMALL), Some(attempt(TaskKind::Map, 1, 0)));
    assert_eq!(driver.offer(3, "b", SMALL), Some(attempt(TaskKind::Map, 0, 0)));
    let counters = driver.master.status().counters;
    assert_eq!(
        [Counter::DataLocalMaps, Counter::RackLocalMaps, Counter::OtherLocalMaps].map(|it| counters.get(it)),
        [1; 3]
    );
}

#[test]
fn on_a_cluster_reduces_ramp_up_to_half_of_the_workers_while_maps_wait() {
    let mut driver = Driver::new(on_a_cluster(JobPlan { slow_start: 0.05, ..plan(&["a"; 40], 4) }));
    (1..=4).for_each(|id| _ = driver.offer(id, "a", SMALL));
    let mut reducing = Vec::new();
    while driver.master.demands().any(|demand| demand.kind == TaskKind::Map) {
        let (&id, _) = driver.running.iter().find(|(_, attempt)| attempt.task.kind == TaskKind::Map).unwrap();
        driver.report(id.0, succeeded());
        reducing.push(driver.running.values().filter(|attempt| attempt.task.kind == TaskKind::Reduce).count());
    }
    assert_eq!(reducing, [[0; 9].as_slice(), &[1; 10], &[2; 19]].concat());
}

#[test]
fn a_reduce_gives_way_to_a_starving_map_and_neither_kill_counts_as_a_failure() {
    let mut plan = on_a_cluster(plan(&["a"; 2], 1));
    (plan.map.max_attempts, plan.reduce.max_attempts) = (1, 1);
    let mut driver = Driver::new(plan);
    (1..=2).for_each(|id| _ = driver.offer(id, "a", SMALL));
    assert_eq!(driver.report(1, succeeded()), Some(attempt(TaskKind::Reduce, 0, 0)));
    driver.running.remove(&WorkerId(2));
    driver.handle(Event::WorkerWithdrawn(WorkerId(2), "preempted".into()));

    driver.now = driver.master.deadline().unwrap();
    driver.handle(Event::Tick);
    assert_eq!((driver.now, driver.running.len()), (Duration::from_secs(5), 0));
    assert_eq!(driver.master.demands().map(|demand| demand.kind).collect::<Vec<_>>(), [TaskKind::Map]);
    assert_eq!(driver.offer(3, "a", SMALL), Some(attempt(TaskKind::Map, 1, 1)));
    assert_eq!(driver.report(3, succeeded()), Some(attempt(TaskKind::Reduce, 0, 1)));
    driver.report(3, succeeded());
    assert_eq!(driver.master.status().state, JobState::Succeeded);
}

#[test]
fn on_a_cluster_a_retry_shuns_the_host_that_failed_it_for_a_while() {
    let mut plan = on_a_cluster(plan(&["a"], 0));
    plan.map.max_attempts = 4;
    let mut driver = Driver::new(plan);
    driver.offer(1, "a", SMALL);
    assert_eq!(driver.report(1, ToMaster::Failed(Failure::new("no python"))), None);
    assert_eq!(driver.offer(2, "a", SMALL), None);
    assert!(matches!(driver.log.last(), Some(Command::SetAside(host)) if host == "a"));
    assert_eq!(driver.offer(3, "b", SMALL), Some(attempt(TaskKind::Map, 0, 1)));
    driver.report(3, ToMaster::Failed(Failure::new("none here either")));
    driver.now += Duration::from_secs(3);
    driver.handle(Event::Tick);
    assert!(matches!(driver.log.last(), Some(Command::Restore(host)) if host == "a"));
    assert_eq!(driver.offer(4, "a", SMALL), Some(attempt(TaskKind::Map, 0, 2)));
}

#[test]
fn only_the_attempt_that_succeeded_is_published() {
    let mut driver = Driver::new(plan(&["a"], 0));
    driver.offer(1, "a", SMALL);
    for report in [ToMaster::MayCommit, ToMaster::Failed(Failure::new("late")), ToMaster::MayCommit, succeeded()] {
        driver.report(1, report);
    }
    assert!(matches!(driver.log.last(), Some(Command::CommitJob(it)) if it.winners == [attempt(TaskKind::Map, 0, 1)]));
}

#[test]
fn reduces_wait_for_slow_start_and_then_hear_of_each_map() {
    let mut driver = Driver::new(plan(&["a"; 4], 1));
    (1..=4).for_each(|id| assert_eq!(driver.offer(id, "a", SMALL).unwrap().task.kind, TaskKind::Map));
    assert_eq!(driver.report(1, succeeded()), None);
    assert_eq!(driver.master.demands().next(), None);
    assert_eq!(driver.report(3, succeeded()), Some(attempt(TaskKind::Reduce, 0, 0)));
    driver.report(3, ToMaster::WantsMaps);
    driver.report(2, succeeded());
    let told = driver.log.iter().filter_map(|command| match command {
        Command::Send(WorkerId(3), ToWorker::MapsFinished(maps)) => Some(maps.iter().map(|map| map.rank).collect()),
        _ => None,
    });
    assert_eq!(told.collect::<Vec<Vec<_>>>(), [vec![0, 2], vec![1]]);
}

#[test]
fn waiting_maps_come_before_reduces_and_each_kind_gets_its_own_size() {
    let large = Resources { memory_mb: 4096, cores: 2 };
    let mut plan = plan(&["a"; 2], 1);
    (plan.slow_start, plan.reduce.resources) = (0.0, large);
    let mut driver = Driver::new(plan);
    driver.offer(1, "a", SMALL);
    assert_eq!(driver.report(1, succeeded()), Some(attempt(TaskKind::Map, 1, 0)));
    assert_eq!(driver.report(1, succeeded()), None);
    assert_eq!(driver.master.demands().next().map(|demand| demand.resources), Some(large));
    assert_eq!(driver.offer(2, "a", large), Some(attempt(TaskKind::Reduce, 0, 0)));
}

#[test]
fn map_progress_is_the_share_of_input_read() {
    let mut driver = Driver::new(plan(&["a"; 3], 1));
    driver.offer(1, "a", SMALL);
    driver.report(1, succeeded());
    driver.report(1, ToMaster::Progress(Progress { fraction: 0.25, ..Progress::default() }));
    assert_eq!(driver.master.status().maps.progress, (100.0 + 50.0) / 600.0);
}

#[test]
fn the_last_failure_ends_the_job_and_says_where_it_happened() {
    let mut driver = Driver::new(plan(&["a"; 2], 1));
    driver.offer(1, "a", SMALL);
    driver.offer(2, "b", SMALL);
    assert_eq!(driver.report(2, ToMaster::Failed(Failure::new("first"))), Some(attempt(TaskKind::Map, 1, 1)));
    driver.report(2, ToMaster::Failed(Failure::new("second")));
    let JobState::Failed(failure) = driver.master.status().state else { panic!("the job did not fail") };
    assert_eq!(failure.to_string(), "map task 1 failed on attempt 2: second\n  input:   split 1\n  host:    b");
    assert!(driver.running.is_empty());
}

#[test]
fn silence_fails_an_attempt_only_under_a_time_out() {
    for timeout in [None, Some(Duration::from_secs(5))] {
        let mut driver = Driver::new(JobPlan { timeout, ..plan(&["a"], 0) });
        driver.offer(1, "a", SMALL);
        driver.now = Duration::from_secs(4);
        driver.report(1, ToMaster::Progress(Progress::default()));
        while let Some(deadline) = driver.master.deadline() {
            driver.now = deadline;
            driver.handle(Event::Tick);
        }
        assert_eq!(driver.now, Duration::from_secs(if timeout.is_some() { 9 } else { 604 }));
        assert_eq!(driver.running.is_empty(), timeout.is_some());
        assert_eq!(matches!(driver.events().last(), Some(JobEvent::Notice(_))), timeout.is_none());
    }
}

#[test]
fn a_kill_during_the_commit_is_too_late() {
    let mut master = Master::new(plan(&[], 0));
    for event in [Event::JobSetUp(Ok(())), Event::Kill, Event::JobCommitted(Ok(()))] {
        master.handle(Duration::ZERO, event);
    }
    assert_eq!(master.status().state, JobState::Succeeded);
}

#[test]
fn the_allowed_share_of_tasks_may_fail_and_reduces_do_not_wait_for_those() {
    for (percent, is_allowed) in [(25, true), (24, false)] {
        let mut plan = JobPlan { slow_start: 1.0, ..plan(&["a"; 4], 1) };
        (plan.map.max_attempts, plan.map.failures_percent) = (1, percent);
        let mut driver = Driver::new(plan);
        driver.offer(1, "a", SMALL);
        (0..3).for_each(|_| _ = driver.report(1, succeeded()));
        assert_eq!(driver.report(1, ToMaster::Failed(Failure::new("bad record"))).is_some(), is_allowed);
        let is_told =
            |command: &Command| matches!(command, Command::Send(_, ToWorker::MapsFinished(it)) if it[3].has_failed);
        assert_eq!(driver.log.iter().any(is_told), is_allowed);
    }
}

#[test]
fn a_reduce_that_can_fetch_no_attempt_at_a_map_is_the_one_to_fail() {
    let mut driver = Driver::new(on_a_cluster(plan(&["a"], 1)));
    driver.offer(1, "a", SMALL);
    driver.report(1, succeeded());
    for number in 0..2 {
        let complaint = ToMaster::CannotFetch(vec![attempt(TaskKind::Map, 0, number)], "no route".into());
        // Said twice, it counts once.
        [complaint.clone(), complaint].into_iter().for_each(|it| _ = driver.report(1, it));
        assert_eq!(driver.offer(2 + u64::from(number), "b", SMALL), Some(attempt(TaskKind::Map, 0, number + 1)));
        driver.report(2 + u64::from(number), succeeded());
    }
    assert_eq!(driver.report(1, ToMaster::CannotFetch(vec![attempt(TaskKind::Map, 0, 2)], "no route".into())), None);
    assert_eq!(driver.master.demands().map(|demand| demand.kind).collect::<Vec<_>>(), [TaskKind::Reduce]);
    assert_eq!(driver.master.status().counters.get(Counter::MapInputRecords), 1);
}
