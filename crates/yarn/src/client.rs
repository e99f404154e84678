//! A submitter's calls to the ResourceManager.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use hadoop_native::proto::common::{GetDelegationTokenRequestProto, GetDelegationTokenResponseProto, TokenProto};
use mapmill_job::{Error, Failure, JobId, JobState, Resources, Result, Settings, properties};
use mapmill_rpc::{CallError, Credentials, Protocol, Service, Token, block_on};
use prost::Message;

use crate::{Launch, messages, resource_manager};

pub(crate) const CLIENT_TOKEN: &str = "RM_DELEGATION_TOKEN";

static PROTOCOL: Protocol = Protocol {
    server: "ResourceManager",
    name: "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
    token_kind: CLIENT_TOKEN,
    principal_property: "yarn.resourcemanager.principal",
};

/// Before there is a job to lose, a user would rather hear at once that nothing answers, unless a failover may be on.
const FAILOVER_PATIENCE: Duration = Duration::from_secs(30);

/// What is submitted.
pub struct Application<'a> {
    /// Its id, from [`Client::new_job`].
    pub id: JobId,
    /// What the ResourceManager calls it.
    pub name: &'a str,
    /// Give its queue, priority and tags.
    pub settings: &'a Settings,
    /// What its master needs.
    pub master: Resources,
    /// How its master starts.
    pub launch: &'a Launch,
}

/// An application as the ResourceManager sees it.
#[derive(Clone, Debug)]
pub struct ApplicationReport {
    /// Where it is in its life.
    pub state: ApplicationState,
    /// Why it waits, or why it ended.
    pub diagnostics: String,
    /// The ResourceManager's link to it.
    pub tracking_url: String,
    /// From 0 to 1.
    pub progress: f64,
}

/// Where an application is in its life.
#[derive(Clone, Debug, PartialEq)]
pub enum ApplicationState {
    /// Its queue has not taken it yet.
    New,
    /// Its master has no room yet, or is starting.
    Accepted,
    /// Its master listens at this host and port.
    Running(String, u16),
    /// It ended like this, then.
    Ended(JobState, SystemTime),
}

/// The ResourceManager, as a submitter sees it.
pub struct Client {
    service: Service,
    patience: Duration,
}

impl Client {
    /// Connects when it is first used.
    pub fn new(settings: &Settings) -> Result<Self> {
        let addresses = resource_manager::addresses(settings, resource_manager::CLIENT_PORT)?;
        Ok(Self {
            service: Service::new(&PROTOCOL, addresses, settings),
            patience: resource_manager::patience(settings),
        })
    }

    /// The ResourceManagers' addresses, which tell one cluster from another.
    pub fn addresses(&self) -> String {
        self.service.addresses().join(",")
    }

    /// A new id, and the size of the largest container.
    pub fn new_job(&self) -> Result<(JobId, Resources)> {
        let patience = if self.service.addresses().len() > 1 { FAILOVER_PATIENCE } else { Duration::ZERO };
        let call = self.service.call("getNewApplication", &(), patience.min(self.patience));
        let messages::NewApplication { id, largest } = block_on(call)?;
        Ok((JobId { epoch: id.cluster_timestamp as u64, sequence: id.id as u32 }, largest.into()))
    }

    /// The rack of each running node.
    pub fn racks(&self) -> Result<BTreeMap<String, String>> {
        const RUNNING: i32 = 2;
        let request = messages::NodesRequest { states: vec![RUNNING] };
        let messages::NodesResponse { nodes } = self.call("getClusterNodes", &request)?;
        Ok(nodes.into_iter().map(|node| (node.id.host, node.rack)).collect())
    }

    /// The principal that renews a job's tokens, as in Hadoop's `YarnClientUtils.getRmPrincipal`.
    pub fn renewer(&self, settings: &Settings) -> Result<String> {
        let missing =
            || Error::Invalid(format!("the cluster has Kerberos, but {} is not set", PROTOCOL.principal_property));
        let host = self.service.addresses()[0].rsplit_once(':').map_or("", |(host, _)| host).to_lowercase();
        Ok(settings
            .text(PROTOCOL.principal_property)
            .ok_or_else(missing)?
            .trim()
            .replace("/_HOST", &format!("/{host}")))
    }

