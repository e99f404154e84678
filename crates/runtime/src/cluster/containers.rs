//! Workers as YARN containers.
//!
//! A container is offered to the master as soon as it is granted, and is started only if it gets an attempt. So what is
//! still asked for is always just what the master still wants, and a surplus container costs nothing.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Instant;

use mapmill_job::{JobEvent, Resources, TaskKind, ToWorker};
use mapmill_master::{Event, Master, Worker, WorkerId};
use mapmill_yarn::{ANYWHERE, Allocation, Ask, Container, Ending, Launch, NodeManagers, Requests};
use tokio::sync::mpsc::UnboundedSender;

use super::follower::WAIT_NOTICE;
use super::server::Server;
use crate::shared::Shared;
use crate::supply::WorkerSupply;

/// What Hadoop's `RackResolver` calls a rack that it does not know.
const DEFAULT_RACK: &str = "/default-rack";

/// What a master's containers are made with.
pub(super) struct Yard {
    pub server: Arc<Server>,
    pub nodes: NodeManagers,
    pub launch: Launch,
    /// For maps, and for reduces.
    pub sizes: [Resources; 2],
    pub racks: BTreeMap<String, String>,
    pub queue: String,
    pub requests: Sender<Requests>,
    pub allocations: Receiver<Allocation>,
    pub events: Sender<Event>,
    pub shared: Arc<Shared>,
}

pub(super) struct Containers {
    yard: Yard,
    /// Each with the way to its worker, once that has been started.
    held: BTreeMap<WorkerId, (Container, Option<UnboundedSender<ToWorker>>)>,
    news: VecDeque<Event>,
    /// What the scheduler was last told. `None` is a count that it has changed since.
    asked: BTreeMap<Ask, Option<usize>>,
    must_review_asks: bool,
    /// When the job last had a container, unless the user has heard that it has none.
    last_busy: Option<Instant>,
}

impl Containers {
    pub fn new(yard: Yard) -> Self {
        let (held, news, asked) = Default::default();
        Self { yard, held, news, asked, must_review_asks: true, last_busy: Some(Instant::now()) }
    }

    fn take(&mut self, Allocation { mut granted, ended, headroom, racks, lost_nodes }: Allocation, master: &Master) {
        self.yard.racks.extend(racks);
        for end in ended.into_iter().filter(|end| self.held.contains_key(&WorkerId(end.number))) {
            let event = if end.ending == Ending::Withdrawn { Event::WorkerWithdrawn } else { Event::WorkerLost };
            self.news.push_back(event(WorkerId(end.number), end.reason));
        }
        self.news.extend(lost_nodes.into_iter().map(Event::NodeLost));
        // As in Hadoop's `assignMapsWithLocality`, a far container must not take the map that a near one came for.
        let is_wanted =
            |place: &str| self.asked.get(&(TaskKind::Map, place.into())).is_some_and(|count| *count != Some(0));
        granted.sort_by_cached_key(|it| (!is_wanted(it.host()), !is_wanted(self.rack_of(it.host()))));
        for container in granted {
            let (id, host, rack) =
                (WorkerId(container.number), container.host(), self.rack_of(container.host()).to_owned());
            for place in [host, &rack, ANYWHERE] {
                self.asked.entry((container.kind, place.into())).and_modify(|count| *count = None);
            }
            let resources = self.yard.sizes[container.kind as usize];
            self.news.push_back(Event::WorkerReady(id, Worker { host: host.into(), rack: Some(rack), resources }));
            self.held.insert(id, (container, None));
        }
        self.explain_wait(headroom, master);
        self.must_review_asks = true;
    }

    fn explain_wait(&mut self, headroom: Resources, master: &Master) {
        let Some(demand) = master.demands().next().filter(|_| self.held.is_empty()) else {
            return self.last_busy = Some(Instant::now());
        };
        if self.last_busy.take_if(|since| since.elapsed() > WAIT_NOTICE).is_some() {
            let (need, kind, queue, free) = (demand.resources, demand.kind, &self.yard.queue, headroom.memory_mb);
            let why =
                format!("a {kind} needs {need} on one node, and the queue {queue} has {free} MB left for the job");
            self.yard.shared.record(JobEvent::Notice(format!("the job is waiting for room: {why}")));
        }
    }

    /// Counts are absolute, so only those that differ from the scheduler's are sent.
    fn review_asks(&mut self, master: &Master) {
        let mut asks: BTreeMap<_, _> = self.asked.keys().map(|ask| (ask.clone(), 0)).collect();
        for demand in master.demands() {
            let places = (demand.kind == TaskKind::Map).then(|| master.preferred_places()).into_iter().flatten();
            let places = places.filter(|&(_, count)| count > 0).chain([(ANYWHERE, demand.workers)]);
            asks.extend(places.map(|(place, count)| ((demand.kind, place.to_owned()), count)));
        }
        asks.retain(|ask, count| self.asked.insert(ask.clone(), Some(*count)) != Some(Some(*count)));
        self.asked.retain(|_, count| *count != Some(0));
        if !asks.is_empty() {
            let _ = self.yard.requests.send(Requests { asks, ..Requests::default() });
        }
    }

    fn rack_of(&self, host: &str) -> &str {
        self.yard.racks.get(host).map_or(DEFAULT_RACK, String::as_str)
    }
}

impl WorkerSupply for Containers {
    fn next_event(&mut self, master: &Master) -> Option<Event> {
        while let Ok(allocation) = self.yard.allocations.try_recv() {
            self.take(allocation, master);
        }
        let is_unasked = |demand: mapmill_master::Demand| !self.asked.contains_key(&(demand.kind, ANYWHERE.into()));
        if self.news.is_empty() && (std::mem::take(&mut self.must_review_asks) || master.demands().any(is_unasked)) {
            self.review_asks(master);
        }
        self.news.pop_front()
    }

    fn send(&mut self, id: WorkerId, message: ToWorker) {
        let (Some((container, link)), yard) = (self.held.get_mut(&id), &self.yard) else { return };
        let link = link.get_or_insert_with(|| {
            let link = yard.server.expect(id, yard.sizes[container.kind as usize]);
            let (nodes, container, events) = (yard.nodes.clone(), container.clone(), yard.events.clone());
            let launch = yard.launch.clone().with_argument(id.0);
            mapmill_rpc::runtime().spawn(async move {
                let started = nodes.start(&container, &launch).await;
                started.map_err(|it| events.send(Event::WorkerLost(id, it.to_string())).is_ok())
            });
            link
        });
        let _ = link.send(message);
    }

    fn avoid(&mut self, host: String, is_avoided: bool) {
        let _ = self.yard.requests.send(Requests { avoided: [(host, is_avoided)].into(), ..Requests::default() });
    }

    /// The worker exits when its connection closes. If it cannot, its node kills it at the ResourceManager's word.
    fn release(&mut self, id: WorkerId) {
        let Some((container, _)) = self.held.remove(&id) else { return };
        self.yard.server.forget(id);
        let _ = self.yard.requests.send(Requests { releases: vec![container], ..Requests::default() });
    }
}
