//! Where, and with what environment, a task's commands run.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use mapmill_job::{Commands, Dialect, Error, Failure, IoContext, Output, Result, TaskKind, properties};
use mapmill_storage::{FileSystem, Local, is_on_hdfs, resolve};
use mapmill_streaming::{CommandLine, Environment, Feed, Launcher, OutputMode, Recipe, Step};

use super::ranges_in;
use crate::{JobContext, Task};

/// How much of a debug script's output a failure shows.
const DEBUG_OUTPUT_BYTES: usize = 8 << 10;

#[derive(Clone, Copy)]
pub(super) enum Role {
    Mapper,
    Combiner,
    Reducer,
}

pub(super) struct Launch {
    dialect: Dialect,
    /// By role.
    commands: [Option<CommandLine>; 3],
    /// For maps, and for reduces.
    environments: [Environment; 2],
}

impl Launch {
    /// Refuses a command that cannot start, as far as this machine can tell.
    pub fn new(commands: &Commands, recipe: &Recipe, job: &JobContext) -> Result<Self> {
        fn text_of<C>(step: &Step<C>) -> Option<&str> {
            if let Step::Command(piped) = step { piped.command.as_deref() } else { None }
        }
        let environments = [TaskKind::Map, TaskKind::Reduce].map(|kind| job_environment(commands, job, kind));
        let parse = |text: Option<&str>, kind: TaskKind, runs_here: bool| match text {
            Some(text) if runs_here => {
                CommandLine::parse(text, commands.dialect, &job.here.shipment.directory, &environments[kind as usize])
                    .map(Some)
            }
            Some(text) => CommandLine::check_line_ends(text, |name| job.shipped_file(name)).map(|()| None),
            None => Ok(None),
        };
        let (runs_tasks, samples) = (job.here.runs_tasks, job.here.samples);
        let commands = [
            parse(text_of(&recipe.mapper), TaskKind::Map, runs_tasks || samples)?,
            parse(recipe.combiner.as_ref().and_then(text_of), TaskKind::Map, runs_tasks)?,
            parse(text_of(&recipe.reducer), TaskKind::Reduce, runs_tasks)?,
        ];
        Ok(Self { dialect: recipe.dialect, commands, environments })
    }

    /// Gives the attempt its working directory for as long as `work` takes.
    pub fn in_directory(&self, task: &Task, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let private = private_directory(task);
        private.as_deref().map_or(Ok(()), |directory| task.job.here.shipment.link_into(directory))?;
        let result = work().map_err(|error| self.debug(task, error));
        let directory = private.as_ref().unwrap_or(&task.job.here.shipment.directory);
        let result = result.and_then(|()| task.output.adopt_strays(directory));
        private.inspect(|directory| _ = Local.remove(directory));
        result
    }

