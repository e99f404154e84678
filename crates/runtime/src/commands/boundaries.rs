//! Where each reducer's range of keys starts: from Hadoop's partition file, or from a sample of the mapper's output.

use std::path::PathBuf;
use std::sync::Arc;

use mapmill_engine::{Batch, Collect, KeyOrder};
use mapmill_formats::{InputFormat, Records, SplitReader, SplitRule, list_inputs, split_files};
use mapmill_job::{Compression, Error, FileSplit, JobSpec, Program, Result, Split, SplitSource, properties};
use mapmill_streaming::{Feed, Step};

use super::launch::Role;
use super::{CommandProgram, input};
use crate::{JobContext, Planner, Sampler, Stratum, Task};

/// Many places, because input is often nearly sorted already.
const PLACES: u64 = 512;
/// How much input a sample takes in all.
const SAMPLE_BYTES: u64 = 8 << 20;
/// How often the mapper is started for it. Each start gets places in one file, as it would in the job.
const MOST_RUNS: usize = 32;
/// The start of a key makes as good a boundary as the whole.
const LONGEST_KEY: usize = 16 << 10;

pub(super) fn choose(program: &CommandProgram, planner: &mut Planner, sampler: &Sampler<'_>) -> Result<Vec<Vec<u8>>> {
    let job = Arc::clone(planner.job());
    if !job.spec.settings.get(&properties::TOTAL_ORDER) {
        return read_partition_file(program, &job);
    }
    let places: Vec<_> =
        planner.file_splits(program.recipe.input, SplitRule::Count(PLACES))?.into_iter().map(|it| it.0).collect();
    let files: Vec<_> = places.chunk_by(|left, right| left.path == right.path).collect();
    let size = |file: &&[FileSplit]| file[0].version.bytes;
    let total = files.iter().map(size).sum::<u64>().max(1);
    let strata = files.chunks(files.len().div_ceil(MOST_RUNS).max(1)).map(|neighbours| {
        let file = *neighbours.iter().max_by_key(|file| size(file)).expect("no chunk is empty");
        let share = neighbours.iter().map(size).sum::<u64>() as f64 / total as f64;
        Stratum { source: file, split: Some(as_split(file[0].clone())), weight: share }
    });
    sampler.boundaries(&Vec::from_iter(strata), &KeyOrder::Bytes, |task, stratum| {
        sample_file(program, task, stratum.source, stratum.weight)
    })
}

fn as_split(range: FileSplit) -> Split {
    Split { rank: 0, bytes: range.length, hosts: Vec::new(), source: SplitSource::File(range) }
}

/// The keys that the mapper makes of the first lines at each place, or of lines from all over a file that cannot be
/// read from the middle. `share` is this file's part of the sample.
fn sample_file(program: &CommandProgram, task: &Task, places: &[FileSplit], share: f64) -> Result<Vec<Vec<u8>>> {
    let Step::Command(piped) = &program.recipe.mapper else {
        return Err(Error::Invalid("only a command can be sampled".into()));
    };
    let allowance = (SAMPLE_BYTES as f64 * share) as u64 / places.len() as u64 + 1;
    let read = |range: FileSplit, feed: Feed<'_>| {
        let range = as_split(FileSplit { repeat_header: false, ..range });
        input::feed_split(task, &range, program.recipe.input, &piped.input, feed)
    };
    let produce = |feed: Feed<'_>| match places {
        [whole] if task.job.spec.whole_files => read(whole.clone(), feed),
        [first, ..] if places.len() == 1 || first.compression != Compression::None => {
            let mut lines = Thinned::to(allowance as usize * places.len());
            let take = &mut |text: &[u8]| {
                text.split_inclusive(|&byte| byte == b'\n').for_each(|line| lines.offer(line));
                Ok(())
            };
            places.iter().try_for_each(|place| read(place.clone(), take))?;
            feed(&lines.kept.concat())
        }
        _ => places.iter().try_for_each(|it| read(FileSplit { length: it.length.min(allowance), ..it.clone() }, feed)),
    };
    let mut keys = Thinned::to((SAMPLE_BYTES as f64 * share) as usize);
    let has_reducer = matches!(&task.job.spec.program, Program::Commands(commands) if commands.reducer.is_some());
    let key_fields = task.job.spec.settings.get(&properties::MAP_KEY_FIELDS) as usize;
    let group_start = program.recipe.sorting.group_starts(key_fields);
    let keep = &mut |batch: Batch<'_>| {
        for (key, value) in batch.records() {
            let start = if has_reducer { &group_start(&key, &value) } else { key.bytes() };
            keys.offer(&start[..start.len().min(LONGEST_KEY)]);
        }
        Ok(())
    };
    let mapper = &mut |next: &mut dyn Collect| {
        piped.output.read(|mode, output| program.launch.run(task, Role::Mapper, mode, produce, output), next)
    };
    program.launch.in_directory(task, || program.recipe.sorting.encode(mapper, keep)).map_err(|error| {
        let failure = Box::<mapmill_job::Failure>::from(error);
        let cause = format!("while its keys were sampled for --total-order, {}", failure.cause);
        Error::Failed(Box::new(mapmill_job::Failure { cause, input: Some(places[0].name()), ..*failure }))
    })?;
    Ok(keys.kept)
}

