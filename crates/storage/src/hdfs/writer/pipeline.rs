//! The DataNodes' side of a write: packets go down a chain of them, and acknowledgements come back.

use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;
use tokio::sync::mpsc::Receiver;
use tokio::time::timeout;

use super::Style;
use super::link::{self, Inbound, Outbound};
use crate::hdfs::messages::{self, DataNodeId, EncryptionKey, ExtendedBlock, LocatedBlock};

/// Four times Hadoop's, since much of a DataNode's work is per packet.
pub(super) const PACKET_BYTES: u64 = 256 << 10;
/// How many packets may be unacknowledged. They are kept, to be sent again.
const WINDOW: usize = 14;
/// Each node waits this much longer than the one after it, so that the nearest to a silent node names it.
const TIMEOUT_PER_NODE: Duration = Duration::from_secs(5);
const HEARTBEAT: i64 = -1;
/// Half of the usual time-out of DataNodes, which need not be the client's.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const SUCCESS: i32 = 0;

/// A stretch of a block.
pub(super) struct Packet {
    offset: u64,
    data: Vec<u8>,
    checksums: Vec<u8>,
}

/// `None` ends the file.
pub(super) type Packets = Receiver<Option<Packet>>;

impl Packet {
    pub fn new(offset: u64, data: Vec<u8>, bytes_per_checksum: u32) -> Self {
        let checksums = data.chunks(bytes_per_checksum as usize).map(|chunk| crc32c::crc32c(chunk).to_be_bytes());
        Self { offset, checksums: checksums.collect::<Vec<_>>().into_flattened(), data }
    }

    pub fn end(&self) -> u64 {
        self.offset + self.data.len() as u64
    }

    /// Numbers need only grow, so a packet goes by its offset. One without data ends its block, or is a heartbeat.
    async fn send(&self, number: i64, outbound: &mut Outbound) -> io::Result<()> {
        let (offset, bytes, is_last) =
            (self.offset as i64, self.data.len() as i32, self.data.is_empty() && number != HEARTBEAT);
        let header = messages::PacketHeader { offset, number, is_last, bytes }.encode_to_vec();
        let lengths = ((4 + self.checksums.len() + self.data.len()) as u32, header.len() as u16);
        outbound
            .send(&[&lengths.0.to_be_bytes()[..], &lengths.1.to_be_bytes(), &header, &self.checksums].concat())
            .await?;
        outbound.send(&self.data).await
    }
}

/// What is still to be sent of one block, which outlasts any one pipeline.
pub(super) struct Outbox<'a> {
    packets: &'a mut Packets,
    block_size: u64,
    unacknowledged: Mutex<VecDeque<Arc<Packet>>>,
    /// How much of the block has been taken from `packets`.
    taken: u64,
    has_file_ended: bool,
    is_closing: bool,
}

impl<'a> Outbox<'a> {
    /// Waits for the block's first packet, unless the file ends.
    pub async fn for_next_block(packets: &'a mut Packets, block_size: u64) -> Option<Self> {
        let first = next_of(packets).await?;
        let (taken, unacknowledged) = (first.end(), Mutex::new([first.into()].into()));
        Some(Self { packets, block_size, unacknowledged, taken, has_file_ended: false, is_closing: false })
    }

    pub fn acknowledged(&self) -> u64 {
        self.unacknowledged.lock().front().map_or(self.taken, |packet| packet.offset)
    }

    pub fn has_file_ended(&self) -> bool {
        self.has_file_ended
    }

    /// Whether all data has been acknowledged, and the block's end has been sent.
    pub fn is_closing(&self) -> bool {
        self.is_closing
    }
}

/// A writer that is gone must not pass for the end of its file.
async fn next_of(packets: &mut Packets) -> Option<Packet> {
    let Some(next) = packets.recv().await else { return pending().await };
    next
}

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Create,
    /// After a breakdown. For a block that was closing, this also closes it.
    Resume {
        generation: u64,
    },
}

/// Which node of a pipeline has failed, and how.
pub(super) struct Breakdown {
    pub culprit: usize,
    pub cause: io::Error,
}

pub(super) struct Pipeline {
    inbound: Inbound,
    outbound: Outbound,
    nodes: Vec<DataNodeId>,
    /// After which a node gives up on a silent neighbour.
    timeout: Duration,
}

impl Pipeline {
    pub async fn open(
        style: &Style,
        (client, key): (&str, Option<EncryptionKey>),
        located: &LocatedBlock,
        stage: Stage,
        outbox: &Outbox<'_>,
    ) -> Result<Self, Breakdown> {
        const VERSION_AND_WRITE: [u8; 3] = [0, 28, 80];
        let nodes: Vec<_> = located.replicas.iter().map(|replica| replica.id.clone()).collect();
        let request = request(style, client, located, stage, outbox).encode_length_delimited_to_vec();
        let opening = async {
            let (mut inbound, mut outbound) = link::connect(&nodes[0], style, &located.token, key).await?;
            outbound.send(&[&VERSION_AND_WRITE[..], &request].concat()).await?;
            Ok((inbound.receive::<messages::OperationAnswer>().await?, inbound, outbound))
        };
        let (answer, inbound, outbound) = from_first(&nodes, style.timeout, opening).await?;
        if answer.status != SUCCESS {
            let is_named = |node: &DataNodeId| {
                [&node.address, &node.host]
                    .iter()
                    .any(|it| answer.first_bad_link == format!("{it}:{}", node.transfer_port))
            };
            let culprit = nodes.iter().position(is_named).unwrap_or(0);
            return Err(blame(&nodes, culprit, format!("it did not take the block {}", answer.message).trim()));
        }
        Ok(Self { inbound, outbound, nodes, timeout: style.timeout })
    }

