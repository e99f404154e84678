//! Where an HDFS's NameNodes are, and the one call to them that hdfs-native keeps to itself.

use std::io;
use std::time::Duration;

use mapmill_job::Settings;
use mapmill_rpc::{CallError, Protocol, Service, block_on};
use prost::Message;

use crate::Block;

const DEFAULT_PORT: u16 = 8020;
/// Long enough for a failover.
const PAIR_PATIENCE: Duration = Duration::from_secs(30);

static CLIENT_PROTOCOL: Protocol = Protocol {
    server: "NameNode",
    name: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
    token_kind: "HDFS_DELEGATION_TOKEN",
    principal_property: "dfs.namenode.kerberos.principal",
};

pub(super) struct NameNode {
    service: Service,
    /// The logical name of a highly available pair.
    name_service: Option<String>,
    /// What its delegation tokens are filed under.
    pub token_service: String,
}

impl NameNode {
    /// Fails at once if none answers, where hdfs-native would try for minutes in silence.
    pub fn find(root: &str, settings: &Settings) -> io::Result<Self> {
        let authority = root.trim_start_matches("hdfs://");
        let address_of = |suffix: String| Some(settings.text(&format!("dfs.namenode.rpc-address.{suffix}"))?.trim());
        let pair = settings.list(&format!("dfs.ha.namenodes.{authority}"));
        let mut addresses: Vec<_> =
            pair.filter_map(|id| address_of(format!("{authority}.{id}"))).map(Into::into).collect();
        let name_service = (!addresses.is_empty()).then(|| authority.to_owned());
        if addresses.is_empty() {
            let address = address_of(authority.into()).unwrap_or(authority);
            let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            addresses.push(if has_port { address.into() } else { format!("{address}:{DEFAULT_PORT}") });
        }
        let shared_name = name_service.as_ref().map(|name| format!("ha-hdfs:{name}"));
        let token_service = shared_name.clone().unwrap_or_else(|| mapmill_rpc::token_service(&addresses[0], settings));
        let service = Service::new(&CLIENT_PROTOCOL, addresses, settings).known_as(shared_name);
        let name_node = Self { service, name_service, token_service };
        name_node.call::<()>("getServerDefaults", &()).map(|()| name_node)
    }

    pub fn url(&self) -> String {
        format!("hdfs://{}", self.name_service.as_ref().unwrap_or(&self.service.addresses()[0]))
    }

    pub fn blocks(&self, path: &str) -> io::Result<Vec<Block>> {
        let request = GetBlockLocations { path: path.into(), offset: 0, length: i64::MAX as u64 };
        let file = self.call::<BlockLocations>("getBlockLocations", &request)?.file.unwrap_or_default();
        let block = |it: LocatedBlock| Block {
            range: it.offset..it.offset + it.block.bytes,
            replicas: it.replicas.into_iter().map(|replica| (replica.id.host, replica.rack)).collect(),
        };
        Ok(file.blocks.into_iter().map(block).collect())
    }

    fn call<T: Message + Default>(&self, method: &str, request: &impl Message) -> io::Result<T> {
        let patience = if self.name_service.is_some() { PAIR_PATIENCE } else { Duration::ZERO };
        block_on(self.service.call(method, request, patience)).map_err(|error: CallError| io::Error::other(error))
    }
}

// The fields that mapmill uses of the messages in Hadoop's ClientNamenodeProtocol.proto and hdfs.proto.

#[derive(Message)]
struct GetBlockLocations {
    #[prost(string, required, tag = 1)]
    path: String,
    #[prost(uint64, required, tag = 2)]
    offset: u64,
    #[prost(uint64, required, tag = 3)]
    length: u64,
}

#[derive(Message)]
struct BlockLocations {
    #[prost(message, optional, tag = 1)]
    file: Option<LocatedBlocks>,
}

#[derive(Message)]
struct LocatedBlocks {
    #[prost(message, repeated, tag = 2)]
    blocks: Vec<LocatedBlock>,
}

#[derive(Message)]
struct LocatedBlock {
    #[prost(message, required, tag = 1)]
    block: ExtendedBlock,
    #[prost(uint64, tag = 2)]
    offset: u64,
    #[prost(message, repeated, tag = 3)]
    replicas: Vec<DataNodeInfo>,
}

#[derive(Message)]
struct ExtendedBlock {
    #[prost(uint64, tag = 4)]
    bytes: u64,
}

#[derive(Message)]
struct DataNodeInfo {
    #[prost(message, required, tag = 1)]
    id: DataNodeId,
    #[prost(string, tag = 8)]
    rack: String,
}

#[derive(Message)]
struct DataNodeId {
    #[prost(string, tag = 2)]
    host: String,
}
