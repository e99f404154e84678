//! Nodes that the job does not want: for long if tasks keep failing there, and briefly if one task shuns them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mapmill_job::TaskId;

/// Not for good, as Hadoop has it: one day such a node may be the only one with room.
const SENTENCE: Duration = Duration::from_secs(600);

pub(crate) struct BadNodes {
    /// With 0, no node is ever set aside.
    failures_per_node: usize,
    /// As in Hadoop's `RMContainerRequestor`, if over a third of the nodes look bad then the job is at fault.
    most: usize,
    /// By task, so that one bad record does not condemn a node.
    failed: BTreeMap<String, BTreeSet<TaskId>>,
    aside: BTreeSet<String>,
    /// When each node that is not wanted, for either reason, may be offered again.
    pardons: BTreeMap<String, Duration>,
}

impl BadNodes {
    pub fn new(failures_per_node: u32, nodes: usize) -> Self {
        let (failed, aside, pardons) = Default::default();
        Self { failures_per_node: failures_per_node as usize, most: nodes / 3, failed, aside, pardons }
    }

    pub fn contains(&self, host: &str) -> bool {
        self.aside.contains(host)
    }

    /// Notes a failure, and says whether that sets the node aside.
    pub fn blame(&mut self, host: &str, task: TaskId, now: Duration) -> bool {
        let tasks = self.failed.entry(host.into()).or_default();
        tasks.insert(task);
        let is_bad = (1..=tasks.len()).contains(&self.failures_per_node) && self.aside.len() < self.most;
        let is_news = is_bad && self.aside.insert(host.into());
        self.pardons.extend(is_news.then(|| (host.into(), now + SENTENCE)));
        is_news
    }

    /// Does without a node for a while, and says whether that is news.
    pub fn rest(&mut self, host: &str, until: Duration) -> bool {
        !self.pardons.contains_key(host) && self.pardons.insert(host.into(), until).is_none()
    }

    pub fn pardon_due(&self) -> Option<Duration> {
        self.pardons.values().min().copied()
    }

    /// A node whose time is up.
    pub fn pardon(&mut self, now: Duration) -> Option<String> {
        let (host, _) = self.pardons.extract_if(.., |_, due| *due <= now).next()?;
        self.aside.remove(&host).then(|| self.failed.remove(&host));
        Some(host)
    }
}
