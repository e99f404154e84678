//! All of a job's file systems as one.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use mapmill_job::Settings;
use parking_lot::Mutex;

use crate::location::split_uri;
use crate::{Block, Entry, FileStatus, FileSystem, Hdfs, Local, NewFile, OpenFile, is_on_hdfs};

/// Passes each call to the file system that its path is on. Clones share their connections.
#[derive(Clone)]
pub struct Files(Arc<Connections>);

struct Connections {
    settings: Settings,
    by_root: Mutex<BTreeMap<String, Arc<Hdfs>>>,
}

impl Files {
    /// Connects to nothing until a path asks for it.
    pub fn new(settings: &Settings) -> Self {
        Self(Arc::new(Connections { settings: settings.clone(), by_root: Mutex::default() }))
    }

    /// The root of each HDFS that has been used.
    pub fn roots(&self) -> Vec<String> {
        self.0.by_root.lock().keys().cloned().collect()
    }

    /// The HDFS that a path is on.
    pub fn hdfs(&self, path: &Path) -> io::Result<Arc<Hdfs>> {
        let (root, _) = split_uri(path).ok_or_else(|| io::Error::other("names on HDFS must be UTF-8"))?;
        let mut by_root = self.0.by_root.lock();
        if !by_root.contains_key(root) {
            by_root.insert(root.into(), Arc::new(Hdfs::connect(root, &self.0.settings)?));
        }
        Ok(Arc::clone(&by_root[root]))
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Files")
    }
}

macro_rules! route {
    ($($method:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $method(&self, path: &Path $(, $argument: $type)*) -> io::Result<$result> {
            match is_on_hdfs(path) {
                true => self.hdfs(path)?.$method(path $(, $argument)*),
                false => Local.$method(path $(, $argument)*),
            }
        }
    )*};
}

impl FileSystem for Files {
    route! {
        status() -> Option<FileStatus>;
        list() -> Vec<Entry>;
        open() -> Box<dyn OpenFile>;
        blocks() -> Vec<Block>;
        create_directory() -> ();
        create_directories() -> ();
        create(is_durable: bool) -> Box<dyn NewFile>;
        rename(to: &Path) -> ();
        restrict_like(old: &Path) -> ();
        set_mark(mark: &str) -> ();
        has_mark(mark: &str) -> bool;
        sync() -> ();
    }

    fn remove(&self, path: &Path) -> bool {
        if is_on_hdfs(path) { self.hdfs(path).is_ok_and(|hdfs| hdfs.remove(path)) } else { Local.remove(path) }
    }
}
