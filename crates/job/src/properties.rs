//! The one table of properties. Parsing, old spellings, children's environments and `docs/properties.md` come from it.

use std::marker::PhantomData;
use std::num::NonZeroU32;

use crate::settings::Value;
use crate::{ByteSize, Error, Framework, Lenient, Priority, Property, Result, Settings};

/// One row of the table.
#[derive(Clone, Copy)]
pub struct Definition {
    /// The current name.
    pub name: &'static str,
    /// Names from earlier Hadoop releases.
    pub old_names: &'static [&'static str],
    /// The value when nothing sets it.
    pub default: Option<&'static str>,
    /// What takes the place of that on a cluster.
    pub yarn_default: Option<&'static str>,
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
    ($(
        $(#[doc = $help:literal])+
        $constant:ident: $type:ty = $name:literal $(| $old:literal)*, $default:expr $(, on YARN $yarn:literal)?;
    )*) => {
        $(
            $(#[doc = $help])+
            pub const $constant: Property<$type> = Property {
                definition: Definition {
                    name: $name,
                    old_names: &[$($old),*],
                    default: $default,
                    yarn_default: [$(Some($yarn),)? None][0],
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
    /// Where the job runs (`--on`): `local` or `yarn`.
    FRAMEWORK: Framework = "mapreduce.framework.name", Some("local");
    /// The file system of input and output paths that name none.
    DEFAULT_FILE_SYSTEM: String = "fs.defaultFS" | "fs.default.name", Some("file:///");
    /// The job's name.
    JOB_NAME: String = "mapreduce.job.name" | "mapred.job.name", None;
    /// The number of reducers. With 0, each map writes a part of the output. Only `streaming` uses the site's value.
    REDUCES: u32 = "mapreduce.job.reduces" | "mapred.reduce.tasks", Some("1");
    /// The share of maps that must finish before any reducer starts.
    SLOW_START: f64 =
        "mapreduce.job.reduce.slowstart.completedmaps" | "mapred.reduce.slowstart.completed.maps", Some("0.05");
    /// How many times a map is tried before the job fails.
    MAP_ATTEMPTS: NonZeroU32 = "mapreduce.map.maxattempts" | "mapred.map.max.attempts", Some("1"), on YARN "4";
    /// How many times a reduce is tried before the job fails.
    REDUCE_ATTEMPTS: NonZeroU32 = "mapreduce.reduce.maxattempts" | "mapred.reduce.max.attempts", Some("1"), on YARN "4";
    /// The percentage of maps that may fail for good without failing the job. Their records are then missing.
    MAP_FAILURES: u32 = "mapreduce.map.failures.maxpercent" | "mapred.max.map.failures.percent", Some("0");
    /// The same for reduces.
    REDUCE_FAILURES: u32 = "mapreduce.reduce.failures.maxpercent" | "mapred.max.reduce.failures.percent", Some("0");
    /// Gives a straggling map a second attempt, if that would finish sooner.
    MAP_BACKUPS: bool =
        "mapreduce.map.speculative" | "mapred.map.tasks.speculative.execution", Some("false"), on YARN "true";
    /// The same for reduces.
    REDUCE_BACKUPS: bool =
        "mapreduce.reduce.speculative" | "mapred.reduce.tasks.speculative.execution", Some("false"), on YARN "true";
    /// An attempt fails after this many milliseconds without reading, writing or reporting. With 0, silence only
    /// prompts a notice.
    TASK_TIMEOUT: Lenient = "mapreduce.task.timeout" | "mapred.task.timeout", Some("0"), on YARN "600000";

    /// The memory that one map needs, in MB. Only as many run at once as the machine has memory for. On YARN it is
    /// the size of a container, 1024 unless set.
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
    /// machine or its cgroup. On YARN it is for each container, and by default three eighths of that.
    MEMORY: ByteSize = "mapmill.memory", None;
    /// Where temporary files go (`--scratch`); of a comma-separated list, the first. By default, the first of
    /// `$TMPDIR`, `/tmp` and `/var/tmp` that is on a real disk. The site's value is for its nodes, and is not used.
    SCRATCH: String = "mapreduce.cluster.local.dir" | "mapred.local.dir", None;
    /// Runs tasks in worker processes instead of threads, so that a crash in Rust code costs one attempt.
    WORKER_PROCESSES: bool = "mapmill.worker.processes", Some("false");

    /// For how many days a job stays in the history.
    HISTORY_DAYS: u64 = "mapmill.history.days", Some("30");
    /// How large the history may grow, on this machine and on HDFS each. The oldest jobs go first.
    HISTORY_BYTES: ByteSize = "mapmill.history.size", Some("1G");
    /// YARN: the queue.
    QUEUE: String = "mapreduce.job.queuename" | "mapred.job.queue.name", Some("default");
    /// YARN: the priority in that queue: a number, `VERY_HIGH`, `HIGH`, `NORMAL`, `LOW` or `VERY_LOW`.
    PRIORITY: Priority = "mapreduce.job.priority" | "mapred.job.priority", None;
    /// YARN: the application's tags, separated by commas.
    TAGS: String = "mapreduce.job.tags", None;
    /// YARN: the label of the nodes that the job runs on.
    NODE_LABEL: String = "mapreduce.job.node-label-expression", None;
    /// YARN: the label of the nodes that its master runs on.
    MASTER_NODE_LABEL: String = "mapreduce.job.am.node-label-expression", None;
    /// YARN: variables for the commands of maps, as `A=1,B=$PATH:2`. This name with `.A` after it sets one.
    MAP_ENVIRONMENT: String = "mapreduce.map.env" | "mapred.map.child.env", None;
    /// YARN: the same for reduces.
    REDUCE_ENVIRONMENT: String = "mapreduce.reduce.env" | "mapred.reduce.child.env", None;
    /// YARN: the default of those two.
    TASK_ENVIRONMENT: String = "mapred.child.env", None;
    /// YARN: the site's variables, which come before those.
    SITE_ENVIRONMENT: String = "mapreduce.admin.user.env", None;
    /// YARN: the users and groups who may see the application and its logs.
    VIEWERS: String = "mapreduce.job.acl-view-job", Some(" ");
    /// YARN: the users and groups who may kill it.
    MODIFIERS: String = "mapreduce.job.acl-modify-job", Some(" ");
    /// YARN: the size of the master's container, in MB.
    MASTER_MEMORY_MB: u64 = "yarn.app.mapreduce.am.resource.mb", Some("1024");
    /// YARN: the cores of the master's container.
    MASTER_CORES: NonZeroU32 = "yarn.app.mapreduce.am.resource.cpu-vcores", Some("1");
    /// YARN: how many masters the job may have, one after another.
    MASTER_ATTEMPTS: NonZeroU32 = "mapreduce.am.max-attempts", Some("2");
    /// YARN: how many tasks must fail on a node for it to be set aside.
    FAILURES_PER_NODE: u32 = "mapreduce.job.maxtaskfailures.per.tracker" | "mapred.max.tracker.failures", Some("3");
    /// YARN: the ports that the master may listen on, such as `50000-50050,50100`. By default, any.
    MASTER_PORTS: String = "yarn.app.mapreduce.am.job.client.port-range", None;
    /// YARN: the same for its page.
    PAGE_PORTS: String = "yarn.app.mapreduce.am.webapp.port-range", None;
    /// YARN: where the JobHistory server takes finished jobs. By default, `history/done_intermediate` under staging.
    STOCK_HISTORY: String = "mapreduce.jobhistory.intermediate-done-dir", None;
    /// YARN: the share of the job's containers that reduces may hold while maps are waiting for one.
    RAMP_UP_LIMIT: f64 = "yarn.app.mapreduce.am.job.reduce.rampup.limit", Some("0.5");
    /// YARN: the directory on HDFS under which each user's jobs are staged.
    STAGING: String = "yarn.app.mapreduce.am.staging-dir", Some("/tmp/hadoop-yarn/staging");
    /// YARN: how many replicas the program and shipped files get.
    SUBMIT_REPLICATION: NonZeroU32 =
        "mapreduce.client.submit.file.replication" | "mapred.submit.replication", Some("10");
    /// YARN: a build of this program that the nodes can run, to ship instead of the running one.
    PROGRAM: String = "mapmill.program", None;
    /// YARN: a file of Hadoop's credentials to give the job (`-tokenCacheFile`).
    CREDENTIALS: String = "mapreduce.job.credentials.binary", None;
    /// YARN with Kerberos: the URIs of other HDFSs that tasks use, besides those of the job's own paths.
    HDFS_SERVERS: String = "mapreduce.job.hdfs-servers", None;
    /// YARN: runs a small job inside its master.
    UBER: bool = "mapreduce.job.ubertask.enable", Some("true");
    /// YARN: the most maps that a small job has.
    UBER_MAX_MAPS: u32 = "mapreduce.job.ubertask.maxmaps", Some("9");
    /// YARN: the most reduces that a small job has.
    UBER_MAX_REDUCES: u32 = "mapreduce.job.ubertask.maxreduces", Some("1");
    /// YARN: the most input that a small job has, in bytes. By default, `dfs.blocksize`.
    UBER_MAX_BYTES: ByteSize = "mapreduce.job.ubertask.maxbytes", None;
    /// The block size of files that are written to HDFS.
    BLOCK_SIZE: ByteSize = "dfs.blocksize" | "dfs.block.size", Some("134217728");
    /// The replicas of files that are written to HDFS. By default, the NameNode decides.
    REPLICATION: NonZeroU32 = "dfs.replication", None;
    /// The umask of files that are written to HDFS.
    UMASK: String = "fs.permissions.umask-mode" | "dfs.umaskmode", Some("022");
    /// After how many milliseconds a silent DataNode is passed over. 0 waits for ever.
    DATA_NODE_TIMEOUT: u32 = "dfs.client.socket-timeout", Some("60000");
    /// Connects to DataNodes by name, and not by the address that the NameNode sees.
    DATA_NODE_NAMES: bool = "dfs.client.use.datanode.hostname", Some("false");
    /// YARN: compresses map output, always with LZ4.
    COMPRESS_MAP_OUTPUT: bool = "mapreduce.map.output.compress" | "mapred.compress.map.output", Some("false");
    /// YARN: from how many nodes a reduce copies at once.
    PARALLEL_COPIES: NonZeroU32 =
        "mapreduce.reduce.shuffle.parallelcopies" | "mapred.reduce.parallel.copies", Some("5");
    /// YARN: for how many milliseconds a reduce goes on trying a node that does not give it map output. Then
    /// those maps run again.
    FETCH_PATIENCE: u64 = "mapreduce.reduce.shuffle.fetch.retry.timeout-ms", Some("30000");
    /// YARN: for how many milliseconds a running job waits for a ResourceManager that has gone away.
    RESOURCE_MANAGER_PATIENCE: i64 = "yarn.resourcemanager.connect.max-wait.ms", Some("900000");

    /// A URL to get when the job ends. `$jobId` and `$jobStatus` in it are filled in.
    NOTIFICATION_URL: String =
        "mapreduce.job.end-notification.url" | "mapreduce.job.endnotification.url" | "job.end.notification.url", None;
    /// How many milliseconds each try at that URL may take.
    NOTIFICATION_TIMEOUT: NonZeroU32 = "mapreduce.job.end-notification.timeout", Some("5000");
    /// How many times it is tried again after a failure.
    NOTIFICATION_RETRIES: u32 = "mapreduce.job.end-notification.retry.attempts" | "job.end.retry.attempts", Some("0");
    /// The most tries in all, whatever the job asks for.
    NOTIFICATION_MAX_TRIES: u32 = "mapreduce.job.end-notification.max.attempts", Some("5");
    /// The milliseconds between tries.
    NOTIFICATION_INTERVAL: u64 =
        "mapreduce.job.end-notification.retry.interval" | "job.end.retry.interval", Some("1000");
    /// The most milliseconds between tries, whatever the job asks for.
    NOTIFICATION_MAX_INTERVAL: u64 = "mapreduce.job.end-notification.max.retry.interval", Some("5000");
    /// An HTTP proxy for that URL, as `host:port`.
    NOTIFICATION_PROXY: String = "mapreduce.job.end-notification.proxy", None;

    /// `streaming`: paths to read before those of `-input`.
    INPUTS: String = "mapreduce.input.fileinputformat.inputdir" | "mapred.input.dir", None;
    /// `streaming`: files to ship, as with `-files`.
    FILES: String = "tmpfiles", None;
    /// `streaming`: archives to ship, as with `-archives`.
    ARCHIVES: String = "tmparchives", None;
    /// `streaming`: files to ship, as with `-cacheFile`.
    CACHE_FILES: String = "mapreduce.job.cache.files" | "mapred.cache.files", None;
    /// `streaming`: archives to ship, as with `-cacheArchive`.
    CACHE_ARCHIVES: String = "mapreduce.job.cache.archives" | "mapred.cache.archives", None;
    /// `streaming`: the number of maps to aim for. Splits are still no larger than a block.
    MAPS: Lenient = "mapreduce.job.maps" | "mapred.map.tasks", Some("1"), on YARN "2";
    /// `streaming`: the block size of local files, in bytes.
    LOCAL_BLOCK_SIZE: ByteSize = "fs.local.block.size", Some("33554432");
    /// The least size of a split, in bytes.
    SPLIT_MIN: ByteSize = "mapreduce.input.fileinputformat.split.minsize" | "mapred.min.split.size", Some("0");
    /// `run` and Rust jobs: pins the size of a split, in bytes. As in Hadoop, `streaming` heeds it only for combined formats.
    SPLIT_MAX: ByteSize = "mapreduce.input.fileinputformat.split.maxsize" | "mapred.max.split.size", None;
    /// `streaming`: reads the subdirectories of an input directory. `run` and Rust jobs always do.
    RECURSIVE: bool =
        "mapreduce.input.fileinputformat.input.dir.recursive" | "mapred.input.dir.recursive", Some("false");
    /// `streaming`: passes over subdirectories instead of refusing them.
    IGNORE_SUBDIRECTORIES: bool =
        "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", Some("false");

    /// The input format's class.
    INPUT_FORMAT: String = "mapred.input.format.class", None;
    /// What ends a record of text, if not a line end.
    RECORD_DELIMITER: String = "textinputformat.record.delimiter", None;
    /// Lines of this many bytes or more are left out.
    LONGEST_LINE: u64 = "mapreduce.input.linerecordreader.line.maxlength" | "mapred.linerecordreader.maxlength", None;
    /// `KeyValueTextInputFormat`: the character between key and value.
    KEY_VALUE_SEPARATOR: String =
        "mapreduce.input.keyvaluelinerecordreader.key.value.separator" | "key.value.separator.in.input.line", Some("\t");
    /// `NLineInputFormat`: the lines in a split.
    LINES_PER_MAP: NonZeroU32 =
        "mapreduce.input.lineinputformat.linespermap" | "mapred.line.input.format.linespermap", Some("1");
    /// `FixedLengthInputFormat`: the bytes in a record.
    RECORD_LENGTH: NonZeroU32 = "fixedlengthinputformat.record.length", None;
    /// `StreamInputFormat`: the reader's class (`-inputreader`).
    RECORD_READER: String = "stream.recordreader.class", None;
    /// `StreamXmlRecordReader`: what a record starts with.
    XML_BEGIN: String = "stream.recordreader.begin", None;
    /// `StreamXmlRecordReader`: what a record ends with.
    XML_END: String = "stream.recordreader.end", None;
    /// `StreamXmlRecordReader`: takes those two as regular expressions, and passes over CDATA.
    XML_PATTERNS: bool = "stream.recordreader.slowmatch", Some("false");
    /// Leaves out each compressed file that is damaged or cut off, and lists it (`--skip-damaged`). Every compressed
    /// file is then unpacked twice, and none is split.
    SKIP_DAMAGED: bool = "mapmill.input.skip.damaged", Some("false");

    /// The output format's class.
    OUTPUT_FORMAT: String = "mapred.output.format.class", None;
    /// Writes no part for a task with no output (`-lazyOutput`).
    LAZY_OUTPUT: bool = "mapmill.output.lazy", Some("false");
    /// `run`: puts each line of output in a subdirectory named for its key (`--split-by-key`).
    SPLIT_BY_KEY: bool = "mapmill.output.split.by.key", Some("false");
    /// Compresses the parts. A site's value does not apply to a job with no output directory.
    COMPRESS_OUTPUT: bool = "mapreduce.output.fileoutputformat.compress" | "mapred.output.compress", Some("false");
    /// The codec's class, or the extension of its files: `gz`, `deflate`, `bz2`, `snappy`, `lz4` or `zst`.
    OUTPUT_CODEC: String = "mapreduce.output.fileoutputformat.compress.codec" | "mapred.output.compression.codec",
        Some("org.apache.hadoop.io.compress.DefaultCodec");
    /// What is compressed in a SequenceFile: `RECORD`, `BLOCK` or `NONE`.
    OUTPUT_COMPRESSION_TYPE: String =
        "mapreduce.output.fileoutputformat.compress.type" | "mapred.output.compression.type", Some("RECORD");

    /// `streaming`: the partitioner's class (`-partitioner`).
    PARTITIONER: String = "mapred.partitioner.class", None;
    /// `KeyFieldBasedPartitioner`: the fields that choose a reducer, such as `-k1,2`.
    PARTITION_OPTIONS: String = "mapreduce.partition.keypartitioner.options" | "mapred.text.key.partitioner.options", None;
    /// `KeyFieldBasedPartitioner`: how many leading fields do. It wins over the options.
    PARTITION_FIELDS: u32 = "num.key.fields.for.partition", None;
    /// `BinaryPartitioner`: the first byte that counts. A negative one counts from the end.
    PARTITION_LEFT: i64 =
        "mapreduce.partition.binarypartitioner.left.offset" | "mapred.binary.partitioner.left.offset", Some("0");
    /// `BinaryPartitioner`: the last byte that counts.
    PARTITION_RIGHT: i64 =
        "mapreduce.partition.binarypartitioner.right.offset" | "mapred.binary.partitioner.right.offset", Some("-1");
    /// `TotalOrderPartitioner`: a SequenceFile with the first key of each part but the first.
    PARTITION_FILE: String =
        "mapreduce.totalorderpartitioner.path" | "total.order.partitioner.path", Some("_partition.lst");
    /// `streaming`: the class that orders keys.
    COMPARATOR: String = "mapreduce.job.output.key.comparator.class" | "mapred.output.key.comparator.class", None;
    /// `KeyFieldBasedComparator`: the order, such as `-k1,1 -k2,2nr`.
    COMPARATOR_OPTIONS: String = "mapreduce.partition.keycomparator.options" | "mapred.text.key.comparator.options", None;
    /// What separates the fields of a key, for those two classes.
    KEY_FIELD_SEPARATOR: String = "mapreduce.map.output.key.field.separator" | "map.output.key.field.separator", Some("\t");
    /// `run`: the fields that choose a reducer (`--partition-by`).
    PARTITION_BY: String = "mapmill.partition.by", None;
    /// `run`: the order of a reducer's lines (`--sort-by`).
    SORT_BY: String = "mapmill.sort.by", None;
    /// `run`: gives each reducer a range of that order (`--total-order`).
    TOTAL_ORDER: bool = "mapmill.total.order", Some("false");
    /// Chooses the number of reducers by the size of the input (`--reducers auto`).
    AUTO_REDUCES: bool = "mapmill.reduces.auto", Some("false");

    /// `streaming`: the class of the mapper, if there is no `-mapper`.
    MAPPER: String = "mapred.mapper.class", None;
    /// `streaming`: the class of the combiner, if there is no `-combiner`.
    COMBINER: String = "mapred.combiner.class", None;
    /// `streaming`: the class of the reducer, if there is no `-reducer`.
    REDUCER: String = "mapred.reducer.class", None;
    /// `streaming`: the class of the keys that a mapper class emits. By default, that of the output.
    MAP_KEY_CLASS: String = "mapreduce.map.output.key.class" | "mapred.mapoutput.key.class", None;
    /// `streaming`: the same for values.
    MAP_VALUE_CLASS: String = "mapreduce.map.output.value.class" | "mapred.mapoutput.value.class", None;
    /// `streaming`: the class of the output's keys. By default, what a reducing command gives, or `LongWritable`.
    KEY_CLASS: String = "mapreduce.job.output.key.class" | "mapred.output.key.class", None;
    /// `streaming`: the same for values, but `Text`.
    VALUE_CLASS: String = "mapreduce.job.output.value.class" | "mapred.output.value.class", None;
    /// `UniqValueCount`: it stops counting at one more than this.
    MOST_UNIQUE_VALUES: i64 = "aggregate.max.num.unique.values", None;
    /// `RegexMapper`: the pattern.
    REGEX: String = "mapreduce.mapper.regex" | "mapred.mapper.regex", None;
    /// `RegexMapper`: the group to emit.
    REGEX_GROUP: u32 = "mapreduce.mapper.regexmapper..group" | "mapred.mapper.regex.group", Some("0");
    /// `FieldSelectionMapReduce`: what separates fields, as a regular expression.
    SELECTION_SEPARATOR: String = "mapreduce.fieldsel.data.field.separator" | "mapred.data.field.separator", Some("\t");
    /// `FieldSelectionMapReduce`: the mapper's fields, as `KEY:VALUE`.
    MAP_SELECTION: String =
        "mapreduce.fieldsel.map.output.key.value.fields.spec" | "map.output.key.value.fields.spec", Some("0-:");
    /// `FieldSelectionMapReduce`: the reducer's fields.
    REDUCE_SELECTION: String =
        "mapreduce.fieldsel.reduce.output.key.value.fields.spec" | "reduce.output.key.value.fields.spec", Some("0-:");
    /// A command that runs after a map's command has failed (`-mapdebug`).
    MAP_DEBUG: String = "mapreduce.map.debug.script" | "mapred.map.task.debug.script", None;
    /// The same for a reduce (`-reducedebug`).
    REDUCE_DEBUG: String = "mapreduce.reduce.debug.script" | "mapred.reduce.task.debug.script", None;

    /// `streaming`: the protocol of a mapper's input: `text`, `keyonlytext`, `rawbytes` or `typedbytes`.
    MAP_INPUT: String = "stream.map.input", None;
    /// `streaming`: that of a mapper's output.
    MAP_OUTPUT: String = "stream.map.output", None;
    /// `streaming`: that of a reducer's or combiner's input.
    REDUCE_INPUT: String = "stream.reduce.input", None;
    /// `streaming`: that of a reducer's or combiner's output.
    REDUCE_OUTPUT: String = "stream.reduce.output", None;
    /// Gives a mapper only the value of each record. By default, true for `TextInputFormat` alone.
    IGNORE_KEY: bool = "stream.map.input.ignoreKey", None;
    /// What stands between key and value in a mapper's input.
    MAP_INPUT_SEPARATOR: String = "stream.map.input.field.separator", Some("\t");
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
    // Hadoop compares keys as objects to group them, and this class orders only their bytes.
    (
        &["mapreduce.job.output.group.comparator.class", "mapred.output.value.groupfn.class"],
        &[
            "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
            "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator",
        ],
    ),
    (&["mapreduce.job.map.class", "mapreduce.job.reduce.class", "mapreduce.job.partitioner.class"], &[]),
    (&["mapreduce.map.class", "mapreduce.reduce.class", "mapreduce.partitioner.class"], &[]),
    (&["mapreduce.inputformat.class", "mapreduce.outputformat.class"], &[]),
    (
        &["mapreduce.job.inputformat.class", "mapreduce.job.outputformat.class", "stream.io.identifier.resolver.class"],
        &[],
    ),
    (&["mapreduce.map.skip.maxrecords", "mapred.skip.map.max.skip.records"], &["0"]),
    (&["mapreduce.reduce.skip.maxgroups", "mapred.skip.reduce.max.skip.groups"], &["0"]),
    (
        &["mapred.output.committer.class"],
        &["org.apache.hadoop.mapred.FileOutputCommitter", "org.apache.hadoop.mapred.DirectFileOutputCommitter"],
    ),
    (&["mapreduce.input.pathFilter.class", "mapred.input.pathFilter.class"], &[]),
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