/// Keeps the first item of a stream and others at even steps, in about so many bytes.
struct Thinned {
    kept: Vec<Vec<u8>>,
    most_bytes: usize,
    bytes: usize,
    step: usize,
    seen: usize,
}

impl Thinned {
    fn to(most_bytes: usize) -> Self {
        Self { kept: Vec::new(), most_bytes, bytes: 0, step: 1, seen: 0 }
    }

    fn offer(&mut self, item: &[u8]) {
        let cost = |item: &[u8]| item.len() + 48;
        if self.seen.is_multiple_of(self.step) {
            self.kept.push(item.into());
            self.bytes += cost(item);
        }
        self.seen += 1;
        if self.bytes > self.most_bytes && self.kept.len() > 256 {
            (self.kept, self.step) = (self.kept.drain(..).step_by(2).collect(), 2 * self.step);
            self.bytes = self.kept.iter().map(|item| cost(item)).sum();
        }
    }
}

/// Hadoop's `TotalOrderPartitioner.setConf`.
fn read_partition_file(program: &CommandProgram, job: &JobContext) -> Result<Vec<Vec<u8>>> {
    let name = job.spec.settings.get(&properties::PARTITION_FILE);
    let shipped = job
        .shipped_file(&name)
        .or_else(|| PathBuf::from(&name).canonicalize().ok().filter(|_| name == "_partition.lst"));
    let uri = |path: PathBuf| {
        if mapmill_storage::is_on_hdfs(&path) { path.into() } else { format!("file:{}", path.display()).into() }
    };
    // As for `run`, a name that starts with an underscore is read if it is spelt out.
    let spec = JobSpec {
        inputs: vec![shipped.map_or(name.clone().into(), uri)],
        whole_files: true,
        program: Program::NONE,
        ..job.spec.clone()
    };
    let inputs = list_inputs(job.files(), &spec.inputs, &spec, &job.here.scratch.join("partitions"))?.files;
    let (mut boundaries, mut records) = (Vec::new(), Records::default());
    for (split, _) in
        split_files(job.files(), &inputs, &spec, (InputFormat::Sequence, SplitRule::Hadoop), &mut Default::default())?
    {
        let mut reader = SplitReader::open(job.files(), &split, InputFormat::Sequence, &spec.settings)?;
        if reader.kinds[0] != program.recipe.kinds[0] {
            let [found, wanted] = [reader.kinds, program.recipe.kinds].map(|kinds| kinds[0].class());
            return Err(Error::Invalid(format!("the keys in {name} are {found}, but the mapper's are {wanted}")));
        }
        while reader.read(&mut records)? {
            boundaries.extend(records.spans.iter().map(|[key, _]| records.bytes[key.clone()].to_vec()));
        }
    }
    match (boundaries.len(), job.spec.reducers() as usize - 1) {
        (found, needed) if found != needed => {
            Err(Error::Invalid(format!("{name} has {found} keys, but the job's reducers need {needed}")))
        }
        _ if !boundaries.is_sorted_by(|left, right| left < right) => {
            Err(Error::Invalid(format!("the keys in {name} are out of order")))
        }
        _ => Ok(boundaries),
    }
}
