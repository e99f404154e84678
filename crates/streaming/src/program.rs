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
    let search_path = environment.get("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let mut candidates = std::env::split_paths(&search_path).map(|entry| directory.join(entry).join(name));
    // A shell would not look here last, but a name such as `map.py` can mean nothing else.
    candidates.find(|path| is_executable(path) && path.is_file()).or(local.filter(|_| name.contains('.')))
}

fn is_executable(path: &Path) -> bool {
    access(path, Access::EXEC_OK).is_ok()
}

pub(crate) fn not_found(name: &str) -> String {
    let is_class = name.starts_with("org.apache.hadoop.") || name.eq_ignore_ascii_case("aggregate");
    match is_class {
        true => format!("{name} is a Java class, which mapmill does not have"),
        false => format!("cannot find the program `{name}` in the working directory or on PATH"),
    }
}

/// The interpreter, with its argument, for a script that the kernel refused with `error`.
///
/// Hadoop runs a script that lacks the execute bit, and both Java and shells give one with no `#!` line to `sh`.
pub(crate) fn interpreter(script: &Path, error: io::Error) -> io::Result<Vec<String>> {
    let mut head = Vec::new();
    File::open(script)?.take(256).read_to_end(&mut head)?;
    let head = String::from_utf8_lossy(&head);
    let line = head.strip_prefix("#!").map(|rest| rest.split('\n').next().unwrap_or_default());
    match (line, error.raw_os_error()) {
        (Some(line), _) if line.ends_with('\r') => {
            Err(io::Error::other("it was saved with Windows line ends, which spoil its #! line"))
        }
        (Some(line), Some(libc::ENOENT)) => Err(io::Error::other(format!("its interpreter, {line}, does not exist"))),
        (Some(line), Some(libc::EACCES)) => {
            Ok(line.trim().splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect())
        }
        (None, Some(libc::EACCES | libc::ENOEXEC)) if !head.contains('\0') => Ok(vec!["/bin/sh".into()]),
        _ => Err(error),
    }
}
