//! `mapmill fs`: the everyday part of Hadoop's `FsShell`, with its output, messages and exit codes.

mod change;
mod copy;
mod show;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use mapmill_job::{Settings, Site, properties};
use mapmill_storage::{Attributes, FileSystem, Files, glob, has_wildcard, resolve, resolve_local_first};

use crate::options::parse_assignment;
use crate::say;

const USAGE_ERROR: u8 = 255;

type Action = fn(&mut Shell, &[String]) -> Result<()>;

/// A command's names, flags, operands, least number of those, and code.
type Command = (&'static [&'static str], &'static [&'static str], &'static str, usize, Action);

const COMMANDS: [Command; 21] = [
    (&["ls", "lsr"], &["R", "d", "h", "C", "t", "S", "r"], "[PATH...]", 0, show::list),
    (&["stat"], &[], "[FORMAT] PATH...", 1, show::stat),
    (&["du"], &["s", "h"], "[PATH...]", 0, show::disk_usage),
    (&["count"], &["h"], "PATH...", 1, show::count),
    (&["test"], &["e", "d", "f", "s", "z"], "PATH", 1, show::test),
    (&["cat"], &["ignoreCrc"], "PATH...", 1, copy::cat),
    (&["text"], &["ignoreCrc"], "PATH...", 1, copy::text),
    (&["head", "tail"], &[], "PATH", 1, copy::end_of_file),
    (&["put", "copyFromLocal"], &["f", "d"], "LOCAL... PATH", 1, copy::put),
    (&["get", "copyToLocal"], &["f", "ignoreCrc"], "PATH... LOCAL", 1, copy::get),
    (&["getmerge"], &["nl", "skip-empty-file"], "PATH... LOCAL", 2, copy::merge),
    (&["cp"], &["f", "d"], "PATH... PATH", 2, copy::copy),
    (&["mv"], &[], "PATH... PATH", 2, change::rename),
    (&["rm", "rmr"], &["r", "R", "f", "skipTrash"], "PATH...", 1, change::remove),
    (&["rmdir"], &[], "PATH...", 1, change::remove_directory),
    (&["mkdir"], &["p"], "PATH...", 1, change::make_directory),
    (&["touchz"], &[], "PATH...", 1, change::touch),
    (&["chmod"], &["R"], "MODE PATH...", 2, change::set_mode),
    (&["chown"], &["R"], "OWNER[:GROUP] PATH...", 2, change::set_owner),
    (&["chgrp"], &["R"], "GROUP PATH...", 2, change::set_owner),
    (&["help"], &[], "", 0, |_, _| Ok(writeln!(io::stdout(), "{}", usage())?)),
];

pub fn usage() -> String {
    let line = |(names, flags, operands, ..): &Command| {
        let flags: String = flags.iter().map(|flag| format!(" [-{flag}]")).collect();
        format!("\n  -{}{flags} {operands}", names.join(", -"))
    };
    "Usage: mapmill fs [-D NAME=VALUE] [-fs URI] [-conf FILE] COMMAND\n".to_owned()
        + &COMMANDS.iter().map(line).collect::<String>()
}

/// A path, with the name that the user would give it.
#[derive(Clone)]
struct Item {
    shown: String,
    path: PathBuf,
    attributes: Attributes,
}

struct Shell {
    /// The command, as it was given.
    name: String,
    flags: Vec<String>,
    settings: Settings,
    files: Files,
    has_failed: bool,
}

pub fn execute(arguments: Vec<OsString>) -> ExitCode {
    let (mut shell, action, operands) = match parse(arguments) {
        Ok(parsed) => parsed,
        Err(error) => {
            say(format_args!("{error:#}\n{}", usage()));
            return USAGE_ERROR.into();
        }
    };
    let result = action(&mut shell, &operands);
    shell.note(result);
    u8::from(shell.has_failed).into()
}

fn parse(arguments: Vec<OsString>) -> Result<(Shell, Action, Vec<String>)> {
    let text = |argument: OsString| argument.into_string().map_err(|it| anyhow!("{} is not UTF-8", it.display()));
    let mut arguments = arguments.into_iter().map(text).collect::<Result<Vec<_>>>()?.into_iter().peekable();
    let (mut settings, mut site) = (Settings::default(), Site::from_environment()?);
    let name = loop {
        let argument = arguments.next().context("no command was given")?;
        let mut value = || arguments.next().with_context(|| format!("{argument} needs a value"));
        let mut assign = |text: &str| {
            Ok::<_, anyhow::Error>(
                parse_assignment(text).map(|(it, value)| settings.set(&it, &value)).map_err(anyhow::Error::msg)??,
            )
        };
        match argument.trim_start_matches('-') {
            "D" => assign(&value()?)?,
            "fs" => assign(&format!("{}={}", properties::DEFAULT_FILE_SYSTEM.name(), value()?))?,
            "conf" => site.add_file(value()?.as_ref())?,
            name if name.starts_with('D') => assign(&name[1..])?,
            name => break name.to_owned(),
        }
    };
    let (_, known, _, least, action) =
        COMMANDS.iter().find(|it| it.0.contains(&&*name)).with_context(|| format!("-{name}: Unknown command"))?;
    let mut flags = Vec::new();
    while let Some(flag) = arguments.next_if(|next| next.starts_with('-') && next != "-").filter(|flag| flag != "--") {
        anyhow::ensure!(known.contains(&&flag[1..]), "-{name}: Illegal option {flag}");
        flags.push(flag[1..].to_owned());
    }
    let operands: Vec<_> = arguments.collect();
    anyhow::ensure!(
        operands.len() >= *least,
        "-{name}: Not enough arguments: expected {least} but got {}",
        operands.len()
    );
    settings.resolve(&site)?;
    Ok((Shell { name, flags, files: Files::new(&settings), settings, has_failed: false }, *action, operands))
}

