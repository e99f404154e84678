//! The fields that mapmill uses of the messages in Hadoop's `ClientNamenodeProtocol.proto`, `hdfs.proto`,
//! `xattr.proto` and `datatransfer.proto`.

use hadoop_native::proto::common::TokenProto;
use prost::Message;

#[derive(Message)]
pub struct ServerDefaultsAnswer {
    #[prost(message, required, tag = 1)]
    pub defaults: ServerDefaults,
}

#[derive(Message)]
pub struct ServerDefaults {
    #[prost(uint32, required, tag = 2)]
    pub bytes_per_checksum: u32,
    #[prost(uint32, required, tag = 4)]
    pub replication: u32,
    #[prost(bool, optional, tag = 6)]
    pub encrypts_transfers: Option<bool>,
}

#[derive(Message)]
pub struct GetBlockLocations {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(uint64, required, tag = 2)]
    pub offset: u64,
    #[prost(uint64, required, tag = 3)]
    pub length: u64,
}

#[derive(Message)]
pub struct BlockLocations {
    #[prost(message, optional, tag = 1)]
    pub file: Option<LocatedBlocks>,
}

#[derive(Message)]
pub struct LocatedBlocks {
    #[prost(message, repeated, tag = 2)]
    pub blocks: Vec<LocatedBlock>,
}

#[derive(Clone, Message)]
pub struct LocatedBlock {
    #[prost(message, required, tag = 1)]
    pub block: ExtendedBlock,
    #[prost(uint64, required, tag = 2)]
    pub offset: u64,
    #[prost(message, repeated, tag = 3)]
    pub replicas: Vec<DataNodeInfo>,
    #[prost(message, required, tag = 5)]
    pub token: TokenProto,
    #[prost(int32, repeated, packed = "false", tag = 7)]
    pub storage_types: Vec<i32>,
    #[prost(string, repeated, tag = 8)]
    pub storages: Vec<String>,
}

#[derive(Clone, Message)]
pub struct ExtendedBlock {
    #[prost(string, required, tag = 1)]
    pub pool: String,
    #[prost(uint64, required, tag = 2)]
    pub id: u64,
    #[prost(uint64, required, tag = 3)]
    pub generation: u64,
    #[prost(uint64, required, tag = 4)]
    pub bytes: u64,
}

#[derive(Clone, Message)]
pub struct DataNodeInfo {
    #[prost(message, required, tag = 1)]
    pub id: DataNodeId,
    #[prost(string, required, tag = 8)]
    pub rack: String,
}

#[derive(Clone, Message)]
pub struct DataNodeId {
    #[prost(string, required, tag = 1)]
    pub address: String,
    #[prost(string, required, tag = 2)]
    pub host: String,
    #[prost(string, required, tag = 3)]
    pub uuid: String,
    #[prost(uint32, required, tag = 4)]
    pub transfer_port: u32,
    #[prost(uint32, required, tag = 5)]
    pub web_port: u32,
    #[prost(uint32, required, tag = 6)]
    pub call_port: u32,
}

#[derive(Message)]
pub struct Create {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(message, required, tag = 2)]
    pub masked: Permission,
    #[prost(string, required, tag = 3)]
    pub client: String,
    #[prost(uint32, required, tag = 4)]
    pub flags: u32,
    #[prost(bool, required, tag = 5)]
    pub creates_parent: bool,
    #[prost(uint32, required, tag = 6)]
    pub replication: u32,
    #[prost(uint64, required, tag = 7)]
    pub block_size: u64,
    #[prost(message, required, tag = 9)]
    pub unmasked: Permission,
}

#[derive(Message)]
pub struct Permission {
    #[prost(uint32, required, tag = 1)]
    pub mode: u32,
}

#[derive(Message)]
pub struct Created {
    #[prost(message, required, tag = 1)]
    pub file: FileStatus,
}

#[derive(Message)]
pub struct FileStatus {
    #[prost(uint64, required, tag = 13)]
    pub id: u64,
    #[prost(bytes, optional, tag = 17)]
    pub erasure_coding: Option<Vec<u8>>,
    #[prost(string, optional, tag = 19)]
    pub namespace: Option<String>,
}

#[derive(Message)]
pub struct RenewLease {
    #[prost(string, required, tag = 1)]
    pub client: String,
    #[prost(string, repeated, tag = 2)]
    pub namespaces: Vec<String>,
}

#[derive(Message)]
pub struct AddBlock {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(string, required, tag = 2)]
    pub client: String,
    #[prost(message, optional, tag = 3)]
    pub previous: Option<ExtendedBlock>,
    #[prost(message, repeated, tag = 4)]
    pub excluded: Vec<DataNodeInfo>,
    #[prost(uint64, required, tag = 5)]
    pub file: u64,
}

#[derive(Message)]
pub struct BlockAnswer {
    #[prost(message, required, tag = 1)]
    pub located: LocatedBlock,
}

#[derive(Message)]
pub struct AbandonBlock {
    #[prost(message, required, tag = 1)]
    pub block: ExtendedBlock,
    #[prost(string, required, tag = 2)]
    pub path: String,
    #[prost(string, required, tag = 3)]
    pub client: String,
    #[prost(uint64, required, tag = 4)]
    pub file: u64,
}

#[derive(Message)]
pub struct UpdateBlockForPipeline {
    #[prost(message, required, tag = 1)]
    pub block: ExtendedBlock,
    #[prost(string, required, tag = 2)]
    pub client: String,
}

