//! An attempt, from its start to whichever of its ends.

use std::time::Duration;

use mapmill_job::{
    Account, Assignment, AttemptId, Counter, Counters, Failure, FinishedMap, JobEvent, JobState, MAX_USER_COUNTERS,
    TaskId, TaskKind, ToMaster, ToWorker,
};

use super::Master;
use crate::crew::Busy;
use crate::{Command, Outcome, Worker, WorkerId};

impl Master {
    pub(super) fn hire(&mut self, now: Duration, id: WorkerId, worker: Worker) {
        if self.crew.get(id).is_some() {
            return;
        }
        let host = worker.host.clone();
        match (self.employ(now, id, worker), self.sharing) {
            (true, Some(_)) => {
                self.counters.add(Counter::Containers, 1);
                self.await_start(now, id);
            }
            // YARN grants a container on the first node to call, which could be the shunned one every time.
            (false, Some(_)) => {
                let shunned = self.maps.waiting.shunned_until(&host).max(self.reduces.waiting.shunned_until(&host));
                if shunned.is_some_and(|until| until > now && self.bad_nodes.rest(&host, until)) {
                    self.commands.push_back(Command::SetAside(host));
                }
            }
            (_, None) => {}
        }
    }

    /// Gives a free worker its next attempt, or releases it and says `false`.
    fn employ(&mut self, now: Duration, id: WorkerId, worker: Worker) -> bool {
        // A worker with more than the task needs would hold back room that other tasks could use.
        let is_usable = !self.bad_nodes.contains(&worker.host);
        let mut fitting = self.demands_with(1).rev().filter(|it| is_usable && it.resources == worker.resources);
        let Some(attempt) = fitting.find_map(|demand| {
            let (stage, counters) = self.stage(demand.kind);
            stage.start(&worker, now, counters)
        }) else {
            self.commands.push_back(Command::Release(id));
            return false;
        };
        let (task, can_be_killed) = (attempt.task, self.sharing.is_some());
        let (stage, _) = self.stage(task.kind);
        let (split, is_committed) = (stage.split(task.index).cloned(), stage.is_finished(task.index));
        let last_chance = stage.is_last_chance(task.index) && !can_be_killed && !stage.plan.has_backups;
        self.record(JobEvent::AttemptStarted {
            attempt,
            host: worker.host.clone(),
            rack: worker.rack.clone(),
            worker: id.0,
        });
        self.send(id, ToWorker::Run(Assignment { attempt, split, last_chance, is_committed }));
        let is_duplicate = is_committed || self.crew.running(task).next().is_some();
        self.crew.add(id, Busy::new(worker, attempt, now, is_duplicate));
        self.heard_from(now, id, true);
        if task.kind == TaskKind::Reduce {
            self.tell_of_maps(id);
        }
        true
    }

    pub(super) fn take_report(&mut self, now: Duration, id: WorkerId, attempt: AttemptId, report: ToMaster) {
        let Some(busy) = self.crew.get(id).filter(|busy| busy.attempt == attempt) else { return };
        let (is_sign_of_life, mut freed) = (!matches!(report, ToMaster::Silent { .. }), None);
        match report {
            ToMaster::Progress(progress) => busy.advance(now, progress),
            ToMaster::Silent { is_computing } => busy.is_computing = is_computing,
            ToMaster::Account(account) => {
                busy.has_given_account = true;
                self.commands.push_back(Command::Archive(attempt, account));
            }
            ToMaster::WantsMaps => self.tell_of_maps(id),
            ToMaster::CannotFetch(maps, cause) => self.take_complaint(now, id, &maps, &cause),
            ToMaster::MayCommit if busy.has_output => {}
            // With its rivals gone and no backup to come, only this attempt can ever be told so.
            ToMaster::MayCommit => {
                busy.has_output = true;
                self.end_race(now, id, attempt.task);
                self.send(id, ToWorker::Commit);
            }
            ToMaster::Succeeded { counters, server } => {
                let outcome = Outcome { attempt, counters, server, has_output: busy.has_output, has_failed: false };
                self.end_race(now, id, attempt.task);
                freed = self.end_attempt(now, id).map(|busy| {
                    self.stage(attempt.task.kind).0.note_speed(attempt.task.index, now, busy.started);
                    busy.worker
                });
                self.record(JobEvent::AttemptSucceeded(attempt));
                self.conclude(now, outcome);
            }
            ToMaster::Failed(failure) => freed = self.fail_attempt(now, id, failure),
        }
        match freed {
            Some(worker) => drop(self.employ(now, id, worker)),
            None => self.heard_from(now, id, is_sign_of_life),
        }
    }

    fn end_race(&mut self, now: Duration, winner: WorkerId, task: TaskId) {
        let rivals: Vec<_> = self.crew.running(task).filter(|&id| id != winner).collect();
        rivals.into_iter().for_each(|id| self.dismiss(now, id, "another attempt finished first".into()));
        self.stage(task.kind).0.waiting.drop_backup(task.index);
    }

