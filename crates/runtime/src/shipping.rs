//! Puts shipped files where tasks can open them by name, and decides where commands run.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use mapmill_job::{Commands, Dialect, Error, IoContext, JobSpec, Program, Result};
use mapmill_storage::{Scratch, is_temporary_link};
use mapmill_streaming::CommandLine;
use serde::{Deserialize, Serialize};

/// A job's staged files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shipment {
    /// Where commands run, or with `is_private`, what each task's own directory holds links to.
    #[serde(with = "mapmill_job::raw_path")]
    pub directory: PathBuf,
    pub is_private: bool,
    /// The real path of each file, by the name that tasks use.
    sources: BTreeMap<OsString, OsString>,
}

impl Shipment {
    pub fn stage(spec: &JobSpec, scratch: &mut Scratch, notices: &mut Vec<String>) -> Result<Self> {
        let directory = std::env::current_dir().cannot(|| "find the working directory".into())?;
        let mut shipment = Self { directory, is_private: false, sources: named_sources(spec)? };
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
        for (name, source) in &self.sources {
            copy_executable(source.as_ref(), &self.directory.join(name)).at("ship", source.as_ref())?;
        }
        let texts = [&commands.mapper, &commands.combiner, &commands.reducer].into_iter().flatten();
        for name in texts.flat_map(|text| CommandLine::relative_paths(text)).filter_map(|path| top_of(&path)) {
            // A link leaves a script beside its imports.
            if let Entry::Vacant(entry) = self.sources.entry(name.clone()) {
                symlink(entry.insert(here.join(&name).into()), self.directory.join(&name)).at("ship", name.as_ref())?;
                notices.push(format!("also shipping {}, which a command names", name.display()));
            }
        }
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.sources.get(OsStr::new(name)).map(PathBuf::from)
    }

    /// Makes a task's own directory.
    pub fn link_into(&self, directory: &Path) -> Result<()> {
        let link = |name| symlink(self.directory.join(name), directory.join(name));
        fs::create_dir(directory).and_then(|()| self.sources.keys().try_for_each(link)).at("create", directory)
    }
}

fn named_sources(spec: &JobSpec) -> Result<BTreeMap<OsString, OsString>> {
    let mut sources = BTreeMap::new();
    for file in &spec.files {
        let refusal =
            |why: &dyn std::fmt::Display| Error::Invalid(format!("cannot ship {}: {why}", file.source.display()));
        let source = file.source.canonicalize().map_err(|error| refusal(&error))?.into_os_string();
        let name = file.alias.as_ref().map(Path::new).or(file.source.file_name().map(Path::new));
        let name = name.filter(|name| name.file_name() == Some(name.as_os_str()));
        let name = name.ok_or_else(|| refusal(&"it needs a plain file name"))?;
        if sources.insert(name.into(), source.clone()).is_some_and(|other| other != source) {
            return Err(refusal(&format_args!("another shipped file is named {}", name.display())));
        }
    }
    Ok(sources)
}

/// The first component of a relative path that exists.
fn top_of(path: &str) -> Option<OsString> {
    let top = Path::new(path).components().find(|component| *component != Component::CurDir)?;
    Path::new(path).exists().then(|| top.as_os_str().to_owned())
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
