//! A job whose mapper, combiner and reducer are commands, or classes of Hadoop's.

mod boundaries;
mod by_key;
mod input;
mod launch;
mod output;

use std::cmp::Reverse;
use std::sync::Arc;

use mapmill_engine::{Batch, Collect, KeyOrder, Merge, Outlet, Partitioner, RangePartitioner, ReduceInput};
use mapmill_formats::{Kinds, SplitRule, combine_splits};
use mapmill_job::{Commands, Counter, Dialect, FileSplit, Result, Split, SplitSource};
use mapmill_streaming::{Encoder, Feed, OutputFormat, OutputMode, Piped, Recipe, ReducerClass, Sorted, Step};

use self::launch::{Launch, Role};
pub use self::output::fill_sequence_file;
use crate::{JobContext, MapSide, Planner, Sampler, Task, TaskProgram};

pub(crate) struct CommandProgram {
    recipe: Recipe,
    launch: Launch,
}

impl CommandProgram {
    pub fn new(commands: &Commands, job: &JobContext) -> Result<Self> {
        let recipe = Recipe::new(commands, &job.spec.settings)?;
        Ok(Self { launch: Launch::new(commands, &recipe, job)?, recipe })
    }

    /// Runs the mapper. Its records are of the kinds that [`Self::mapped_kinds`] gives.
    fn run_mapper(&self, task: &Task, split: &Split, next: &mut dyn Collect) -> Result<()> {
        match &self.recipe.mapper {
            Step::Command(piped) => {
                piped.output.read(|mode, output| self.pipe_split(task, piped, split, mode, output), next)
            }
            Step::Class(class) => input::read_records(task, split, self.recipe.input, &mut |kinds, batch| {
                if task.job.spec.reducers() > 0 {
                    self.recipe.check_emitted(class.kinds(Some(kinds)).expect("the input's are known"))?;
                }
                class.map(kinds, batch, next)
            }),
        }
    }

    fn pipe_split(&self, task: &Task, piped: &Piped, split: &Split, mode: OutputMode, output: Feed<'_>) -> Result<()> {
        let produce = |feed: Feed<'_>| input::feed_split(task, split, self.recipe.input, &piped.input, feed);
        self.launch.run(task, Role::Mapper, mode, produce, output)
    }

    fn mapped_kinds(&self, task: &Task, split: &Split) -> Result<Kinds> {
        match &self.recipe.mapper {
            Step::Command(piped) => Ok(piped.output.kinds()),
            Step::Class(class) => {
                Ok(class.kinds(Some(input::kinds_of(task, split, self.recipe.input)?)).expect("the input's are known"))
            }
        }
    }

    fn run_combiner(
        &self,
        task: &Task,
        combiner: &Step<ReducerClass>,
        merge: &mut Merge,
        next: &mut dyn Collect,
    ) -> Result<()> {
        match combiner {
            Step::Class(class) => class.reduce(self.recipe.kinds, Sorted(merge, &self.recipe.sorting), next).map(drop),
            Step::Command(piped) => {
                let produce = |feed: Feed<'_>| {
                    Outlet::drain_to(feed, |outlet| self.encode(merge, &piped.input, outlet).map(drop))
                };
                piped.output.read(|mode, output| self.launch.run(task, Role::Combiner, mode, produce, output), next)
            }
        }
    }

    /// Writes each record of a merge, and gives the number of keys.
    fn encode(&self, merge: &mut Merge, encoder: &Encoder, outlet: &mut Outlet<'_>) -> Result<u64> {
        let mut keys = 0;
        while !merge.is_done() {
            let ((key, value), start) = (self.recipe.sorting.decode(merge.key(), merge.value()), outlet.bytes.len());
            keys += u64::from(!merge.repeats_key());
            encoder.write(self.recipe.kinds, key, value, &mut outlet.bytes);
            outlet.repeat_from(start, merge.skip_copies());
            outlet.flush_if_full()?;
            merge.advance()?;
        }
        Ok(keys)
    }

    fn feed_partition(&self, task: &Task, input: ReduceInput<'_>, encoder: &Encoder, feed: Feed<'_>) -> Result<()> {
        let encode = |merge: &mut Merge, outlet: &mut Outlet<'_>| {
            self.encode(merge, encoder, outlet).map(|keys| task.reporter.count(Counter::ReduceInputGroups, keys))
        };
        input.read_in_ranges(&encode, feed)
    }

    /// Makes the task's part from what a command writes.
    fn write_output(
        &self,
        task: &Task,
        piped: &Piped,
        counter: Counter,
        run: impl FnOnce(OutputMode, Feed<'_>) -> Result<()>,
    ) -> Result<()> {
        match &self.recipe.output {
            OutputFormat::Verbatim => output::write_lines(task, counter, |feed| run(OutputMode::Raw, feed)),
            format => {
                output::write_records(task, format, piped.output.kinds(), counter, |next| piped.output.read(run, next))
            }
        }
    }
}

