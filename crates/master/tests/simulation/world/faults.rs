//! What goes wrong.

use std::time::Duration;

use mapmill_master::{Event, Past, WorkerId};

use super::{CALM, World, host, new_master};

/// Chances: in each second for the cluster, and for each attempt or message where it says so.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub crashes: f64,
    pub preemptions: f64,
    pub node_losses: f64,
    pub partitions: f64,
    pub restarts: f64,
    /// For each attempt.
    pub errors: f64,
    /// For each attempt.
    pub hangs: f64,
    /// For each map's output.
    pub damage: f64,
    /// For each message to the master: that it is late, and again that it is repeated.
    pub disorder: f64,
    /// At this second, a tenth of the nodes lose their workers and their map output, and come back empty.
    pub massacre: Option<u64>,
}

impl World {
    pub(super) fn happens(&mut self, chance: f64) -> bool {
        self.now < CALM && self.random.f64() < chance
    }

    pub(super) fn strike(&mut self) {
        let faults = self.scenario.faults;
        for (chance, event) in
            [(faults.crashes, Event::WorkerLost as fn(_, _) -> _), (faults.preemptions, Event::WorkerWithdrawn)]
        {
            if self.happens(chance) && !self.containers.is_empty() {
                let id = *self.containers.keys().nth(self.random.usize(..self.containers.len())).unwrap();
                self.end_container(id, 1.0, event(id, "fault".into()));
            }
        }
        let node = self.random.usize(..self.nodes.len());
        if self.happens(faults.node_losses) {
            // Either its NodeManager says farewell, or the ResourceManager takes ten minutes to miss it.
            let unnoticed = if self.random.bool() { 1.0 } else { 600.0 };
            self.lose_node(node, unnoticed);
        }
        if self.happens(faults.partitions) {
            self.nodes[node].cut_off_until = self.now + Duration::from_secs(self.random.u64(..150));
        }
        if self.happens(faults.restarts * if self.decision.is_some() { 10.0 } else { 1.0 }) {
            self.restart_master();
        }
        if faults.massacre == Some(self.now.as_secs()) {
            (0..self.nodes.len()).step_by(10).for_each(|node| self.lose_node(node, 1.0));
        }
    }

    fn end_container(&mut self, id: WorkerId, unnoticed: f64, news: Event) {
        self.containers.get_mut(&id).unwrap().is_gone = true;
        self.post(unnoticed, news);
    }

    fn lose_node(&mut self, node: usize, unnoticed: f64) {
        self.nodes[node].losses += 1;
        self.nodes[node].down_until = self.now + Duration::from_secs_f64(unnoticed + 5.0);
        let there: Vec<_> = self.containers.iter().filter(|(_, it)| it.node == node).map(|(id, _)| *id).collect();
        there.into_iter().for_each(|id| self.end_container(id, unnoticed, Event::WorkerWithdrawn(id, "fault".into())));
        self.post(unnoticed, Event::NodeLost(host(node)));
    }

    /// Its containers go with it, and so does the end of its journal.
    fn restart_master(&mut self) {
        self.containers.clear();
        self.nodes.iter_mut().for_each(|node| (node.used, node.is_avoided) = (0, false));
        self.journal.truncate(self.journal.len().saturating_sub(self.random.usize(..4)));
        self.ledger.restart(&self.journal);
        self.master_number += 1;
        let (outcomes, decision) = (self.journal.clone(), self.decision.clone());
        match (&decision, outcomes.len()) {
            (Some(_), _) => self.count("resumed commits"),
            (None, 0) => self.count("fresh starts"),
            _ => self.count("tasks recalled"),
        };
        self.master = new_master(&self.scenario, Past { first_attempt: 1000 * self.master_number, outcomes, decision });
    }
}
