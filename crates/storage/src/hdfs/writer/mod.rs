//! Writes a file to HDFS, around DataNodes that are down or that fail meanwhile.
//!
//! The NameNode goes on placing blocks on a dead DataNode for ten minutes. hdfs-native's writer cannot ask for another,
//! and it sleeps for half a second whenever a file closes before its last block is reported.

mod blocks;
mod link;
mod pipeline;
mod style;

use std::io;
use std::sync::Arc;

use mapmill_rpc::block_on;
use tokio::sync::mpsc::{Sender, channel};
use tokio::task::JoinHandle;

use self::blocks::LeasedFile;
use self::pipeline::{PACKET_BYTES, Packet};
pub(super) use self::style::Style;
use super::name_node::NameNode;
use crate::NewFile;

/// How many packets may wait for the network.
const QUEUE: usize = 4;

pub(super) struct HdfsWriter {
    style: Arc<Style>,
    unsent: Vec<u8>,
    /// What the current block had before that.
    sent: u64,
    /// `None` ends the file. A writer that is just dropped leaves it incomplete.
    packets: Sender<Option<Packet>>,
    sending: Option<JoinHandle<io::Result<()>>>,
}

impl HdfsWriter {
    /// Gives `None`, and leaves an empty file, where files are erasure-coded.
    pub fn create(name_node: &Arc<NameNode>, style: &Arc<Style>, path: &str) -> io::Result<Option<Self>> {
        let file = block_on(LeasedFile::create(name_node, style, path))?;
        if file.is_erasure_coded {
            return block_on(file.complete(None)).map(|()| None);
        }
        let (packets, queue) = channel(QUEUE);
        let sending = Some(mapmill_rpc::runtime().spawn(file.fill(queue)));
        Ok(Some(Self { style: Arc::clone(style), unsent: Vec::new(), sent: 0, packets, sending }))
    }

    /// Only a block's last packet may end inside a checksum's chunk.
    fn packet_bytes(&self) -> usize {
        let usual = PACKET_BYTES.next_multiple_of(self.style.bytes_per_checksum.into());
        usual.min(self.style.block_size - self.sent) as usize
    }

    fn send(&mut self, next_capacity: usize) -> io::Result<()> {
        let data = std::mem::replace(&mut self.unsent, Vec::with_capacity(next_capacity));
        let packet = Packet::new(self.sent, data, self.style.bytes_per_checksum);
        self.sent = packet.end() % self.style.block_size;
        block_on(self.packets.send(Some(packet))).or_else(|_| self.await_end())
    }

    fn await_end(&mut self) -> io::Result<()> {
        block_on(self.sending.take().ok_or_else(|| io::Error::other("the file is no longer open"))?)?
    }
}

impl NewFile for HdfsWriter {
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while let Some(filling) = bytes.split_off(..self.packet_bytes() - self.unsent.len()) {
            self.unsent.extend_from_slice(filling);
            self.send(self.unsent.len())?;
        }
        self.unsent.extend_from_slice(bytes);
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            self.send(0)?;
        }
        let _ = block_on(self.packets.send(None));
        self.await_end()
    }
}

impl Drop for HdfsWriter {
    fn drop(&mut self) {
        self.sending.iter().for_each(JoinHandle::abort);
    }
}
