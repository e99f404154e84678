//! A job as its log tells it.

use std::collections::BTreeMap;

use mapmill_job::{AttemptId, Error, Result, TaskId, TaskKind};

use crate::record::{Master, Notice, Record, Started, State, Submitted, Totals, VERSION, Work};
use crate::{Counts, Summary, now};

const NO_END: &str = "its process ended without a word, as after kill -9 or a power cut";

/// A job, running or finished.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Job {
    pub summary: Summary,
    pub head: Submitted,
    pub masters: Vec<Master>,
    /// In the order of their ids.
    pub attempts: Vec<Attempt>,
    pub notices: Vec<Notice>,
    pub failure: String,
    pub totals: Totals,
    /// When it ended, or else the last moment that is known.
    pub until: u64,
    /// How many of its records could not be read.
    pub damaged: usize,
}

/// One try at a task.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Attempt {
    pub start: Started,
    /// The index of the master that started it.
    pub master: usize,
    pub state: State,
    /// When it ended, or while it runs, the job's [`Job::until`].
    pub until: u64,
    /// Why it failed or was killed.
    pub cause: String,
    pub work: Work,
}

/// A task, with its attempts.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub struct Task<'a> {
    pub id: TaskId,
    pub state: State,
    pub attempts: &'a [Attempt],
}

impl Job {
    /// Reads a log, and then the latest record of its progress. A line that cannot be read costs only itself.
    pub fn read(summary: Summary, log: &[u8], live: &[u8]) -> Result<Self> {
        let Summary { id, submitted: at, maps, reduces, user, queue, name, .. } = summary.clone();
        let head = Submitted { id: id.to_string(), at, maps, reduces, user, queue, name, ..Submitted::default() };
        let (masters, attempts, notices, failure, totals, damaged) = Default::default();
        let mut job = Self { summary, head, masters, attempts, notices, failure, totals, until: at, damaged };
        let (mut running, mut has_totals) = (BTreeMap::new(), false);
        // A running job's last line may be half written.
        let is_running = job.summary.state == State::Running;
        let whole = if is_running { &log[..memchr::memrchr(b'\n', log).unwrap_or(0)] } else { log };
        for line in lines(whole).chain(lines(live)) {
            match std::str::from_utf8(line).ok().and_then(|line| serde_json::from_str(line).ok()) {
                Some(Record::MapmillHistory(version)) if version > VERSION => {
                    return Err(Error::Input(format!("a later release of mapmill wrote the history of {id}")));
                }
                Some(Record::Live(_)) if has_totals => {}
                Some(record) => {
                    has_totals |= matches!(record, Record::Finished(_));
                    job.take(record, &mut running);
                }
                None => job.damaged += 1,
            }
        }
        job.attempts.sort_by_key(|attempt| attempt.start.attempt);
        job.settle(has_totals || !live.is_empty());
        Ok(job)
    }

    /// `running` has the index of each attempt that has not ended.
    fn take(&mut self, record: Record, running: &mut BTreeMap<AttemptId, usize>) {
        match record {
            Record::MapmillHistory(_) => {}
            Record::Submitted(head) => {
                let Submitted { name, user, queue, .. } = (*head).clone();
                (self.summary.name, self.summary.user, self.summary.queue, self.head) = (name, user, queue, *head);
            }
            Record::Master(master) => {
                std::mem::take(running)
                    .into_values()
                    .for_each(|it| self.attempts[it].cut_off(self.until, "its master was lost"));
                self.masters.push(master);
            }
            Record::Started(start) => {
                running.insert(start.attempt, self.attempts.len());
                let (master, until, cause, work) =
                    (self.masters.len().saturating_sub(1), start.at, String::new(), Work::default());
                self.until = until;
                self.attempts.push(Attempt { start, master, state: State::Running, until, cause, work });
            }
            Record::Ended(end) => {
                let Some(attempt) = running.remove(&end.attempt).map(|index| &mut self.attempts[index]) else { return };
                (attempt.state, attempt.until, attempt.cause, attempt.work) = (end.state, end.at, end.cause, end.work);
                self.until = end.at;
            }
            Record::Notice(notice) => self.notices.push(notice),
            Record::Live(live) => {
                for it in live.attempts {
                    if let Some(&index) = running.get(&it.attempt) {
                        self.attempts[index].work = it.work;
                    }
                }
                (self.totals, self.until) = (live.totals, self.until.max(live.at));
            }
            Record::Finished(end) => {
                (self.summary.state, self.summary.finished) = (end.state, Some(end.at));
                (self.failure, self.totals) = (end.failure, end.totals);
            }
        }
    }

    /// Works out what no record says.
    fn settle(&mut self, has_totals: bool) {
        let is_running = self.is_running();
        self.until = self.summary.finished.unwrap_or(if is_running { now() } else { self.until });
        for attempt in self.attempts.iter_mut().filter(|attempt| attempt.state == State::Running) {
            if is_running { attempt.until = self.until } else { attempt.cut_off(self.until, "the job ended") }
        }
        if !is_running && self.summary.finished.is_none() {
            self.failure = NO_END.into();
        }
        if !has_totals {
            let share = |kind| f64::from(self.finished_tasks(kind)) / f64::from(self.task_count(kind).max(1));
            let counters = Counts::sum(self.winners().map(|attempt| &attempt.work.counters));
            self.totals = Totals { progress: [share(TaskKind::Map), share(TaskKind::Reduce)], counters };
        }
    }

    /// Whether it has not ended.
    pub fn is_running(&self) -> bool {
        self.summary.state == State::Running
    }

