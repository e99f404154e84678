//! Each version of a program is uploaded once for a user, and nodes keep their copy from job to job.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mapmill_job::{IoContext, JobId, Result, Settings, properties};
use mapmill_storage::{FileSystem, Files};
use sha2::{Digest, Sha256};

use super::staging::StagingArea;

const CACHE: &str = "mapmill-programs";
const UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

/// The path on HDFS of the program to run, which is named for its contents. `files` sets the replicas of a new one.
pub(super) fn upload(files: &Files, area: &StagingArea, job_directory: &Path, settings: &Settings) -> Result<PathBuf> {
    let source =
        settings.optional(&properties::PROGRAM).map_or_else(mapmill_platform::running_program, |path| Ok(path.into()));
    let source = source.cannot(|| "find the running program".into())?;
    let bytes = std::fs::read(&source).at("ship", &source)?;
    let digest: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    let (cache, draft) = (area.path.join(CACHE), job_directory.join(&digest));
    let (path, hdfs) = (cache.join(&digest), files.hdfs(&cache).at("write in", &cache)?);
    if files.status(&path).at("read", &path)?.is_some() {
        // It fails where the NameNode keeps no access times.
        let _ = hdfs.set_access_time(&path, millis_ago(Duration::ZERO));
        return Ok(path);
    }
    let _ = remove_unused(files, area, &cache);
    let written = files.write(&draft, &bytes);
    match written.and_then(|()| files.create_directory(&cache)).and_then(|()| files.rename(&draft, &path)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(path),
        other => other.at("upload the program to", &path).map(|()| path),
    }
}

/// Only when the user has no other job, which might be an old one that still starts containers.
fn remove_unused(files: &Files, area: &StagingArea, cache: &Path) -> io::Result<()> {
    if files.list(&area.path)?.iter().filter_map(|entry| JobId::parse(entry.name.to_str()?)).count() == 1 {
        for (path, it) in files.list_attributes(cache)? {
            if it.access_time.max(it.modification_time) < millis_ago(UNUSED) {
                files.remove(&path);
            }
        }
    }
    Ok(())
}

fn millis_ago(age: Duration) -> u64 {
    mapmill_history::now().saturating_sub(age.as_millis() as u64)
}