    /// Runs a role's command. Without one, what `produce` writes is the output.
    pub fn run(
        &self,
        task: &Task,
        role: Role,
        mode: OutputMode,
        produce: impl FnOnce(Feed<'_>) -> Result<()>,
        output: Feed<'_>,
    ) -> Result<()> {
        match &self.commands[role as usize] {
            Some(command) => self.launcher(task).run(command, mode, produce, output),
            None => produce(output),
        }
    }

    fn launcher<'a>(&self, task: &'a Task) -> Launcher<'a> {
        let directory = private_directory(task).unwrap_or_else(|| task.job.here.shipment.directory.clone());
        Launcher {
            group: &task.group,
            directory: directory.clone(),
            has_side_files: Box::new(move || task.output.has_side_files(&directory)),
            environment: self.task_environment(task),
            settings: &task.job.spec.settings,
            kind: task.attempt.task.kind,
            reporter: &task.reporter,
            log: &*task.log,
            neighbours: task.job.here.cores as usize,
        }
    }

    /// Adds to a command's failure what the job's debug script says of it.
    fn debug(&self, task: &Task, error: Error) -> Error {
        let property =
            if task.attempt.task.kind == TaskKind::Map { properties::MAP_DEBUG } else { properties::REDUCE_DEBUG };
        match (error, task.job.spec.settings.optional(&property)) {
            (Error::Failed(mut failure), Some(script)) => {
                let said = self.run_debug_script(task, &script, &failure).unwrap_or_else(|error| error.to_string());
                failure.cause +=
                    &format!("\n  the debug script said:\n    {}", said.trim_end().replace('\n', "\n    "));
                Error::Failed(failure)
            }
            (error, _) => error,
        }
    }

    /// As Hadoop's manual has it, the arguments are files of standard output, standard error, the log and the settings,
    /// and then the program.
    fn run_debug_script(&self, task: &Task, script: &str, failure: &Failure) -> Result<String> {
        let (launcher, mut said) = (self.launcher(task), Vec::new());
        let directory = tempfile::tempdir_in(&task.job.here.scratch).at("write in", &task.job.here.scratch)?;
        let (program, stderr) = failure.command.as_ref().map_or(("", ""), |it| (&*it.text, &*it.stderr));
        let (mut command, settings) = (
            CommandLine::parse(script, Dialect::Hadoop, &launcher.directory, &launcher.environment)?,
            mapmill_job::settings_as_xml(task.job.spec.settings.given()),
        );
        for (name, text) in [("stdout", ""), ("stderr", stderr), ("syslog", &failure.cause), ("job.xml", &settings)] {
            let path = directory.path().join(name);
            fs::write(&path, format!("{text}\n").trim_start()).at("write", &path)?;
            command.add_argument(path.display().to_string());
        }
        command.add_argument(program.into());
        let ended = launcher.run(&command, OutputMode::Raw, |_| Ok(()), &mut |bytes| {
            said.extend(bytes.iter().take(DEBUG_OUTPUT_BYTES - said.len()));
            Ok(())
        });
        Ok(String::from_utf8_lossy(&said).into_owned() + &ended.err().map(|it| it.to_string()).unwrap_or_default())
    }

    /// What Hadoop's `Task.localizeConfiguration` and `MapTask.updateJobWithSplit` add.
    fn task_environment(&self, task: &Task) -> Environment {
        let (job, attempt, mut environment) =
            (&task.job, task.attempt, self.environments[task.attempt.task.kind as usize].clone());
        let location = |path: &Path| location(path, self.dialect);
        let mut set = |names: &[&str], value: OsString| environment.set_property(names, value);
        let text = |value: &dyn ToString| OsString::from(value.to_string());
        set(&["mapreduce.job.maps", "mapred.map.tasks"], text(&job.maps));
        set(&["mapreduce.task.id", "mapred.tip.id"], text(&attempt.task.name(job.id)));
        set(&["mapreduce.task.attempt.id", "mapred.task.id"], text(&attempt.name(job.id)));
        set(&["mapreduce.task.ismap", "mapred.task.is.map"], text(&(attempt.task.kind == TaskKind::Map)));
        set(&["mapreduce.task.partition", "mapred.task.partition"], text(&attempt.task.index));
        let side_files =
            if self.dialect == Dialect::Hadoop { task.output.directory() } else { task.output.local_directory() };
        set(&["mapreduce.task.output.dir", "mapred.work.output.dir"], location(side_files));
        if let Some(split) = task.split.as_ref().map(|split| &ranges_in(&split.source)[0]) {
            let file = split.spooled_from.as_ref().map_or_else(|| location(&split.path), Into::into);
            set(&["mapreduce.map.input.file", "map.input.file"], file);
            set(&["mapreduce.map.input.start", "map.input.start"], text(&split.start));
            set(&["mapreduce.map.input.length", "map.input.length"], text(&split.length));
        }
        environment
    }
}

fn private_directory(task: &Task) -> Option<PathBuf> {
    task.job.here.shipment.is_private.then(|| task.job.here.scratch.join(task.attempt.name(task.job.id)))
}

/// The job's settings, and what Hadoop's `StreamJob` and `JobSubmitter` add to them.
fn job_environment(commands: &Commands, job: &JobContext, kind: TaskKind) -> Environment {
    let mut environment = Environment::for_job(commands, &job.spec.settings, &job.variables);
    if job.spec.settings.is_for_yarn() || job.spec.replay.as_ref().is_some_and(|replay| replay.was_on_yarn) {
        environment.add_container_variables(&job.spec.settings, kind);
    }
    let locate = |path: &OsString| Some(location(&resolve(path, &job.spec.settings).ok()?, commands.dialect));
    let inputs = job.spec.inputs.iter().filter_map(locate).collect::<Vec<_>>().join(",".as_ref());
    environment.set_property(&["mapreduce.job.id", "mapred.job.id"], job.id.to_string());
    environment.set_property(&["mapreduce.input.fileinputformat.inputdir", "mapred.input.dir"], inputs);
    if let Output::Directory { path, .. } = &job.spec.output {
        let names = ["mapreduce.output.fileoutputformat.outputdir", "mapred.output.dir"];
        environment.set_property(&names, locate(path).unwrap_or_default());
    }
    if let Some(user) = job.spec.settings.text("mapreduce.job.user.name").map(Into::into).or(std::env::var_os("USER")) {
        environment.set_property(&["mapreduce.job.user.name", "user.name"], user);
    }
    environment
}

/// An absolute path, which for Hadoop is a URI.
fn location(path: &Path, dialect: Dialect) -> OsString {
    if is_on_hdfs(path) {
        return path.into();
    }
    let mut location = OsString::from(if dialect == Dialect::Hadoop { "file:" } else { "" });
    location
        .push(std::path::absolute(path).map_or_else(|_| path.to_owned(), |it| it.components().collect::<PathBuf>()));
    location
}
