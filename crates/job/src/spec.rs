//! The description of a job, which every front end builds.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Settings, TaskId, TaskKind, properties};

/// Everything that a user says about a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    /// The code to run.
    pub program: Program,
    /// Files, directories and globs to read, in order.
    pub inputs: Vec<OsString>,
    /// The same, for each input that a Rust job knows by a name.
    pub named_inputs: BTreeMap<String, Vec<OsString>>,
    /// Whether input files start with a header line.
    pub header: Header,
    /// Whether each input file must go whole to one map.
    pub whole_files: bool,
    /// Where the result goes.
    pub output: Output,
    /// Files that tasks need beside them.
    pub files: Vec<ShippedFile>,
    /// Files of properties, which come between the site's and [`Self::settings`].
    pub configuration_files: Vec<OsString>,
    /// The one task to run again, with only what it needs.
    pub replay: Option<Replay>,
    /// Everything else, by property name.
    pub settings: Settings,
}

/// A task of an earlier job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replay {
    /// Which one.
    pub task: TaskId,
    /// A map's split, as its failure named it.
    pub input: Option<String>,
    /// Whether it had a container's variables.
    pub was_on_yarn: bool,
}

impl JobSpec {
    /// A job with no input or output yet, and default settings.
    pub fn new(program: Program) -> Self {
        Self {
            program,
            inputs: Vec::new(),
            named_inputs: BTreeMap::new(),
            header: Header::Unknown,
            whole_files: false,
            output: Output::Temporary,
            files: Vec::new(),
            configuration_files: Vec::new(),
            replay: None,
            settings: Settings::default(),
        }
    }

    /// Whose conventions the job follows.
    pub fn dialect(&self) -> Dialect {
        match &self.program {
            Program::Commands(commands) => commands.dialect,
            Program::Rust { .. } => Dialect::Native,
        }
    }

    /// The number of reducers.
    pub fn reducers(&self) -> u32 {
        self.settings.get(&properties::REDUCES)
    }

    /// What the master needs on a cluster.
    pub fn master_resources(&self) -> Resources {
        let cores = self.settings.get(&properties::MASTER_CORES).get();
        Resources { memory_mb: self.settings.get(&properties::MASTER_MEMORY_MB), cores }
    }

    /// What one task of this kind needs.
    pub fn resources(&self, kind: TaskKind) -> Resources {
        let (memory, cores) = match kind {
            TaskKind::Map => (properties::MAP_MEMORY_MB, properties::MAP_CORES),
            TaskKind::Reduce => (properties::REDUCE_MEMORY_MB, properties::REDUCE_CORES),
        };
        let default_mb = if self.settings.is_for_yarn() { 1024 } else { 0 };
        Resources {
            // Hadoop writes "not set" as -1.
            memory_mb: self.settings.optional(&memory).filter(|&mb| mb > 0).map_or(default_mb, |mb| mb as u64),
            cores: self.settings.get(&cores).get(),
        }
    }
}

/// A job's code, in a form that can be sent to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Program {
    /// Programs that read and write lines.
    Commands(Commands),
    /// A job defined in the running binary.
    Rust {
        /// The name under which the binary knows it.
        name: String,
        /// What it is rebuilt from, each as JSON.
        parameters: BTreeMap<String, String>,
    },
}

impl Program {
    /// For reading files outside a job, by the rules of Rust jobs.
    pub const NONE: Self = Self::Rust { name: String::new(), parameters: BTreeMap::new() };
}

/// The commands of a streaming job. A missing mapper or reducer passes its input on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commands {
    /// How commands and their lines are understood.
    pub dialect: Dialect,
    /// Runs once per split.
    pub mapper: Option<String>,
    /// Runs on each map's sorted output.
    pub combiner: Option<String>,
    /// Runs once per partition.
    pub reducer: Option<String>,
    /// Extra environment variables.
    pub environment: Vec<(String, String)>,
}

/// The two sets of conventions for paths, splits, commands and lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    /// What a shell user expects: `mapmill run` and Rust jobs.
    Native,
    /// Hadoop's, byte for byte: `mapmill streaming`.
    Hadoop,
}

/// What is known about the first line of each input file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Header {
    /// Nothing, so `.csv` and `.tsv` files are not split.
    Unknown,
    /// It is a header, and every split of the file starts with it.
    Present,
    /// It is a record like the others.
    Absent,
}

/// Where a job's files end up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Output {
    /// A directory that appears whole, or not at all.
    Directory {
        /// Its path.
        path: OsString,
        /// Whether an earlier job's output there may be replaced.
        overwrite: bool,
    },
    /// Scratch space that lasts until the submitter has read it.
    Temporary,
}

/// A file or directory that tasks can open by a short name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShippedFile {
    /// Where it is at submission: a local path, or a URI on HDFS.
    #[serde(with = "crate::split::raw_path")]
    pub source: PathBuf,
    /// What tasks call it, if not by its own name.
    pub alias: Option<String>,
    /// Whether tasks find it unpacked, as a directory.
    pub is_archive: bool,
    /// Whether a path with no scheme is on the default file system, as in Hadoop's `DistributedCache`.
    pub is_cached: bool,
}

impl ShippedFile {
    /// A local file or an HDFS URI, which keeps its name and is not unpacked.
    pub fn new(source: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), alias: None, is_archive: false, is_cached: false }
    }

    /// What tasks call it.
    pub fn name(&self) -> Option<&OsStr> {
        self.alias.as_ref().map(OsStr::new).or(self.source.file_name())
    }
}

/// An amount of memory and cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// Memory in MB.
    pub memory_mb: u64,
    /// Cores.
    pub cores: u32,
}

impl std::fmt::Display for Resources {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} MB and {} core{}", self.memory_mb, self.cores, if self.cores == 1 { "" } else { "s" })
    }
}

impl Resources {
    /// What is left after taking `need`, if there is enough.
    pub fn minus(self, need: Self) -> Option<Self> {
        Some(Self {
            memory_mb: self.memory_mb.checked_sub(need.memory_mb)?,
            cores: self.cores.checked_sub(need.cores)?,
        })
    }
}
