//! Puts shipped files where tasks can open them by name, and decides where commands run.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsString;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use mapmill_job::{Dialect, Error, IoContext, JobSpec, Program, Result};
use mapmill_storage::{FileSystem, Local};
use mapmill_streaming::CommandLine;
use serde::{Deserialize, Serialize};

/// A job's staged files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shipment {
    /// Where commands run, or with `is_private`, what each task's own directory holds links to.
    #[serde(with = "mapmill_job::raw_path")]
    pub directory: PathBuf,
    pub is_private: bool,
    /// Sorted.
    names: Vec<OsString>,
    /// The user's directory, where `directory` stands in for it with a link to each of its entries.
    mirrored: Option<OsString>,
}

impl Shipment {
    pub fn stage(spec: &JobSpec, scratch: &Path, notices: &mut Vec<String>) -> Result<Self> {
        let here = std::env::current_dir().cannot(|| "find the working directory".into())?;
        let mut sources = named_sources(spec)?;
        let is_private = spec.dialect() == Dialect::Hadoop && !sources.is_empty();
        let is_here =
            |(name, source): (&OsString, &PathBuf)| here.join(name).canonicalize().is_ok_and(|it| it == *source);
        if !is_private && sources.iter().all(is_here) {
            return Ok(Self { directory: here, is_private, mirrored: None, names: sources.into_keys().collect() });
        }

        let directory = scratch.join("files");
        fs::create_dir(&directory).at("create", &directory)?;
        for (name, source) in &sources {
            // Hadoop makes shipped files executable, which must not happen to the user's own.
            let staged = if is_private {
                |from: &Path, to: &Path| copy_tree(from, to, Some(0o500))
            } else {
                |from: &Path, to: &Path| symlink(from, to)
            };
            staged(source, &directory.join(name)).at("ship", source)?;
        }
        // Links leave scripts beside their imports.
        let neighbours = match &spec.program {
            Program::Commands(commands) if is_private => {
                let commands = [&commands.mapper, &commands.combiner, &commands.reducer].into_iter().flatten();
                commands.flat_map(|text| CommandLine::relative_paths(text)).filter_map(|it| top_of(&it)).collect()
            }
            Program::Commands(_) => Local.list(&here).at("list", &here)?,
            Program::Rust { .. } => Vec::new(),
        };
        for name in neighbours {
            if let Entry::Vacant(entry) = sources.entry(name.clone()) {
                symlink(entry.insert(here.join(&name)), directory.join(&name)).at("ship", name.as_ref())?;
                notices.extend(is_private.then(|| format!("also shipping {}, which a command names", name.display())));
            }
        }
        Ok(Self {
            directory,
            is_private,
            mirrored: (!is_private).then(|| here.into()),
            names: sources.into_keys().collect(),
        })
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.names.binary_search(&name.into()).is_ok().then(|| self.directory.join(name))
    }

    /// Moves what commands made in a stand-in for the user's directory to the real one.
    pub fn bring_back_new_files(&self) -> Result<()> {
        let Some(here) = &self.mirrored else { return Ok(()) };
        for name in Local.list(&self.directory).at("list", &self.directory)? {
            let (made, home) = (self.directory.join(&name), Path::new(here).join(&name));
            if !(made.is_symlink() && self.names.binary_search(&name).is_ok()) {
                fs::rename(&made, &home)
                    .or_else(|_| copy_tree(&made, &home, None))
                    .at("keep a command's file as", &home)?;
            }
        }
        Ok(())
    }

    /// Makes a task's own directory.
    pub fn link_into(&self, directory: &Path) -> Result<()> {
        let link = |name| symlink(self.directory.join(name), directory.join(name));
        fs::create_dir(directory).and_then(|()| self.names.iter().try_for_each(link)).at("create", directory)
    }
}

/// The real path of each shipped file, by the name that tasks use.
fn named_sources(spec: &JobSpec) -> Result<BTreeMap<OsString, PathBuf>> {
    let mut sources = BTreeMap::new();
    for file in &spec.files {
        let source = file.source.canonicalize().at("ship", &file.source)?;
        let name = file.alias.as_ref().map(Path::new).or(file.source.file_name().map(Path::new));
        let Some(name) = name.filter(|name| name.file_name() == Some(name.as_os_str())) else {
            return Err(Error::Invalid(format!("{} must be shipped under a plain file name", file.source.display())));
        };
        if sources.insert(name.into(), source.clone()).is_some_and(|other| other != source) {
            return Err(Error::Invalid(format!("two shipped files are both named {}", name.display())));
        }
    }
    Ok(sources)
}

/// The first component of a relative path that exists.
fn top_of(path: &str) -> Option<OsString> {
    let top = Path::new(path).components().find(|component| *component != Component::CurDir)?;
    Path::new(path).exists().then(|| top.as_os_str().to_owned())
}

/// Files get `mode`, or keep their own.
fn copy_tree(from: &Path, to: &Path, mode: Option<u32>) -> io::Result<()> {
    if !from.is_dir() {
        fs::copy(from, to)?;
        return mode.map_or(Ok(()), |mode| fs::set_permissions(to, fs::Permissions::from_mode(mode)));
    }
    if to.starts_with(from) {
        return Err(io::Error::other("it holds the scratch directory"));
    }
    fs::create_dir(to)?;
    Local.list(from)?.iter().try_for_each(|name| copy_tree(&from.join(name), &to.join(name), mode))
}
