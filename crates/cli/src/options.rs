//! The options that `run` and the examples share. Each is short for a property.

use std::num::NonZeroU32;

use clap::Args;
use mapmill_job::{ByteSize, properties};

#[derive(Args)]
pub struct JobOptions {
    /// The number of reducers, and so of parts; 0 makes the job map-only, and auto suits the input [default: 1]
    #[arg(global = true, long, value_name = "N|auto", value_parser = parse_reducers)]
    reducers: Option<(&'static str, String)>,
    /// Compress the parts
    #[arg(global = true, long, value_name = "CODEC", value_parser = ["gz", "deflate", "bz2", "snappy", "lz4", "zst"])]
    compress: Option<String>,
    /// Leave out compressed files that are damaged or cut off, and list them
    #[arg(global = true, long)]
    skip_damaged: bool,
    /// The budget for mapmill's own buffers, such as 512M [default: a quarter of the machine's memory]
    #[arg(global = true, long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// How many cores to use [default: all]
    #[arg(global = true, short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// Where temporary files go [default: the first of $TMPDIR, /tmp and /var/tmp that is on a real disk]
    #[arg(global = true, long, value_name = "DIR")]
    scratch: Option<String>,
    /// Where to run [default: what the files in $HADOOP_CONF_DIR say, or else local]
    #[arg(global = true, long, value_name = "PLACE", value_parser = ["local", "yarn"])]
    on: Option<String>,
    /// On YARN: the queue to submit to
    #[arg(global = true, long, value_name = "NAME")]
    queue: Option<String>,
    /// On YARN: print the job's id once it is submitted, and leave it running
    #[arg(global = true, long)]
    pub detach: bool,
    /// Set a property, by Hadoop's name for it
    #[arg(global = true, short = 'D', value_name = "NAME=VALUE", value_parser = parse_assignment)]
    properties: Vec<(String, String)>,
}

impl JobOptions {
    /// The properties that these options set, in order.
    pub fn properties(self) -> impl Iterator<Item = (String, String)> {
        let named = [
            self.reducers.map_or(("", None), |(name, value)| (name, Some(value))),
            (properties::COMPRESS_OUTPUT.name(), self.compress.is_some().then(|| "true".into())),
            (properties::OUTPUT_CODEC.name(), self.compress),
            (properties::SKIP_DAMAGED.name(), self.skip_damaged.then(|| "true".into())),
            (properties::MEMORY.name(), self.memory.map(|size| size.0.to_string())),
            (properties::CORES.name(), self.jobs.map(|count| count.to_string())),
            (properties::SCRATCH.name(), self.scratch),
            (properties::FRAMEWORK.name(), self.on),
            (properties::QUEUE.name(), self.queue),
        ];
        self.properties.into_iter().chain(named.into_iter().filter_map(|(name, value)| Some((name.into(), value?))))
    }
}

fn parse_reducers(text: &str) -> Result<(&'static str, String), &'static str> {
    match text {
        "auto" => Ok((properties::AUTO_REDUCES.name(), "true".into())),
        _ => text
            .parse::<u32>()
            .map(|count| (properties::REDUCES.name(), count.to_string()))
            .or(Err("it must be a number or auto")),
    }
}

pub fn parse_assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or_else(|| format!("`{text}` sets nothing: write it as name=value"))?;
    Ok((name.trim().into(), value.into()))
}
