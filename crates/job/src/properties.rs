//! The one table of properties. Parsing, old spellings, children's environments and `docs/properties.md` come from it.

use std::marker::PhantomData;
use std::num::NonZeroU32;

use crate::settings::Value;
use crate::{ByteSize, Error, Property, Result, Settings};

/// One row of the table.
#[derive(Clone, Copy)]
pub struct Definition {
    /// The current name.
    pub name: &'static str,
    /// Names from earlier Hadoop releases.
    pub old_names: &'static [&'static str],
    /// The value when nothing sets it.
    pub default: Option<&'static str>,
    /// What it does.
    pub help: &'static str,
    pub(crate) check: fn(&str) -> Result<(), &'static str>,
}

impl Definition {
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.old_names.iter().copied())
    }
}

pub(crate) fn find(name: &str) -> Option<&'static Definition> {
    ALL.iter().find(|definition| definition.name == name || definition.old_names.contains(&name))
}

macro_rules! properties {
    ($($(#[doc = $help:literal])+ $constant:ident: $type:ty = $name:literal $(| $old:literal)*, $default:expr;)*) => {
        $(
            $(#[doc = $help])+
            pub const $constant: Property<$type> = Property {
                definition: Definition {
                    name: $name,
                    old_names: &[$($old),*],
                    default: $default,
                    help: concat!($($help),+),
                    check: |text| <$type as Value>::parse(text).map(drop).ok_or(<$type>::EXPECTED),
                },
                value: PhantomData,
            };
        )*

        /// Every property that mapmill reads.
        pub static ALL: &[Definition] = &[$($constant.definition),*];
    };
}

properties! {
    /// The job's name.
    JOB_NAME: String = "mapreduce.job.name" | "mapred.job.name", None;
    /// The number of reducers. With 0, each map writes a part of the output.
    REDUCES: u32 = "mapreduce.job.reduces" | "mapred.reduce.tasks", Some("1");
    /// The share of maps that must finish before any reducer starts.
    SLOW_START: f64 =
        "mapreduce.job.reduce.slowstart.completedmaps" | "mapred.reduce.slowstart.completed.maps", Some("0.05");
    /// How many times a map is tried before the job fails.
    MAP_ATTEMPTS: NonZeroU32 = "mapreduce.map.maxattempts" | "mapred.map.max.attempts", Some("1");
    /// How many times a reduce is tried before the job fails.
    REDUCE_ATTEMPTS: NonZeroU32 = "mapreduce.reduce.maxattempts" | "mapred.reduce.max.attempts", Some("1");
    /// An attempt fails after this many milliseconds without reading, writing or reporting. With 0, silence only
    /// prompts a notice.
    TASK_TIMEOUT: u64 = "mapreduce.task.timeout" | "mapred.task.timeout", Some("0");

    /// The memory that one map needs, in MB. Only as many run at once as the machine has memory for.
    MAP_MEMORY_MB: i64 = "mapreduce.map.memory.mb" | "mapred.job.map.memory.mb", None;
    /// The memory that one reduce needs, in MB.
    REDUCE_MEMORY_MB: i64 = "mapreduce.reduce.memory.mb" | "mapred.job.reduce.memory.mb", None;
    /// The cores that one map needs.
    MAP_CORES: NonZeroU32 = "mapreduce.map.cpu.vcores", Some("1");
    /// The cores that one reduce needs.
    REDUCE_CORES: NonZeroU32 = "mapreduce.reduce.cpu.vcores", Some("1");
    /// The cores that the job may use (`--jobs`). By default, all that the process is allowed.
    CORES: NonZeroU32 = "mapmill.cores", None;
    /// The budget for mapmill's own buffers (`--memory`), at least 4K. By default, a quarter of the memory of the
    /// machine or its cgroup.
    MEMORY: ByteSize = "mapmill.memory", None;
    /// Where temporary files go (`--scratch`); of a comma-separated list, the first. By default, the first of
    /// `$TMPDIR`, `/tmp` and `/var/tmp` that is on a real disk.
    SCRATCH: String = "mapreduce.cluster.local.dir" | "mapred.local.dir", None;
    /// Runs tasks in worker processes instead of threads, so that a crash in Rust code costs one attempt.
    WORKER_PROCESSES: bool = "mapmill.worker.processes", Some("false");

    /// `streaming`: the number of maps to aim for. Splits are still no larger than a block.
    MAPS: u32 = "mapreduce.job.maps" | "mapred.map.tasks", Some("1");
    /// `streaming`: the block size of local files, in bytes.
    LOCAL_BLOCK_SIZE: ByteSize = "fs.local.block.size", Some("33554432");
    /// The least size of a split, in bytes.
    SPLIT_MIN: ByteSize = "mapreduce.input.fileinputformat.split.minsize" | "mapred.min.split.size", Some("0");
    /// `run` and Rust jobs: pins the size of a split, in bytes. As in Hadoop, `streaming` ignores it.
    SPLIT_MAX: ByteSize = "mapreduce.input.fileinputformat.split.maxsize" | "mapred.max.split.size", None;
    /// `streaming`: reads the subdirectories of an input directory. `run` and Rust jobs always do.
    RECURSIVE: bool =
        "mapreduce.input.fileinputformat.input.dir.recursive" | "mapred.input.dir.recursive", Some("false");
    /// `streaming`: passes over subdirectories instead of refusing them.
    IGNORE_SUBDIRECTORIES: bool =
        "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", Some("false");

    /// What separates the fields of a mapper's lines.
    MAP_OUTPUT_SEPARATOR: String = "stream.map.output.field.separator", Some("\t");
    /// How many fields of a mapper's line are its key (`--key-fields`).
    MAP_KEY_FIELDS: u32 = "stream.num.map.output.key.fields", Some("1");
    /// `streaming`: what stands between key and value in a reducer's input.
    REDUCE_INPUT_SEPARATOR: String = "stream.reduce.input.field.separator", Some("\t");
    /// `streaming`: what separates the fields of a reducer's lines.
    REDUCE_OUTPUT_SEPARATOR: String = "stream.reduce.output.field.separator", Some("\t");
    /// `streaming`: how many fields of a reducer's line are its key.
    REDUCE_KEY_FIELDS: u32 = "stream.num.reduce.output.key.fields", Some("1");
    /// `streaming` and Rust jobs: what stands between key and value in text output.
    OUTPUT_SEPARATOR: String =
        "mapreduce.output.textoutputformat.separator" | "mapred.textoutputformat.separator", Some("\t");
    /// Whether the output directory gets a `_SUCCESS` file.
    SUCCESS_MARKER: bool = "mapreduce.fileoutputcommitter.marksuccessfuljobs", Some("true");
    /// Whether a command that ends with a non-zero status fails its attempt.
    NON_ZERO_EXIT_FAILS: bool = "stream.non.zero.exit.is.failure", Some("true");
    /// What marks a line of a command's standard error as a counter or a status.
    REPORTER_PREFIX: String = "stream.stderr.reporter.prefix", Some("reporter:");
    /// Cuts properties to this many characters in a command's environment. With -1, none is cut.
    ENVIRONMENT_LIMIT: i64 = "stream.jobconf.truncate.limit", Some("-1");
}

/// Hadoop properties that change a job's result and that mapmill lacks, each with the values that change nothing.
/// Ignoring one would give a wrong answer in silence.
pub static UNSUPPORTED: &[(&[&str], &[&str])] = &[
    (&["mapreduce.framework.name"], &["local"]),
    (&["fs.defaultFS", "fs.default.name"], &["file:///", "file:/", "local"]),
    (&["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"], &["false"]),
    (&["mapreduce.job.output.key.comparator.class", "mapred.output.key.comparator.class"], &[]),
    (&["mapreduce.job.output.group.comparator.class", "mapred.output.value.groupfn.class"], &[]),
    (&["mapred.partitioner.class"], &["org.apache.hadoop.mapred.lib.HashPartitioner"]),
    (&["mapred.mapper.class", "mapred.combiner.class", "mapred.reducer.class"], &[]),
    (&["mapred.output.committer.class"], &["org.apache.hadoop.mapred.FileOutputCommitter"]),
    (&["mapreduce.input.pathFilter.class", "mapred.input.pathFilter.class"], &[]),
    (&["mapreduce.input.linerecordreader.line.maxlength", "mapred.linerecordreader.maxlength"], &[]),
    (&["textinputformat.record.delimiter"], &[]),
    (&["stream.map.input", "stream.map.output", "stream.reduce.input", "stream.reduce.output"], &["text"]),
    (&["stream.map.input.ignoreKey"], &["true"]),
];

/// Refuses settings that are in [`UNSUPPORTED`].
pub fn refuse_unsupported(settings: &Settings) -> Result<()> {
    for (names, harmless) in UNSUPPORTED {
        for name in *names {
            let Some(value) = settings.text(name) else { continue };
            if !harmless.iter().any(|harmless| harmless.eq_ignore_ascii_case(value.trim())) {
                return Err(Error::Invalid(format!("mapmill does not support {name}={value}")));
            }
        }
    }
    Ok(())
}
