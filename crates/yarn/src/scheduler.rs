//! A master's calls to the ResourceManager.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hadoop_native::security::user::Token;
use mapmill_job::{Error, JobState, Resources, Result, Settings, TaskKind};
use mapmill_rpc::{CallError, Protocol, Service, block_on};
use prost::Message;

use crate::{ThisContainer, launch, messages, resource_manager};

static PROTOCOL: Protocol = Protocol {
    server: "ResourceManager",
    name: "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB",
    token_kind: "YARN_AM_RM_TOKEN",
    principal_property: "yarn.resourcemanager.principal",
};

/// The place whose count is the real total. Counts for hosts and racks only say where that would best be.
pub const ANYWHERE: &str = "*";

/// What a ResourceManager says after a restart or a failover.
const NOT_REGISTERED: &str = "ApplicationMasterNotRegisteredException";

/// Those of Hadoop's `RMContainerAllocator`, in which the smaller goes first.
const REDUCE_PRIORITY: i32 = 10;
const MAP_PRIORITY: i32 = 20;

/// A kind of task, and a host, a rack or [`ANYWHERE`].
pub type Ask = (TaskKind, String);

/// What a master has to say to the scheduler.
#[derive(Default)]
pub struct Requests {
    /// Each count replaces the one before it.
    pub asks: BTreeMap<Ask, usize>,
    /// Containers to give back.
    pub releases: Vec<Container>,
    /// Hosts on which to grant nothing, or with `false` to grant again.
    pub avoided: BTreeMap<String, bool>,
    /// How far the job is, from 0 to 1.
    pub progress: f32,
}

/// What the scheduler has to say since it was last asked.
pub struct Allocation {
    /// New containers.
    pub granted: Vec<Container>,
    /// Containers that are gone.
    pub ended: Vec<ContainerEnd>,
    /// How much more the queue would give the job.
    pub headroom: Resources,
    /// The racks of nodes that have joined or changed.
    pub racks: Vec<(String, String)>,
    /// The hosts that the cluster has given up on.
    pub lost_nodes: Vec<String>,
}

/// Room on a node.
#[derive(Clone)]
pub struct Container {
    /// Unique in the job.
    pub number: u64,
    /// What it was asked for.
    pub kind: TaskKind,
    pub(crate) message: messages::Container,
    /// The ResourceManager sends this only with a node's first container.
    pub(crate) node_token: Option<Token>,
}

impl Container {
    /// Its node's name.
    pub fn host(&self) -> &str {
        &self.message.node.host
    }
}

/// How a container ended.
pub struct ContainerEnd {
    /// Which one.
    pub number: u64,
    /// Whose doing that was.
    pub ending: Ending,
    /// In words.
    pub reason: String,
}

/// Whose doing the end of a container was.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The cluster's: preemption, a lost node or a failed disk.
    Withdrawn,
    /// Its own.
    Failed,
}

/// The ResourceManager, as a master sees it.
pub struct Scheduler {
    service: Service,
    patience: Duration,
    registration: messages::RegisterRequest,
    sizes: [Resources; 2],
    response_id: i32,
    /// What a ResourceManager forgets when it restarts: all asks, avoided hosts, and releases that it has not confirmed.
    standing: Requests,
    node_tokens: BTreeMap<(String, i32), Token>,
    /// The largest container that the job's queue allows.
    pub largest: Resources,
    /// The queue that the job was put in.
    pub queue: String,
}

impl Scheduler {
    /// Says that the master listens at a port and has a page, and will want containers of these sizes for maps and for reduces.
    pub fn register(
        settings: &Settings,
        container: &ThisContainer,
        (port, page): (u16, String),
        sizes: [Resources; 2],
    ) -> Result<Self> {
        let addresses = resource_manager::addresses(settings, resource_manager::SCHEDULER_PORT)?;
        let mut service = Service::new(&PROTOCOL, addresses, settings);
        let token = container.scheduler_token().ok_or(Error::Cluster("this container is no master's".into()))?;
        service.use_token(token.clone());
        let mut scheduler = Self {
            service,
            patience: resource_manager::patience(settings),
            registration: messages::RegisterRequest {
                host: container.host.clone(),
                port: port.into(),
                tracking_url: page,
            },
            sizes,
            response_id: 0,
            standing: Requests::default(),
            node_tokens: BTreeMap::new(),
            largest: Resources::default(),
            queue: String::new(),
        };
        let messages::RegisterResponse { largest, queue } =
            scheduler.call("registerApplicationMaster", &scheduler.registration)?;
        (scheduler.largest, scheduler.queue) = (largest.into(), queue);
        Ok(scheduler)
    }

