//! Where a job's records go.

use mapmill_engine::{Batch, Collect, Merge, Outlet, Produce, ReduceInput, Span};
use mapmill_job::{Counter, properties};

use crate::encoding::TextLine;
use crate::{Datum, JobResult, Result, Task, from_user};

/// Makes a writer for each task that produces output: each reduce, or each map of a job with no reducers.
pub trait OutputFormat<K: ?Sized, V: ?Sized>: Send + Sync + 'static {
    /// Writes one attempt's records.
    type Writer: RecordWriter<K, V>;

    /// Runs at the start of each attempt. Files from [`Task::create_file`] are committed with the attempt; anything
    /// written elsewhere needs a [`Committer`](crate::Committer).
    fn create(&self, task: &Task) -> Result<Self::Writer>;
}

/// Writes one attempt's records, in order.
pub trait RecordWriter<K: ?Sized, V: ?Sized> {
    /// Writes a record.
    fn write(&mut self, key: &K, value: &V) -> Result<()>;

    /// Runs after the last record. After a failure, the writer is only dropped.
    fn close(self) -> Result<()>;
}

/// Pushes records into a stage.
type Encode = dyn Fn(&[u8], Batch<'_>, &mut Vec<u8>) -> JobResult<()> + Send + Sync;
type Consume = dyn Fn(&Task, Produce<'_>) -> JobResult<()> + Send + Sync;

/// A job's output, with the types erased.
pub(crate) enum Destination {
    /// Turns a batch into bytes of the task's part, on any thread. It is given the text separator.
    Part(Box<Encode>),
    /// Takes all of a task's records, on one thread.
    Format(Box<Consume>),
}

impl Destination {
    pub fn text<K: Datum + ?Sized, V: Datum + ?Sized>() -> Self {
        Self::part(|separator, key: &K, value: &V, out| {
            let mut line = TextLine::new(out, separator);
            key.add_to(&mut line).and_then(|()| value.add_to(&mut line))?;
            out.push(b'\n');
            Ok(())
        })
    }

    pub fn part<K: Datum + ?Sized, V: Datum + ?Sized>(
        write: impl Fn(&[u8], &K, &V, &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::Part(Box::new(move |separator, batch, out| {
            decode_each(batch, |key, value| write(separator, key, value, out))
        }))
    }

    pub fn format<K: Datum + ?Sized, V: Datum + ?Sized>(format: impl OutputFormat<K, V>) -> Self {
        Self::Format(Box::new(move |task, produce| {
            let mut writer = format.create(task).map_err(from_user)?;
            produce(&mut |batch: Batch<'_>| decode_each(batch, |key, value| writer.write(key, value)))?;
            writer.close().map_err(from_user)
        }))
    }

    /// Writes what one thread produces.
    pub fn write(&self, task: &Task, counter: Counter, produce: Produce<'_>) -> JobResult<()> {
        let produce = &mut |next: &mut dyn Collect| count(task, counter, produce, next);
        match self {
            Self::Format(consume) => consume(task, produce),
            Self::Part(encode) => {
                task.inner.write_part(|part| Outlet::drain_to(part, |outlet| encode_to(task, encode, produce, outlet)))
            }
        }
    }

    /// Writes what `reduce` produces from ranges of keys, on several threads.
    pub fn write_ranges(
        &self,
        task: &Task,
        input: ReduceInput<'_>,
        reduce: &(dyn Fn(&mut Merge, &mut dyn Collect) -> JobResult<()> + Sync),
    ) -> JobResult<()> {
        let encode: &Encode = if let Self::Part(encode) = self { encode } else { &pack };
        let reduce_range = |merge: &mut Merge, outlet: &mut Outlet<'_>| {
            let reduce = &mut |next: &mut dyn Collect| reduce(merge, next);
            encode_to(task, encode, &mut |next| count(task, Counter::ReduceOutputRecords, reduce, next), outlet)
        };
        match self {
            Self::Part(_) => task.inner.write_part(|part| input.read_in_ranges(&reduce_range, part)),
            Self::Format(consume) => {
                let mut input = Some(input);
                consume(task, &mut |next| {
                    input.take().expect("called once").read_in_ranges(&reduce_range, &mut |bytes| unpack(bytes, next))
                })
            }
        }
    }
}

#[inline(always)]
fn decode_each<K: Datum + ?Sized, V: Datum + ?Sized>(
    batch: Batch<'_>,
    mut take: impl FnMut(&K, &V) -> Result<()>,
) -> JobResult<()> {
    batch.records().try_for_each(|(key, value)| take(&*K::decode(&key)?, &*V::decode(&value)?)).map_err(from_user)
}

fn count(task: &Task, counter: Counter, produce: Produce<'_>, next: &mut dyn Collect) -> JobResult<()> {
    let mut records = 0;
    produce(&mut |batch: Batch<'_>| {
        records += batch.spans.len() as u64;
        next.collect(batch)
    })?;
    task.reporter().count(counter, records);
    Ok(())
}

fn encode_to(task: &Task, encode: &Encode, produce: Produce<'_>, outlet: &mut Outlet<'_>) -> JobResult<()> {
    let separator = task.inner.job.spec.settings.get(&properties::OUTPUT_SEPARATOR);
    produce(&mut |batch: Batch<'_>| {
        encode(separator.as_bytes(), batch, &mut outlet.bytes)?;
        outlet.flush_if_full()
    })
}

/// Records cross from a range's thread to a record writer's as two lengths, the key and the value.
fn pack(_: &[u8], batch: Batch<'_>, out: &mut Vec<u8>) -> JobResult<()> {
    for (key, value) in batch.records() {
        out.extend_from_slice([key, value].map(|field| (field.len() as u32).to_ne_bytes()).as_flattened());
        key.append_to(out);
        value.append_to(out);
    }
    Ok(())
}

fn unpack(bytes: &[u8], next: &mut dyn Collect) -> JobResult<()> {
    let (mut spans, mut end) = (Vec::new(), 0);
    while let [key_length, value_length, ..] = bytes[end..].as_chunks().0 {
        let key = end + 8;
        let value = key + u32::from_ne_bytes(*key_length) as usize;
        end = value + u32::from_ne_bytes(*value_length) as usize;
        spans.push(Span::new(key..value, value..end));
    }
    next.collect(Batch { bytes, spans: &spans })
}
