//! The mappers and reducers of Hadoop's own library, which stand in for their Java classes.

mod aggregate;
mod selection;

use mapmill_engine::{Batch, BatchBuffer, Collect};
use mapmill_formats::{InputFormat, Kind, Kinds, Writable, java};
use mapmill_job::{Error, Result, Settings, properties};
use regex::Regex;

use self::aggregate::Aggregator;
pub use self::selection::Selection;
use crate::Sorted;

/// The last word of a command that is really the name of one of Hadoop's classes.
pub(crate) fn class_in(command: &str) -> Option<&str> {
    command.starts_with("org.apache.hadoop.").then(|| java::simple_name(command))?
}

pub(crate) fn missing(class: &str) -> Error {
    Error::Invalid(match class.contains('.') {
        true => format!("{class} is a Java class, which mapmill does not have"),
        false => {
            format!("there is no class {class}; Hadoop's have full names, such as org.apache.hadoop.mapred.lib.{class}")
        }
    })
}

/// Gathers records into batches.
struct Emitter<'a>(BatchBuffer, &'a mut dyn Collect);

impl Emitter<'_> {
    fn run<T>(next: &mut dyn Collect, emit: impl FnOnce(&mut Emitter<'_>) -> Result<T>) -> Result<T> {
        let mut out = Emitter(BatchBuffer::default(), next);
        let result = emit(&mut out)?;
        out.0.flush(out.1).map(|()| result)
    }

    /// A field that is encoded already can be given as text.
    fn emit(&mut self, key: Writable<'_>, value: Writable<'_>) -> Result<()> {
        let encode = |field: Writable<'_>, out: &mut Vec<u8>| {
            field.encode(out);
            Ok::<_, Error>(())
        };
        self.0.push(|out| encode(key, out), |out| encode(value, out))?;
        self.0.flush_if_full(self.1)
    }
}

