//! Turns a job's input paths into the files to read, in input order.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mapmill_job::{Dialect, Error, FileVersion, IoContext, JobSpec, Result, properties};
use mapmill_storage::{
    FileKind, FileStatus, FileSystem, glob_each, has_wildcard, is_on_hdfs, is_temporary_link, resolve,
};

use crate::InputFormat;

/// One file of a job's input.
#[derive(Clone, Debug)]
pub struct InputFile {
    /// Where it is.
    pub path: PathBuf,
    /// What the user called it, where `path` is a copy.
    pub spooled_from: Option<String>,
    /// The file as it is at submission.
    pub version: FileVersion,
    /// The size of its blocks, if it is on HDFS.
    pub block_size: Option<u64>,
}

impl InputFile {
    /// What to call the file.
    pub fn name(&self) -> String {
        self.spooled_from.clone().unwrap_or_else(|| self.path.display().to_string())
    }
}

/// A job's input files, and what the user should hear about them.
#[derive(Default)]
pub struct Listing {
    /// The files, in input order.
    pub files: Vec<InputFile>,
    /// Remarks on files that were skipped or given twice.
    pub notices: Vec<String>,
}

/// Lists the input. Pipes are read to their end, into files whose paths start as `spool`.
pub fn list_inputs(files: &dyn FileSystem, paths: &[OsString], spec: &JobSpec, spool: &Path) -> Result<Listing> {
    let mut lister = Lister {
        files,
        spec,
        spool,
        found: Vec::new(),
        skipped: Vec::new(),
        dangling: Vec::new(),
        unmatched: Vec::new(),
        ancestors: Vec::new(),
    };
    for input in paths {
        if input == "-" && spec.dialect() == Dialect::Native {
            lister.spool(&mut io::stdin(), "standard input".into())?;
        } else {
            lister
                .add_argument(&resolve(input, &spec.settings)?)
                .map_err(|error| point_out_local(error, input, spec))?;
        }
    }
    let mut seen = HashSet::new();
    let repeated = lister.found.iter().filter(|file| !seen.insert(file.version.identity));
    let repeated: Vec<_> = repeated.map(|file| file.path.clone()).collect();
    let is_native = spec.dialect() == Dialect::Native;
    let notices = [
        ("skipped because the name starts with _ or a dot", lister.skipped, is_native),
        ("given more than once, and read each time", repeated, is_native),
        ("skipped because it is a link to nothing", lister.dangling, true),
        ("nothing matches this part of an input pattern", lister.unmatched, is_native),
    ];
    let notices = notices.iter().filter(|(_, paths, is_told)| *is_told && !paths.is_empty());
    let mut notices: Vec<_> = notices.map(|(remark, paths, _)| format!("{remark}: {}", some_of(paths))).collect();
    notices.extend((is_native && lister.found.is_empty()).then(|| "the input holds no files".into()));
    Ok(Listing { files: lister.found, notices })
}

/// On a cluster's client, a plain path is easily meant for the wrong file system.
fn point_out_local(error: Error, input: &OsStr, spec: &JobSpec) -> Error {
    let is_remote = resolve(input, &spec.settings).is_ok_and(|path| is_on_hdfs(&path));
    match (error, Path::new(input).canonicalize()) {
        (Error::Input(text), Ok(local)) if is_remote && text.starts_with("input path does not exist") => {
            Error::Input(format!("{text}; for the one on this machine, write file://{}", local.display()))
        }
        (error, _) => error,
    }
}

fn some_of(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 10;
    let names = paths.iter().take(SHOWN).map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    if paths.len() > SHOWN { format!("{names} and {} more", paths.len() - SHOWN) } else { names }
}

struct Lister<'a> {
    files: &'a dyn FileSystem,
    spec: &'a JobSpec,
    spool: &'a Path,
    found: Vec<InputFile>,
    skipped: Vec<PathBuf>,
    dangling: Vec<PathBuf>,
    /// Alternatives in braces that match nothing.
    unmatched: Vec<PathBuf>,
    /// The directories being listed, to catch a link that leads back to one.
    ancestors: Vec<(u64, u64)>,
}

