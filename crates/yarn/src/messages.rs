//! The fields that mapmill uses of the messages in Hadoop's yarn_protos.proto and yarn_service_protos.proto.
//!
//! A field is marked `required` where its default there is not zero, so that a zero is sent too.

use hadoop_native::proto::common::TokenProto;
use prost::Message;

#[derive(Clone, Message)]
pub(crate) struct ApplicationId {
    #[prost(int32, tag = 1)]
    pub id: i32,
    #[prost(int64, tag = 2)]
    pub cluster_timestamp: i64,
}

#[derive(Clone, Message)]
pub(crate) struct AttemptId {
    #[prost(message, required, tag = 1)]
    pub application: ApplicationId,
    #[prost(int32, tag = 2)]
    pub number: i32,
}

#[derive(Clone, Message)]
pub(crate) struct ContainerId {
    #[prost(message, required, tag = 2)]
    pub attempt: AttemptId,
    #[prost(int64, tag = 3)]
    pub id: i64,
}

#[derive(Clone, Message)]
pub(crate) struct Resource {
    #[prost(int64, tag = 1)]
    pub memory_mb: i64,
    #[prost(int32, tag = 2)]
    pub cores: i32,
}

#[derive(Clone, Message)]
pub(crate) struct Priority {
    #[prost(int32, required, tag = 1)]
    pub value: i32,
}

#[derive(Clone, Message)]
pub(crate) struct NodeId {
    #[prost(string, tag = 1)]
    pub host: String,
    #[prost(int32, tag = 2)]
    pub port: i32,
}

#[derive(Clone, Message)]
pub(crate) struct NodeReport {
    #[prost(message, required, tag = 1)]
    pub id: NodeId,
    #[prost(string, tag = 3)]
    pub rack: String,
    #[prost(int32, tag = 7)]
    pub state: i32,
}

#[derive(Clone, Message)]
pub(crate) struct Url {
    #[prost(string, tag = 1)]
    pub scheme: String,
    #[prost(string, tag = 2)]
    pub host: String,
    #[prost(int32, optional, tag = 3)]
    pub port: Option<i32>,
    #[prost(string, tag = 4)]
    pub file: String,
}

#[derive(Clone, Message)]
pub(crate) struct LocalResource {
    #[prost(message, required, tag = 1)]
    pub url: Url,
    #[prost(int64, required, tag = 2)]
    pub size: i64,
    #[prost(int64, required, tag = 3)]
    pub timestamp: i64,
    #[prost(int32, tag = 4)]
    pub kind: i32,
    #[prost(int32, tag = 5)]
    pub visibility: i32,
}

#[derive(Clone, Message)]
pub(crate) struct NamedResource {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub resource: LocalResource,
}

#[derive(Clone, Message)]
pub(crate) struct NamedBytes {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(bytes, tag = 2)]
    pub bytes: Vec<u8>,
}

#[derive(Clone, Message)]
pub(crate) struct Acl {
    #[prost(int32, tag = 1)]
    pub access: i32,
    #[prost(string, required, tag = 2)]
    pub who: String,
}

#[derive(Clone, Message)]
pub(crate) struct LaunchContext {
    #[prost(message, repeated, tag = 1)]
    pub resources: Vec<NamedResource>,
    #[prost(bytes, tag = 2)]
    pub tokens: Vec<u8>,
    #[prost(message, repeated, tag = 3)]
    pub service_data: Vec<NamedBytes>,
    #[prost(string, repeated, tag = 5)]
    pub command: Vec<String>,
    #[prost(message, repeated, tag = 6)]
    pub acls: Vec<Acl>,
}

#[derive(Clone, Message)]
pub(crate) struct NewApplication {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(message, required, tag = 2)]
    pub largest: Resource,
}

#[derive(Clone, Message)]
pub(crate) struct SubmissionContext {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub queue: String,
    #[prost(message, optional, tag = 4)]
    pub priority: Option<Priority>,
    #[prost(message, required, tag = 5)]
    pub master: LaunchContext,
    #[prost(int32, tag = 8)]
    pub max_attempts: i32,
    #[prost(message, required, tag = 9)]
    pub resource: Resource,
    #[prost(string, tag = 10)]
    pub kind: String,
    #[prost(string, repeated, tag = 12)]
    pub tags: Vec<String>,
    #[prost(string, optional, tag = 16)]
    pub node_label: Option<String>,
    #[prost(message, repeated, tag = 17)]
    pub master_requests: Vec<ResourceRequest>,
}

#[derive(Clone, Message)]
pub(crate) struct SubmitRequest {
    #[prost(message, required, tag = 1)]
    pub context: SubmissionContext,
}

#[derive(Clone, Message)]
pub(crate) struct AboutApplication {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
}

#[derive(Clone, Message)]
pub(crate) struct ReportResponse {
    #[prost(message, required, tag = 1)]
    pub report: Report,
}

#[derive(Clone, Message)]
pub(crate) struct Report {
    #[prost(string, tag = 5)]
    pub host: String,
    #[prost(int32, tag = 6)]
    pub port: i32,
    #[prost(int32, tag = 8)]
    pub state: i32,
    #[prost(string, tag = 9)]
    pub tracking_url: String,
    #[prost(string, tag = 10)]
    pub diagnostics: String,
    #[prost(int64, tag = 12)]
    pub finish_millis: i64,
    #[prost(int32, tag = 13)]
    pub final_status: i32,
    #[prost(float, tag = 17)]
    pub progress: f32,
}

#[derive(Clone, Message)]
pub(crate) struct KillResponse {
    #[prost(bool, tag = 1)]
    pub is_complete: bool,
}

