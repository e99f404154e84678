//! The workers and their attempts. A worker with nothing to do is released at once, so each has one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mapmill_job::{AttemptId, Progress, TaskKind};

use crate::{Worker, WorkerId};

pub(crate) struct Busy {
    pub worker: Worker,
    pub attempt: AttemptId,
    pub started: Duration,
    pub progress: Progress,
    /// Whether it has asked to commit, and so has files for the job's output.
    pub has_output: bool,
    /// When silence will be acted on.
    deadline: Option<Duration>,
}

/// The sets are ordered views of the map, which keep the cost of an event from growing with the number of workers.
#[derive(Default)]
pub(crate) struct Crew {
    busy: BTreeMap<WorkerId, Busy>,
    deadlines: BTreeSet<(Duration, WorkerId)>,
    reducing: BTreeSet<WorkerId>,
}

impl Crew {
    pub fn add(&mut self, id: WorkerId, worker: Worker, attempt: AttemptId, now: Duration) {
        let progress = Progress::default();
        self.busy.insert(id, Busy { worker, attempt, started: now, progress, has_output: false, deadline: None });
        if attempt.task.kind == TaskKind::Reduce {
            self.reducing.insert(id);
        }
    }

    pub fn remove(&mut self, id: WorkerId) -> Option<Busy> {
        self.set_deadline(id, None);
        self.reducing.remove(&id);
        self.busy.remove(&id)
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
        if let Some(old) = std::mem::replace(&mut busy.deadline, deadline) {
            self.deadlines.remove(&(old, id));
        }
        self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
    }

    pub fn first_deadline(&self) -> Option<(Duration, WorkerId)> {
        self.deadlines.first().copied()
    }
}
