//! `mapmill streaming`: Hadoop's `StreamJob`, with its options, log lines and exit codes.

mod log;
mod options;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use mapmill_job::{Error, JobSpec, Output};
use mapmill_runtime::Frontend;

pub use self::options::USAGE;
use crate::say;

const BAD_ARGUMENTS_OR_FAILED_JOB: u8 = 1;
const MISSING_CACHE_FILE: u8 = 2;
const LAUNCH_ERROR: u8 = 5;

pub fn execute(arguments: Vec<OsString>) -> ExitCode {
    let outcome = match options::parse(arguments) {
        Ok(Some((spec, is_in_background))) => run(spec, is_in_background),
        Ok(None) => std::io::stdout().write_all(options::USAGE.as_bytes()).map_err(|_| BAD_ARGUMENTS_OR_FAILED_JOB),
        Err(error) => {
            log::error(log::STREAM_JOB, format_args!("{error:#}\nTry -help for more information"));
            Err(BAD_ARGUMENTS_OR_FAILED_JOB)
        }
    };
    outcome.inspect_err(|_| say("Streaming Command Failed!")).map_or_else(ExitCode::from, |()| ExitCode::SUCCESS)
}

fn run(spec: JobSpec, is_in_background: bool) -> Result<(), u8> {
    let output = spec.output.clone();
    let job = mapmill_runtime::submit(spec, &Frontend::default()).map_err(|error| {
        log::error(log::STREAM_JOB, format_args!("Error Launching job : {}", capitalised(&error.to_string())));
        match error {
            Error::Invalid(_) => BAD_ARGUMENTS_OR_FAILED_JOB,
            Error::Io { action, cause } if cause.kind() == ErrorKind::NotFound && action.starts_with("ship") => {
                MISSING_CACHE_FILE
            }
            _ => LAUNCH_ERROR,
        }
    })?;
    log::announce(&job);
    let ended = if is_in_background && job.cluster().is_some() {
        log::show_events(&job);
        log::info(log::STREAM_JOB, "Job is running in background.");
        job.detach().map(drop)
    } else {
        log::follow(&job);
        job.wait().map(drop)
    };
    if ended.is_err() {
        log::error(log::STREAM_JOB, "Job not successful!");
        return Err(BAD_ARGUMENTS_OR_FAILED_JOB);
    }
    if let Output::Directory { path, .. } = output {
        log::info(log::STREAM_JOB, format_args!("Output directory: {}", path.display()));
    }
    Ok(())
}

/// Scripts look for Hadoop's "Input path does not exist" and "Output directory ... already exists".
fn capitalised(text: &str) -> String {
    match text.split_at_checked(1) {
        Some((first, rest)) if text.starts_with("input ") || text.starts_with("output ") => first.to_uppercase() + rest,
        _ => text.to_owned(),
    }
}