impl TaskProgram for CommandProgram {
    fn splits(&self, planner: &mut Planner) -> Result<Vec<Split>> {
        let Recipe { input, dialect, .. } = self.recipe;
        let rule = match dialect {
            _ if input.is_combined() => SplitRule::Combined,
            Dialect::Hadoop => SplitRule::Hadoop,
            Dialect::Native => SplitRule::ByInputSize,
        };
        let splits = planner.file_splits(input, rule)?;
        let sources: Vec<_> = match input.is_combined() {
            true => combine_splits(splits, &planner.job().spec.settings)
                .into_iter()
                .map(|(it, hosts)| (SplitSource::Files(it), hosts))
                .collect(),
            false => splits.into_iter().map(|(split, hosts)| (SplitSource::File(split), hosts)).collect(),
        };
        let describe = |(rank, (source, hosts))| Split {
            rank,
            bytes: ranges_in(&source).iter().map(|it| it.length).sum(),
            hosts,
            source,
        };
        let mut splits: Vec<_> = (0..).zip(sources).map(describe).collect();
        if dialect == Dialect::Hadoop {
            // Hadoop's `JobSubmitter` numbers maps from the largest split down, which shows in the names of parts.
            splits.sort_by_key(|split| Reverse(split.bytes));
        }
        Ok(splits)
    }

    fn boundaries(&self, planner: &mut Planner, sampler: &Sampler<'_>) -> Result<Vec<Vec<u8>>> {
        let is_needed = self.recipe.partitioning.is_by_range() && planner.job().spec.reducers() > 1;
        if is_needed { boundaries::choose(self, planner, sampler) } else { Ok(Vec::new()) }
    }

    fn map(&self, task: &Arc<Task>, split: &Split, side: Option<&mut MapSide<'_>>) -> Result<()> {
        let Recipe { sorting, partitioning, output, .. } = &self.recipe;
        self.launch.in_directory(task, || {
            let mapper = &mut |next: &mut dyn Collect| self.run_mapper(task, split, next);
            let side = match (side, &self.recipe.mapper) {
                (Some(side), _) => side,
                (None, Step::Command(piped)) => {
                    let run = |mode, output: Feed<'_>| self.pipe_split(task, piped, split, mode, output);
                    return self.write_output(task, piped, Counter::MapOutputRecords, run);
                }
                (None, _) => {
                    return output::write_records(
                        task,
                        output,
                        self.mapped_kinds(task, split)?,
                        Counter::MapOutputRecords,
                        mapper,
                    );
                }
            };
            let ranges = RangePartitioner::new(&task.job.boundaries, &KeyOrder::Bytes);
            let partitioner: &dyn Partitioner = &partitioning.with_ranges(ranges);
            let mapper = &mut |next: &mut dyn Collect| sorting.encode(mapper, next);
            let Some(combiner) = &self.recipe.combiner else { return side.collect(partitioner, mapper) };
            side.collect_through(partitioner, mapper, |merge, next| {
                sorting.encode(&mut |next| self.run_combiner(task, combiner, merge, next), next)
            })
        })
    }

    fn show_key(&self, key: &[u8], value: &[u8]) -> Vec<u8> {
        self.recipe.sorting.show(self.recipe.kinds[0], key, value)
    }

    fn reduce(&self, task: &Arc<Task>, input: ReduceInput<'_>) -> Result<()> {
        let (Recipe { kinds, sorting, .. }, records, counter) =
            (&self.recipe, input.records(), Counter::ReduceOutputRecords);
        match (&self.recipe.reducer, &self.recipe.output) {
            (Step::Command(piped), _) => self.launch.in_directory(task, || {
                self.write_output(task, piped, counter, |mode, output| {
                    // Hadoop's `PipeReducer` starts to listen to its child only at the first record.
                    let mode =
                        if records == 0 && self.recipe.dialect == Dialect::Hadoop { OutputMode::Ignored } else { mode };
                    let produce = |feed: Feed<'_>| self.feed_partition(task, input, &piped.input, feed);
                    self.launch.run(task, Role::Reducer, mode, produce, output)
                })
            }),
            (Step::Class(ReducerClass::Identity), OutputFormat::Text(encoder)) => {
                task.reporter.count(counter, records);
                task.write_part(|part| self.feed_partition(task, input, encoder, part))
            }
            (Step::Class(class), OutputFormat::Text(encoder)) => {
                let reduce = |merge: &mut Merge, outlet: &mut Outlet<'_>| {
                    let keys = class.reduce(*kinds, Sorted(merge, sorting), &mut |batch: Batch<'_>| {
                        task.reporter.count(counter, batch.spans.len() as u64);
                        output::write_text(batch, encoder, class.kinds(*kinds), outlet)
                    });
                    keys.map(|keys| task.reporter.count(Counter::ReduceInputGroups, keys))
                };
                task.reporter.count(counter, 0);
                task.write_part(|part| input.read_in_ranges(&reduce, part))
            }
            (Step::Class(class), format) => output::write_records(task, format, class.kinds(*kinds), counter, |next| {
                let keys = input.read_whole(|merge| class.reduce(*kinds, Sorted(merge, sorting), next))?;
                task.reporter.count(Counter::ReduceInputGroups, keys);
                Ok(())
            }),
        }
    }
}

fn ranges_in(source: &SplitSource) -> &[FileSplit] {
    match source {
        SplitSource::File(split) => std::slice::from_ref(split),
        SplitSource::Files(splits) => splits,
        SplitSource::Custom { .. } => unreachable!("commands read only files"),
    }
}

/// Takes records, with their kinds.
type TakeRecords<'a> = &'a mut dyn FnMut(Kinds, Batch<'_>) -> Result<()>;
