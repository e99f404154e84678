//! The `mapmill` command.

mod display;
mod examples;
mod fs;
mod history;
mod job;
mod manual;
mod options;
mod run;
mod shim;
mod streaming;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use mapmill::JobError;

/// MapReduce on every core, with any program as mapper and reducer
#[derive(Parser)]
#[command(name = "mapmill", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Run>),
    /// Run a Hadoop Streaming job, with Hadoop's options, results and log lines
    #[command(disable_help_flag = true)]
    Streaming {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        options: Vec<OsString>,
    },
    /// Run a job that is written on the Rust API
    Example(Box<examples::Examples>),
    /// List jobs, and see, kill, replay or report on one
    #[command(subcommand)]
    Job(job::Job),
    /// Show jobs in a browser
    #[command(subcommand)]
    History(history::History),
    /// Work with files, here or on HDFS, as `hadoop fs` does
    #[command(disable_help_flag = true)]
    Fs {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Write DIR/bin/hadoop, hdfs, mapred and yarn, for tools that call those names
    Shim {
        #[arg(value_name = "DIR")]
        directory: std::path::PathBuf,
    },
    /// Print completions for a shell
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the manual page, as in `mapmill manual | man -l -`
    Manual,
    /// What a shim runs
    #[command(hide = true, disable_help_flag = true)]
    As {
        name: String,
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    let outcome = mapmill::init(examples::JOBS).and_then(|()| match Arguments::parse().command {
        Command::Run(run) => run.execute().map(|()| ExitCode::SUCCESS),
        Command::Streaming { options } => Ok(streaming::execute(options)),
        Command::Example(example) => example.execute().map(|()| ExitCode::SUCCESS),
        Command::Job(job) => job.execute().map(|()| ExitCode::SUCCESS),
        Command::History(history) => history.execute().map(|()| ExitCode::SUCCESS),
        Command::Fs { arguments } => Ok(fs::execute(arguments)),
        Command::Shim { directory } => shim::write(&directory).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            manual::print_completions(shell, Arguments::command()).map(|()| ExitCode::SUCCESS)
        }
        Command::Manual => manual::print(Arguments::command()).map(|()| ExitCode::SUCCESS),
        Command::As { name, arguments } => shim::act_as(&name, arguments),
    });
    outcome.unwrap_or_else(|error| {
        say(format_args!("mapmill: {error:#}"));
        // As for a mistake that clap finds.
        if matches!(error.downcast_ref(), Some(JobError::Invalid(_))) { ExitCode::from(2) } else { ExitCode::FAILURE }
    })
}

/// Writes a line to standard error in one piece. A closed standard error is no reason to stop a job.
fn say(line: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
