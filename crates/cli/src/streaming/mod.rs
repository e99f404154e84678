//! `mapmill streaming`: Hadoop's `StreamJob`, with its options, log lines and exit codes.

mod log;
mod options;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use mapmill_job::{Error, JobSpec, Output};
use mapmill_runtime::Frontend;

use crate::say;

const BAD_ARGUMENTS_OR_FAILED_JOB: u8 = 1;
const LAUNCH_ERROR: u8 = 5;

pub fn execute(arguments: Vec<OsString>) -> ExitCode {
    let outcome = match options::parse(arguments) {
        Ok(Some(spec)) => run(spec),
        Ok(None) => std::io::stdout().write_all(options::USAGE.as_bytes()).map_err(|_| BAD_ARGUMENTS_OR_FAILED_JOB),
        Err(error) => {
            log::error(log::STREAM_JOB, format_args!("{error:#}\nTry -help for more information"));
            Err(BAD_ARGUMENTS_OR_FAILED_JOB)
        }
    };
    outcome.inspect_err(|_| say("Streaming Command Failed!")).map_or_else(ExitCode::from, |()| ExitCode::SUCCESS)
}

fn run(spec: JobSpec) -> Result<(), u8> {
    let output = spec.output.clone();
    let job = mapmill_runtime::submit(spec, &Frontend::default()).map_err(|error| {
        log::error(log::STREAM_JOB, format_args!("Error Launching job : {}", capitalised(&error.to_string())));
        if matches!(error, Error::Invalid(_)) { BAD_ARGUMENTS_OR_FAILED_JOB } else { LAUNCH_ERROR }
    })?;
    log::follow(&job);
    if job.wait().is_err() {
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
