//! The NameNode's side of a write: the file, its lease, and where each block goes. It follows Hadoop's `DataStreamer`.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mapmill_rpc::CallError;
use prost::Message;
use tokio::time::sleep;

use super::Style;
use super::pipeline::{Breakdown, Outbox, Packets, Pipeline, Stage};
use crate::hdfs::messages::{self, DataNodeInfo, ExtendedBlock, LocatedBlock, Permission};
use crate::hdfs::name_node::{NameNode, refusal};

/// For a failover, about as long as Hadoop's client has, and for DataNodes to report a block.
const PATIENCE: Duration = Duration::from_secs(180);
const LEASE_PERIOD: Duration = Duration::from_secs(30);
/// For how long a file keeps away from a DataNode that would not take a block.
const EXCLUSION: Duration = Duration::from_secs(600);
/// How often a block is placed again when its DataNodes will not take it.
const PLACEMENT_RETRIES: usize = 3;

pub(super) struct LeasedFile {
    name_node: Arc<NameNode>,
    style: Arc<Style>,
    path: String,
    /// The name on the file's lease.
    client: String,
    id: u64,
    /// What a router knows the file's NameNode by.
    namespace: Option<String>,
    pub is_erasure_coded: bool,
}

/// The DataNodes that have refused a file, and when.
type Excluded = Vec<(DataNodeInfo, Instant)>;

impl LeasedFile {
    pub async fn create(name_node: &Arc<NameNode>, style: &Arc<Style>, path: &str) -> io::Result<Self> {
        const ONLY_IF_ABSENT: u32 = 1;
        const OVERWRITE: u32 = 2;
        let client = format!("mapmill-{:032x}", fastrand::u128(..));
        let mut request = messages::Create {
            path: path.into(),
            masked: Permission { mode: style.mode },
            client: client.clone(),
            flags: ONLY_IF_ABSENT,
            creates_parent: false,
            replication: style.replication,
            block_size: style.block_size,
            unmasked: Permission { mode: 0o666 },
        };
        let messages::Created { file } = loop {
            match name_node.service.call("create", &request, PATIENCE).await {
                // No other file has this client, so an answer was lost, and the call came twice.
                Err(error) if error.says("is already the current lease holder") && request.flags == ONLY_IF_ABSENT => {
                    request.flags |= OVERWRITE;
                }
                answer => break answer.map_err(refusal)?,
            }
        };
        Ok(Self {
            name_node: Arc::clone(name_node),
            style: Arc::clone(style),
            path: path.into(),
            client,
            id: file.id,
            namespace: file.namespace,
            is_erasure_coded: file.erasure_coding.is_some(),
        })
    }

    /// Writes all the packets, and completes the file.
    pub async fn fill(self, mut packets: Packets) -> io::Result<()> {
        let writing = async {
            let (mut last, mut excluded) = (None, Excluded::new());
            while let Some(outbox) = Outbox::for_next_block(&mut packets, self.style.block_size).await {
                let (block, has_more) = self.write_block(last, outbox, &mut excluded).await?;
                last = Some(block);
                if !has_more {
                    break;
                }
            }
            self.complete(last).await
        };
        tokio::select! {
            written = writing => written,
            never = self.keep_lease() => match never {},
        }
    }

    /// The answer is no until a DataNode has reported the last block.
    pub async fn complete(&self, last: Option<ExtendedBlock>) -> io::Result<()> {
        let request = messages::Complete { path: self.path.clone(), client: self.client.clone(), last, file: self.id };
        for pause in pauses() {
            if self.call::<messages::Completion>("complete", &request).await.map_err(refusal)?.is_complete {
                return Ok(());
            }
            sleep(pause).await;
        }
        Err(io::Error::other("no DataNode has told the NameNode of its last block"))
    }

    /// Gives the block, and whether the file may go on after it.
    async fn write_block(
        &self,
        previous: Option<ExtendedBlock>,
        mut outbox: Outbox<'_>,
        excluded: &mut Excluded,
    ) -> io::Result<(ExtendedBlock, bool)> {
        let (mut located, pipeline) = self.place_block(previous, &outbox, excluded).await?;
        let mut outcome = pipeline.send(&mut outbox).await;
        while let Err(Breakdown { culprit, cause }) = outcome {
            // The NameNode makes up the replicas once the block is whole.
            located.remove(culprit);
            if located.replicas.len() < self.style.fewest_replicas {
                return Err(cause);
            }
            outcome = match self.resume_block(&mut located, &outbox).await? {
                Ok(_) if outbox.is_closing() => Ok(()),
                Ok(pipeline) => pipeline.send(&mut outbox).await,
                Err(breakdown) => Err(breakdown),
            };
        }
        Ok((ExtendedBlock { bytes: outbox.acknowledged(), ..located.block }, !outbox.has_file_ended()))
    }

