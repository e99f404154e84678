//! Puts shipped files where tasks can open them by name, and decides where commands run.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use mapmill_job::{Commands, Dialect, Error, IoContext, JobSpec, Program, Result, ShippedFile};
use mapmill_storage::{Files, Scratch, copy_tree, is_on_hdfs, is_temporary_link, resolve, resolve_local_first};
use mapmill_streaming::CommandLine;
use serde::{Deserialize, Serialize};

use crate::archive;

const ARCHIVES: &str = "archives";

/// A job's staged files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Shipment {
    /// Where commands run, or with `is_private`, what each task's own directory holds links to.
    #[serde(with = "mapmill_job::raw_path")]
    pub directory: PathBuf,
    pub is_private: bool,
    /// The real path of each file, by the name that tasks use.
    sources: BTreeMap<OsString, OsString>,
}

impl Shipment {
    /// For a job that runs on this machine.
    pub fn stage(spec: &JobSpec, files: &Files, scratch: &mut Scratch, notices: &mut Vec<String>) -> Result<Self> {
        let directory = std::env::current_dir().cannot(|| "find the working directory".into())?;
        let mut shipment = Self { directory, is_private: false, sources: named_sources(spec)? };
        shipment.download(files, scratch.path())?;
        shipment.unpack_archives(spec, scratch.path())?;
        match &spec.program {
            Program::Commands(commands) if !shipment.sources.is_empty() => {
                let is_writable = rustix::fs::access(&shipment.directory, rustix::fs::Access::WRITE_OK).is_ok();
                let missing = shipment.missing_here();
                if commands.dialect == Dialect::Hadoop || (!missing.is_empty() && !is_writable) {
                    shipment.make_private(commands, scratch.path(), notices)?;
                } else if !missing.is_empty() {
                    scratch.link_temporarily(&shipment.directory, &missing)?;
                }
            }
            _ => {}
        }
        Ok(shipment)
    }

    /// For the client of a job on a cluster, where a Rust job's code is built too.
    pub fn for_client(spec: &JobSpec, files: &Files, scratch: &Path) -> Result<Self> {
        let mut shipment = Self { sources: named_sources(spec)?, ..Self::default() };
        if matches!(spec.program, Program::Rust { .. }) {
            shipment.download(files, scratch)?;
            shipment.unpack_archives(spec, scratch)?;
        }
        Ok(shipment)
    }

    /// Adds a file that a container will have at this relative path.
    pub fn add(&mut self, name: OsString, path: PathBuf) {
        self.sources.insert(name, path.into());
    }

    /// For a container whose working directory holds the files that were added.
    pub fn unpack(mut self, container: &Path, scratch: &Path) -> Result<Self> {
        self.sources.values_mut().for_each(|source| *source = container.join(&source).into());
        (self.directory, self.is_private) = (scratch.join("files"), true);
        self.link_into(&self.directory).map(|()| self)
    }

    fn download(&mut self, files: &Files, scratch: &Path) -> Result<()> {
        let downloads = scratch.join("downloads");
        for (name, source) in self.sources.iter_mut().filter(|(_, source)| is_on_hdfs(source.as_ref())) {
            let copy = downloads.join(name);
            fs::create_dir_all(&downloads)
                .and_then(|()| copy_tree(files, source.as_ref(), &copy))
                .at("ship", source.as_ref())?;
            *source = copy.into();
        }
        Ok(())
    }

    fn unpack_archives(&mut self, spec: &JobSpec, scratch: &Path) -> Result<()> {
        for (name, ending) in archives(spec) {
            let (source, directory) =
                (self.sources.get_mut(name).expect("it is shipped"), scratch.join(ARCHIVES).join(name));
            if directory != *source {
                archive::unpack(source.as_ref(), ending, &directory).at("unpack", source.as_ref())?;
                *source = directory.into();
            }
        }
        Ok(())
    }

    /// The files that are not in the working directory under their names, or are there only for another job's sake.
    fn missing_here(&self) -> Vec<(OsString, PathBuf)> {
        let is_here = |name: &OsStr, source: &OsStr| {
            let path = self.directory.join(name);
            !is_temporary_link(&path) && path.canonicalize().is_ok_and(|real| real == source)
        };
        let missing = self.sources.iter().filter(|(name, source)| !is_here(name, source));
        missing.map(|(name, source)| (name.clone(), source.into())).collect()
    }

