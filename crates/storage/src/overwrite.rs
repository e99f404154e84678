//! Decides whether an existing directory may be replaced.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mapmill_job::{Error, IoContext, Result};

use crate::committer::{SUCCESS, Target};
use crate::{FileKind, FileStatus, FileSystem, is_on_hdfs};

/// Side files can have any name, so they carry this extended attribute.
const PRODUCT_MARK: &str = "mapmill.product";

/// Where a file system has no extended attributes, the file stays unmarked and is never replaced.
pub(crate) fn mark_as_product(files: &dyn FileSystem, path: &Path) {
    if !has_product_name(path) {
        let _ = files.set_mark(path, PRODUCT_MARK);
    }
}

/// Refuses what is not a directory of a job's products, or cannot be swapped.
pub(crate) fn check_replaceable(files: &dyn FileSystem, target: &Target, existing: FileStatus) -> Result<()> {
    let Target { path, shown_path, .. } = target;
    let refuse = |why: String| Err(Error::Output(format!("will not overwrite {}: {why}", path.display())));
    if existing.kind != FileKind::Directory || existing.is_link {
        return refuse("it is not a directory".into());
    }
    match first_stranger(files, path, true).at("list", path)? {
        Some(marker) if marker.ends_with(SUCCESS) => {
            return refuse(format!("{} is another job's output", marker.with_file_name("").display()));
        }
        Some(stranger) => return refuse(format!("{} is not a job's product", stranger.display())),
        None => {}
    }
    if is_on_hdfs(path) {
        return Ok(());
    }
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).at("replace", shown_path)?;
    if fs::metadata(path.join("..")).at("read", path)?.dev() != existing.version.identity.0 {
        let path = shown_path.display();
        return Err(Error::Output(format!("cannot replace {path}: it is a mount point; name a directory in it")));
    }
    Ok(())
}

fn first_stranger(files: &dyn FileSystem, directory: &Path, is_top: bool) -> std::io::Result<Option<PathBuf>> {
    let is_marked = |path: &Path| files.has_mark(path, PRODUCT_MARK).unwrap_or(false);
    for entry in files.list(directory)? {
        let path = directory.join(entry.name);
        let status = entry.status.map_or_else(|| files.status(&path), |status| Ok(Some(status)))?;
        if status.is_some_and(|status| status.kind == FileKind::Directory && !status.is_link) {
            if let Some(stranger) = first_stranger(files, &path, false)? {
                return Ok(Some(stranger));
            }
        } else if (!is_top && path.ends_with(SUCCESS)) || (!has_product_name(&path) && !is_marked(&path)) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// `_SUCCESS`, a part, or the checksum file that Hadoop's `LocalFileSystem` keeps beside one.
fn has_product_name(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
    let extensions = [".gz", ".deflate", ".bz2", ".snappy", ".lz4", ".zst"];
    let name = extensions.iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name);
    let number = ["part-m-", "part-r-", "part-"].iter().find_map(|prefix| name.strip_prefix(prefix));
    name == SUCCESS || number.is_some_and(|it| it.len() >= 5 && it.bytes().all(|byte| byte.is_ascii_digit()))
}
