//! Unpacks a shipped archive on this machine, as a NodeManager's `FSDownload` does on a cluster.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mapmill_job::Compression;

/// The ending of a name that says how the file is packed. Any other file is shipped as it is.
pub(crate) fn ending_of(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    [".zip", ".jar", ".tar.gz", ".tgz", ".tar"].into_iter().find(|ending| name.ends_with(ending))
}

/// Both libraries refuse or pass over an entry that would land outside `directory`.
pub(crate) fn unpack(archive: &Path, ending: &str, directory: &Path) -> io::Result<()> {
    let file = BufReader::new(File::open(archive)?);
    fs::create_dir_all(directory)?;
    match ending {
        ".zip" | ".jar" => zip::ZipArchive::new(file)?.extract(directory)?,
        ".tar" => tar::Archive::new(file).unpack(directory)?,
        _ => tar::Archive::new(mapmill_formats::decompress(file, Compression::Gzip)?).unpack(directory)?,
    }
    make_executable(directory)
}

fn make_executable(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if !kind.is_symlink() {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        }
        if kind.is_dir() {
            make_executable(&path)?;
        }
    }
    Ok(())
}
