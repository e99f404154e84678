//! What a NodeManager tells the process in a container, through Hadoop's `ContainerLaunch.sanitizeEnv`.

use std::env;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hadoop_native::security::user::{Credentials, Token};
use mapmill_job::{Error, IoContext, Result};

use crate::client::CLIENT_TOKEN;
use crate::{Secret, shuffle};

const SCHEDULER_TOKEN: &str = "YARN_AM_RM_TOKEN";

/// The container that this process runs in.
pub struct ThisContainer {
    /// Its id.
    pub id: String,
    /// The ports of its NodeManager: for calls, and for pages.
    pub node_ports: [u16; 2],
    /// Its node's name.
    pub host: String,
    /// The application's directories on the node, one for each disk. They outlive the container.
    pub local_directories: Vec<PathBuf>,
    /// The job's secret.
    pub secret: Secret,
    /// Which of the job's masters it belongs to, from 1.
    pub master_number: u32,
    credentials: Credentials,
    shuffle_port: Option<u16>,
}

impl ThisContainer {
    /// Reads the environment, and the credentials that it points to.
    pub fn find() -> Result<Self> {
        let variable =
            |name| env::var(name).map_err(|_| Error::Cluster(format!("this is no container: {name} is not set")));
        let path = PathBuf::from(variable("HADOOP_TOKEN_FILE_LOCATION")?);
        let credentials = Credentials::read_token_file(&path).at("read", &path)?;
        let port = env::var(format!("NM_AUX_SERVICE_{}", shuffle::SERVICE)).ok();
        let port = port.and_then(|port| BASE64_STANDARD.decode(port.trim()).ok()?.first_chunk().copied());
        let master_number = variable("CONTAINER_ID")?.rsplit('_').nth(1).and_then(|number| number.parse().ok());
        Ok(Self {
            master_number: master_number.ok_or(Error::Cluster("CONTAINER_ID is no container's id".into()))?,
            id: variable("CONTAINER_ID")?,
            node_ports: ["NM_PORT", "NM_HTTP_PORT"]
                .map(|name| variable(name).ok().and_then(|it| it.parse().ok()).unwrap_or(0)),
            host: variable("NM_HOST")?,
            shuffle_port: port.map(|port| u32::from_be_bytes(port) as u16),
            local_directories: variable("LOCAL_DIRS")?.split(',').map(PathBuf::from).collect(),
            secret: Secret::from_credentials(&credentials).ok_or(Error::Cluster("the job has no secret".into()))?,
            credentials,
        })
    }

    /// The `host:port` of the node's shuffle service.
    pub fn shuffle_server(&self) -> Result<String> {
        self.shuffle_port
            .map(|port| format!("{}:{port}", self.host))
            .ok_or_else(|| shuffle::missing_service(&self.host))
    }

    /// A master's credentials, less what only a master may have.
    pub fn credentials_for_workers(&self) -> Credentials {
        let mut credentials = self.credentials.clone();
        for token in self.credentials.tokens().iter().filter(|it| [SCHEDULER_TOKEN, CLIENT_TOKEN].contains(&it.kind()))
        {
            credentials.remove_token(token.alias());
        }
        credentials
    }

    /// Its service is empty, so it can be found only by its kind.
    pub(crate) fn scheduler_token(&self) -> Option<&Token> {
        self.credentials.tokens().iter().find(|token| token.kind() == SCHEDULER_TOKEN)
    }
}