impl Shell {
    fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// Reports a failure, after which the command goes on with its other operands.
    fn note(&mut self, result: Result<()>) {
        let Err(error) = result else { return };
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            std::process::exit(1);
        }
        say(format_args!("{}: {error:#}", self.name));
        self.has_failed = true;
    }

    fn resolve(&self, given: &str, is_local: bool) -> Result<PathBuf> {
        let path = if is_local { resolve_local_first } else { resolve }(given.as_ref(), &self.settings)?;
        // Hadoop's `Path` drops a slash at the end, with which a link would stand for its target.
        Ok(if mapmill_storage::is_on_hdfs(&path) { path } else { path.components().collect() })
    }

    fn look_up(&self, shown: &str, path: &Path) -> Result<Option<Item>> {
        let shown = if shown.trim_end_matches('/').ends_with(':') || shown == "/" {
            shown
        } else {
            shown.trim_end_matches('/')
        };
        Ok(self.files.attributes(path).about(shown)?.map(|attributes| Item {
            shown: shown.into(),
            path: path.into(),
            attributes,
        }))
    }

    /// What an operand names or matches, which may be nothing.
    fn matches(&self, given: &str, is_local: bool) -> Result<Vec<Item>> {
        let path = self.resolve(given, is_local)?;
        let Some(wildcard) = given.find(|it: char| has_wildcard(it.to_string().as_ref())) else {
            return Ok(self.look_up(given, &path)?.into_iter().collect());
        };
        // A long pattern is no valid file name, which is no reason to refuse it.
        if let Ok(Some(item)) = self.look_up(given, &path) {
            return Ok(vec![item]);
        }
        let fixed = &given[..given[..wildcard].rfind('/').map_or(0, |slash| slash + 1)];
        let base = self.resolve(if fixed.is_empty() { "." } else { fixed }, is_local)?;
        let found = glob(&self.files, &path)?.into_iter().filter_map(|path| {
            self.look_up(&format!("{fixed}{}", path.strip_prefix(&base).unwrap_or(&path).display()), &path).transpose()
        });
        found.collect()
    }

    /// All that the operands name. One that names nothing is reported.
    fn expand(&mut self, operands: &[String], is_local: bool) -> Vec<Item> {
        let mut items = Vec::new();
        for given in operands {
            match self.matches(given, is_local) {
                Ok(found) if found.is_empty() => self.note(Err(anyhow!("`{given}': No such file or directory"))),
                Ok(found) => items.extend(found),
                Err(error) => self.note(Err(error)),
            }
        }
        items
    }

    fn for_each(&mut self, operands: &[String], mut act: impl FnMut(&Self, &Item) -> Result<()>) -> Result<()> {
        for item in self.expand(operands, false) {
            let result = act(self, &item);
            self.note(result);
        }
        Ok(())
    }

    /// Hadoop's `LocalFileSystem` hides its checksum files.
    fn children(&self, parent: &Item) -> Result<Vec<Item>> {
        let entries = self.files.list_attributes(&parent.path).about(&parent.shown)?.into_iter();
        let child = |(path, attributes): (PathBuf, _)| {
            let name = path.file_name()?.to_string_lossy().into_owned();
            let is_checksum = name.starts_with('.') && name.ends_with(".crc") && !mapmill_storage::is_on_hdfs(&path);
            let shown =
                if parent.shown == "." { name } else { Path::new(&parent.shown).join(name).display().to_string() };
            (!is_checksum).then_some(Item { shown, path, attributes })
        };
        Ok(entries.filter_map(child).collect())
    }

    /// Visits an item and all below it, without following links there.
    fn walk(&self, item: &Item, visit: &mut dyn FnMut(&Item) -> Result<()>) -> Result<()> {
        visit(item)?;
        let children = if item.attributes.isdir { self.children(item)? } else { Vec::new() };
        children.iter().try_for_each(|child| if self.is_link(child) { Ok(()) } else { self.walk(child, visit) })
    }

    fn is_link(&self, item: &Item) -> bool {
        !mapmill_storage::is_on_hdfs(&item.path)
            && self.files.status(&item.path).ok().flatten().is_some_and(|it| it.is_link)
    }
}

/// Words an error as Hadoop's `PathIOException` does.
trait About<T> {
    fn about(self, shown: &str) -> Result<T>;
}

impl<T> About<T> for io::Result<T> {
    fn about(self, shown: &str) -> Result<T> {
        self.map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => error.into(),
            ErrorKind::AlreadyExists => anyhow!("`{shown}': File exists"),
            _ => anyhow!("`{shown}': {}", error.to_string().split(" (os error").next().unwrap_or_default()),
        })
    }
}
