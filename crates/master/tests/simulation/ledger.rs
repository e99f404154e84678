//! What has really happened to each attempt, against which the master's claims are checked.

use std::collections::{BTreeMap, BTreeSet};

use mapmill_job::{AttemptId, Counter, Counters, TaskId};
use mapmill_master::{Decision, Outcome};

#[derive(Default)]
pub struct Ledger {
    started: BTreeSet<AttemptId>,
    /// The live attempt of each task that may commit.
    permitted: BTreeMap<TaskId, AttemptId>,
    committed: BTreeSet<AttemptId>,
    /// The attempt that the present master knows to have committed each task.
    accepted: BTreeMap<TaskId, AttemptId>,
}

/// Differs from attempt to attempt, so that a sum shows whose counters are in it.
fn mark(attempt: AttemptId) -> u64 {
    (u64::from(attempt.number) + 1).pow(2) * (u64::from(attempt.task.index) + 7)
}

pub fn counters_of(attempt: AttemptId) -> Counters {
    let mut counters = Counters::default();
    counters.add(Counter::SpilledRecords, mark(attempt));
    counters
}

impl Ledger {
    pub fn start(&mut self, attempt: AttemptId, is_committed: bool) {
        assert!(self.started.insert(attempt), "{attempt:?} is started twice");
        assert_eq!(is_committed, self.accepted.contains_key(&attempt.task), "{attempt:?} is misinformed");
    }

    pub fn permit(&mut self, attempt: AttemptId) {
        assert_eq!(self.permitted.insert(attempt.task, attempt), None, "two attempts may commit at once");
        assert!(!self.accepted.contains_key(&attempt.task), "{attempt:?} may commit a task that is done");
    }

    pub fn commit(&mut self, attempt: AttemptId) {
        self.committed.insert(attempt);
    }

    pub fn end(&mut self, attempt: AttemptId) {
        if self.permitted.get(&attempt.task) == Some(&attempt) {
            self.permitted.remove(&attempt.task);
        }
    }

    pub fn accept(&mut self, outcome: &Outcome) {
        self.accepted.entry(outcome.attempt.task).or_insert(outcome.attempt);
    }

    pub fn restart(&mut self, remembered: &[Outcome]) {
        (self.permitted, self.accepted) = Default::default();
        remembered.iter().for_each(|outcome| self.accept(outcome));
    }

    pub fn check(&self, Decision { winners, counters }: &Decision, tasks: u32) {
        let distinct: BTreeSet<_> = winners.iter().map(|winner| winner.task).collect();
        assert_eq!([winners.len(), distinct.len()], [tasks as usize; 2], "not one winner for each task");
        assert!(winners.iter().all(|winner| self.committed.contains(winner)), "a winner never committed");
        let expected: u64 = winners.iter().map(|&winner| mark(winner)).sum();
        assert_eq!(counters.get(Counter::SpilledRecords), expected, "the counters are not the winners'");
    }
}
