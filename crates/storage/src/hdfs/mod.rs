//! HDFS, through hdfs-native.

pub(crate) mod lease;
mod messages;
mod name_node;
mod reader;
mod writer;

use std::hash::BuildHasher;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use mapmill_job::{FileVersion, Settings};
pub(crate) use mapmill_rpc::user_name;
use mapmill_rpc::{Credentials, block_on};

pub use self::lease::HdfsLease;
use self::name_node::NameNode;
use self::reader::HdfsFile;
use self::writer::{HdfsWriter, Style};
use crate::file_system::restricted_mode;
use crate::location::split_uri;
use crate::{Block, Entry, FileKind, FileStatus, FileSystem, NewFile, OpenFile};

/// What HDFS knows about a path: its owner, mode, times and replication.
pub type Attributes = hdfs_native::client::FileStatus;

/// One HDFS. Paths are whole URIs.
pub struct Hdfs {
    client: Client,
    name_node: Arc<NameNode>,
    style: Arc<Style>,
}

impl Hdfs {
    pub(crate) fn connect(root: &str, settings: &Settings) -> io::Result<Self> {
        let name_node = NameNode::find(root, settings)?;
        let style = Style::new(settings, &name_node.defaults)?.into();
        // An observer NameNode may not yet know of the files that mapmill's own writer has made.
        let for_client = mapmill_rpc::client_settings(settings).filter(|(_, value)| !value.contains("ObserverRead"));
        let mut builder = ClientBuilder::new()
            .with_url(name_node.url())
            .with_config_dir(mapmill_rpc::NO_DIRECTORY)
            .with_config(for_client)
            .with_io_runtime(mapmill_rpc::runtime().clone());
        if let Some(user) = mapmill_rpc::claimed_user(settings) {
            builder = builder.with_user(user);
        }
        Ok(Self { client: builder.build().map_err(to_io)?, name_node: name_node.into(), style })
    }

    /// Adds a delegation token that `renewer` may renew, unless `credentials` has one for this HDFS.
    pub fn delegate(&self, renewer: &str, credentials: &mut Credentials) -> io::Result<()> {
        if !credentials.tokens().iter().any(|token| token.covers_service(&self.name_node.token_service)) {
            credentials.merge(block_on(self.client.get_delegation_tokens(renewer)).map_err(to_io)?.into());
        }
        Ok(())
    }

    /// Describes a path, or gives `None` if there is nothing there.
    pub fn attributes(&self, path: &Path) -> io::Result<Option<Attributes>> {
        match block_on(self.client.get_file_info(inside(path)?)) {
            Err(HdfsError::FileNotFound(_)) => Ok(None),
            other => other.map(Some).map_err(to_io),
        }
    }

    /// Makes a directory that only its owner can enter, and whatever is missing above it.
    pub fn create_private_directory(&self, path: &Path) -> io::Result<()> {
        // The NameNode would give the same mode to the directories above.
        path.parent().map_or(Ok(()), |parent| self.create_directories(parent))?;
        self.make_directory(path, 0o700, false)
    }

    fn make_directory(&self, path: &Path, mode: u32, makes_parents: bool) -> io::Result<()> {
        let path = inside(path)?;
        change(|_| block_on(self.client.mkdirs(path, mode, makes_parents)))
    }

    /// Sets a path's mode.
    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        block_on(self.client.set_permission(inside(path)?, mode)).map_err(to_io)
    }

    pub(crate) fn set_owner(&self, path: &Path, owner: Option<&str>, group: Option<&str>) -> io::Result<()> {
        block_on(self.client.set_owner(inside(path)?, owner, group)).map_err(to_io)
    }

    pub(crate) fn delete(&self, path: &Path, is_recursive: bool) -> io::Result<()> {
        let path = inside(path)?;
        change(|may_be_done| match block_on(self.client.delete(path, is_recursive))? || may_be_done {
            true => Ok(()),
            false => Err(HdfsError::FileNotFound(String::new())),
        })
    }

    pub(crate) fn move_to_trash(&self, path: &Path) -> io::Result<Option<String>> {
        match block_on(self.client.trash(inside(path)?)) {
            Err(HdfsError::TrashNotEnabled) => Ok(None),
            other => other.map_err(to_io),
        }
    }

    /// Sets when a file was last read, in milliseconds, and leaves when it was last changed.
    pub fn set_access_time(&self, path: &Path, millis: u64) -> io::Result<()> {
        block_on(self.client.set_times(inside(path)?, u64::MAX, millis)).map_err(to_io)
    }

    /// Describes each entry of a directory.
    pub fn list_attributes(&self, directory: &Path) -> io::Result<Vec<Attributes>> {
        block_on(self.client.list_status(inside(directory)?, false)).map_err(to_io)
    }
}