/// A field as Java's `toString` gives it.
fn java_text(kind: Kind, field: &[u8]) -> String {
    let mut text = Vec::new();
    kind.write_text(field, &mut text);
    String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// A mapper of Hadoop's.
pub enum MapperClass {
    /// `IdentityMapper`.
    Identity,
    /// `InverseMapper`.
    Inverse,
    /// `RegexMapper`, with the group to emit.
    Regex(Regex, usize),
    /// `TokenCountMapper`.
    TokenCount,
    /// `FieldSelectionMapReduce`, and whether it leaves out the key.
    Selection(Selection, bool),
}

impl MapperClass {
    pub(crate) fn new(class: &str, settings: &Settings) -> Result<Self> {
        Ok(match class_in(class).ok_or_else(|| missing(class))? {
            "IdentityMapper" => Self::Identity,
            "InverseMapper" => Self::Inverse,
            "TokenCountMapper" => Self::TokenCount,
            "FieldSelectionMapReduce" => {
                let selection = Selection::new(settings, &properties::MAP_SELECTION)?;
                Self::Selection(selection, InputFormat::of(settings)? == InputFormat::Text)
            }
            "RegexMapper" => {
                let invalid =
                    |why: &dyn std::fmt::Display| Error::Invalid(format!("{}: {why}", properties::REGEX.name()));
                let pattern = settings.optional(&properties::REGEX).ok_or_else(|| invalid(&"RegexMapper needs it"))?;
                let (regex, group) = (
                    Regex::new(&java::pattern(&pattern)).map_err(|it| invalid(&it))?,
                    settings.get(&properties::REGEX_GROUP),
                );
                if group as usize >= regex.captures_len() {
                    return Err(invalid(&format_args!("it has no group {group}")));
                }
                Self::Regex(regex, group as usize)
            }
            _ => return Err(missing(class)),
        })
    }

    /// The kinds that it emits, unless they depend on input whose kinds are not known.
    pub fn kinds(&self, input: Option<Kinds>) -> Option<Kinds> {
        match self {
            Self::Identity => input,
            Self::Inverse => input.map(|[key, value]| [value, key]),
            Self::Regex(..) | Self::TokenCount => Some([Kind::Text, Kind::Long]),
            Self::Selection(..) => Some([Kind::Text; 2]),
        }
    }

    /// Maps records of these kinds.
    pub fn map(&self, kinds: Kinds, batch: Batch<'_>, next: &mut dyn Collect) -> Result<()> {
        Emitter::run(next, |out| {
            batch.records().try_for_each(|(key, value)| {
                let mut count = |word: &str| out.emit(Writable::Text(word.as_bytes()), Writable::Integer(1));
                match self {
                    Self::Identity => out.emit(Writable::Text(&key), Writable::Text(&value)),
                    Self::Inverse => out.emit(Writable::Text(&value), Writable::Text(&key)),
                    // Java's `StringTokenizer` knows the same white space.
                    Self::TokenCount => java_text(kinds[1], &value).split_ascii_whitespace().try_for_each(count),
                    Self::Regex(regex, group) => {
                        let text = java_text(kinds[1], &value);
                        java::matches(regex, &text).try_for_each(|found| {
                            let wanted = match group {
                                0 => Some(found),
                                _ => regex.captures_at(&text, found.start()).and_then(|groups| groups.get(*group)),
                            };
                            let unmatched =
                                || Error::User(format!("group {group} is not part of the match `{}`", found.as_str()));
                            count(wanted.ok_or_else(unmatched)?.as_str())
                        })
                    }
                    Self::Selection(selection, ignores_key) => {
                        let key = if *ignores_key { String::new() } else { java_text(kinds[0], &key) };
                        let mut fields = selection.select(&(key + &java_text(kinds[1], &value))).into_iter().flatten();
                        let [key, value] = [(); 2].map(|()| fields.next().unwrap_or_default());
                        out.emit(Writable::Text(key.as_bytes()), Writable::Text(value.as_bytes()))
                    }
                }
            })
        })
    }
}

/// A reducer or combiner of Hadoop's.
pub enum ReducerClass {
    /// `IdentityReducer`.
    Identity,
    /// `LongSumReducer`.
    LongSum,
    /// `FieldSelectionMapReduce`.
    Selection(Selection),
    /// `ValueAggregatorReducer`, with the limit of unique values.
    Aggregate(i64),
    /// `ValueAggregatorCombiner`, which has no such limit.
    PartialAggregate,
}

impl ReducerClass {
    /// It must suit records of these kinds.
    pub(crate) fn new(class: &str, kinds: Kinds, settings: &Settings) -> Result<Self> {
        let most_unique = settings.optional(&properties::MOST_UNIQUE_VALUES).unwrap_or(i64::MAX);
        let (reducer, suits) = match class_in(class).ok_or_else(|| missing(class))? {
            "IdentityReducer" => (Self::Identity, true),
            "LongSumReducer" => (Self::LongSum, kinds[1] == Kind::Long),
            "FieldSelectionMapReduce" => {
                (Self::Selection(Selection::new(settings, &properties::REDUCE_SELECTION)?), kinds == [Kind::Text; 2])
            }
            "ValueAggregatorReducer" => (Self::Aggregate(most_unique), kinds[0] == Kind::Text),
            "ValueAggregatorCombiner" => (Self::PartialAggregate, kinds[0] == Kind::Text),
            _ => return Err(missing(class)),
        };
        let [key, value] = kinds.map(Kind::class);
        suits
            .then_some(reducer)
            .ok_or_else(|| Error::Invalid(format!("{class} cannot take the mapper's {key} and {value}")))
    }

    /// The kinds that it emits.
    pub fn kinds(&self, input: Kinds) -> Kinds {
        match self {
            Self::Identity | Self::LongSum => input,
            Self::Selection(selection) => selection.select("").map(|field| field.map_or(Kind::Null, |_| Kind::Text)),
            Self::Aggregate(_) | Self::PartialAggregate => [Kind::Text; 2],
        }
    }

    /// Reduces records of these kinds, and gives the number of keys.
    pub fn reduce(&self, kinds: Kinds, records: Sorted<'_>, next: &mut dyn Collect) -> Result<u64> {
        Emitter::run(next, |out| match self {
            Self::Identity => records.for_each(|key, value, _| out.emit(Writable::Text(&key), Writable::Text(&value))),
            Self::Selection(selection) => records.for_each(|key, value, _| {
                let line = [java_text(kinds[0], &key), java_text(kinds[1], &value)].join(&selection.separator);
                let [key, value] = selection.select(&line).map(Option::unwrap_or_default);
                out.emit(Writable::Text(key.as_bytes()), Writable::Text(value.as_bytes()))
            }),
            Self::LongSum => {
                let add = |sum: &mut i64, value: &[u8]| {
                    let Writable::Integer(number) = Kind::Long.view(value) else { unreachable!("it is a long") };
                    *sum = sum.wrapping_add(number);
                    Ok(())
                };
                fold_groups(records, |_| Ok(0), add, |key, sum| out.emit(Writable::Text(key), Writable::Integer(sum)))
            }
            Self::Aggregate(_) | Self::PartialAggregate => {
                let most_unique = if let Self::Aggregate(limit) = *self { limit } else { i64::MAX };
                let add = |it: &mut Aggregator, value: &[u8]| match (kinds[1], std::str::from_utf8(value)) {
                    (Kind::Text, Ok(text)) => it.add(text),
                    _ => it.add(&java_text(kinds[1], value)),
                };
                fold_groups(
                    records,
                    |key| Aggregator::for_key(key, most_unique),
                    add,
                    |key, aggregator| {
                        let name = java_text(Kind::Text, key);
                        let (key, values) = match self {
                            Self::Aggregate(_) => {
                                (name.split_once(':').map_or("", |it| it.1).as_bytes(), vec![aggregator.report()])
                            }
                            _ => (key, aggregator.partial()),
                        };
                        values
                            .iter()
                            .try_for_each(|value| out.emit(Writable::Text(key), Writable::Text(value.as_bytes())))
                    },
                )
            }
        })
    }
}

fn fold_groups<T>(
    records: Sorted<'_>,
    start: impl Fn(&[u8]) -> Result<T>,
    add: impl Fn(&mut T, &[u8]) -> Result<()>,
    mut finish: impl FnMut(&[u8], T) -> Result<()>,
) -> Result<u64> {
    let (mut group_key, mut state) = (Vec::new(), None);
    let keys = records.for_each(|key, value, is_first| {
        if is_first {
            state.replace(start(&key)?).map_or(Ok(()), |ended| finish(&group_key, ended))?;
            key.bytes().clone_into(&mut group_key);
        }
        let named = |error| Error::User(format!("{error}, for the key `{}`", key.escape_ascii()));
        add(state.as_mut().expect("the first record starts a group"), &value).map_err(named)
    })?;
    state.map_or(Ok(()), |ended| finish(&group_key, ended)).map(|()| keys)
}
