//! Puts shipped files where a cluster's nodes can copy them from.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use mapmill_job::{IoContext, JobSpec, Result};
use mapmill_storage::{FileKind, FileReader, FileStatus, FileSystem, Files, NewFile, copy_tree, split_uri};
use mapmill_yarn::RemoteFile;
use tar::{Builder, EntryType, Header};

use super::staging::remote_file;
use crate::shipping::{Shipment, archives, sources_for_cluster};

/// The directory of bundled files in a container. Their own names must not reach its launch script.
const BUNDLE: &str = "files";

/// Gives the shipment as a container will have it, and adds what its node must copy to `remote_files`.
pub(super) fn upload_shipped_files(
    spec: &JobSpec,
    files: &Files,
    directory: &Path,
    remote_files: &mut Vec<RemoteFile>,
    notices: &mut Vec<String>,
) -> Result<Shipment> {
    let is_plain = |path: &str| path.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it));
    let (mut shipment, mut bundled) = (Shipment::default(), Vec::new());
    let archives: BTreeMap<_, _> = archives(spec).collect();
    for (name, source) in sources_for_cluster(spec, notices)? {
        let status = status_of(files, &source)?;
        // `FSDownload` would keep a directory for as long as its own time is unchanged, and add a `.crc` for each file.
        let is_in_place = status.kind == FileKind::File && split_uri(&source).is_some_and(|(_, path)| is_plain(path));
        let ending = archives.get(name.as_os_str());
        if is_in_place || ending.is_some() {
            // A node unpacks an archive by the ending of its name on HDFS.
            let copy = format!("file-{}{}", remote_files.len(), ending.unwrap_or(&""));
            let remote = if is_in_place { source.clone() } else { directory.join(&copy) };
            if let Some(ending) = ending {
                crate::archive::check_size(files, &source, ending).at("ship", &source)?;
            }
            if !is_in_place {
                copy_tree(files, &source, &remote).at("ship", &source)?;
            }
            remote_files
                .push(RemoteFile { is_archive: ending.is_some(), ..remote_file(files, &remote, &copy, is_in_place)? });
            shipment.add(name.into(), copy.into());
        } else {
            let top = name.iter().next().expect("a name is not empty");
            shipment.add(top.into(), Path::new(BUNDLE).join(top));
            bundled.push((name, source, status));
        }
    }
    if !bundled.is_empty() {
        let path = directory.join(BUNDLE).with_extension("tar");
        write_bundle(files, &bundled, &path)?;
        remote_files.push(RemoteFile { is_archive: true, ..remote_file(files, &path, BUNDLE, false)? });
    }
    Ok(shipment)
}

/// A tar file can hold names that HDFS refuses.
fn write_bundle(files: &Files, sources: &[(PathBuf, PathBuf, FileStatus)], path: &Path) -> Result<()> {
    let upload = Upload(files.create(path, false).at("create", path)?);
    let mut tar = Builder::new(BufWriter::with_capacity(256 << 10, upload));
    sources.iter().try_for_each(|(name, source, status)| append_tree(files, &mut tar, name, source, status))?;
    tar.into_inner().and_then(|buffer| buffer.into_inner()?.0.close()).at("write", path)
}

fn status_of(files: &Files, source: &Path) -> Result<FileStatus> {
    files.status(source).and_then(|it| it.ok_or(ErrorKind::NotFound.into())).at("ship", source)
}

/// Links are followed.
fn append_tree(
    files: &Files,
    tar: &mut Builder<impl Write>,
    name: &Path,
    source: &Path,
    status: &FileStatus,
) -> Result<()> {
    let mut header = Header::new_gnu();
    header.set_mode(0o700);
    header.set_mtime(status.version.modified.0.max(0) as u64);
    if status.kind == FileKind::Directory {
        header.set_entry_type(EntryType::Directory);
        header.set_size(0);
        let entries = tar.append_data(&mut header, name, io::empty()).and_then(|()| files.list(source));
        return entries.at("ship", source)?.into_iter().try_for_each(|entry| {
            let source = source.join(&entry.name);
            let status = entry.status.map_or_else(|| status_of(files, &source), Ok)?;
            append_tree(files, tar, &name.join(&entry.name), &source, &status)
        });
    }
    header.set_size(status.version.bytes);
    let appended = match status.kind {
        FileKind::Stream => Err(io::Error::other("it is a pipe, a socket or a device")),
        _ => FileReader::open(files, source).and_then(|file| {
            let mut stated = file.take(status.version.bytes);
            tar.append_data(&mut header, name, &mut stated)?;
            let is_whole = stated.limit() == 0 && stated.into_inner().read(&mut [0])? == 0;
            if is_whole { Ok(()) } else { Err(io::Error::other("its size changed while it was read")) }
        }),
    };
    appended.at("ship", source)
}

struct Upload(Box<dyn NewFile>);

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