#[derive(Message)]
pub struct UpdatePipeline {
    #[prost(string, required, tag = 1)]
    pub client: String,
    #[prost(message, required, tag = 2)]
    pub old: ExtendedBlock,
    #[prost(message, required, tag = 3)]
    pub new: ExtendedBlock,
    #[prost(message, repeated, tag = 4)]
    pub nodes: Vec<DataNodeId>,
    #[prost(string, repeated, tag = 5)]
    pub storages: Vec<String>,
}

#[derive(Message)]
pub struct Complete {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(string, required, tag = 2)]
    pub client: String,
    #[prost(message, optional, tag = 3)]
    pub last: Option<ExtendedBlock>,
    #[prost(uint64, required, tag = 4)]
    pub file: u64,
}

#[derive(Message)]
pub struct Completion {
    #[prost(bool, required, tag = 1)]
    pub is_complete: bool,
}

#[derive(Message)]
pub struct EncryptionKeyAnswer {
    #[prost(message, optional, tag = 1)]
    pub key: Option<EncryptionKey>,
}

#[derive(Message)]
pub struct EncryptionKey {
    #[prost(uint32, required, tag = 1)]
    pub id: u32,
    #[prost(string, required, tag = 2)]
    pub pool: String,
    #[prost(bytes, required, tag = 3)]
    pub nonce: Vec<u8>,
    #[prost(bytes, required, tag = 4)]
    pub key: Vec<u8>,
}

#[derive(Message)]
pub struct Handshake {
    #[prost(int32, required, tag = 1)]
    pub status: i32,
    #[prost(bytes, required, tag = 2)]
    pub payload: Vec<u8>,
    #[prost(string, optional, tag = 3)]
    pub message: Option<String>,
    #[prost(message, repeated, tag = 4)]
    pub ciphers: Vec<CipherOption>,
}

#[derive(Message)]
pub struct CipherOption {
    #[prost(int32, required, tag = 1)]
    pub suite: i32,
    #[prost(bytes, optional, tag = 2)]
    pub in_key: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = 3)]
    pub in_iv: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = 4)]
    pub out_key: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = 5)]
    pub out_iv: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct WriteBlock {
    #[prost(message, required, tag = 1)]
    pub header: OperationHeader,
    #[prost(message, repeated, tag = 2)]
    pub targets: Vec<DataNodeInfo>,
    #[prost(int32, required, tag = 4)]
    pub stage: i32,
    #[prost(uint32, required, tag = 5)]
    pub pipeline_size: u32,
    #[prost(uint64, required, tag = 6)]
    pub least_received: u64,
    #[prost(uint64, required, tag = 7)]
    pub most_received: u64,
    #[prost(uint64, required, tag = 8)]
    pub generation: u64,
    #[prost(message, required, tag = 9)]
    pub checksum: Checksum,
    #[prost(int32, optional, tag = 11)]
    pub storage_type: Option<i32>,
    #[prost(int32, repeated, packed = "false", tag = 12)]
    pub target_storage_types: Vec<i32>,
    #[prost(string, optional, tag = 16)]
    pub storage: Option<String>,
    #[prost(string, repeated, tag = 17)]
    pub target_storages: Vec<String>,
}

#[derive(Message)]
pub struct OperationHeader {
    #[prost(message, required, tag = 1)]
    pub base: BaseHeader,
    #[prost(string, required, tag = 2)]
    pub client: String,
}

#[derive(Message)]
pub struct BaseHeader {
    #[prost(message, required, tag = 1)]
    pub block: ExtendedBlock,
    #[prost(message, required, tag = 2)]
    pub token: TokenProto,
}

#[derive(Message)]
pub struct Checksum {
    #[prost(int32, required, tag = 1)]
    pub kind: i32,
    #[prost(uint32, required, tag = 2)]
    pub bytes_per_checksum: u32,
}

#[derive(Message)]
pub struct OperationAnswer {
    #[prost(int32, required, tag = 1)]
    pub status: i32,
    #[prost(string, required, tag = 2)]
    pub first_bad_link: String,
    #[prost(string, required, tag = 5)]
    pub message: String,
}

#[derive(Message)]
pub struct PacketHeader {
    #[prost(sfixed64, required, tag = 1)]
    pub offset: i64,
    #[prost(sfixed64, required, tag = 2)]
    pub number: i64,
    #[prost(bool, required, tag = 3)]
    pub is_last: bool,
    #[prost(sfixed32, required, tag = 4)]
    pub bytes: i32,
}

#[derive(Message)]
pub struct Acknowledgement {
    #[prost(sint64, required, tag = 1)]
    pub number: i64,
    #[prost(int32, repeated, packed = "false", tag = 2)]
    pub statuses: Vec<i32>,
}

#[derive(Message)]
pub struct SetXAttr {
    #[prost(string, required, tag = 1)]
    pub path: String,
    #[prost(message, required, tag = 2)]
    pub attribute: XAttr,
    #[prost(uint32, required, tag = 3)]
    pub flags: u32,
}

#[derive(Message, PartialEq)]
pub struct XAttr {
    #[prost(int32, required, tag = 1)]
    pub namespace: i32,
    #[prost(string, required, tag = 2)]
    pub name: String,
}

#[derive(Message)]
pub struct ListXAttrs {
    #[prost(string, required, tag = 1)]
    pub path: String,
}

#[derive(Message)]
pub struct XAttrs {
    #[prost(message, repeated, tag = 1)]
    pub attributes: Vec<XAttr>,
}