    /// Sends the rest of the block, until every node has all of it.
    pub async fn send(self, outbox: &mut Outbox<'_>) -> Result<(), Breakdown> {
        let Self { mut inbound, mut outbound, nodes, timeout: patience } = self;
        let Outbox { packets, block_size, unacknowledged, taken, has_file_ended, is_closing } = outbox;
        let (unacknowledged, acknowledgement) = (&*unacknowledged, Notify::new());
        let until_at_most = async |count: usize| {
            while unacknowledged.lock().len() > count {
                acknowledgement.notified().await;
            }
        };
        let sending = async {
            let mut backlog = unacknowledged.lock().clone();
            while let Some(packet) = backlog.pop_front() {
                packet.send(packet.offset as i64, &mut outbound).await?;
            }
            while !*is_closing {
                let is_whole = *has_file_ended || taken == block_size;
                let next = timeout(LONGEST_SILENCE.min(patience / 2), async {
                    // A node closes its replica on the last packet, and could not take the ones before it again.
                    until_at_most(if is_whole { 0 } else { WINDOW }).await;
                    if is_whole { Some(Packet::new(*taken, Vec::new(), 1)) } else { next_of(packets).await }
                });
                match next.await.map(|packet| packet.map(Arc::new)) {
                    Ok(Some(packet)) => {
                        (*taken, *is_closing) = (packet.end(), is_whole);
                        unacknowledged.lock().push_back(Arc::clone(&packet));
                        packet.send(packet.offset as i64, &mut outbound).await?;
                    }
                    Ok(None) => *has_file_ended = true,
                    // Also while a node is silent: those before it would give up on this client, and be blamed.
                    Err(_) => Packet::new(0, Vec::new(), 1).send(HEARTBEAT, &mut outbound).await?,
                }
            }
            io::Result::Ok(())
        };
        let listening = async {
            loop {
                let messages::Acknowledgement { number, statuses } =
                    from_first(&nodes, patience, inbound.receive()).await?;
                if let Some(culprit) = statuses.iter().take(nodes.len()).rposition(|&status| status != SUCCESS) {
                    return Err(blame(&nodes, culprit, "it failed while it received a block"));
                }
                match unacknowledged.lock().pop_front_if(|packet| packet.offset as i64 == number) {
                    Some(packet) if packet.data.is_empty() => return Ok(()),
                    None if number != HEARTBEAT => return Err(blame(&nodes, 0, "it acknowledged the wrong packet")),
                    _ => acknowledgement.notify_one(),
                }
            }
        };
        // When sending fails, only the acknowledgements can tell whose fault that is.
        let mut listening = std::pin::pin!(listening);
        tokio::select! {
            outcome = &mut listening => outcome,
            _ = sending => listening.await,
        }
    }
}

fn request(
    style: &Style,
    client: &str,
    located: &LocatedBlock,
    stage: Stage,
    outbox: &Outbox<'_>,
) -> messages::WriteBlock {
    const CRC32C: i32 = 2;
    // Those of Hadoop's `BlockConstructionStage`.
    let (stage, generation, least_received, most_received) = match stage {
        Stage::Create => (6, 0, 0, 0),
        Stage::Resume { generation } => {
            (if outbox.is_closing { 5 } else { 3 }, generation, outbox.acknowledged(), outbox.taken)
        }
    };
    // A node reserves room for this much.
    let block = ExtendedBlock { bytes: style.block_size, ..located.block.clone() };
    let base = messages::BaseHeader { block, token: located.token.clone() };
    messages::WriteBlock {
        header: messages::OperationHeader { base, client: client.into() },
        targets: located.replicas[1..].into(),
        stage,
        pipeline_size: located.replicas.len() as u32,
        least_received,
        most_received,
        generation,
        checksum: messages::Checksum { kind: CRC32C, bytes_per_checksum: style.bytes_per_checksum },
        storage_type: located.storage_types.first().copied(),
        target_storage_types: located.storage_types.iter().skip(1).copied().collect(),
        storage: located.storages.first().cloned(),
        target_storages: located.storages.iter().skip(1).cloned().collect(),
    }
}

/// Waits for an answer from the first node, which is to blame if there is none.
async fn from_first<T>(
    nodes: &[DataNodeId],
    patience: Duration,
    answer: impl Future<Output = io::Result<T>>,
) -> Result<T, Breakdown> {
    let answer = timeout(patience + TIMEOUT_PER_NODE * nodes.len() as u32, answer).await;
    answer.unwrap_or(Err(io::ErrorKind::TimedOut.into())).map_err(|cause| blame(nodes, 0, cause))
}

fn blame(nodes: &[DataNodeId], culprit: usize, cause: impl std::fmt::Display) -> Breakdown {
    Breakdown { culprit, cause: io::Error::other(format!("the DataNode on {}: {cause}", nodes[culprit].host)) }
}
