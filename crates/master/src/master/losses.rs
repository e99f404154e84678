//! Tells reduces where map output is, and has it made again when it turns out not to be.

use std::time::Duration;

use mapmill_job::{AttemptId, Counter, Failure, JobEvent, TaskKind, ToWorker};

use super::Master;
use crate::{Command, WorkerId};

/// Each round of news costs a message for each waiting reduce, so this keeps the rate of those within bounds.
const PAUSE_PER_REDUCE: Duration = Duration::from_micros(200);
/// A reduce that cannot fetch from so many attempts at one map is more likely at fault than they are.
const MOST_COMPLAINTS: u8 = 3;

impl Master {
    /// Sends a reduce its next news, now or when there is some.
    pub(super) fn tell_of_maps(&mut self, id: WorkerId) {
        let Some(busy) = self.crew.get(id).filter(|busy| busy.attempt.task.kind == TaskKind::Reduce) else { return };
        if let Some(maps) = self.outputs.news_for(id, &mut busy.maps_told) {
            self.send(id, ToWorker::MapsFinished(maps));
        }
    }

    pub(super) fn tell_listeners(&mut self, now: Duration) {
        let is_urgent = self.sharing.is_none() || self.maps.waiting.len() + self.crew.count(TaskKind::Map) == 0;
        let pause =
            if is_urgent { Duration::ZERO } else { PAUSE_PER_REDUCE * self.crew.count(TaskKind::Reduce) as u32 };
        self.outputs.take_listeners(now, pause).into_iter().for_each(|id| self.tell_of_maps(id));
    }

    pub(super) fn take_complaint(&mut self, now: Duration, id: WorkerId, maps: &[AttemptId], cause: &str) {
        let (Some(busy), mut is_at_fault) = (self.crew.get(id), false) else { return };
        for map in maps.iter().filter(|map| self.outputs.is_current(**map)) {
            let count = busy.complaints.entry(map.task.index).or_default();
            *count += 1;
            is_at_fault |= *count >= MOST_COMPLAINTS;
        }
        if is_at_fault {
            self.commands.push_back(Command::Release(id));
            self.fail_attempt(now, id, Failure::new(cause));
        } else {
            self.make_again(now, maps, cause);
        }
    }

    pub(super) fn lose_node(&mut self, now: Duration, host: &str) {
        // Otherwise only the retry of a reduce could miss that output, and it would say so.
        if self.reduces.waiting.len() > 0 || self.crew.reducers().any(|(_, busy)| busy.is_copying()) {
            let maps = self.outputs.take_those_on(host);
            self.make_again(now, &maps, &format!("the node {host} was lost"));
        }
    }

    fn make_again(&mut self, now: Duration, maps: &[AttemptId], cause: &str) {
        let mut count = 0;
        for &map in maps {
            let host = self.outputs.host_of(map);
            if self.outputs.withdraw(map) {
                self.maps.waiting.retry_elsewhere(map.task.index, &host, now);
                count += 1;
            }
        }
        if count > 0 {
            self.counters.add(Counter::LostMaps, count);
            self.record(JobEvent::Notice(format!("the output of {count} of the maps will be made again: {cause}")));
        }
    }
}
