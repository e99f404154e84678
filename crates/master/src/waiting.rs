//! The tasks of one kind that wait for a worker, indexed by where their input is.

use std::collections::{BTreeMap, BTreeSet};

use crate::Worker;

type ByPlace = BTreeMap<String, BTreeSet<u32>>;

pub(crate) struct Waiting {
    fresh: BTreeSet<u32>,
    /// These go first, and anywhere: if the job is going to fail, it should do so early.
    retries: BTreeSet<u32>,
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
        Self { fresh, retries: BTreeSet::new(), by_host, by_rack, racks }
    }

    pub fn len(&self) -> usize {
        self.fresh.len() + self.retries.len()
    }

    /// Each host and each rack, with the number of tasks that would like to run there.
    pub fn by_place(&self) -> impl Iterator<Item = (&str, usize)> {
        self.by_host.iter().chain(&self.by_rack).map(|(place, tasks)| (place.as_str(), tasks.len()))
    }

    /// The task that suits a worker best: one with input on its host, else on its rack, else any.
    pub fn best_for(&self, worker: &Worker) -> Option<u32> {
        let on_host = self.by_host.get(&worker.host).and_then(BTreeSet::first);
        let on_rack = worker.rack.as_ref().and_then(|rack| self.by_rack.get(rack)?.first());
        self.retries.first().or(on_host).or(on_rack).or(self.fresh.first()).copied()
    }

    pub fn remove(&mut self, index: u32, hosts: &[String]) {
        self.retries.remove(&index);
        self.fresh.remove(&index);
        for host in hosts {
            self.by_host.get_mut(host).map(|tasks| tasks.remove(&index));
            self.racks.get(host).and_then(|rack| self.by_rack.get_mut(rack)).map(|tasks| tasks.remove(&index));
        }
    }

    pub fn retry(&mut self, index: u32) {
        self.retries.insert(index);
    }

    pub fn shares_rack(&self, hosts: &[String], rack: &String) -> bool {
        hosts.iter().any(|host| self.racks.get(host) == Some(rack))
    }
}
