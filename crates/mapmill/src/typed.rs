//! Keys and values as they are, from one job to the next.
//!
//! A part is a SequenceFile of `BytesWritable`s that hold their ordered encoding. Its metadata gives the version of that,
//! and the types. Every later release must read it.

use std::any::type_name;
use std::marker::PhantomData;

use anyhow::ensure;
use mapmill_engine::Outlet;
use mapmill_formats::{Kind, SequenceWriter, sequence_metadata};
use mapmill_job::{Compression, properties};

use crate::output::Destination;
use crate::{
    Datum, HadoopFiles, HadoopReader, InputFormat, InputSplit, Planner, RecordReader, Result, Task, TextSplit,
};

const VERSION: (&str, &str) = ("mapmill.encoding", "1");
const TYPES: &str = "mapmill.types";

/// Reads what [`Flow::write_typed`](crate::Flow::write_typed) wrote, as `&(key, value)`. It refuses other types than
/// those written, which it tells by their names.
///
/// ```
/// use mapmill::{Emitter, Job, Numbers, Typed};
///
/// const HALVE: Job = Job::new("halve", |_| {
///     Ok(mapmill::read(Numbers::new(0..4, 1))
///         .map(|number, out: &mut Emitter<u64, f64>| out.emit(number, *number as f64 / 2.0))
///         .write_typed())
/// });
/// const ADD_UP: Job = Job::new("add up", |_| {
///     Ok(mapmill::read(Typed::<u64, f64>::new())
///         .map(|(_, half), out: &mut Emitter<(), f64>| out.emit((), half))
///         .reduce(|(), halves, out: &mut Emitter<(), f64>| out.emit((), halves.sum::<f64>()))
///         .write_text())
/// });
/// // With no output directory, the first job's files last only as long as something needs them.
/// let halves = HALVE.submission().run()?;
/// assert_eq!(ADD_UP.submission().input_from(&halves).run()?.text()?, "3\n");
/// # Ok::<(), mapmill::Error>(())
/// ```
pub struct Typed<K: ?Sized, V: ?Sized> {
    checks_names: bool,
    types: PhantomData<fn(&K, &V)>,
}

impl<K: Datum + ?Sized, V: Datum + ?Sized> Typed<K, V> {
    /// For files of these types.
    pub fn new() -> Self {
        Self { checks_names: true, types: PhantomData }
    }

    /// For files that were written when the types had other names, but the same fields.
    pub fn renamed() -> Self {
        Self { checks_names: false, types: PhantomData }
    }
}

impl<K: Datum + ?Sized, V: Datum + ?Sized> Default for Typed<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

/// Without their modules, so that a type can move. `str` is stored as `String` is.
fn names_of<K: ?Sized, V: ?Sized>() -> String {
    let name = |whole: &str| {
        let words = whole.split_inclusive(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
        if whole == "str" {
            "String".into()
        } else {
            words.filter_map(|word| word.rsplit("::").next()).collect::<String>()
        }
    };
    format!("{} and {}", name(type_name::<K>()), name(type_name::<V>()))
}

/// The reader of [`Typed`].
pub struct TypedReader<K: Datum + ?Sized, V: Datum + ?Sized>(HadoopReader, Option<(K::Owned, V::Owned)>);

impl<K: Datum + ?Sized, V: Datum + ?Sized> InputFormat for Typed<K, V> {
    type Record = (K::Owned, V::Owned);
    type Split = Vec<TextSplit>;
    type Reader = TypedReader<K, V>;

    fn splits(&self, planner: &mut Planner<'_>) -> Result<Vec<InputSplit<Self::Split>>> {
        HadoopFiles::sequence().splits(planner)
    }

    fn open(&self, ranges: Self::Split, task: &Task) -> Result<Self::Reader> {
        for TextSplit(range) in &ranges {
            let (metadata, name) = (sequence_metadata(task.inner.job.files(), range)?, range.name());
            let (Some(version), Some(found)) = (metadata.get(VERSION.0), metadata.get(TYPES)) else {
                anyhow::bail!("{name} was not written by `write_typed`");
            };
            ensure!(version == VERSION.1, "a later release of mapmill wrote {name}");
            let wanted = names_of::<K, V>();
            ensure!(!self.checks_names || *found == wanted, "{name} holds {found}, but the job reads {wanted}");
        }
        Ok(TypedReader(HadoopFiles::sequence().open(ranges, task)?, None))
    }
}

impl<K: Datum + ?Sized, V: Datum + ?Sized> RecordReader for TypedReader<K, V> {
    type Record = (K::Owned, V::Owned);

    fn next_record(&mut self) -> Result<Option<&Self::Record>> {
        let Some(record) = self.0.next_record()? else { return Ok(None) };
        let (key, value) = (K::decode(record.key().bytes()?)?, V::decode(record.value().bytes()?)?);
        Ok(Some(self.1.insert((key.into_owned(), value.into_owned()))))
    }

    fn progress(&self) -> f64 {
        self.0.progress()
    }
}

pub(crate) fn destination<K: ?Sized + 'static, V: ?Sized + 'static>() -> Destination {
    Destination::Format(Box::new(|task, produce| {
        let mut settings = task.inner.job.spec.settings.clone();
        settings.set(properties::OUTPUT_COMPRESSION_TYPE.name(), "BLOCK")?;
        task.inner.write_file(&task.part_name(), Compression::None, |part| {
            Outlet::drain_to(part, |outlet| {
                let metadata = [VERSION, (TYPES, &names_of::<K, V>())];
                let writer = SequenceWriter::with_metadata([Kind::Bytes; 2], &settings, &metadata, &mut outlet.bytes)?;
                mapmill_runtime::fill_sequence_file(writer, produce, outlet).map(drop)
            })
        })
    }))
}
