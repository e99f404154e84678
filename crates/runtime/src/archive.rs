//! Unpacks a shipped archive on this machine, as a NodeManager's `FSDownload` does on a cluster.

use std::fs;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mapmill_job::Compression;
use mapmill_storage::{FileReader, FileSystem, Local};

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
    check_size(&Local, archive, ending)?;
    fs::create_dir_all(directory)?;
    match open(&Local, archive, ending)? {
        Archive::Zip(mut zip) => zip.extract(directory)?,
        Archive::Tar(mut tar) => tar.unpack(directory)?,
    }
    make_executable(directory)
}

/// Refuses an archive that would unpack to far more than its size, without writing any of it.
pub(crate) fn check_size(files: &dyn FileSystem, archive: &Path, ending: &str) -> io::Result<()> {
    let limit = ALLOWANCE.max(files.open(archive)?.version()?.bytes.saturating_mul(MOST_GROWTH));
    let mut left = limit;
    let mut spend = |bytes: u64| {
        let too_large = || io::Error::other(format!("it unpacks to more than the limit of {} MiB", limit >> 20));
        left.checked_sub(bytes.saturating_add(ENTRY_BYTES)).map(|rest| left = rest).ok_or_else(too_large)
    };
    let mut zip = match open(files, archive, ending)? {
        Archive::Zip(zip) => zip,
        Archive::Tar(mut tar) => return tar.entries()?.try_for_each(|entry| spend(entry?.size())),
    };
    (0..zip.len()).try_for_each(|index| {
        let entry = zip.by_index(index)?;
        let stated = entry.size();
        spend(stated)?;
        let is_honest = io::copy(&mut entry.take(stated + 1), &mut io::sink())? == stated;
        if is_honest { Ok(()) } else { Err(io::Error::other("an entry is not of the size that it states")) }
    })
}

enum Archive {
    Zip(zip::ZipArchive<BufReader<FileReader>>),
    Tar(tar::Archive<Box<dyn Read>>),
}

fn open(files: &dyn FileSystem, archive: &Path, ending: &str) -> io::Result<Archive> {
    let file = BufReader::new(FileReader::open(files, archive)?);
    let codec = match ending {
        ".zip" | ".jar" => return Ok(Archive::Zip(zip::ZipArchive::new(file)?)),
        ".tar" => Compression::None,
        _ => Compression::Gzip,
    };
    Ok(Archive::Tar(tar::Archive::new(Box::new(mapmill_formats::decompress(file, codec)?))))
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
