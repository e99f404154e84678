//! The options of Hadoop's `StreamJob` and `GenericOptionsParser`, in any order.
//!
//! They have one dash and whole words, and some take any number of values, which is not a grammar that clap has.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mapmill_job::{Commands, Dialect, JobSpec, Output, Program, Settings, ShippedFile, properties};
use mapmill_storage::split_path_list;

use crate::options::parse_assignment;

pub const USAGE: &str = "\
Usage: mapmill streaming -input PATH -output DIR -mapper CMD [OPTIONS]

  -input PATH...         Files, directories or globs to read; commas separate several
  -output DIR            The directory to write, which must not exist
  -mapper CMD            The mapper. No shell runs it: quotes group words, and nothing is expanded
  -combiner CMD          A command that shrinks each map's sorted output
  -reducer CMD           The reducer; NONE makes the job map-only
  -numReduceTasks N      The number of reducers [default: 1]
  -files PATH[#NAME],... Files to put in each task's working directory; also -file and -cacheFile
  -cmdenv NAME=VALUE     Set a variable for the commands
  -D NAME=VALUE          Set a property; also -jobconf
  -background            Leave a job on YARN running, once it is submitted
  -help                  Print this
";

/// Options of Hadoop's that would change the job, and that mapmill lacks.
const UNSUPPORTED: [&str; 12] = [
    "additionalconfspec",
    "archives",
    "cacheArchive",
    "conf",
    "inputreader",
    "lazyOutput",
    "libjars",
    "mapdebug",
    "partitioner",
    "reducedebug",
    "tokenCacheFile",
    "dfs",
];

#[derive(Default)]
struct Given {
    inputs: Vec<OsString>,
    output: Option<String>,
    mapper: Option<String>,
    combiner: Option<String>,
    reducer: Option<String>,
    reducers: Option<String>,
    files: Vec<ShippedFile>,
    is_in_background: bool,
    environment: Vec<(String, String)>,
    settings: Settings,
    /// These win over `-D`, wherever they stand.
    job_conf: Vec<(String, String)>,
}

/// The job that the arguments describe and whether to leave it running, or `None` if they ask for help.
pub fn parse(arguments: Vec<OsString>) -> Result<Option<(JobSpec, bool)>> {
    let text = |argument: OsString| argument.into_string().map_err(|it| anyhow!("{} is not UTF-8", it.display()));
    let mut arguments = arguments.into_iter().map(text).collect::<Result<Vec<_>>>()?.into_iter().peekable();
    let mut given = Given::default();
    while let Some(argument) = arguments.next() {
        let option = argument.trim_start_matches('-');
        ensure!(option != argument, "Found an unexpected argument on the command line: {argument}");
        let mut value = || arguments.next().with_context(|| format!("Missing argument for option: {option}"));
        match option {
            "help" | "info" | "h" => return Ok(None),
            "verbose" | "debug" => {}
            "background" => given.is_in_background = true,
            "input" | "file" | "cacheFile" => {
                given.take(option, value()?)?;
                while let Some(another) = arguments.next_if(|next| !next.starts_with('-')) {
                    given.take(option, another)?;
                }
            }
            _ if UNSUPPORTED.contains(&option) => bail!("mapmill does not support -{option}"),
            _ => match option.strip_prefix('D').filter(|assignment| !assignment.is_empty()) {
                Some(assignment) => given.take("D", assignment.into())?,
                None => given.take(option, value()?)?,
            },
        }
    }
    let is_in_background = given.is_in_background;
    given.into_spec().map(|spec| Some((spec, is_in_background)))
}

impl Given {
    fn take(&mut self, option: &str, value: String) -> Result<()> {
        // Commons CLI gives Hadoop the first value of an option that is repeated.
        let first = |slot: &mut Option<String>| _ = slot.get_or_insert_with(|| value.clone());
        let assignment = || parse_assignment(&value).map_err(anyhow::Error::msg);
        match option {
            "input" => self.inputs.extend(split_path_list(&value).into_iter().map(OsString::from)),
            "output" => first(&mut self.output),
            "mapper" => first(&mut self.mapper),
            "combiner" => first(&mut self.combiner),
            "reducer" => first(&mut self.reducer),
            "numReduceTasks" => first(&mut self.reducers),
            "files" | "file" | "cacheFile" => {
                for file in value.split(',') {
                    let (path, alias) = file.split_once('#').map_or((file, None), |(path, it)| (path, Some(it.into())));
                    self.files.push(ShippedFile { source: path.into(), alias });
                }
            }
            // `PipeMapRed.addEnvironment` cuts at spaces, and passes over what has no `=`.
            "cmdenv" => self.environment.extend(value.split(' ').filter_map(|pair| parse_assignment(pair).ok())),
            "D" => assignment().and_then(|(name, value)| set(&mut self.settings, &name, &value))?,
            "jobconf" => self.job_conf.push(assignment()?),
            "fs" => self.settings.set("fs.defaultFS", &value)?,
            "jt" if value.eq_ignore_ascii_case("local") => self.settings.set(properties::FRAMEWORK.name(), "local")?,
            "jt" => self.settings.set("yarn.resourcemanager.address", &value)?,
            "io" if value == "text" => {}
            "inputformat" if is_class(&value, "TextInputFormat") => {}
            "outputformat" if is_class(&value, "TextOutputFormat") => {}
            "io" | "inputformat" | "outputformat" => bail!("mapmill does not support -{option} {value}"),
            _ => bail!("Unrecognized option: -{option}"),
        }
        Ok(())
    }

    fn into_spec(mut self) -> Result<JobSpec> {
        ensure!(!self.inputs.is_empty(), "Required argument: -input <name>");
        let path = self.output.context("Required argument: -output")?.into();
        let mapper = Some(self.mapper.context("Required argument: -mapper (`cat` passes lines on)")?);
        let is_map_only = self.reducer.take_if(|reducer| reducer == "NONE").is_some();
        let reducers = if is_map_only { Some("0".into()) } else { self.reducers };
        self.job_conf.extend(reducers.map(|count| (properties::REDUCES.name().into(), count)));
        self.job_conf.iter().try_for_each(|(name, value)| set(&mut self.settings, name, value))?;

        let [combiner, reducer] = [self.combiner, self.reducer].map(|command| command.filter(|it| !it.is_empty()));
        let environment = self.environment;
        let program = Program::Commands(Commands { dialect: Dialect::Hadoop, mapper, combiner, reducer, environment });
        let output = Output::Directory { path, overwrite: false };
        Ok(JobSpec { inputs: self.inputs, output, files: self.files, settings: self.settings, ..JobSpec::new(program) })
    }
}

/// An empty value does not survive Hadoop's `Configuration.writeXml`, so tasks see the default.
fn set(settings: &mut Settings, name: &str, value: &str) -> Result<()> {
    settings.unset(name);
    if value.is_empty() { Ok(()) } else { Ok(settings.set(name, value)?) }
}

fn is_class(name: &str, simple_name: &str) -> bool {
    name.strip_prefix("org.apache.hadoop.mapred.").unwrap_or(name) == simple_name
}
