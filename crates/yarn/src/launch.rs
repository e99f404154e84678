//! How a container starts, and what it means when one does not.
//!
//! Hadoop's `ContainerLaunch` pastes the command, the environment and the names of files into a shell script without
//! escaping them. So none of those may hold anything that a user wrote.

use hadoop_native::security::user::{Credentials, SerializedFormat};
use mapmill_job::{JobId, Settings, properties};
use serde::{Deserialize, Serialize};

use crate::{Secret, messages, shuffle};

/// A file or directory on HDFS that a NodeManager copies for a container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteFile {
    /// Its name in the container's working directory.
    pub name: String,
    /// The host and port, or the name service, of its HDFS.
    pub authority: String,
    /// Its path there.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// When it was last changed, in milliseconds. A node refuses it if that is no longer so.
    pub modified: u64,
    /// Whether nodes keep their copy for the user's later jobs.
    pub is_kept: bool,
    /// Whether they unpack it.
    pub is_archive: bool,
}

/// All that starts a container, apart from the last words of its command.
#[derive(Clone)]
pub struct Launch(messages::LaunchContext);

impl Launch {
    /// Starts the first of `files` with `arguments`, which must be plain words.
    pub fn new(files: &[RemoteFile], arguments: &str, credentials: &Credentials, settings: &Settings) -> Self {
        const VIEW: i32 = 1;
        const MODIFY: i32 = 2;
        let acls = [(VIEW, properties::VIEWERS), (MODIFY, properties::MODIFIERS)];
        Self(messages::LaunchContext {
            resources: files.iter().map(describe).collect(),
            tokens: credentials.to_bytes(SerializedFormat::Writable),
            service_data: Vec::new(),
            command: vec![format!("exec 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr ./{} {arguments}", files[0].name)],
            acls: acls.map(|(access, property)| messages::Acl { access, who: settings.get(&property) }).into(),
        })
    }

    /// Also tells the node's shuffle service of the job. That fails the launch where there is none.
    pub fn with_shuffle(mut self, job: JobId, secret: &Secret) -> Self {
        let bytes = shuffle::service_data(job, secret);
        self.0.service_data.push(messages::NamedBytes { name: shuffle::SERVICE.into(), bytes });
        self
    }

    /// Adds a number to the arguments.
    pub fn with_argument(mut self, number: u64) -> Self {
        self.0.command.push(number.to_string());
        self
    }

    pub(crate) fn context(&self) -> messages::LaunchContext {
        self.0.clone()
    }
}

fn describe(file: &RemoteFile) -> messages::NamedResource {
    const ARCHIVE: i32 = 1;
    const FILE: i32 = 2;
    const FOR_THE_USER: i32 = 2;
    const FOR_THE_APPLICATION: i32 = 3;
    let with_port = file.authority.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
    let (host, port) = with_port.unwrap_or((&file.authority, None));
    let resource = messages::LocalResource {
        url: messages::Url { scheme: "hdfs".into(), host: host.into(), port, file: file.path.clone() },
        size: file.bytes as i64,
        timestamp: file.modified as i64,
        kind: if file.is_archive { ARCHIVE } else { FILE },
        visibility: if file.is_kept { FOR_THE_USER } else { FOR_THE_APPLICATION },
    };
    messages::NamedResource { name: file.name.clone(), resource }
}

/// Puts the cause first in what YARN says of a container that has ended, where it is one that mapmill knows.
pub(crate) fn explain(diagnostics: &str) -> String {
    let line_with = |signs: &[&str]| diagnostics.lines().find(|line| signs.iter().any(|sign| line.contains(sign)));
    let unrunnable = ["version `GLIBC_", "cannot execute", "error while loading shared libraries", "Exec format error"];
    if let Some(line) = line_with(&unrunnable) {
        let fix = properties::PROGRAM.name();
        return format!(
            "a node cannot run this program: {}\n  Build it for the nodes' processor and for glibc 2.17, as in \
             `cargo zigbuild --release --target x86_64-unknown-linux-gnu.2.17`. Then run that build, or name it in {fix}",
            line.trim()
        );
    }
    if let Some(line) = line_with(&["is running beyond", "B beyond the '"]) {
        let names = [properties::MAP_MEMORY_MB.name(), properties::REDUCE_MEMORY_MB.name()].join(", ");
        let usage =
            line.find("Current usage").map_or(line, |start| &line[start..]).trim_end_matches(" Killing container.");
        let master = properties::MASTER_MEMORY_MB.name();
        return format!("its container used too much memory. {usage} Raise {names}, or for a small job {master}");
    }
    let lines: Vec<_> =
        diagnostics.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("at ")).collect();
    lines.join("\n  ")
}
