//! Nodes on which tasks keep failing.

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
    pardons: BTreeSet<(Duration, String)>,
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
        is_bad && self.aside.insert(host.into()) && self.pardons.insert((now + SENTENCE, host.into()))
    }

    pub fn pardon_due(&self) -> Option<Duration> {
        self.pardons.first().map(|(due, _)| *due)
    }

    /// A node whose time is up.
    pub fn pardon(&mut self, now: Duration) -> Option<String> {
        self.pardon_due().filter(|due| *due <= now)?;
        let (_, host) = self.pardons.pop_first()?;
        self.failed.remove(&host);
        self.aside.take(&host)
    }
}
