//! Where each map's output is, as a log that every reduce reads at its own pace.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use mapmill_job::{AttemptId, FinishedMap, TaskKind};

use crate::WorkerId;

/// No message goes past the end of a page of the log, so none grows with the job.
const PAGE: usize = 1000;

pub(crate) struct MapOutputs {
    /// `None` where an output has been withdrawn.
    log: Vec<Option<FinishedMap>>,
    /// Each map's latest place in the log.
    latest: Vec<usize>,
    by_server: BTreeMap<Arc<str>, Vec<AttemptId>>,
    /// Reduces that have read the whole log and want more.
    listeners: BTreeSet<WorkerId>,
    /// For each page of the log, the stretch of it that was told last, with its message. Most reduces want the same.
    told: BTreeMap<usize, (Range<usize>, Arc<[FinishedMap]>)>,
    has_news: bool,
    last_round: Duration,
    pause: Duration,
}

impl MapOutputs {
    pub fn new(maps: u32) -> Self {
        let (log, by_server, listeners, told, has_news, last_round, pause) = Default::default();
        Self { log, latest: vec![usize::MAX; maps as usize], by_server, listeners, told, has_news, last_round, pause }
    }

    pub fn add(&mut self, mut map: FinishedMap) {
        if let Some(server) = &mut map.server {
            let entry = self.by_server.entry(Arc::clone(server));
            *server = Arc::clone(entry.key());
            entry.or_default().push(map.attempt);
        }
        let earlier = std::mem::replace(&mut self.latest[map.attempt.task.index as usize], self.log.len());
        self.erase(earlier);
        self.log.push(Some(map));
        self.has_news = !self.listeners.is_empty();
    }

    fn find(&self, map: AttemptId) -> Option<&FinishedMap> {
        let place = self.latest.get(map.task.index as usize).filter(|_| map.task.kind == TaskKind::Map)?;
        self.log.get(*place)?.as_ref().filter(|found| found.attempt == map)
    }

    pub fn is_current(&self, map: AttemptId) -> bool {
        self.find(map).is_some()
    }

    pub fn host_of(&self, map: AttemptId) -> String {
        let host = || Some(self.find(map)?.server.as_ref()?.rsplit_once(':')?.0);
        host().unwrap_or_default().into()
    }

    /// Says whether that was its map's current output.
    pub fn withdraw(&mut self, map: AttemptId) -> bool {
        self.is_current(map) && self.erase(self.latest[map.task.index as usize])
    }

    fn erase(&mut self, place: usize) -> bool {
        self.told.remove(&(place / PAGE));
        self.log.get_mut(place).and_then(Option::take).is_some()
    }

    pub fn take_those_on(&mut self, host: &str) -> Vec<AttemptId> {
        let ports = Arc::from(format!("{host}:"))..Arc::from(format!("{host};"));
        self.by_server.range_mut::<Arc<str>, _>(ports).flat_map(|(_, maps)| std::mem::take(maps)).collect()
    }

    /// What follows the first `told` entries. With nothing to tell, the reduce becomes a listener.
    pub fn news_for(&mut self, reduce: WorkerId, told: &mut usize) -> Option<Arc<[FinishedMap]>> {
        let (page, unread) = (*told / PAGE, *told..self.log.len().min((*told / PAGE + 1) * PAGE));
        *told = unread.end;
        if unread.is_empty() {
            self.listeners.insert(reduce);
            return None;
        }
        let (stretch, news) = self.told.entry(page).or_default();
        if *stretch != unread {
            (*news, *stretch) = (self.log[unread.clone()].iter().flatten().cloned().collect(), unread);
        }
        Some(Arc::clone(news))
    }

    /// The listeners, if there is news for them and the last round was at least `pause` ago.
    pub fn take_listeners(&mut self, now: Duration, pause: Duration) -> BTreeSet<WorkerId> {
        self.pause = pause;
        if self.news_due().is_none_or(|due| due > now) {
            return BTreeSet::new();
        }
        (self.has_news, self.last_round) = (false, now);
        std::mem::take(&mut self.listeners)
    }

    pub fn news_due(&self) -> Option<Duration> {
        self.has_news.then_some(self.last_round + self.pause)
    }
}
