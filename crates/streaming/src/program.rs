//! Finds the file that a command's first word names, and works out how to execute it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use mapmill_job::Dialect;
use rustix::fs::{Access, access};

use crate::Environment;

/// The absolute path of a program.
pub(crate) fn find(name: &str, dialect: Dialect, directory: &Path, environment: &Environment) -> Option<PathBuf> {
    // Hadoop's `PipeMapRed` looks in the working directory first, and does not need the execute bit there.
    let is_hadoop = dialect == Dialect::Hadoop;
    let local = Some(directory.join(name)).filter(|path| path.is_file() && (is_hadoop || is_executable(path)));
    if name.contains('/') || (is_hadoop && local.is_some()) {
        return local;
    }
    let paths = environment.search_paths();
    let mut candidates = paths.iter().flat_map(std::env::split_paths).map(|entry| directory.join(entry).join(name));
    // A shell would not look here last, but a name such as `map.py` can mean nothing else.
    candidates.find(|path| is_executable(path) && path.is_file()).or(local.filter(|_| name.contains('.')))
}

fn is_executable(path: &Path) -> bool {
    access(path, Access::EXEC_OK).is_ok()
}

pub(crate) fn not_found(name: &str) -> String {
    let last = name.rsplit('.').next().unwrap_or_default();
    match name.matches('.').count() > 1 && !name.contains('/') && last.starts_with(|it: char| it.is_ascii_uppercase()) {
        true => crate::library::missing(name).to_string(),
        false => format!("cannot find the program `{name}` in the working directory or on PATH"),
    }
}

/// What a file starts with, and the rest of its `#!` line if it has one.
fn head_of(script: &Path) -> io::Result<(String, Option<String>)> {
    let mut head = Vec::new();
    File::open(script)?.take(256).read_to_end(&mut head)?;
    let head = String::from_utf8_lossy(&head).into_owned();
    let line = head.strip_prefix("#!").map(|rest| rest.split('\n').next().unwrap_or_default().to_owned());
    Ok((head, line))
}

/// Why a script cannot start, if its first line shows that. `exists` says whether there is a program of some name.
pub(crate) fn flaw(script: &Path, exists: impl Fn(&str) -> bool) -> Option<String> {
    let (head, line) = head_of(script).ok()?;
    if head.starts_with("\u{feff}#!") {
        return Some("it was saved with a byte order mark, which spoils its #! line".into());
    }
    let line = line?;
    if line.ends_with('\r') {
        return Some("it was saved with Windows line ends, which spoil its #! line".into());
    }
    let mut words = line.split_whitespace();
    let interpreter = words.next()?;
    let through_env =
        words.next().filter(|word| interpreter.ends_with("/env") && !word.starts_with('-') && !word.contains('='));
    let missing = [interpreter].into_iter().chain(through_env).find(|name| !exists(name))?;
    Some(format!("its interpreter, {missing}, does not exist"))
}

/// The interpreter, with its argument, for a script that the kernel refused with `error`.
///
/// Hadoop runs a script that lacks the execute bit, and both Java and shells give one with no `#!` line to `sh`.
pub(crate) fn interpreter(script: &Path, error: io::Error) -> io::Result<Vec<String>> {
    let (head, line) = head_of(script)?;
    match (line, error.raw_os_error()) {
        (Some(line), Some(libc::EACCES)) => {
            Ok(line.trim().splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect())
        }
        (None, Some(libc::EACCES | libc::ENOEXEC)) if !head.contains('\0') => Ok(vec!["/bin/sh".into()]),
        _ => Err(error),
    }
}
