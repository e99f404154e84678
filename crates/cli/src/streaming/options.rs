//! The options of Hadoop's `StreamJob` and `GenericOptionsParser`, in any order.
//!
//! They have one dash and whole words, and some take any number of values, which is not a grammar that clap has.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mapmill_job::{Commands, Dialect, JobSpec, Output, Program, Settings, ShippedFile, properties};
use mapmill_storage::split_path_list;

use super::log;
use crate::options::parse_assignment;

pub const USAGE: &str = "\
Usage: mapmill streaming -input PATH -output DIR [OPTIONS]

  -input PATH...            Files, directories or globs to read; commas separate several
  -output DIR               The directory to write, which must not exist
  -mapper CMD|CLASS         The mapper. No shell runs it: quotes group words, and nothing is expanded
  -combiner CMD|CLASS       What shrinks each map's sorted output
  -reducer CMD|CLASS        The reducer; NONE makes the job map-only, and aggregate is built in
  -numReduceTasks N         The number of reducers [default: 1]
  -partitioner CLASS        What chooses each key's reducer
  -inputformat CLASS        How input is read [default: TextInputFormat]
  -inputreader CLASS,A=B... A reader and its options, such as StreamXmlRecordReader,begin=<a>,end=</a>
  -outputformat CLASS       How output is written [default: TextOutputFormat]
  -lazyOutput               Write no empty parts
  -io PROTOCOL              text, keyonlytext, rawbytes or typedbytes, for all commands
  -files PATH[#NAME],...    Files to put in each task's working directory; also -file and -cacheFile
  -archives PATH[#NAME],... Archives to unpack there; also -cacheArchive
  -cmdenv NAME=VALUE        Set a variable for the commands
  -mapdebug CMD             Run this after a map has failed; also -reducedebug
  -D NAME=VALUE             Set a property; also -jobconf
  -conf FILE                Read properties from a file of Hadoop's
  -fs URI                   The default file system
  -jt local|HOST:PORT       Run on this machine, or name the ResourceManager
  -tokenCacheFile FILE      Give a job on YARN these credentials too
  -background               Leave a job on YARN running, once it is submitted
  -help                     Print this
";

/// Options that take one value. Commons CLI gives Hadoop the first of one that is repeated.
const SINGLE: [&str; 12] = [
    "output",
    "mapper",
    "combiner",
    "reducer",
    "numReduceTasks",
    "partitioner",
    "inputformat",
    "inputreader",
    "outputformat",
    "io",
    "mapdebug",
    "reducedebug",
];

#[derive(Default)]
struct Given {
    single: BTreeMap<String, String>,
    inputs: Vec<OsString>,
    files: Vec<ShippedFile>,
    /// The files of `-file`, which a command may name by their paths.
    packaged: Vec<String>,
    configuration_files: Vec<OsString>,
    environment: Vec<(String, String)>,
    settings: Settings,
    /// These win over `-D`, wherever they stand.
    job_conf: Vec<(String, String)>,
}

/// The job that the arguments describe and whether to leave it running, or `None` if they ask for help.
pub fn parse(arguments: Vec<OsString>) -> Result<Option<(JobSpec, bool)>> {
    let text = |argument: OsString| argument.into_string().map_err(|it| anyhow!("{} is not UTF-8", it.display()));
    let mut arguments = arguments.into_iter().map(text).collect::<Result<Vec<_>>>()?.into_iter().peekable();
    let (mut given, mut is_in_background) = (Given::default(), false);
    // Hadoop's `HadoopStreaming` takes a command first.
    arguments.next_if(|first| first.eq_ignore_ascii_case("streamjob"));
    if let Some(command) = arguments.next_if(|first| ["dumptb", "loadtb"].contains(&first.as_str())) {
        bail!("mapmill does not support {command}");
    }
    while let Some(argument) = arguments.next() {
        let option = argument.trim_start_matches('-');
        ensure!(option != argument, "Found an unexpected argument on the command line: {argument}");
        let mut value =
            || arguments.next().map(unquoted).with_context(|| format!("Missing argument for option: {option}"));
        match option {
            "help" | "info" | "h" => return Ok(None),
            "verbose" | "debug" => {}
            "background" => is_in_background = true,
            "lazyOutput" => given.settings.set(properties::LAZY_OUTPUT.name(), "true")?,
            "input" | "file" | "cacheFile" | "cacheArchive" => {
                given.take(option, value()?)?;
                while let Some(another) = arguments.next_if(|next| !next.starts_with('-')) {
                    given.take(option, unquoted(another))?;
                }
            }
            _ => match option.strip_prefix('D').filter(|assignment| !assignment.is_empty()) {
                Some(assignment) => given.take("D", assignment.into())?,
                None => given.take(option, value()?)?,
            },
        }
    }
    given.into_spec().map(|spec| Some((spec, is_in_background)))
}

impl Given {
    fn take(&mut self, option: &str, value: String) -> Result<()> {
        let assignment = || parse_assignment(&value).map_err(anyhow::Error::msg);
        match option {
            _ if SINGLE.contains(&option) => _ = self.single.entry(option.into()).or_insert(value),
            "input" => self.inputs.extend(split_path_list(&value).into_iter().map(OsString::from)),
            "files" | "file" | "cacheFile" | "archives" | "cacheArchive" => {
                self.packaged.extend((option == "file").then(|| value.clone()));
                for file in value.split(',').filter(|file| !file.is_empty()) {
                    let (path, alias) = file.split_once('#').map_or((file, None), |(path, it)| (path, Some(it.into())));
                    let (is_archive, is_cached) = (option.contains("rchive"), option.starts_with("cache"));
                    let shipped = ShippedFile { source: unescaped(path).into(), alias, is_archive, is_cached };
                    // Hadoop's `MRApps.parseDistributedCacheArtifacts` keeps the first of a name.
                    match self.files.iter().find(|other| !is_cached && other.name() == shipped.name()) {
                        Some(other) if other.source == shipped.source => {}
                        Some(_) => {
                            log::warn(log::STREAM_JOB, format_args!("{file} is left out, as another file has its name"))
                        }
                        None => self.files.push(shipped),
                    }
                }
            }
            // `PipeMapRed.addEnvironment` cuts at spaces, and passes over what has no `=`.
            "cmdenv" => self.environment.extend(value.split(' ').filter_map(|pair| parse_assignment(pair).ok())),
            "D" => assignment().and_then(|(name, value)| set(&mut self.settings, &name, &value))?,
            "jobconf" => self.job_conf.push(assignment()?),
            "conf" | "additionalconfspec" => self.configuration_files.push(value.into()),
            "fs" | "dfs" => self.settings.set(properties::DEFAULT_FILE_SYSTEM.name(), &value)?,
            "jt" if value.eq_ignore_ascii_case("local") => self.settings.set(properties::FRAMEWORK.name(), "local")?,
            "jt" => self.settings.set("yarn.resourcemanager.address", &value)?,
            "libjars" => log::warn(log::STREAM_JOB, "-libjars does nothing, since mapmill runs no Java"),
            "tokenCacheFile" => {
                ensure!(mapmill_storage::local_path(value.as_ref())?.exists(), "File {value} does not exist.");
                self.settings.set(properties::CREDENTIALS.name(), &value)?;
            }
            _ => bail!("Unrecognized option: -{option}"),
        }
        Ok(())
    }

    fn into_spec(mut self) -> Result<JobSpec> {
        ensure!(!self.inputs.is_empty(), "Required argument: -input <name>");
        let path = self.single.remove("output").context("Required argument: -output")?.into();
        ensure!(self.single.get("mapper").is_none_or(|it| !it.is_empty()), "the command of -mapper is empty");
        let [mapper, combiner, mut reducer] = ["mapper", "combiner", "reducer"].map(|option| self.command(option));
        if reducer.take_if(|reducer| reducer == "NONE").is_some() {
            self.single.insert("numReduceTasks".into(), "0".into());
        }
        self.job_conf.iter().try_for_each(|(name, value)| set(&mut self.settings, name, value))?;
        self.set_from_options()?;
        for (option, property) in [
            ("files", properties::FILES),
            ("archives", properties::ARCHIVES),
            ("cacheFile", properties::CACHE_FILES),
            ("cacheArchive", properties::CACHE_ARCHIVES),
        ] {
            self.settings.optional(&property).map_or(Ok(()), |list| self.take(option, list))?;
        }
        if let Some(paths) = self.settings.optional(&properties::INPUTS) {
            self.inputs.splice(..0, split_path_list(&paths).into_iter().map(OsString::from));
        }
        let environment = self.environment;
        let program = Program::Commands(Commands { dialect: Dialect::Hadoop, mapper, combiner, reducer, environment });
        Ok(JobSpec {
            inputs: self.inputs,
            output: Output::Directory { path, overwrite: false },
            files: self.files,
            configuration_files: self.configuration_files,
            settings: self.settings,
            ..JobSpec::new(program)
        })
    }

    /// `StreamJob.unqualifyIfLocalPath`: a program that `-file` ships is run by its name.
    fn command(&mut self, option: &str) -> Option<String> {
        let command = self.single.remove(option).filter(|command| !command.is_empty())?;
        let (program, arguments) = command.split_at(command.find(' ').unwrap_or(command.len()));
        let real = Path::new(program).canonicalize().ok();
        let shipped =
            self.packaged.iter().map(Path::new).find(|file| real.is_some() && file.canonicalize().ok() == real);
        Some(shipped.and_then(Path::file_name).map_or(command.clone(), |name| format!("{}{arguments}", name.display())))
    }

    fn set_from_options(&mut self) -> Result<()> {
        let (single, settings) = (&self.single, &mut self.settings);
        let protocols =
            [properties::MAP_INPUT, properties::MAP_OUTPUT, properties::REDUCE_INPUT, properties::REDUCE_OUTPUT];
        let plain = [
            ("numReduceTasks", properties::REDUCES.name()),
            ("partitioner", properties::PARTITIONER.name()),
            ("mapdebug", properties::MAP_DEBUG.name()),
            ("reducedebug", properties::REDUCE_DEBUG.name()),
        ];
        for (option, name) in plain.into_iter().chain(protocols.map(|it| ("io", it.name()))) {
            single.get(option).map_or(Ok(()), |value| set(settings, name, value))?;
        }
        if let Some(reader) = single.get("inputreader") {
            let mut words = reader.split(',');
            settings.set(properties::RECORD_READER.name(), words.next().unwrap_or_default())?;
            for (name, value) in words.map(|word| word.split_once('=').unwrap_or((word, ""))) {
                set(settings, &format!("stream.recordreader.{name}"), value)?;
            }
        }
        // `StreamJob` always sets both formats, and a reader takes the place of these two.
        let yields = |class: &&str| {
            class.ends_with("KeyValueTextInputFormat") || class.ends_with("mapred.SequenceFileInputFormat")
        };
        let input = match (single.get("inputformat").map(String::as_str), single.contains_key("inputreader")) {
            (class, true) if class.as_ref().is_none_or(yields) => "org.apache.hadoop.streaming.StreamInputFormat",
            (class, _) => class.unwrap_or("org.apache.hadoop.mapred.TextInputFormat"),
        };
        settings.set(properties::INPUT_FORMAT.name(), input)?;
        let output = single.get("outputformat").map_or("org.apache.hadoop.mapred.TextOutputFormat", String::as_str);
        Ok(settings.set(properties::OUTPUT_FORMAT.name(), output)?)
    }
}

/// As Commons CLI's `Util.stripLeadingAndTrailingQuotes`.
fn unquoted(value: String) -> String {
    let inside = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.filter(|inside| !inside.contains('"')).unwrap_or(&value).into()
}

/// Hadoop takes a shipped file as a URI, in which a space is `%20`. A local file that has the very name wins.
fn unescaped(path: &str) -> String {
    if Path::new(path).exists() {
        path.into()
    } else {
        percent_encoding::percent_decode_str(path).decode_utf8_lossy().into()
    }
}

/// An empty value does not survive Hadoop's `Configuration.writeXml`, so tasks see the default.
fn set(settings: &mut Settings, name: &str, value: &str) -> Result<()> {
    settings.unset(name);
    if value.is_empty() { Ok(()) } else { Ok(settings.set(name, value)?) }
}
