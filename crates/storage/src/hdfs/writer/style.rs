//! What the settings say about writing to HDFS.

use std::io;
use std::time::Duration;

use mapmill_job::{Settings, properties};

use crate::hdfs::messages::ServerDefaults;
use crate::mode::new_file_mode;

const REPLACEMENT: &str = "dfs.client.block.write.replace-datanode-on-failure";

pub(in crate::hdfs) struct Style {
    pub(super) block_size: u64,
    pub(super) replication: u32,
    /// With fewer DataNodes left in a block's pipeline, the write fails.
    pub(super) fewest_replicas: usize,
    pub(super) mode: u32,
    pub(super) bytes_per_checksum: u32,
    /// After which a DataNode gives up on a silent neighbour.
    pub(super) timeout: Duration,
    pub(super) uses_host_names: bool,
    pub(super) protection: Protection,
}

/// What `dfs.data.transfer.protection` comes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protection {
    None,
    /// Whatever the DataNode offers.
    Negotiated,
    /// That, or privacy.
    Integrity,
    Privacy,
}

impl Style {
    pub fn new(settings: &Settings, defaults: &ServerDefaults) -> io::Result<Self> {
        let umask = settings.get(&properties::UMASK);
        let bad_umask = || io::Error::other(format!("{} is {umask:?}, which is no umask", properties::UMASK.name()));
        let levels: Vec<_> = settings.list("dfs.data.transfer.protection").collect();
        let protection = match &levels[..] {
            _ if levels.is_empty() || !mapmill_rpc::is_secured(settings) => Protection::None,
            [only] if only.eq_ignore_ascii_case("privacy") => Protection::Privacy,
            _ if levels.iter().any(|it| it.eq_ignore_ascii_case("authentication")) => Protection::Negotiated,
            _ => Protection::Integrity,
        };
        let timeout = Some(settings.get(&properties::DATA_NODE_TIMEOUT)).filter(|&millis| millis > 0);
        let replication = settings.optional(&properties::REPLICATION).map_or(defaults.replication, Into::into);
        // Where Hadoop's `ReplaceDatanodeOnFailure` would insist on another node, the task is tried again instead.
        let is_content_with_one = replication < 3
            || [("enable", "false"), ("policy", "never"), ("best-effort", "true")]
                .iter()
                .any(|(word, value)| settings.says(&format!("{REPLACEMENT}.{word}"), value));
        Ok(Self {
            block_size: settings.get(&properties::BLOCK_SIZE).0.max(1),
            replication,
            fewest_replicas: if is_content_with_one { 1 } else { 2 },
            mode: new_file_mode(umask.trim()).ok_or_else(bad_umask)?,
            bytes_per_checksum: defaults.bytes_per_checksum.max(1),
            timeout: Duration::from_millis(timeout.unwrap_or(u32::MAX).into()),
            uses_host_names: settings.get(&properties::DATA_NODE_NAMES),
            protection,
        })
    }
}
