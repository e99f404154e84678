//! The tasks of one kind that wait for a worker, indexed by where their input is.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::Worker;

/// Every node calls the ResourceManager several times in this, so another with room will have been offered.
const SHUNNING: Duration = Duration::from_secs(3);

type ByPlace = BTreeMap<String, BTreeSet<u32>>;

pub(crate) struct Waiting {
    fresh: BTreeSet<u32>,
    /// These go first: if the job is going to fail, it should do so early. Each has the time until which it shuns the
    /// hosts on which it has failed.
    retries: BTreeMap<u32, Duration>,
    failed_on: BTreeMap<u32, BTreeSet<String>>,
    /// Running tasks that could do with a second attempt, each with the host to shun and until when.
    backups: BTreeMap<u32, (String, Duration)>,
    by_host: ByPlace,
    by_rack: ByPlace,
    racks: BTreeMap<String, String>,
}

impl Waiting {
    /// `hosts` has an item for each task, and `racks` gives the rack of a host.
    pub fn new<'a>(hosts: impl Iterator<Item = &'a [String]>, racks: BTreeMap<String, String>) -> Self {
        let (mut fresh, mut by_host, mut by_rack) = (BTreeSet::new(), ByPlace::new(), ByPlace::new());
        for (index, hosts) in (0..).zip(hosts) {
            fresh.insert(index);
            for host in hosts {
                by_host.entry(host.clone()).or_default().insert(index);
                racks.get(host).map(|rack| by_rack.entry(rack.clone()).or_default().insert(index));
            }
        }
        Self {
            fresh,
            retries: BTreeMap::new(),
            failed_on: BTreeMap::new(),
            backups: BTreeMap::new(),
            by_host,
            by_rack,
            racks,
        }
    }

    pub fn len(&self) -> usize {
        self.fresh.len() + self.retries.len()
    }

    pub fn backups(&self) -> usize {
        self.backups.len()
    }

    /// Replaces the tasks that want a backup. Each comes with the host of its attempt.
    pub fn want_backups(&mut self, tasks: Vec<(u32, String)>, now: Duration) {
        let (mut before, until) = (std::mem::take(&mut self.backups), self.shun_until(1, now));
        self.backups = tasks.into_iter().map(|(it, host)| (it, before.remove(&it).unwrap_or((host, until)))).collect();
    }

    pub fn drop_backup(&mut self, index: u32) {
        self.backups.remove(&index);
    }

    /// Each host and each rack, with the number of tasks that would like to run there.
    pub fn by_place(&self) -> impl Iterator<Item = (&str, usize)> {
        self.by_host.iter().chain(&self.by_rack).map(|(place, tasks)| (place.as_str(), tasks.len()))
    }

    /// The task that suits a worker best: one with input on its host, else on its rack, else any.
    pub fn best_for(&self, worker: &Worker, now: Duration) -> Option<u32> {
        let may_run =
            |&(index, &until): &(&u32, &Duration)| now >= until || !self.failed_on[index].contains(&worker.host);
        let retry = self.retries.iter().find(may_run).map(|(index, _)| index);
        let on_host = self.by_host.get(&worker.host).and_then(BTreeSet::first);
        let on_rack = worker.rack.as_ref().and_then(|rack| self.by_rack.get(rack)?.first());
        let backup = || self.backups.iter().find(|(_, (host, until))| now >= *until || *host != worker.host);
        retry.or(on_host).or(on_rack).or(self.fresh.first()).or_else(|| Some(backup()?.0)).copied()
    }

    pub fn remove(&mut self, index: u32, hosts: &[String]) {
        self.retries.remove(&index);
        self.fresh.remove(&index);
        self.backups.remove(&index);
        for host in hosts {
            self.by_host.get_mut(host).map(|tasks| tasks.remove(&index));
            self.racks.get(host).and_then(|rack| self.by_rack.get_mut(rack)).map(|tasks| tasks.remove(&index));
        }
    }

    pub fn retry(&mut self, index: u32) {
        self.retries.insert(index, Duration::ZERO);
    }

    /// Otherwise a node that lacks a program, or has a full disk, would use up a task's attempts in a moment.
    pub fn retry_elsewhere(&mut self, index: u32, host: &str, now: Duration) {
        let hosts = self.failed_on.entry(index).or_default();
        hosts.insert(host.into());
        let shunned = hosts.len();
        self.retries.insert(index, self.shun_until(shunned, now));
    }

    /// The same, for a task that is waiting for a retry, if it is.
    pub fn shun(&mut self, index: u32, host: &str, now: Duration) {
        if self.retries.contains_key(&index) {
            self.retry_elsewhere(index, host, now);
        }
    }

    /// Until when some task shuns a host.
    pub fn shunned_until(&self, host: &str) -> Option<Duration> {
        let retries = self.retries.iter().filter(|(it, _)| self.failed_on.get(it).is_some_and(|on| on.contains(host)));
        let backups = self.backups.values().filter(|(busy, _)| busy == host);
        retries.map(|(_, until)| *until).chain(backups.map(|(_, until)| *until)).max()
    }

    fn shun_until(&self, hosts: usize, now: Duration) -> Duration {
        if hosts < self.racks.len() { now + SHUNNING } else { now }
    }

    pub fn shares_rack(&self, hosts: &[String], rack: &String) -> bool {
        hosts.iter().any(|host| self.racks.get(host) == Some(rack))
    }
}
