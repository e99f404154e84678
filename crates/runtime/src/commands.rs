//! A job whose mapper, combiner and reducer are commands.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mapmill_engine::{Collect, HashPartitioner, Merge, Outlet, ReduceInput};
use mapmill_formats::{SplitRule, TextSplitReader, count_lines};
use mapmill_job::{
    Commands, Counter, Dialect, FileSplit, LineEnds, Output, Phase, Result, Split, SplitSource, TaskKind, properties,
};
use mapmill_storage::{FileSystem, Local, is_on_hdfs, resolve};
use mapmill_streaming::{CommandLine, Environment, Feed, KeySplitter, Launcher, OutputMode, write_lines};

use crate::{JobContext, MapSide, Planner, Task, TaskProgram};

pub(crate) struct CommandProgram {
    dialect: Dialect,
    mapper: Option<CommandLine>,
    combiner: Option<CommandLine>,
    reducer: Option<CommandLine>,
    /// For maps, and for reduces.
    environments: [Environment; 2],
    map_keys: KeySplitter,
    combine_keys: KeySplitter,
    reduce_keys: KeySplitter,
    /// Between key and value, on the way to a reducer or combiner and on the way to a part.
    feed_separator: String,
    part_separator: String,
}

impl CommandProgram {
    pub fn new(commands: &Commands, job: &JobContext) -> Result<Self> {
        let (dialect, settings) = (commands.dialect, &job.spec.settings);
        let environments = [TaskKind::Map, TaskKind::Reduce].map(|kind| job_environment(commands, job, kind));
        let parse = |text: &Option<String>, kind: TaskKind, is_used: bool| {
            let text = text.as_ref().filter(|_| is_used && job.here.runs_tasks);
            text.map(|text| {
                CommandLine::parse(text, dialect, &job.here.shipment.directory, &environments[kind as usize])
            })
            .transpose()
        };
        let has_reducers = job.spec.reducers() > 0;
        let [map_separator, reduce_separator] =
            [properties::MAP_OUTPUT_SEPARATOR, properties::REDUCE_OUTPUT_SEPARATOR].map(|it| settings.get(&it));
        let map_keys = KeySplitter::new(&map_separator, settings.get(&properties::MAP_KEY_FIELDS), dialect)?;
        let reduce_keys = KeySplitter::new(&reduce_separator, settings.get(&properties::REDUCE_KEY_FIELDS), dialect)?;
        let hadoop_only = |property| if dialect == Dialect::Hadoop { settings.get(property) } else { String::new() };
        Ok(Self {
            dialect,
            mapper: parse(&commands.mapper, TaskKind::Map, true)?,
            combiner: parse(&commands.combiner, TaskKind::Map, has_reducers)?,
            reducer: parse(&commands.reducer, TaskKind::Reduce, has_reducers)?,
            // Hadoop's `PipeCombiner` is a reducer. But where its lines look like the mapper's, the key must stay whole
            // for a record to stay in its partition.
            combine_keys: match dialect == Dialect::Native || map_separator == reduce_separator {
                true => map_keys.clone(),
                false => reduce_keys.clone(),
            },
            map_keys,
            reduce_keys,
            feed_separator: hadoop_only(&properties::REDUCE_INPUT_SEPARATOR),
            part_separator: hadoop_only(&properties::OUTPUT_SEPARATOR),
            environments,
        })
    }

    fn line_mode(&self) -> OutputMode {
        OutputMode::Lines(if self.dialect == Dialect::Hadoop { LineEnds::Any } else { LineEnds::Lf })
    }

    /// Runs `work` in the attempt's working directory and environment.
    fn with_launcher(&self, task: &Task, work: impl FnOnce(&Launcher<'_>) -> Result<()>) -> Result<()> {
        let job = &task.job;
        let private = job.here.shipment.is_private.then(|| job.here.scratch.join(task.attempt.name(job.id)));
        private.as_deref().map_or(Ok(()), |directory| job.here.shipment.link_into(directory))?;
        let result = work(&Launcher {
            group: &task.group,
            directory: private.as_ref().unwrap_or(&job.here.shipment.directory),
            environment: self.task_environment(task),
            settings: &job.spec.settings,
            reporter: &task.reporter,
            log: &*task.log,
            neighbours: job.here.cores as usize,
        });
        private.inspect(|directory| _ = Local.remove(directory));
        result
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
        set(&["mapreduce.task.ismap", "mapred.task.is.map"], text(&task.split.is_some()));
        set(&["mapreduce.task.partition", "mapred.task.partition"], text(&attempt.task.index));
        let side_files =
            if self.dialect == Dialect::Hadoop { task.output.directory() } else { task.output.local_directory() };
        set(&["mapreduce.task.output.dir", "mapred.work.output.dir"], location(side_files));
        if let Some(split) = task.split.as_ref().map(file_split) {
            let file = split.spooled_from.as_ref().map_or_else(|| location(&split.path), Into::into);
            set(&["mapreduce.map.input.file", "map.input.file"], file);
            set(&["mapreduce.map.input.start", "map.input.start"], text(&split.start));
            set(&["mapreduce.map.input.length", "map.input.length"], text(&split.length));
        }
        environment
    }

    /// Runs the last command of a job into the task's part, and counts the lines written.
    fn write_part(
        &self,
        task: &Task,
        (keys, counter): (&KeySplitter, Counter),
        run: impl FnOnce(OutputMode, Feed<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut part, mut lines) = (task.create_part()?, 0);
        if self.dialect == Dialect::Hadoop {
            Outlet::drain_to(&mut |bytes| part.write(bytes), |outlet| {
                let separator = self.part_separator.as_bytes();
                run(self.line_mode(), &mut |chunk| keys.rewrite(chunk, separator, outlet).map(|count| lines += count))
            })?;
        } else {
            let mut last_byte = b'\n';
            run(OutputMode::Raw, &mut |bytes| {
                lines += count_lines(bytes);
                last_byte = *bytes.last().unwrap_or(&last_byte);
                part.write(bytes)
            })?;
            lines += u64::from(last_byte != b'\n');
        }
        task.reporter.count(counter, lines);
        Ok(())
    }
}

impl TaskProgram for CommandProgram {
    fn splits(&self, planner: &mut Planner<'_>) -> Result<Vec<Split>> {
        let rule = if self.dialect == Dialect::Hadoop { SplitRule::Hadoop } else { SplitRule::ByInputSize };
        let describe = |(rank, (split, hosts)): (u32, (FileSplit, _))| Split {
            rank,
            bytes: split.length,
            hosts,
            source: SplitSource::File(split),
        };
        let mut splits: Vec<_> = (0..).zip(planner.text_splits(rule)?).map(describe).collect();
        if self.dialect == Dialect::Hadoop {
            // Hadoop's `JobSubmitter` numbers maps from the largest split down, which shows in the names of parts.
            splits.sort_by_key(|split| Reverse(split.bytes));
        }
        Ok(splits)
    }

