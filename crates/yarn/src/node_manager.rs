//! A master's calls to NodeManagers.

use std::sync::Arc;
use std::time::Duration;

use mapmill_job::{Error, Result, Settings};
use mapmill_rpc::{Protocol, Service};

use crate::{Container, Launch, messages, shuffle};

static PROTOCOL: Protocol = Protocol {
    server: "NodeManager",
    name: "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
    token_kind: "NMToken",
    principal_property: "yarn.nodemanager.principal",
};

const PATIENCE: Duration = Duration::from_secs(10);

/// Starts containers. It keeps no connection, since a job can have thousands of nodes and seldom calls one.
#[derive(Clone)]
pub struct NodeManagers(Arc<Settings>);

impl NodeManagers {
    /// With the job's settings.
    pub fn new(settings: &Settings) -> Self {
        Self(Arc::new(settings.clone()))
    }

    /// Has a container's node start it.
    pub async fn start(&self, container: &Container, launch: &Launch) -> Result<()> {
        let messages::Container { node, token, .. } = &container.message;
        let mut service = Service::new(&PROTOCOL, vec![format!("{}:{}", node.host, node.port)], &self.0);
        container.node_token.iter().for_each(|token| service.use_token(token.clone()));
        let requests = vec![messages::StartRequest { launch: launch.context(), token: token.clone() }];
        let request = messages::StartRequests { requests };
        let messages::StartResponse { failures } = service.call("startContainers", &request, PATIENCE).await?;
        match failures.first().map(|failure| &failure.exception.message) {
            None => Ok(()),
            Some(message) if message.contains(shuffle::SERVICE) => Err(shuffle::missing_service(&node.host)),
            Some(message) => Err(Error::Cluster(format!("the NodeManager would not start its container: {message}"))),
        }
    }
}