    fn conclude(&mut self, now: Duration, outcome: Outcome) {
        let had_overflowed = self.counters.overflowed();
        self.accept(&outcome);
        if self.counters.overflowed() && !had_overflowed {
            self.record(JobEvent::Notice(format!("counters after the first {MAX_USER_COUNTERS} are dropped")));
        }
        match outcome.attempt.task {
            TaskId { kind: TaskKind::Reduce, index } => self.commands.push_back(Command::FreePartition(index)),
            _ => self.reduces.unblocked = now,
        }
        self.commands.push_back(Command::Remember(outcome));
    }

    /// Only a task's first outcome counts. A later one is a map's output made again.
    fn accept(&mut self, Outcome { attempt, counters, server, has_output, has_failed }: &Outcome) {
        let ((stage, totals), index) = (self.stage(attempt.task.kind), attempt.task.index);
        let rank = stage.split(index).map(|split| split.rank);
        if stage.finish(index, *has_failed) {
            totals.merge(counters);
            self.winners.extend(has_output.then_some(*attempt));
        }
        if let Some(rank) = rank.filter(|_| self.reduces.total() > 0) {
            self.outputs.add(FinishedMap { attempt: *attempt, rank, server: server.clone(), has_failed: *has_failed });
        }
    }

    /// Takes an outcome from an earlier master. Map output that no server has went with that master's process.
    pub(super) fn recall(&mut self, outcome: &Outcome) {
        self.accept(outcome);
        if outcome.server.is_none() && !outcome.has_failed && self.outputs.withdraw(outcome.attempt) {
            self.maps.waiting.retry(outcome.attempt.task.index);
        }
    }

    pub(super) fn fail_attempt(&mut self, now: Duration, id: WorkerId, mut failure: Box<Failure>) -> Option<Worker> {
        let Busy { worker, attempt, .. } = self.end_attempt(now, id)?;
        let (index, is_on_a_cluster) = (attempt.task.index, self.sharing.is_some());
        let has_rival = self.crew.running(attempt.task).next().is_some();
        let (stage, counters) = self.stage(attempt.task.kind);
        failure.attempt = Some(attempt);
        failure.host = Some(worker.host.clone());
        failure.input = stage.split(index).map(ToString::to_string);
        let (retried, may_give_up) = (stage.fail(index, counters) || has_rival, stage.may_give_up(index));
        match (retried && !has_rival, is_on_a_cluster) {
            (false, _) => {}
            (true, false) => stage.waiting.retry(index),
            (true, true) => stage.waiting.retry_elsewhere(index, &worker.host, now),
        }
        self.record(JobEvent::AttemptFailed { failure: failure.clone(), retried });
        if self.bad_nodes.blame(&worker.host, attempt.task, now) {
            self.record(JobEvent::Notice(format!("{} is set aside, as several tasks have failed there", worker.host)));
            self.commands.push_back(Command::SetAside(worker.host.clone()));
        }
        if !retried && may_give_up {
            self.record(JobEvent::Notice(format!("as failures.maxpercent allows, the output lacks a task: {failure}")));
            let counters = Counters::default();
            self.conclude(now, Outcome { attempt, counters, server: None, has_output: false, has_failed: true });
        } else if !retried {
            self.abort(JobState::Failed(failure));
        }
        Some(worker)
    }

    /// Kills an attempt whose worker is still there.
    pub(super) fn dismiss(&mut self, now: Duration, id: WorkerId, reason: String) {
        self.commands.push_back(Command::Release(id));
        self.kill_attempt(now, id, reason);
    }

    pub(super) fn kill_attempt(&mut self, now: Duration, id: WorkerId, reason: String) {
        let Some(Busy { attempt, .. }) = self.end_attempt(now, id) else { return };
        let has_rival = self.crew.running(attempt.task).next().is_some();
        let (stage, counters) = self.stage(attempt.task.kind);
        stage.count_kill(counters);
        if !has_rival {
            stage.waiting.retry(attempt.task.index);
        }
        self.record(JobEvent::AttemptKilled(attempt, reason));
    }

    fn end_attempt(&mut self, now: Duration, id: WorkerId) -> Option<Busy> {
        let mut busy = self.crew.remove(id)?;
        if !busy.has_given_account {
            let account = Account { last: std::mem::take(&mut busy.progress), ..Account::default() };
            self.commands.push_back(Command::Archive(busy.attempt, account.into()));
        }
        let (stage, counters) = self.stage(busy.attempt.task.kind);
        stage.charge(now.saturating_sub(busy.started), counters);
        stage.waiting.drop_backup(busy.attempt.task.index);
        Some(busy)
    }

    pub(super) fn send(&mut self, id: WorkerId, message: ToWorker) {
        self.commands.push_back(Command::Send(id, message));
    }
}