    fn map(&self, task: &Arc<Task>, split: &Split, side: Option<&mut MapSide<'_>>) -> Result<()> {
        self.with_launcher(task, |launcher| {
            let run_mapper = |mode, output: Feed<'_>| {
                let mut reader = TextSplitReader::open(task.job.files(), file_split(split))?;
                match &self.mapper {
                    Some(mapper) => launcher.run(mapper, mode, |feed| read_split(task, &mut reader, feed), output),
                    None => read_split(task, &mut reader, output),
                }
            };
            let Some(side) = side else {
                return self.write_part(task, (&self.map_keys, Counter::MapOutputRecords), run_mapper);
            };
            let mapper =
                &mut |next: &mut dyn Collect| run_mapper(self.line_mode(), &mut |it| self.map_keys.split(it, next));
            let Some(combiner) = &self.combiner else { return side.collect(&HashPartitioner, mapper) };
            side.collect_through(&HashPartitioner, mapper, |merge, next| {
                let separator = self.feed_separator.as_bytes();
                let input =
                    |feed: Feed<'_>| Outlet::drain_to(feed, |outlet| write_lines(merge, separator, outlet).map(drop));
                launcher.run(combiner, self.line_mode(), input, &mut |lines| self.combine_keys.split(lines, next))
            })
        })
    }

    fn reduce(&self, task: &Arc<Task>, input: ReduceInput<'_>) -> Result<()> {
        let records = input.records();
        let send_lines = |separator: &str, feed: Feed<'_>| {
            let write = |merge: &mut Merge, outlet: &mut Outlet<'_>| {
                let keys = write_lines(merge, separator.as_bytes(), outlet)?;
                task.reporter.count(Counter::ReduceInputGroups, keys);
                Ok(())
            };
            input.read_in_ranges(&write, feed)
        };
        let Some(reducer) = &self.reducer else {
            let mut part = task.create_part()?;
            task.reporter.count(Counter::ReduceOutputRecords, records);
            return send_lines(&self.part_separator, &mut |lines| part.write(lines));
        };
        self.with_launcher(task, |launcher| {
            self.write_part(task, (&self.reduce_keys, Counter::ReduceOutputRecords), |mode, output| {
                // Hadoop's `PipeReducer` starts to listen to its child only at the first record.
                let mode = if records == 0 && self.dialect == Dialect::Hadoop { OutputMode::Ignored } else { mode };
                launcher.run(reducer, mode, |feed| send_lines(&self.feed_separator, feed), output)
            })
        })
    }
}

/// The job's settings, and what Hadoop's `StreamJob` and `JobSubmitter` add to them.
fn job_environment(commands: &Commands, job: &JobContext, kind: TaskKind) -> Environment {
    let mut environment = Environment::for_job(commands, &job.spec.settings, &job.variables);
    if job.spec.settings.is_for_yarn() {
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
    if let Some(user) = job.spec.settings.text(mapmill_rpc::USER_PROPERTY).map(Into::into).or(std::env::var_os("USER"))
    {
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

fn file_split(split: &Split) -> &FileSplit {
    let SplitSource::File(split) = &split.source else { unreachable!("commands read only files") };
    split
}

fn read_split(task: &Task, reader: &mut TextSplitReader, feed: Feed<'_>) -> Result<()> {
    task.reporter.count(Counter::MapInputRecords, 0);
    while let Some(lines) = reader.next_lines()? {
        task.reporter.count(Counter::MapInputRecords, count_lines(lines));
        feed(lines)?;
        task.reporter.advance(Phase::Map, reader.bytes_read() as f64 / reader.bytes_total() as f64)?;
    }
    task.reporter.count(Counter::BytesRead, reader.bytes_read());
    Ok(())
}