    async fn place_block(
        &self,
        previous: Option<ExtendedBlock>,
        outbox: &Outbox<'_>,
        excluded: &mut Excluded,
    ) -> io::Result<(LocatedBlock, Pipeline)> {
        excluded.retain(|(_, since)| since.elapsed() < EXCLUSION);
        let (mut last_cause, most_excluded) = (None, excluded.len() + PLACEMENT_RETRIES);
        loop {
            let mut located = match (self.add_block(previous.clone(), excluded).await, last_cause) {
                (Err(error), Some(cause)) => return Err(io::Error::other(format!("{cause}; then {error}"))),
                (located, _) => located?,
            };
            let Breakdown { culprit, cause } = match self.connect(&located, Stage::Create, outbox).await? {
                Ok(pipeline) => return Ok((located, pipeline)),
                Err(breakdown) => breakdown,
            };
            excluded.push((located.remove(culprit), Instant::now()));
            let (path, client) = (self.path.clone(), self.client.clone());
            let request = messages::AbandonBlock { block: located.block, path, client, file: self.id };
            self.call::<()>("abandonBlock", &request).await.map_err(refusal)?;
            if excluded.len() > most_excluded {
                return Err(cause);
            }
            last_cause = Some(cause);
        }
    }

    async fn add_block(&self, previous: Option<ExtendedBlock>, excluded: &Excluded) -> io::Result<LocatedBlock> {
        let (path, client) = (self.path.clone(), self.client.clone());
        let excluded = excluded.iter().map(|(node, _)| node.clone()).collect();
        let (request, mut pauses) = (messages::AddBlock { path, client, previous, excluded, file: self.id }, pauses());
        loop {
            match (self.call::<messages::BlockAnswer>("addBlock", &request).await, pauses.next()) {
                (Err(error), Some(pause)) if error.is("NotReplicatedYetException") => sleep(pause).await,
                (answer, _) => return answer.map(|answer| answer.located).map_err(refusal),
            }
        }
    }

    /// The replicas that are left get a new generation, so that nobody reads the one that was dropped.
    async fn resume_block(
        &self,
        located: &mut LocatedBlock,
        outbox: &Outbox<'_>,
    ) -> io::Result<Result<Pipeline, Breakdown>> {
        let old = ExtendedBlock { bytes: outbox.acknowledged(), ..located.block.clone() };
        let request = messages::UpdateBlockForPipeline { block: old.clone(), client: self.client.clone() };
        let renewed: messages::BlockAnswer = self.call("updateBlockForPipeline", &request).await.map_err(refusal)?;
        let generation = renewed.located.block.generation;
        located.token = renewed.located.token;
        let pipeline = self.connect(located, Stage::Resume { generation }, outbox).await?;
        if pipeline.is_ok() {
            let (nodes, storages) =
                (located.replicas.iter().map(|it| it.id.clone()).collect(), located.storages.clone());
            located.block = ExtendedBlock { generation, ..old.clone() };
            let (client, new) = (self.client.clone(), located.block.clone());
            let request = messages::UpdatePipeline { client, old, new, nodes, storages };
            match self.call::<()>("updatePipeline", &request).await {
                // The call came twice.
                Err(error) if error.says("does not have a larger generation stamp") => {}
                answer => answer.map_err(refusal)?,
            }
        }
        Ok(pipeline)
    }

    async fn connect(
        &self,
        located: &LocatedBlock,
        stage: Stage,
        outbox: &Outbox<'_>,
    ) -> io::Result<Result<Pipeline, Breakdown>> {
        let mut key = None;
        if self.name_node.defaults.encrypts_transfers() {
            key = self.call::<messages::EncryptionKeyAnswer>("getDataEncryptionKey", &()).await.map_err(refusal)?.key;
        }
        Ok(Pipeline::open(&self.style, (&self.client, key), located, stage, outbox).await)
    }

    /// A renewal that fails matters only if the lease is lost, which the next block finds out.
    async fn keep_lease(&self) -> Infallible {
        let request =
            messages::RenewLease { client: self.client.clone(), namespaces: self.namespace.iter().cloned().collect() };
        loop {
            sleep(LEASE_PERIOD).await;
            let _ = self.call::<()>("renewLease", &request).await;
        }
    }

    async fn call<T: Message + Default>(&self, method: &str, request: &impl Message) -> Result<T, CallError> {
        self.name_node.service.call(method, request, PATIENCE).await
    }
}

impl LocatedBlock {
    fn remove(&mut self, replica: usize) -> DataNodeInfo {
        self.storages.remove(replica);
        self.storage_types.remove(replica);
        self.replicas.remove(replica)
    }
}

/// Growing pauses, from a millisecond to a second, for as long as patience lasts.
fn pauses() -> impl Iterator<Item = Duration> {
    let (started, longest) = (Instant::now(), Duration::from_secs(1));
    std::iter::successors(Some(Duration::from_millis(1)), move |pause| Some(longest.min(*pause * 2)))
        .take_while(move |_| started.elapsed() < PATIENCE)
}
