//! What a person does to files and no job does: owners, modes, deletion and the trash.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::{Attributes, FileSystem, Files, Local, is_on_hdfs};

impl Files {
    /// Describes a path, or gives `None` if there is nothing there.
    pub fn attributes(&self, path: &Path) -> io::Result<Option<Attributes>> {
        if is_on_hdfs(path) {
            return self.hdfs(path)?.attributes(path);
        }
        let metadata = match fs::metadata(path).or_else(|_| fs::symlink_metadata(path)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            other => other?,
        };
        let name =
            |found: Option<std::ffi::OsString>, id: u32| found.map_or(id.to_string(), |it| it.to_string_lossy().into());
        Ok(Some(Attributes {
            path: path.display().to_string(),
            length: metadata.len() as usize,
            isdir: metadata.is_dir(),
            permission: metadata.mode() as u16 & 0o1777,
            owner: name(uzers::get_user_by_uid(metadata.uid()).map(|it| it.name().into()), metadata.uid()),
            group: name(uzers::get_group_by_gid(metadata.gid()).map(|it| it.name().into()), metadata.gid()),
            modification_time: (metadata.mtime() * 1000 + metadata.mtime_nsec() / 1_000_000).max(0) as u64,
            access_time: (metadata.atime() * 1000).max(0) as u64,
            replication: Some(1),
            blocksize: None,
        }))
    }

    /// The path and the description of each entry of a directory, sorted.
    pub fn list_attributes(&self, directory: &Path) -> io::Result<Vec<(PathBuf, Attributes)>> {
        if is_on_hdfs(directory) {
            let entries = self.hdfs(directory)?.list_attributes(directory)?.into_iter();
            return Ok(entries
                .map(|it| (directory.join(it.path.rsplit('/').next().unwrap_or_default()), it))
                .collect());
        }
        let paths = Local.list(directory)?.into_iter().map(|entry| directory.join(entry.name));
        paths.filter_map(|path| self.attributes(&path).map(|found| Some((path, found?))).transpose()).collect()
    }

    /// Sets a path's mode.
    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        match is_on_hdfs(path) {
            true => self.hdfs(path)?.set_mode(path, mode),
            false => fs::set_permissions(path, fs::Permissions::from_mode(mode)),
        }
    }

    /// Sets a path's owner, its group or both.
    pub fn set_owner(&self, path: &Path, owner: Option<&str>, group: Option<&str>) -> io::Result<()> {
        if is_on_hdfs(path) {
            return self.hdfs(path)?.set_owner(path, owner, group);
        }
        let unknown = |name: &str| io::Error::other(format!("there is no {name}"));
        let owner = owner.map(|name| uzers::get_user_by_name(name).map(|it| it.uid()).ok_or_else(|| unknown(name)));
        let group = group.map(|name| uzers::get_group_by_name(name).map(|it| it.gid()).ok_or_else(|| unknown(name)));
        std::os::unix::fs::chown(path, owner.transpose()?, group.transpose()?)
    }

    /// Deletes a file, a link or an empty directory, or with `is_recursive` a whole tree.
    pub fn delete(&self, path: &Path, is_recursive: bool) -> io::Result<()> {
        match is_on_hdfs(path) {
            true => self.hdfs(path)?.delete(path, is_recursive),
            false if !fs::symlink_metadata(path)?.is_dir() => fs::remove_file(path),
            false if is_recursive => fs::remove_dir_all(path),
            false => fs::remove_dir(path),
        }
    }

    /// Moves a path to the trash and says where that is, unless its file system has none or it is there already.
    pub fn move_to_trash(&self, path: &Path) -> io::Result<Option<String>> {
        if is_on_hdfs(path) { self.hdfs(path)?.move_to_trash(path) } else { Ok(None) }
    }
}
