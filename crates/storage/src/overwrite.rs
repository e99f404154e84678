//! Decides whether an existing directory may be replaced.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use mapmill_job::{Error, IoContext, Result};

/// Side files can have any name, so they carry this extended attribute.
const PRODUCT_MARK: &str = "user.mapmill.product";

/// Where a file system has no extended attributes, the file stays unmarked and is never replaced.
pub(crate) fn mark_as_product(path: &Path, permissions: fs::Permissions) {
    let mark = || rustix::fs::lsetxattr(path, PRODUCT_MARK, b"1", rustix::fs::XattrFlags::empty());
    // It takes the right to write the file.
    if !has_product_name(path) && mark() == Err(rustix::io::Errno::ACCESS) {
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(permissions.mode() | 0o200));
        let _ = (mark(), fs::set_permissions(path, permissions));
    }
}

/// Refuses a directory that holds anything but a job's products.
pub(crate) fn check_replaceable(directory: &Path) -> Result<()> {
    let refuse = |why: String| Err(Error::Output(format!("will not overwrite {}: {why}", directory.display())));
    if !fs::symlink_metadata(directory).at("read", directory)?.is_dir() {
        return refuse("it is not a directory".into());
    }
    match first_stranger(directory).at("list", directory)? {
        Some(path) => refuse(format!("{} is not a job's product", path.display())),
        None => Ok(()),
    }
}

fn first_stranger(directory: &Path) -> std::io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(directory)? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if kind.is_dir() {
            if let Some(stranger) = first_stranger(&path)? {
                return Ok(Some(stranger));
            }
        } else if !has_product_name(&path) && rustix::fs::lgetxattr(&path, PRODUCT_MARK, &mut [0u8; 1]).is_err() {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// `_SUCCESS`, a part, or the checksum file that Hadoop's `LocalFileSystem` keeps beside one.
fn has_product_name(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
    let number = ["part-m-", "part-r-", "part-"].iter().find_map(|prefix| name.strip_prefix(prefix));
    name == "_SUCCESS" || number.is_some_and(|it| it.len() >= 5 && it.bytes().all(|byte| byte.is_ascii_digit()))
}