    /// How long it took, or has taken so far.
    pub fn millis(&self) -> u64 {
        self.until.saturating_sub(self.summary.submitted)
    }

    /// How many tasks of a kind it has.
    pub fn task_count(&self, kind: TaskKind) -> u32 {
        if kind == TaskKind::Map { self.summary.maps } else { self.summary.reduces }
    }

    /// How many of those have succeeded.
    pub fn finished_tasks(&self, kind: TaskKind) -> u32 {
        self.winners().filter(|attempt| attempt.task().kind == kind).count() as u32
    }

    /// The attempt that completed each task.
    pub fn winners(&self) -> impl Iterator<Item = &Attempt> {
        let by_task = self.attempts.chunk_by(|left, right| left.task() == right.task());
        by_task.filter_map(winner_among)
    }

    /// The counters of its maps that succeeded, and those of its reduces.
    pub(crate) fn counters_by_kind(&self) -> [Counts; 2] {
        let of_kind =
            |kind| Counts::sum(self.winners().filter(|it| it.task().kind == kind).map(|it| &it.work.counters));
        [TaskKind::Map, TaskKind::Reduce].map(of_kind)
    }

    /// Its maps, and then its reduces.
    pub fn tasks(&self) -> impl Iterator<Item = Task<'_>> {
        let of_kind = |kind| (0..self.task_count(kind)).filter_map(move |index| self.task(TaskId { kind, index }));
        of_kind(TaskKind::Map).chain(of_kind(TaskKind::Reduce))
    }

    /// One of those.
    pub fn task(&self, id: TaskId) -> Option<Task<'_>> {
        let rest = &self.attempts[self.attempts.partition_point(|attempt| attempt.task() < id)..];
        let attempts = &rest[..rest.iter().take_while(|attempt| attempt.task() == id).count()];
        let has = |state| attempts.iter().any(|attempt| attempt.state == state);
        let state = match attempts.last() {
            _ if winner_among(attempts).is_some() => State::Succeeded,
            _ if has(State::Running) => State::Running,
            _ if self.is_running() => State::Waiting,
            last => last.map_or(State::Killed, |attempt| attempt.state),
        };
        (id.index < self.task_count(id.kind)).then_some(Task { id, state, attempts })
    }

    /// One of a task's attempts.
    pub fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        self.task(id.task)?.attempts.iter().find(|attempt| attempt.start.attempt == id)
    }

    /// The container that ran an attempt, as Hadoop's `ContainerId` writes it. On one machine, the number is a worker's.
    pub fn container_of(&self, attempt: &Attempt) -> String {
        let (epoch, number) = (attempt.start.worker >> 40, attempt.start.worker & ((1 << 40) - 1));
        let epoch = if epoch > 0 { format!("e{epoch:02}_") } else { String::new() };
        let (id, master) = (self.summary.id, self.masters.get(attempt.master).map_or(1, |master| master.number));
        format!("container_{epoch}{}_{:04}_{master:02}_{number:06}", id.epoch, id.sequence)
    }
}

/// A map that has succeeded runs again if its output is lost.
fn winner_among(attempts: &[Attempt]) -> Option<&Attempt> {
    let last = attempts.iter().rfind(|attempt| attempt.state == State::Succeeded)?;
    (!attempts.iter().any(|attempt| attempt.state == State::Running && attempt.start.at > last.until)).then_some(last)
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(&bytes[std::mem::replace(start, end + 1)..end])).filter(|line| !line.is_empty())
}

impl Attempt {
    /// Its task.
    pub fn task(&self) -> TaskId {
        self.start.attempt.task
    }

    /// How long it took, or has taken so far.
    pub fn millis(&self) -> u64 {
        self.until.saturating_sub(self.start.at)
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        if self.state == State::Succeeded { 1.0 } else { self.work.progress }
    }

    /// What it is doing, or was when it ended.
    pub fn phase(&self) -> &'static str {
        match self.task().kind {
            TaskKind::Map => "map",
            TaskKind::Reduce => ["copy", "sort", "reduce"][((self.progress() * 3.0 + 1e-9) as usize).min(2)],
        }
    }

    /// Each phase that it went through, and when that ended. Before its worker took it up, it was starting.
    pub fn phases(&self) -> Vec<(&'static str, u64)> {
        let names: &[_] = if self.task().kind == TaskKind::Map { &["map"] } else { &["copy", "sort", "reduce"] };
        if self.work.phases.is_empty() {
            return vec![(self.phase(), self.until)];
        }
        let mut time = self.until.saturating_sub(self.work.phases.iter().sum()).max(self.start.at);
        let mut phases = vec![("start", time)];
        for (name, millis) in names.iter().zip(&self.work.phases) {
            time = (time + millis).min(self.until);
            phases.push((name, time));
        }
        phases
    }

    /// When a reduce had copied, and when it had sorted.
    pub(crate) fn copy_and_sort_ends(&self) -> [u64; 2] {
        ["copy", "sort"]
            .map(|name| self.phases().iter().find(|phase| phase.0 == name).map_or(self.until, |phase| phase.1))
    }

    fn cut_off(&mut self, at: u64, cause: &str) {
        (self.state, self.until, self.cause) = (State::Killed, at.max(self.start.at), cause.into());
    }
}

impl<'a> Task<'a> {
    /// The attempt that speaks for it: the one that succeeded, else one that runs, else the last.
    pub fn leader(&self) -> Option<&'a Attempt> {
        self.attempts
            .iter()
            .rfind(|attempt| attempt.state == self.state && self.state != State::Failed)
            .or(self.attempts.last())
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        self.leader().filter(|_| self.state != State::Waiting).map_or(0.0, Attempt::progress)
    }
}
