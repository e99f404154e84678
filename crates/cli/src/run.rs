//! `mapmill run`: a job made of shell commands.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use mapmill_job::{Commands, Dialect, Error, Header, JobSpec, Output, Program, ShippedFile, properties};
use mapmill_runtime::{FinishedJob, Frontend};

use crate::display::Display;
use crate::options::JobOptions;

/// Run shell commands as a job: `cat IN | map | sort | reduce`, in parallel and in bounded memory
///
/// The mapper runs once for each split of the input. Its lines are sorted by their key, which is the text before the
/// first tab, and lines with the same key stay in input order. The reducer runs once for each partition.
#[derive(Args)]
#[command(after_help = "Example:\n  mapmill run -i logs --map 'cut -d\" \" -f1' --reduce 'uniq -c'")]
pub struct Run {
    /// Files, directories or globs to read; - is standard input
    #[arg(short, long, value_name = "PATH", required = true, num_args = 1..)]
    input: Vec<OsString>,
    /// The directory to write, which must not exist [default, or -: print the result]
    #[arg(short, long, value_name = "DIR")]
    output: Option<OsString>,
    /// The mapper [default: pass lines on]
    #[arg(long, value_name = "CMD")]
    map: Option<String>,
    /// A command that shrinks each map's sorted output, as a reducer would
    #[arg(long, value_name = "CMD")]
    combine: Option<String>,
    /// The reducer [default: pass lines on]
    #[arg(long, value_name = "CMD")]
    reduce: Option<String>,
    /// How many tab-separated fields make a key [default: 1]
    #[arg(long, value_name = "N")]
    key_fields: Option<NonZeroU32>,
    /// The fields of a line that choose its reducer, as for sort: -k1,2 [default: its key]
    #[arg(long, value_name = "SPEC", allow_hyphen_values = true)]
    partition_by: Vec<String>,
    /// The order of a reducer's lines, as for sort: '-k1,1 -k2,2nr' [default: by key]
    #[arg(long, value_name = "SPEC", allow_hyphen_values = true)]
    sort_by: Vec<String>,
    /// Give each reducer a range of that order, so that the parts follow one another
    #[arg(long, conflicts_with = "partition_by")]
    total_order: bool,
    /// Put each line of output in a subdirectory named for its first field
    #[arg(long, requires = "output")]
    split_by_key: bool,
    /// Each file starts with a header: give it to the mapper at the start of every split
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// No file has a header, so .csv and .tsv files can be split
    #[arg(long)]
    no_header: bool,
    /// Give each file whole to one mapper
    #[arg(long)]
    no_split: bool,
    /// A file that commands open by its name alone
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// On success, replace an earlier job's output
    #[arg(long, requires = "output")]
    overwrite: bool,
    #[command(flatten)]
    job: JobOptions,
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let (detaches, spec) = (self.job.detach, self.into_spec()?);
        let is_printed = matches!(spec.output, Output::Temporary);
        let display = Display::new();
        let job = match mapmill_runtime::submit(spec, &Frontend { log: display.log(), detaches, ..Frontend::default() })
        {
            Err(error @ Error::OutputExists(_)) => anyhow::bail!("{error}; --overwrite replaces an earlier job's"),
            other => other?,
        };
        let Some(finished) = display.follow(job, detaches)? else { return Ok(()) };
        if is_printed && !print_parts(&finished)? {
            return Ok(());
        }
        display.summarise(&finished);
        Ok(())
    }

    fn into_spec(self) -> Result<JobSpec> {
        let has_mapper = self.map.is_some();
        let mut spec = JobSpec::new(Program::Commands(Commands {
            dialect: Dialect::Native,
            mapper: self.map,
            combiner: self.combine,
            reducer: self.reduce,
            environment: Vec::new(),
        }));
        spec.inputs = self.input;
        spec.output = self
            .output
            .filter(|path| path != "-")
            .map_or(Output::Temporary, |path| Output::Directory { path, overwrite: self.overwrite });
        spec.whole_files = self.no_split;
        spec.files = self.file.into_iter().map(ShippedFile::new).collect();
        spec.header = match (self.header, self.no_header) {
            // With no mapper to take it off again, a repeated header would end up among the records.
            _ if !has_mapper => Header::Absent,
            (true, _) => Header::Present,
            (_, true) => Header::Absent,
            _ => Header::Unknown,
        };
        let own = [
            (properties::MAP_KEY_FIELDS.name(), self.key_fields.map(|count| count.to_string())),
            (properties::PARTITION_BY.name(), (!self.partition_by.is_empty()).then(|| self.partition_by.join(" "))),
            (properties::SORT_BY.name(), (!self.sort_by.is_empty()).then(|| self.sort_by.join(" "))),
            (properties::TOTAL_ORDER.name(), self.total_order.then(|| "true".into())),
            (properties::SPLIT_BY_KEY.name(), self.split_by_key.then(|| "true".into())),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        self.job.properties().chain(own).try_for_each(|(name, value)| spec.settings.set(&name, &value))?;
        let shapes_files = self.split_by_key || spec.settings.optional(&properties::COMPRESS_OUTPUT) != Some(false);
        if shapes_files && matches!(spec.output, Output::Temporary) {
            let option = if self.split_by_key { "--split-by-key" } else { "--compress" };
            return Err(Error::Invalid(format!("{option} needs an output directory")).into());
        }
        Ok(spec)
    }
}

/// Gives `false` if whoever reads standard output has had enough.
pub fn print_parts(job: &FinishedJob) -> Result<bool> {
    let (parts, mut stdout) = (job.parts()?, io::stdout().lock());
    let copied = parts.iter().try_for_each(|part| {
        let open = || job.open(part).map_err(io::Error::other);
        // The kernel copies a local file by itself.
        let length = match mapmill_storage::is_on_hdfs(part) {
            true => io::copy(&mut BufReader::with_capacity(256 << 10, open()?), &mut stdout)?,
            false => io::copy(&mut File::open(part)?, &mut stdout)?,
        };
        let needs_line_end = parts.len() > 1 && length > 0 && ends_in_open_line(open()?, length)?;
        if needs_line_end { stdout.write_all(b"\n") } else { Ok(()) }
    });
    match copied.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(false),
        other => other.context("cannot copy the result to standard output")?,
    }
    if job.has_side_files()? {
        crate::say("mapmill: the job also wrote side files; to keep them, give it an output directory with -o");
    }
    Ok(true)
}

/// Such a line would run into the next part's first. Binary data, such as that of `--reduce gzip`, has no lines.
fn ends_in_open_line(mut part: impl Read + Seek, length: u64) -> io::Result<bool> {
    const LOOKED_AT: u64 = 1024;
    let mut tail = Vec::new();
    part.seek(SeekFrom::Start(length.saturating_sub(LOOKED_AT)))?;
    part.read_to_end(&mut tail)?;
    let has_controls = tail.iter().any(|byte| matches!(byte, 0 | 4..=6 | 0x0e..=0x1a));
    // A few random bytes can lack them by chance.
    Ok(!tail.ends_with(b"\n") && !has_controls && (length > LOOKED_AT || str::from_utf8(&tail).is_ok()))
}
