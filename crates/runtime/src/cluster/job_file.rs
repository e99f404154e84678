//! What a client leaves in the staging directory for its job's master.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use mapmill_history::record::Submitted;
use mapmill_job::{Error, IoContext, Result, Split};
use mapmill_storage::{FileReader, FileSystem};
use mapmill_yarn::RemoteFile;
use serde::{Deserialize, Serialize};

use crate::{JobContext, link};

pub(super) const NAME: &str = "mapmill.job";
/// The program in a container's working directory.
pub(super) const PROGRAM_NAME: &str = "mapmill";

/// Another build can be shipped in the place of the running one, and the file's form changes between versions.
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(super) struct JobFile {
    pub job: JobContext,
    pub splits: Vec<Split>,
    /// The rack of each host.
    pub racks: BTreeMap<String, String>,
    /// What each container gets: the program, and then what holds the shipped files.
    pub files: Vec<RemoteFile>,
    /// The start of its history.
    pub head: Submitted,
    /// The job's staging directory.
    pub directory: PathBuf,
    /// Which cluster the job was submitted to.
    pub resource_managers: String,
}

impl JobFile {
    pub fn write(&self, files: &dyn FileSystem) -> Result<PathBuf> {
        let (path, bytes) = (self.directory.join(NAME), [link::frame(&VERSION), link::frame(self)].concat());
        files.write(&path, &bytes).at("write", &path).map(|()| path)
    }

    pub fn read(files: &dyn FileSystem, path: &Path) -> Result<Self> {
        let mut file = BufReader::new(FileReader::open(files, path).at("read", path)?);
        match link::receive::<String>(file.by_ref()).at("read", path)? {
            version if version == VERSION => link::receive(file).at("read", path),
            version => {
                Err(Error::Invalid(format!("mapmill {version} submitted the job, but shipped mapmill {VERSION}")))
            }
        }
    }
}