    /// Adds a token with which a master can ask about its job, unless `credentials` has one.
    pub fn delegate(&self, settings: &Settings, credentials: &mut Credentials) -> Result<()> {
        if !credentials.tokens().iter().any(|token| token.kind() == CLIENT_TOKEN) {
            let request = GetDelegationTokenRequestProto { renewer: self.renewer(settings)? };
            let response: GetDelegationTokenResponseProto = self.call("getDelegationToken", &request)?;
            let services = self.service.addresses().iter().map(|address| mapmill_rpc::token_service(address, settings));
            let service = services.collect::<Vec<_>>().join(",");
            let token = response.token.map(|token| Token::from(TokenProto { service, ..token }));
            credentials.merge(Vec::from_iter(token).into());
        }
        Ok(())
    }

    /// Submits an application. Doing so twice does no harm.
    pub fn submit(&self, Application { id, name, settings, master, launch }: &Application<'_>) -> Result<()> {
        let context = messages::SubmissionContext {
            id: (*id).into(),
            name: (*name).into(),
            queue: settings.get(&properties::QUEUE).trim().into(),
            priority: settings.optional(&properties::PRIORITY).map(|it| messages::Priority { value: it.0 }),
            master: launch.context(),
            max_attempts: settings.get(&properties::MASTER_ATTEMPTS).get() as i32,
            resource: (*master).into(),
            kind: "MAPREDUCE".into(),
            tags: settings.list(properties::TAGS.name()).map(Into::into).collect(),
            node_label: settings.optional(&properties::NODE_LABEL),
            master_requests: vec![messages::ResourceRequest {
                place: crate::ANYWHERE.into(),
                size: (*master).into(),
                count: 1,
                node_label: settings.optional(&properties::MASTER_NODE_LABEL),
                ..Default::default()
            }],
        };
        Ok(self.call("submitApplication", &messages::SubmitRequest { context })?)
    }

    /// Describes an application, or gives `None` if the ResourceManager does not know it.
    pub fn report(&self, job: JobId) -> Result<Option<ApplicationReport>> {
        match self.call("getApplicationReport", &messages::AboutApplication { id: job.into() }) {
            Ok(messages::ReportResponse { report }) => Ok(Some(interpret(report))),
            Err(error) if error.is("ApplicationNotFoundException") => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Kills an application, and says whether it has ended yet.
    pub fn kill(&self, job: JobId) -> Result<bool> {
        let request = messages::AboutApplication { id: job.into() };
        Ok(self.call::<messages::KillResponse>("forceKillApplication", &request)?.is_complete)
    }

    fn call<T: Message + Default>(&self, method: &str, request: &impl Message) -> Result<T, CallError> {
        block_on(self.service.call(method, request, self.patience))
    }
}

/// The numbers are those of `YarnApplicationStateProto` and `FinalApplicationStatusProto`.
fn interpret(report: messages::Report) -> ApplicationReport {
    let diagnostics = report.diagnostics.trim().to_owned();
    let ended = |state| {
        ApplicationState::Ended(state, SystemTime::UNIX_EPOCH + Duration::from_millis(report.finish_millis as u64))
    };
    let state = match (report.state, report.final_status) {
        (..=3, _) => ApplicationState::New,
        (4, _) => ApplicationState::Accepted,
        (5, _) => ApplicationState::Running(report.host, report.port as u16),
        (_, 1) => ended(JobState::Succeeded),
        (8, _) | (_, 3) => ended(JobState::Killed),
        _ => ended(JobState::Failed(Failure::new(crate::launch::explain(&diagnostics)))),
    };
    ApplicationReport { state, diagnostics, tracking_url: report.tracking_url, progress: report.progress.into() }
}