impl Lister<'_> {
    fn add_argument(&mut self, path: &Path) -> Result<()> {
        let is_native = self.spec.dialect() == Dialect::Native;
        let is_pattern = has_wildcard(path.as_os_str());
        // A long pattern is no valid file name, which is no reason to refuse it.
        let exists = if is_pattern {
            is_native && matches!(self.files.status(path), Ok(Some(_)))
        } else {
            self.files.status(path).at("read", path)?.is_some()
        };
        let matches = match (exists, is_pattern) {
            (true, _) if is_native => return self.add(path, None, true),
            (true, _) => vec![(path.to_owned(), vec![path.to_owned()])],
            (false, true) => glob_each(self.files, path)?,
            (false, false) => return Err(Error::Input(format!("input path does not exist: {}", path.display()))),
        };
        let (mut skipped, mut wanted) = (BTreeSet::new(), BTreeSet::new());
        for (pattern, found) in matches {
            if is_native && pattern.iter().any(|name| name == "**") {
                let advice = "name a directory to read all below it, or write one * for each level";
                return Err(Error::Input(format!("** in {} would match only one level: {advice}", path.display())));
            }
            // Hadoop's `Globber` looks only at the last name. A shell hides what any wildcard finds.
            let is_skipped = |found: &Path| match is_native {
                true => found
                    .iter()
                    .zip(&pattern)
                    .any(|(name, asked)| is_hidden(name.as_ref()) && !is_hidden(asked.as_ref())),
                false => is_hidden(found),
            };
            self.unmatched.extend(found.is_empty().then(|| pattern.clone()));
            for found in found.into_iter().filter(|found| !(is_pattern && is_temporary_link(found))) {
                if is_skipped(&found) { &mut skipped } else { &mut wanted }.insert(found);
            }
        }
        if wanted.is_empty() {
            let remark = if skipped.is_empty() { "" } else { " (names that start with _ or a dot are skipped)" };
            return Err(Error::Input(format!("input pattern {} matches 0 files{remark}", path.display())));
        }
        skipped.difference(&wanted).for_each(|path| self.skip(path.clone()));
        wanted.iter().try_for_each(|path| self.add(path, None, exists))
    }

    fn skip(&mut self, path: PathBuf) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_bookkeeping = name == "_SUCCESS" || name.ends_with(".crc") || name.starts_with(".mapmill-");
        if !is_bookkeeping {
            self.skipped.push(path);
        }
    }

    fn add(&mut self, path: &Path, known: Option<FileStatus>, is_named: bool) -> Result<()> {
        let FileStatus { kind, version, block_size, .. } = known.map_or_else(|| self.status(path), Ok)?;
        match kind {
            FileKind::Directory => self.add_directory(path, version.identity),
            // Hadoop's `RawLocalFileSystem.listStatus` leaves them out.
            FileKind::DanglingLink if self.spec.dialect() == Dialect::Hadoop && !self.ancestors.is_empty() => {
                self.dangling.push(path.to_owned());
                Ok(())
            }
            FileKind::DanglingLink => Err(Error::Input(format!("input {} is a link to nothing", path.display()))),
            FileKind::File if is_on_hdfs(path) || self.has_true_size(path, version.bytes)? => {
                self.found.push(InputFile { path: path.to_owned(), spooled_from: None, version, block_size });
                Ok(())
            }
            // With no writer, it would block the job for ever.
            FileKind::Stream if !is_named => Err(Error::Input(format!(
                "input {} is a pipe, a socket or a device, which is read only if it is named",
                path.display()
            ))),
            FileKind::File | FileKind::Stream => {
                self.spool(&mut File::open(path).at("read", path)?, path.display().to_string())
            }
        }
    }

    fn add_directory(&mut self, path: &Path, identity: (u64, u64)) -> Result<()> {
        let settings = &self.spec.settings;
        let is_recursive = self.spec.dialect() == Dialect::Native || settings.get(&properties::RECURSIVE);
        if !is_recursive && !self.ancestors.is_empty() {
            // Hadoop's `SequenceFileInputFormat` takes a directory for a `MapFile`.
            let (format, data) = (InputFormat::of(settings)?, path.join("data"));
            if matches!(format, InputFormat::Sequence | InputFormat::SequenceAsText | InputFormat::SequenceAsBinary)
                && let Some(status) = self.files.status(&data).at("read", &data)?
            {
                return self.add(&data, Some(status), false);
            }
            if settings.get(&properties::IGNORE_SUBDIRECTORIES) {
                return Ok(());
            }
            let fix = properties::RECURSIVE.name();
            return Err(Error::Input(format!(
                "Not a file: {}; to read subdirectories, set {fix}=true",
                path.display()
            )));
        }
        if self.ancestors.contains(&identity) {
            return Err(Error::Input(format!("input {} is a link to a directory above it", path.display())));
        }
        self.ancestors.push(identity);
        for entry in self.files.list(path).at("list", path)? {
            let child = path.join(entry.name);
            if is_hidden(&child) {
                self.skip(child);
            } else if !is_temporary_link(&child) {
                self.add(&child, entry.status, false)?;
            }
        }
        self.ancestors.pop();
        Ok(())
    }

    fn spool(&mut self, stream: &mut impl io::Read, name: String) -> Result<()> {
        // The extension says whether the bytes are compressed, or a table with a header.
        let extension = Path::new(&name).extension().unwrap_or_default();
        let name_of_copy = format!("{}-{}", self.spool.file_name().unwrap_or_default().display(), self.found.len());
        let path = self.spool.with_file_name(name_of_copy).with_extension(extension);
        let copied = File::create_new(&path).and_then(|mut copy| io::copy(stream, &mut copy));
        copied.cannot(|| format!("copy {name} to scratch space at {}", path.display()))?;
        let version = self.status(&path)?.version;
        self.found.push(InputFile { path, spooled_from: Some(name), version, block_size: None });
        Ok(())
    }

    fn status(&self, path: &Path) -> Result<FileStatus> {
        self.files.status(path).and_then(|status| status.ok_or(io::ErrorKind::NotFound.into())).at("read", path)
    }

    /// Files in /proc claim to be empty, and those in /sys to fill a page.
    fn has_true_size(&self, path: &Path, bytes: u64) -> Result<bool> {
        let length = || self.files.open(path).and_then(|file| file.read_at(&mut [0; 4096], 0)).at("read", path);
        Ok(!matches!(bytes, 0 | 4096) || length()? as u64 == bytes)
    }
}

/// Hadoop's `FileInputFormat.hiddenFileFilter`.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_bytes(), [b'_' | b'.', ..]))
}
