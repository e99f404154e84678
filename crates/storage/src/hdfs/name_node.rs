//! Where an HDFS's NameNodes are, and calls to them that hdfs-native keeps to itself.

use std::io::{self, ErrorKind};
use std::time::Duration;

use mapmill_job::Settings;
use mapmill_rpc::{CallError, Protocol, Service, block_on};
use prost::Message;

use super::messages::{
    BlockLocations, GetBlockLocations, ListXAttrs, LocatedBlock, ServerDefaults, ServerDefaultsAnswer, SetXAttr, XAttr,
    XAttrs,
};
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
    pub service: Service,
    pub defaults: ServerDefaults,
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
            addresses.push(mapmill_rpc::with_port(address_of(authority.into()).unwrap_or(authority), DEFAULT_PORT));
        }
        let shared_name = name_service.as_ref().map(|name| format!("ha-hdfs:{name}"));
        let token_service = shared_name.clone().unwrap_or_else(|| mapmill_rpc::token_service(&addresses[0], settings));
        let service = Service::new(&CLIENT_PROTOCOL, addresses, settings).known_as(shared_name);
        let name_node = Self { service, defaults: ServerDefaults::default(), name_service, token_service };
        let ServerDefaultsAnswer { defaults } = name_node.call("getServerDefaults", &())?;
        Ok(Self { defaults, ..name_node })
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

    pub fn set_mark(&self, path: &str, mark: &str) -> io::Result<()> {
        const CREATE_OR_REPLACE: u32 = 3;
        self.call(
            "setXAttr",
            &SetXAttr { path: path.into(), attribute: user_attribute(mark), flags: CREATE_OR_REPLACE },
        )
    }

    pub fn has_mark(&self, path: &str, mark: &str) -> io::Result<bool> {
        let XAttrs { attributes } = self.call("listXAttrs", &ListXAttrs { path: path.into() })?;
        Ok(attributes.contains(&user_attribute(mark)))
    }

    fn call<T: Message + Default>(&self, method: &str, request: &impl Message) -> io::Result<T> {
        let patience = if self.name_service.is_some() { PAIR_PATIENCE } else { Duration::ZERO };
        block_on(self.service.call(method, request, patience)).map_err(refusal)
    }
}

fn user_attribute(name: &str) -> XAttr {
    const USER: i32 = 0;
    XAttr { namespace: USER, name: name.into() }
}

/// Keeps the kinds of refusal that callers act on.
pub(super) fn refusal(error: CallError) -> io::Error {
    let CallError::Refused { class, message, .. } = &error else { return io::Error::other(error) };
    let kind = match &**class {
        "FileAlreadyExistsException" | "AlreadyBeingCreatedException" => ErrorKind::AlreadyExists,
        "FileNotFoundException" => ErrorKind::NotFound,
        "AccessControlException" => ErrorKind::PermissionDenied,
        _ => return io::Error::other(error),
    };
    io::Error::new(kind, &**message)
}
