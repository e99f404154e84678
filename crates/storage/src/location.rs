//! From what a user calls a file to the path by which mapmill knows it.
//!
//! A file on HDFS is known by its whole URI, `hdfs://authority/absolute/path`. Any other path is local.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mapmill_job::{Error, Result, Settings, properties};

const HDFS: &str = "hdfs://";

/// Whether a resolved path is on HDFS.
pub fn is_on_hdfs(path: &Path) -> bool {
    path.as_os_str().as_bytes().starts_with(HDFS.as_bytes())
}

/// The `hdfs://authority` of a path on HDFS, and the rest.
pub fn split_uri(path: &Path) -> Option<(&str, &str)> {
    let text = path.to_str().filter(|_| is_on_hdfs(path))?;
    Some(text[HDFS.len()..].find('/').map_or((text, "/"), |end| text.split_at(HDFS.len() + end)))
}

/// The path that an input or output stands for. One that names no file system is on the default one, and if that is
/// HDFS, a relative one is in the user's home directory there.
pub fn resolve(location: &OsStr, settings: &Settings) -> Result<PathBuf> {
    let default = settings.get(&properties::DEFAULT_FILE_SYSTEM);
    let (default, bytes) = (default.trim(), location.as_bytes());
    let is_default_local = default == "local" || default.starts_with("file:");
    let is_plain = !has_scheme(bytes) && !bytes.starts_with(b"hdfs:/");
    if bytes.is_empty() || bytes.starts_with(b"file:/") || (is_plain && is_default_local) {
        return local_path(location);
    }
    let refuse = |why: &str| Error::Invalid(format!("cannot use {}: {why}", location.display()));
    let text = location.to_str().ok_or_else(|| refuse("names on HDFS must be UTF-8"))?;
    let default_root = || match split_uri(default.as_ref()) {
        Some((root, _)) if root != HDFS => Ok(root),
        _ => Err(refuse(&format!("fs.defaultFS is {default}, which names no HDFS; is HADOOP_CONF_DIR set?"))),
    };
    let (root, path) = match (split_uri(text.as_ref()), text.strip_prefix("hdfs:")) {
        (Some((HDFS, path)), _) | (None, Some(path)) => (default_root()?, path),
        (Some(parts), _) => parts,
        (None, None) if is_plain => (default_root()?, text),
        (None, None) => return Err(refuse("mapmill has only local files and HDFS")),
    };
    let home = || {
        let homes = settings.text("dfs.user.home.dir.prefix").unwrap_or("/user").trim();
        format!("{homes}/{}", crate::hdfs::user_name(settings))
    };
    let home = if path.starts_with('/') { String::new() } else { home() };
    let mut names = Vec::new();
    for name in home.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    Ok(format!("{root}/{}", names.join("/")).into())
}

/// As [`resolve`], but a path that names no file system is local whatever the default is.
pub fn resolve_local_first(location: &OsStr, settings: &Settings) -> Result<PathBuf> {
    if location.as_bytes().starts_with(b"hdfs:/") { resolve(location, settings) } else { local_path(location) }
}

/// The local path that a plain path or a `file:` URI names. Other file systems are refused.
pub fn local_path(location: &OsStr) -> Result<PathBuf> {
    let bytes = location.as_bytes();
    let path = match bytes.strip_prefix(b"file://").or(bytes.strip_prefix(b"file:")) {
        Some(path) if path.starts_with(b"/") => path,
        _ => bytes,
    };
    if has_scheme(path) {
        return Err(Error::Invalid(format!("{} is not a local path", location.display())));
    }
    if path.is_empty() {
        return Err(Error::Invalid("an empty string is not a path".into()));
    }
    Ok(OsStr::from_bytes(path).into())
}

fn has_scheme(location: &[u8]) -> bool {
    let length = location.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    length > 0 && location[length..].starts_with(b"://")
}

#[cfg(all(test, feature = "hdfs"))]
mod tests {
    use super::*;

    #[test]
    fn a_path_without_a_scheme_is_on_the_default_file_system() {
        let mut cluster = Settings::default();
        cluster.set("fs.default.name", "hdfs://nn:9000/").unwrap();
        cluster.set(mapmill_rpc::USER_PROPERTY, "ann").unwrap();
        for (given, resolved) in [
            ("in/./a//", "hdfs://nn:9000/user/ann/in/a"),
            ("../bob", "hdfs://nn:9000/user/bob"),
            ("hdfs:///a", "hdfs://nn:9000/a"),
            ("hdfs:/a", "hdfs://nn:9000/a"),
            ("hdfs://other", "hdfs://other/"),
            ("file:///a", "/a"),
        ] {
            assert_eq!(resolve(given.as_ref(), &cluster).unwrap().as_os_str(), resolved);
        }
        assert_eq!(resolve("in".as_ref(), &Settings::default()).unwrap().as_os_str(), "in");
        assert!(
            resolve("hdfs:///a".as_ref(), &Settings::default()).is_err()
                && resolve("s3a://b/a".as_ref(), &cluster).is_err()
        );
    }
}
