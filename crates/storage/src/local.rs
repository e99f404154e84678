//! This machine's files.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, chown};
use std::path::Path;

use mapmill_job::FileVersion;
use rustix::fs::{CWD, RenameFlags, XattrFlags, lgetxattr, lsetxattr, renameat_with};
use rustix::io::Errno;

use crate::file_system::restricted_mode;
use crate::local_file::LocalFile;
use crate::{Block, Entry, FileKind, FileStatus, FileSystem, NewFile, OpenFile, lease};

/// This machine's files.
pub struct Local;

impl FileSystem for Local {
    fn status(&self, path: &Path) -> io::Result<Option<FileStatus>> {
        let found = |metadata: io::Result<Metadata>| match metadata {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            other => other.map(Some),
        };
        let Some(own) = found(fs::symlink_metadata(path))? else { return Ok(None) };
        let is_link = own.is_symlink();
        let metadata = if is_link { found(fs::metadata(path))?.unwrap_or(own) } else { own };
        let kind = match metadata.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Directory,
            kind if kind.is_symlink() => FileKind::DanglingLink,
            _ => FileKind::Stream,
        };
        Ok(Some(FileStatus { kind, is_link, version: version_of(&metadata), block_size: None }))
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<Entry>> {
        let mut names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names.into_iter().map(|name| Entry { name, status: None }).collect())
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(File::open(path)?))
    }

    fn blocks(&self, _: &Path) -> io::Result<Vec<Block>> {
        Ok(Vec::new())
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
    }

    fn create_directories(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn create(&self, path: &Path, is_durable: bool) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(LocalFile::new(File::create_new(path)?, is_durable)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            Err(error) if lacks_rename_flags(error) => match fs::symlink_metadata(to) {
                Ok(_) => Err(ErrorKind::AlreadyExists.into()),
                // A rival's directory can still appear, but a plain rename refuses one that has anything in it.
                Err(_) => fs::rename(from, to),
            },
            other => Ok(other?),
        }
    }

    fn restrict_like(&self, new: &Path, old: &Path) -> io::Result<()> {
        let (before, old) = match fs::metadata(old) {
            // A link to nothing.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            old => (fs::metadata(new)?, old?),
        };
        let has_same_group = before.gid() == old.gid() || chown(new, None, Some(old.gid())).is_ok();
        match restricted_mode(before.mode(), old.mode(), has_same_group) {
            // Not every file system lets a mode be set.
            mode if mode == before.mode() & 0o7777 => Ok(()),
            mode => fs::set_permissions(new, fs::Permissions::from_mode(mode)),
        }
    }

    fn set_mark(&self, path: &Path, mark: &str) -> io::Result<()> {
        let set = || lsetxattr(path, format!("user.{mark}"), b"1", XattrFlags::empty());
        match set() {
            // It takes the right to write the file.
            Err(Errno::ACCESS) => {
                let permissions = fs::metadata(path)?.permissions();
                fs::set_permissions(path, fs::Permissions::from_mode(permissions.mode() | 0o200))?;
                let marked = set();
                fs::set_permissions(path, permissions).and(marked.map_err(Into::into))
            }
            other => Ok(other?),
        }
    }

    fn has_mark(&self, path: &Path, mark: &str) -> io::Result<bool> {
        Ok(lgetxattr(path, format!("user.{mark}"), &mut [0u8; 1]).is_ok())
    }

    fn remove(&self, path: &Path) -> bool {
        // Most maps leave their directory empty, and this is the cheapest call.
        match fs::remove_dir(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return false,
            Err(error) if error.kind() == ErrorKind::NotADirectory => drop(fs::remove_file(path)),
            Err(_) => lease::remove_tree(path),
            Ok(()) => {}
        }
        true
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        match File::open(path).and_then(|file| file.sync_all()) {
            // Some file systems cannot sync a directory, and no one can sync one that they may write but not read.
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::PermissionDenied) && path.is_dir() =>
            {
                Ok(())
            }
            other => other,
        }
    }
}

/// Swaps two paths in one step, and says whether the file system can.
pub(crate) fn exchange(left: &Path, right: &Path) -> io::Result<bool> {
    match renameat_with(CWD, left, CWD, right, RenameFlags::EXCHANGE) {
        Err(error) if lacks_rename_flags(error) => Ok(false),
        other => Ok(other.map(|()| true)?),
    }
}

/// NFS and some other file systems take no flags on a rename.
fn lacks_rename_flags(error: Errno) -> bool {
    matches!(error, Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP)
}

impl OpenFile for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn version(&self) -> io::Result<FileVersion> {
        Ok(version_of(&self.metadata()?))
    }
}

fn version_of(metadata: &Metadata) -> FileVersion {
    FileVersion {
        bytes: metadata.len(),
        identity: (metadata.dev(), metadata.ino()),
        modified: (metadata.mtime(), metadata.mtime_nsec()),
    }
}
