//! The workers and their attempts. A worker with nothing to do is released at once, so each has one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use foldhash::fast::FixedState;
use mapmill_job::{AttemptId, Progress, TaskId, TaskKind};

use crate::{Worker, WorkerId};

pub(crate) struct Busy {
    pub worker: Worker,
    pub attempt: AttemptId,
    pub started: Duration,
    pub progress: Progress,
    /// Whether it has asked to commit, and so has files for the job's output.
    pub has_output: bool,
    /// Whether its worker has said its last for the history.
    pub has_given_account: bool,
    /// Whether it repeats the work of an attempt that is running or has committed.
    pub is_duplicate: bool,
    /// When its progress last grew.
    pub last_advance: Duration,
    /// When its worker last said anything.
    pub last_word: Duration,
    /// When the attempt will have been silent for too long.
    pub silence_due: Option<Duration>,
    /// What its worker last said of it while it was silent.
    pub is_computing: Option<bool>,
    /// How much of the log of map outputs a reduce has been sent.
    pub maps_told: usize,
    /// How many outputs of each map a reduce could not fetch.
    pub complaints: BTreeMap<u32, u8>,
    /// When silence will be acted on.
    deadline: Option<Duration>,
    /// When to look at that again. Each heartbeat moves the deadline on, and leaves this.
    alarm: Option<Duration>,
}

impl Busy {
    pub fn new(worker: Worker, attempt: AttemptId, now: Duration, is_duplicate: bool) -> Self {
        Self {
            worker,
            attempt,
            started: now,
            progress: Progress::default(),
            has_output: false,
            has_given_account: false,
            is_duplicate,
            last_advance: now,
            last_word: now,
            silence_due: None,
            is_computing: None,
            maps_told: 0,
            complaints: BTreeMap::new(),
            deadline: None,
            alarm: None,
        }
    }

    pub fn advance(&mut self, now: Duration, progress: Progress) {
        if progress.fraction > self.progress.fraction {
            self.last_advance = now;
        }
        self.progress = progress;
    }

    /// Whether a reduce may still lack map output.
    pub fn is_copying(&self) -> bool {
        self.progress.fraction < 1.0 / 3.0
    }
}

/// The sets are ordered views of the map, and a heartbeat touches none of them.
#[derive(Default)]
pub(crate) struct Crew {
    busy: HashMap<WorkerId, Busy, FixedState>,
    alarms: BTreeSet<(Duration, WorkerId)>,
    reducing: BTreeSet<WorkerId>,
    by_task: BTreeSet<(TaskId, WorkerId)>,
}

impl Crew {
    pub fn add(&mut self, id: WorkerId, busy: Busy) {
        self.by_task.insert((busy.attempt.task, id));
        self.reducing.extend((busy.attempt.task.kind == TaskKind::Reduce).then_some(id));
        self.busy.insert(id, busy);
    }

    pub fn remove(&mut self, id: WorkerId) -> Option<Busy> {
        let busy = self.busy.remove(&id)?;
        busy.alarm.map(|alarm| self.alarms.remove(&(alarm, id)));
        self.reducing.remove(&id);
        self.by_task.remove(&(busy.attempt.task, id));
        Some(busy)
    }

    /// The workers that have an attempt at a task.
    pub fn running(&self, task: TaskId) -> impl Iterator<Item = WorkerId> {
        self.by_task.range((task, WorkerId(0))..=(task, WorkerId(u64::MAX))).map(|(_, id)| *id)
    }

    pub fn get(&mut self, id: WorkerId) -> Option<&mut Busy> {
        self.busy.get_mut(&id)
    }

    pub fn all(&self) -> impl Iterator<Item = (WorkerId, &Busy)> {
        self.busy.iter().map(|(&id, busy)| (id, busy))
    }

    pub fn reducers(&self) -> impl Iterator<Item = (WorkerId, &Busy)> {
        self.reducing.iter().map(|id| (*id, &self.busy[id]))
    }

    pub fn count(&self, kind: TaskKind) -> usize {
        if kind == TaskKind::Reduce { self.reducing.len() } else { self.busy.len() - self.reducing.len() }
    }

    pub fn set_deadline(&mut self, id: WorkerId, deadline: Option<Duration>) {
        let Some(busy) = self.busy.get_mut(&id) else { return };
        busy.deadline = deadline;
        if let Some(deadline) = deadline.filter(|&deadline| busy.alarm.is_none_or(|alarm| deadline < alarm)) {
            busy.alarm.replace(deadline).map(|old| self.alarms.remove(&(old, id)));
            self.alarms.insert((deadline, id));
        }
    }

    /// No deadline is before this.
    pub fn first_alarm(&self) -> Option<Duration> {
        self.alarms.first().map(|(alarm, _)| *alarm)
    }

    /// Takes a worker's deadline that has passed.
    pub fn next_overdue(&mut self, now: Duration) -> Option<WorkerId> {
        while self.first_alarm()? <= now {
            let (_, id) = self.alarms.pop_first()?;
            let busy = self.get(id).expect("only the busy have alarms");
            busy.alarm = None;
            match busy.deadline.take() {
                Some(deadline) if deadline <= now => return Some(id),
                later => self.set_deadline(id, later),
            }
        }
        None
    }
}