#[derive(Clone, Message)]
pub(crate) struct NodesRequest {
    #[prost(int32, repeated, packed = false, tag = 1)]
    pub states: Vec<i32>,
}

#[derive(Clone, Message)]
pub(crate) struct NodesResponse {
    #[prost(message, repeated, tag = 1)]
    pub nodes: Vec<NodeReport>,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterRequest {
    #[prost(string, tag = 1)]
    pub host: String,
    #[prost(int32, tag = 2)]
    pub port: i32,
    #[prost(string, required, tag = 3)]
    pub tracking_url: String,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterResponse {
    #[prost(message, required, tag = 1)]
    pub largest: Resource,
    #[prost(string, tag = 5)]
    pub queue: String,
}

#[derive(Clone, Message)]
pub(crate) struct ResourceRequest {
    #[prost(message, required, tag = 1)]
    pub priority: Priority,
    #[prost(string, tag = 2)]
    pub place: String,
    #[prost(message, required, tag = 3)]
    pub size: Resource,
    #[prost(int32, required, tag = 4)]
    pub count: i32,
    #[prost(string, optional, tag = 6)]
    pub node_label: Option<String>,
    #[prost(int64, required, tag = 8)]
    pub id: i64,
}

#[derive(Clone, Message)]
pub(crate) struct AllocateRequest {
    #[prost(message, repeated, tag = 1)]
    pub asks: Vec<ResourceRequest>,
    #[prost(message, repeated, tag = 2)]
    pub releases: Vec<ContainerId>,
    #[prost(message, required, tag = 3)]
    pub blacklist: BlacklistRequest,
    #[prost(int32, required, tag = 4)]
    pub response_id: i32,
    #[prost(float, required, tag = 5)]
    pub progress: f32,
}

#[derive(Clone, Message)]
pub(crate) struct BlacklistRequest {
    #[prost(string, repeated, tag = 1)]
    pub additions: Vec<String>,
    #[prost(string, repeated, tag = 2)]
    pub removals: Vec<String>,
}

#[derive(Clone, Message)]
pub(crate) struct AllocateResponse {
    #[prost(int32, tag = 2)]
    pub response_id: i32,
    #[prost(message, repeated, tag = 3)]
    pub granted: Vec<Container>,
    #[prost(message, repeated, tag = 4)]
    pub ended: Vec<ContainerStatus>,
    #[prost(message, optional, tag = 5)]
    pub headroom: Option<Resource>,
    #[prost(message, repeated, tag = 6)]
    pub updated_nodes: Vec<NodeReport>,
    #[prost(message, repeated, tag = 9)]
    pub node_tokens: Vec<NodeToken>,
    #[prost(message, optional, tag = 12)]
    pub new_token: Option<TokenProto>,
}

#[derive(Clone, Message)]
pub(crate) struct Container {
    #[prost(message, required, tag = 1)]
    pub id: ContainerId,
    #[prost(message, required, tag = 2)]
    pub node: NodeId,
    #[prost(message, required, tag = 5)]
    pub priority: Priority,
    #[prost(message, required, tag = 6)]
    pub token: TokenProto,
}

#[derive(Clone, Message)]
pub(crate) struct ContainerStatus {
    #[prost(message, required, tag = 1)]
    pub id: ContainerId,
    #[prost(string, tag = 3)]
    pub diagnostics: String,
    #[prost(int32, optional, tag = 4)]
    pub exit_status: Option<i32>,
}

#[derive(Clone, Message)]
pub(crate) struct NodeToken {
    #[prost(message, required, tag = 1)]
    pub node: NodeId,
    #[prost(message, required, tag = 2)]
    pub token: TokenProto,
}

#[derive(Clone, Message)]
pub(crate) struct FinishRequest {
    #[prost(string, tag = 1)]
    pub diagnostics: String,
    #[prost(string, tag = 2)]
    pub tracking_url: String,
    #[prost(int32, tag = 3)]
    pub final_status: i32,
}

#[derive(Clone, Message)]
pub(crate) struct FinishResponse {
    #[prost(bool, tag = 1)]
    pub is_unregistered: bool,
}

#[derive(Clone, Message)]
pub(crate) struct StartRequest {
    #[prost(message, required, tag = 1)]
    pub launch: LaunchContext,
    #[prost(message, required, tag = 2)]
    pub token: TokenProto,
}

#[derive(Clone, Message)]
pub(crate) struct StartRequests {
    #[prost(message, repeated, tag = 1)]
    pub requests: Vec<StartRequest>,
}

#[derive(Clone, Message)]
pub(crate) struct StartResponse {
    #[prost(message, repeated, tag = 3)]
    pub failures: Vec<StartFailure>,
}

#[derive(Clone, Message)]
pub(crate) struct StartFailure {
    #[prost(message, required, tag = 2)]
    pub exception: Exception,
}

#[derive(Clone, Message)]
pub(crate) struct Exception {
    #[prost(string, tag = 1)]
    pub message: String,
}

impl From<mapmill_job::JobId> for ApplicationId {
    fn from(job: mapmill_job::JobId) -> Self {
        Self { id: job.sequence as i32, cluster_timestamp: job.epoch as i64 }
    }
}

impl From<mapmill_job::Resources> for Resource {
    fn from(it: mapmill_job::Resources) -> Self {
        Self { memory_mb: it.memory_mb as i64, cores: it.cores as i32 }
    }
}

impl From<Resource> for mapmill_job::Resources {
    fn from(it: Resource) -> Self {
        Self { memory_mb: it.memory_mb.max(0) as u64, cores: it.cores.max(0) as u32 }
    }
}