    /// One heartbeat. A call that is repeated gets the same answer again, so none is lost. [`Error::Killed`] says
    /// that the ResourceManager is done with this master.
    pub fn allocate(&mut self, requests: &Requests) -> Result<Allocation> {
        self.standing.asks.extend(requests.asks.clone());
        self.standing.avoided.extend(requests.avoided.clone());
        self.standing.releases.extend_from_slice(&requests.releases);
        let mut answer = self.send(requests);
        while answer.as_ref().is_err_and(|error| error.is(NOT_REGISTERED)) {
            answer = self.register_again().and_then(|()| self.send(&self.standing));
        }
        match answer {
            Err(error) if error.is("ApplicationAttemptNotFoundException") || error.is("InvalidToken") => {
                Err(Error::Killed)
            }
            other => Ok(self.take(other?)),
        }
    }

    fn register_again(&mut self) -> Result<(), CallError> {
        self.response_id = 0;
        match self.call::<messages::RegisterResponse>("registerApplicationMaster", &self.registration) {
            // The call arrived twice.
            Err(error) if error.is("InvalidApplicationMasterRequestException") => Ok(()),
            other => other.map(drop),
        }
    }

    fn send(&self, requests: &Requests) -> Result<messages::AllocateResponse, CallError> {
        let hosts = |is_avoided| requests.avoided.iter().filter(move |it| *it.1 == is_avoided).map(|it| it.0.clone());
        let ask = |((kind, place), &count): (&Ask, &usize)| messages::ResourceRequest {
            priority: messages::Priority { value: if *kind == TaskKind::Map { MAP_PRIORITY } else { REDUCE_PRIORITY } },
            place: place.clone(),
            size: self.sizes[*kind as usize].into(),
            count: count as i32,
            node_label: None,
            id: 0,
        };
        let request = messages::AllocateRequest {
            asks: requests.asks.iter().map(ask).collect(),
            releases: requests.releases.iter().map(|container| container.message.id.clone()).collect(),
            blacklist: messages::BlacklistRequest {
                additions: hosts(true).collect(),
                removals: hosts(false).collect(),
            },
            response_id: self.response_id,
            progress: requests.progress,
        };
        self.call("allocate", &request)
    }

    fn take(&mut self, response: messages::AllocateResponse) -> Allocation {
        // Those of `NodeStateProto` for unhealthy, decommissioned, lost and shut down.
        const UNUSABLE: [i32; 4] = [3, 4, 5, 8];
        let ended: BTreeSet<_> = response.ended.iter().map(|status| status.id.id as u64).collect();
        self.standing.releases.retain(|container| !ended.contains(&container.number));
        self.response_id = response.response_id;
        response.new_token.into_iter().for_each(|token| self.service.use_token(token.into()));
        self.node_tokens
            .extend(response.node_tokens.into_iter().map(|it| ((it.node.host, it.node.port), it.token.into())));
        let container = |message: messages::Container| Container {
            number: message.id.id as u64,
            kind: if message.priority.value == MAP_PRIORITY { TaskKind::Map } else { TaskKind::Reduce },
            node_token: self.node_tokens.get(&(message.node.host.clone(), message.node.port)).cloned(),
            message,
        };
        let lost = response.updated_nodes.iter().filter(|node| UNUSABLE.contains(&node.state));
        Allocation {
            lost_nodes: lost.map(|node| node.id.host.clone()).collect(),
            granted: response.granted.into_iter().map(container).collect(),
            ended: response.ended.into_iter().map(interpret).collect(),
            headroom: response.headroom.map(Into::into).unwrap_or_default(),
            racks: response.updated_nodes.into_iter().map(|node| (node.id.host, node.rack)).collect(),
        }
    }

    /// Ends the application, whose page from now on is this one.
    pub fn finish(&mut self, state: &JobState, failure: String, page: Option<String>) -> Result<()> {
        let (final_status, diagnostics) = match state {
            JobState::Succeeded => (1, String::new()),
            JobState::Failed(_) => (2, failure),
            JobState::Killed | JobState::Running => (3, "the job's client killed it".into()),
        };
        let request = messages::FinishRequest { diagnostics, tracking_url: page.unwrap_or_default(), final_status };
        // The answer is no until the ResourceManager has stored the result.
        loop {
            match self.call::<messages::FinishResponse>("finishApplicationMaster", &request) {
                Ok(answer) if answer.is_unregistered => return Ok(()),
                Ok(_) => std::thread::sleep(Duration::from_millis(10)),
                Err(error) if error.is(NOT_REGISTERED) => self.register_again()?,
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn call<T: Message + Default>(&self, method: &str, request: &impl Message) -> Result<T, CallError> {
        block_on(self.service.call(method, request, self.patience))
    }
}

/// The numbers are those of Hadoop's `ContainerExitStatus`.
fn interpret(status: messages::ContainerStatus) -> ContainerEnd {
    const WITHDRAWALS: [i32; 6] = [-100, -101, -102, -106, -107, -108];
    let code = status.exit_status.unwrap_or(-1000);
    let reason = match launch::explain(&status.diagnostics) {
        reason if reason.is_empty() => format!("its container ended with status {code}"),
        reason => reason,
    };
    let ending = if WITHDRAWALS.contains(&code) { Ending::Withdrawn } else { Ending::Failed };
    ContainerEnd { number: status.id.id as u64, ending, reason }
}
