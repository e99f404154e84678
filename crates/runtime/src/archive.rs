//! Unpacks a shipped archive on this machine, as a NodeManager's `FSDownload` does on a cluster.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mapmill_job::Compression;

/// Text shrinks to about a fifth. Only an archive that was made to fill a disk comes near this.
const MOST_GROWTH: u64 = 200;
/// What even the smallest may unpack to.
const ALLOWANCE: u64 = 1 << 30;
/// What an entry costs besides its bytes, so that there cannot be any number of empty ones.
const ENTRY_BYTES: u64 = 4 << 10;

/// The ending of a name that says how the file is packed. Any other file is shipped as it is.
pub(crate) fn ending_of(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    [".zip", ".jar", ".tar.gz", ".tgz", ".tar"].into_iter().find(|ending| name.ends_with(ending))
}

/// Both libraries refuse or pass over an entry that would land outside `directory`.
pub(crate) fn unpack(archive: &Path, ending: &str, directory: &Path) -> io::Result<()> {
    check_size(archive, ending)?;
    fs::create_dir_all(directory)?;
    match ending {
        ".zip" | ".jar" => open_zip(archive)?.extract(directory)?,
        _ => open_tar(archive, ending)?.unpack(directory)?,
    }
    make_executable(directory)
}

/// Refuses an archive that would unpack to far more than its size, without writing any of it.
pub(crate) fn check_size(archive: &Path, ending: &str) -> io::Result<()> {
    let limit = ALLOWANCE.max(fs::metadata(archive)?.len().saturating_mul(MOST_GROWTH));
    let mut left = limit;
    let mut spend = |bytes: u64| {
        let too_large = || io::Error::other(format!("it unpacks to more than the limit of {} MiB", limit >> 20));
        left.checked_sub(bytes.saturating_add(ENTRY_BYTES)).map(|rest| left = rest).ok_or_else(too_large)
    };
    if !matches!(ending, ".zip" | ".jar") {
        return open_tar(archive, ending)?.entries()?.try_for_each(|entry| spend(entry?.size()));
    }
    let mut zip = open_zip(archive)?;
    (0..zip.len()).try_for_each(|index| {
        let entry = zip.by_index(index)?;
        let stated = entry.size();
        spend(stated)?;
        let is_honest = io::copy(&mut entry.take(stated + 1), &mut io::sink())? == stated;
        if is_honest { Ok(()) } else { Err(io::Error::other("an entry is not of the size that it states")) }
    })
}

fn open_zip(archive: &Path) -> io::Result<zip::ZipArchive<BufReader<File>>> {
    Ok(zip::ZipArchive::new(BufReader::new(File::open(archive)?))?)
}

fn open_tar(archive: &Path, ending: &str) -> io::Result<tar::Archive<impl Read>> {
    let codec = if ending == ".tar" { Compression::None } else { Compression::Gzip };
    mapmill_formats::decompress(BufReader::new(File::open(archive)?), codec).map(tar::Archive::new)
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