impl FileSystem for Hdfs {
    fn status(&self, path: &Path) -> io::Result<Option<FileStatus>> {
        Ok(self.attributes(path)?.map(|attributes| status_of(&attributes)))
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<Entry>> {
        let entry = |it: &Attributes| Entry {
            name: it.path.rsplit('/').next().unwrap_or_default().into(),
            status: Some(status_of(it)),
        };
        let mut entries: Vec<_> = self.list_attributes(directory)?.iter().map(entry).collect();
        entries.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Ok(entries)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(HdfsFile::open(&self.client, inside(path)?)?))
    }

    fn blocks(&self, path: &Path) -> io::Result<Vec<Block>> {
        self.name_node.blocks(inside(path)?)
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        self.make_directory(path, 0o777, false)
    }

    fn create_directories(&self, path: &Path) -> io::Result<()> {
        self.make_directory(path, 0o777, true)
    }

    fn create(&self, path: &Path, _: bool) -> io::Result<Box<dyn NewFile>> {
        if let Some(writer) = HdfsWriter::create(&self.name_node, &self.style, inside(path)?)? {
            return Ok(Box::new(writer));
        }
        let options = WriteOptions::default().create_parent(false).overwrite(true);
        Ok(Box::new(block_on(self.client.create(inside(path)?, options)).map_err(to_io)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (old, new) = (inside(from)?, inside(to)?);
        let is_done = || matches!((self.status(from), self.status(to)), (Ok(None), Ok(Some(_))));
        change(
            |may_be_done| if may_be_done && is_done() { Ok(()) } else { block_on(self.client.rename(old, new, false)) },
        )
    }

    fn restrict_like(&self, new: &Path, old: &Path) -> io::Result<()> {
        let (before, old) = self.attributes(new)?.zip(self.attributes(old)?).ok_or(ErrorKind::NotFound)?;
        let has_same_group = before.group == old.group || self.set_owner(new, None, Some(&old.group)).is_ok();
        self.set_mode(new, restricted_mode(before.permission.into(), old.permission.into(), has_same_group))
    }

    fn set_mark(&self, path: &Path, mark: &str) -> io::Result<()> {
        self.name_node.set_mark(inside(path)?, mark)
    }

    fn has_mark(&self, path: &Path, mark: &str) -> io::Result<bool> {
        self.name_node.has_mark(inside(path)?, mark)
    }

    fn remove(&self, path: &Path) -> bool {
        self.delete(path, true).is_ok()
    }

    /// A closed file is on its replicas, and the NameNode answers a change only when it has logged it.
    fn sync(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

/// For erasure-coded files.
impl NewFile for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        block_on(self.write_bytes(Bytes::copy_from_slice(bytes))).map(drop).map_err(to_io)
    }

    fn close(&mut self) -> io::Result<()> {
        block_on(FileWriter::close(self)).map_err(to_io)
    }
}

/// hdfs-native does not repeat a change whose answer was lost, as in a failover. `call` is told when that has happened.
fn change(call: impl Fn(bool) -> Result<(), HdfsError>) -> io::Result<()> {
    // Shorter than hdfs-native's own search for a NameNode, which is not to be repeated.
    let (deadline, mut may_be_done) = (Instant::now() + Duration::from_secs(30), false);
    loop {
        match call(may_be_done) {
            answer if Instant::now() > deadline => return answer.map_err(to_io),
            Err(HdfsError::IOError(_)) => may_be_done = true,
            Err(HdfsError::RPCError(class, _)) if class.ends_with("RetriableException") => {}
            answer => return answer.map_err(to_io),
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn inside(uri: &Path) -> io::Result<&str> {
    split_uri(uri).map(|(_, path)| path).ok_or_else(|| io::Error::other("it is not a path on HDFS"))
}

fn status_of(attributes: &Attributes) -> FileStatus {
    let millis = attributes.modification_time as i64;
    FileStatus {
        kind: if attributes.isdir { FileKind::Directory } else { FileKind::File },
        is_link: false,
        version: FileVersion {
            bytes: attributes.length as u64,
            identity: (0, foldhash::quality::FixedState::default().hash_one(&attributes.path)),
            modified: (millis / 1000, millis % 1000 * 1_000_000),
        },
        block_size: attributes.blocksize.filter(|&bytes| bytes > 0),
    }
}

/// Keeps the server's message, and drops its stack trace.
fn to_io(error: HdfsError) -> io::Error {
    let (kind, message) = match error {
        HdfsError::IOError(error) => return error,
        HdfsError::FileNotFound(_) => (ErrorKind::NotFound, "No such file or directory".into()),
        HdfsError::AlreadyExists(message) => (ErrorKind::AlreadyExists, message),
        HdfsError::PermissionDenied(message) => (ErrorKind::PermissionDenied, message),
        HdfsError::RPCError(_, message) | HdfsError::FatalRPCError(_, message) => (ErrorKind::Other, message),
        other => (ErrorKind::Other, other.to_string()),
    };
    io::Error::new(kind, mapmill_rpc::without_stack_trace(&message))
}
