//! A job as submission leaves it: all that a worker needs, in a form that can be sent to another process.

use std::path::PathBuf;

use mapmill_job::{JobId, JobSpec};
use mapmill_storage::StagedOutput;
use serde::{Deserialize, Serialize};

use crate::shipping::Shipment;

/// A submitted job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobContext {
    /// Its id.
    pub id: JobId,
    /// What the user asked for.
    pub spec: JobSpec,
    /// The first key of each partition after the first, for a job in total order.
    pub boundaries: Vec<Vec<u8>>,
    pub(crate) maps: u32,
    #[serde(with = "mapmill_job::raw_path")]
    pub(crate) scratch: PathBuf,
    pub(crate) output: StagedOutput,
    pub(crate) shipment: Shipment,
    pub(crate) cores: u32,
    /// The budget for the engine's buffers, in bytes.
    pub(crate) memory: u64,
}

impl JobContext {
    /// Where tasks find the file that was shipped under this name, if one was.
    pub fn shipped_file(&self, name: &str) -> Option<PathBuf> {
        self.shipment.find(name)
    }
}