    fn make_private(&mut self, commands: &Commands, scratch: &Path, notices: &mut Vec<String>) -> Result<()> {
        let here = std::mem::replace(&mut self.directory, scratch.join("files"));
        self.is_private = true;
        fs::create_dir(&self.directory).at("create", &self.directory)?;
        for (name, source) in &mut self.sources {
            let copy = self.directory.join(name);
            let is_own = Path::new(source).starts_with(scratch.join(ARCHIVES));
            if is_own { fs::rename(&source, &copy) } else { copy_executable(source.as_ref(), &copy) }
                .at("ship", source.as_ref())?;
            *source = copy.into();
        }
        for name in named_paths(commands).filter_map(|path| Some(path.iter().next()?.to_owned())) {
            // A link leaves a script beside its imports.
            if let Entry::Vacant(entry) = self.sources.entry(name.clone()) {
                symlink(entry.insert(here.join(&name).into()), self.directory.join(&name)).at("ship", name.as_ref())?;
                notices.push(also_shipping(name.as_ref()));
            }
        }
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.sources.get(OsStr::new(name)).map(PathBuf::from)
    }

    /// Makes a task's own directory.
    pub fn link_into(&self, directory: &Path) -> Result<()> {
        let link = |(name, source)| symlink(source, directory.join(name));
        fs::create_dir(directory).and_then(|()| self.sources.iter().try_for_each(link)).at("create", directory)
    }
}

/// Each file that a cluster's nodes need, by its path below a task's working directory.
pub(crate) fn sources_for_cluster(spec: &JobSpec, notices: &mut Vec<String>) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let named = named_sources(spec)?;
    let mut sources: BTreeMap<PathBuf, PathBuf> =
        named.iter().map(|(name, source)| (name.into(), source.into())).collect();
    if let Program::Commands(commands) = &spec.program {
        // A word can name a directory by chance, and one can be of any size.
        let is_missing =
            |path: &PathBuf| path.is_file() && path.iter().next().is_some_and(|top| !named.contains_key(top));
        for path in named_paths(commands).filter(is_missing) {
            if sources.insert(path.clone(), path.clone()).is_none() {
                notices.push(also_shipping(&path));
            }
        }
    }
    Ok(sources)
}

/// The name of each file that tasks find unpacked, and the ending that says how it is packed.
pub(crate) fn archives(spec: &JobSpec) -> impl Iterator<Item = (&OsStr, &'static str)> {
    let archives = spec.files.iter().filter(|file| file.is_archive);
    archives.filter_map(|file| Some((name_of(file)?, archive::ending_of(&file.source)?)))
}

fn name_of(file: &ShippedFile) -> Option<&OsStr> {
    let name = file.name()?;
    (Path::new(name).file_name() == Some(name)).then_some(name)
}

fn also_shipping(path: &Path) -> String {
    format!("also shipping {}, which a command names", path.display())
}

/// Each file that the job names, by what tasks call it. One that is local has no links in its path.
pub(crate) fn named_sources(spec: &JobSpec) -> Result<BTreeMap<OsString, OsString>> {
    let mut sources = BTreeMap::new();
    for file in &spec.files {
        let refusal =
            |why: &dyn std::fmt::Display| Error::Invalid(format!("cannot ship {}: {why}", file.source.display()));
        let source = if file.is_cached { resolve } else { resolve_local_first }(file.source.as_ref(), &spec.settings)?;
        let source = if is_on_hdfs(&source) { Ok(source) } else { source.canonicalize() };
        let source = if file.is_cached { source.at("ship", &file.source) } else { source.map_err(|it| refusal(&it)) };
        let source = source?.into_os_string();
        let name = name_of(file).ok_or_else(|| refusal(&"it needs a plain file name"))?;
        if sources.insert(name.into(), source.clone()).is_some_and(|other| other != source) {
            return Err(refusal(&format_args!("another shipped file is named {}", name.display())));
        }
    }
    Ok(sources)
}

/// The words of the commands that are paths of something below the working directory.
fn named_paths(commands: &Commands) -> impl Iterator<Item = PathBuf> {
    let texts = [&commands.mapper, &commands.combiner, &commands.reducer].into_iter().flatten();
    let plain = |word: String| Path::new(&word).components().filter(|it| *it != Component::CurDir).collect::<PathBuf>();
    texts.flat_map(|text| CommandLine::relative_paths(text)).map(plain).filter(|path| path.exists())
}

/// Hadoop makes shipped files executable, which must not happen to the user's own.
fn copy_executable(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).and_then(|_| fs::set_permissions(to, fs::Permissions::from_mode(0o500)));
    }
    if to.starts_with(from) {
        return Err(io::Error::other("it holds the scratch directory"));
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|it| copy_executable(&it.path(), &to.join(it.file_name()))))
}
