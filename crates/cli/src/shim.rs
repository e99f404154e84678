//! `mapmill shim`: stand-ins for Hadoop's own commands, for tools that call those by name.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use mapmill_job::HADOOP_VERSION;

use crate::{job, say};

const NAMES: [&str; 4] = ["hadoop", "hdfs", "mapred", "yarn"];
const HEAD: &str = "#!/bin/sh\n# Written by `mapmill shim`.\n";
/// Where mrjob and others look for the jar, whose contents nothing reads.
const JAR: &str = "share/hadoop/tools/lib/hadoop-streaming.jar";

pub fn write(directory: &Path) -> Result<()> {
    let directory = &std::path::absolute(directory)?;
    let program = std::env::current_exe().context("cannot find the running program")?;
    let quoted = program.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect::<Vec<_>>().join(&b"'\\''"[..]);
    let script =
        |name: &str| [HEAD.as_bytes(), b"exec '", &quoted, format!("' as {name} \"$@\"\n").as_bytes()].concat();
    let scripts = NAMES.map(|name| (directory.join("bin").join(name), script(name), 0o755));
    let files: Vec<_> = scripts.into_iter().chain([(directory.join(JAR), HEAD.into(), 0o644)]).collect();
    for (path, ..) in &files {
        let is_ours =
            path.symlink_metadata().is_err() || fs::read(path).is_ok_and(|it| it.starts_with(HEAD.as_bytes()));
        ensure!(is_ours, "will not replace {}, which is not a shim", path.display());
    }
    for (path, bytes, mode) in files {
        let written =
            fs::create_dir_all(path.parent().expect("it is in a directory")).and_then(|()| fs::write(&path, bytes));
        let written = written.and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(mode)));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    say(format_args!(
        "Put {} first on PATH. The streaming jar is {}.",
        directory.join("bin").display(),
        directory.join(JAR).display()
    ));
    Ok(())
}

/// Does what Hadoop's command of this name would.
pub fn act_as(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let words: Vec<_> = arguments.iter().map(|it| it.to_str().unwrap_or_default()).collect();
    let after = |count: usize| arguments[count..].to_vec();
    match (name, &words[..]) {
        (_, ["--config", _, ..]) => {
            let mut again = std::process::Command::new(std::env::current_exe()?);
            again.env("HADOOP_CONF_DIR", &arguments[1]).args(["as", name]).args(after(2));
            Err(std::os::unix::process::CommandExt::exec(&mut again).into())
        }
        (_, ["version"]) => {
            println!("Hadoop {HADOOP_VERSION}\nThis is mapmill {}", env!("CARGO_PKG_VERSION"));
            Ok(ExitCode::SUCCESS)
        }
        ("hadoop", ["fs" | "dfs", ..]) | ("hdfs", ["dfs", ..]) => Ok(crate::fs::execute(after(1))),
        ("mapred", ["streaming", ..]) => Ok(crate::streaming::execute(after(1))),
        ("hadoop" | "yarn", ["jar", jar, rest @ ..]) => {
            let is_streaming = jar.rsplit('/').next().is_some_and(|name| name.contains("streaming"));
            let has_its_options = rest.first().is_some_and(|first| first.starts_with('-')) && rest.contains(&"-mapper");
            ensure!(
                is_streaming || has_its_options,
                "cannot run {jar}: mapmill runs no Java, only what Hadoop's streaming jar does"
            );
            Ok(crate::streaming::execute(after(2)))
        }
        ("hadoop" | "mapred", ["job", "-kill", id]) | ("yarn", ["application" | "app", "-kill", id]) => {
            job::Job::Kill { id: id.to_string(), json: false }.execute().map(|()| ExitCode::SUCCESS)
        }
        _ => bail!(
            "mapmill does not stand in for `{}`, only for version, fs, jar, streaming, job -kill and application -kill. \
             `mapmill job` lists jobs, and shows their status and logs",
            [&[name], &words[..words.len().min(2)]].concat().join(" ")
        ),
    }
}
