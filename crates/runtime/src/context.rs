//! A job as submission leaves it: all that a worker needs, in a form that can be sent to another process.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use mapmill_job::{JobId, JobSpec};
use mapmill_storage::{Files, StagedOutput};
use serde::{Deserialize, Serialize};

use crate::shipping::Shipment;

/// A submitted job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobContext {
    /// Its id.
    pub id: JobId,
    /// What the user asked for, with the site's settings under theirs.
    pub spec: JobSpec,
    /// The first key of each partition after the first, for a job in total order.
    pub boundaries: Vec<Vec<u8>>,
    pub(crate) maps: u32,
    pub(crate) output: StagedOutput,
    /// Changes to the environment that commands inherit. `None` removes a variable.
    pub(crate) variables: Vec<(String, Option<OsString>)>,
    pub(crate) here: Here,
    #[serde(skip)]
    pub(crate) files: OnceLock<Files>,
}

/// What the job has on this machine, or in this container.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Here {
    #[serde(with = "mapmill_job::raw_path")]
    pub scratch: PathBuf,
    pub shipment: Shipment,
    pub cores: u32,
    /// The budget for the engine's buffers, in bytes.
    pub memory: u64,
    /// The client and the master of a job on a cluster may lack the programs that its commands name.
    pub runs_tasks: bool,
    /// Such a client still runs the mapper, if that must be sampled.
    pub samples: bool,
}

impl JobContext {
    /// Where tasks find the file that was shipped under this name, if one was.
    pub fn shipped_file(&self, name: &str) -> Option<PathBuf> {
        self.here.shipment.find(name)
    }

    /// The job's file systems.
    pub fn files(&self) -> &Files {
        self.files.get_or_init(|| Files::new(&self.spec.settings))
    }
}
