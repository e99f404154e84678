//! Which reducer gets a streaming job's record.

use mapmill_engine::{Batch, HashPartitioner, Partitioner, RangePartitioner};
use mapmill_formats::{Kind, java};
use mapmill_job::Result;

use crate::key_spec::KeySpecs;
use crate::sorting::Order;
use crate::{KeySplitter, Sorting};

/// Chooses reducers for records that a [`Sorting`] has encoded.
pub struct Partitioning {
    pub(crate) rule: Rule,
    pub(crate) sorting: Sorting,
    pub(crate) key_kind: Kind,
}

pub(crate) enum Rule {
    /// Hadoop's `HashPartitioner`. The splitter finds the key again in a whole line.
    Hash(Box<KeySplitter>),
    /// Hadoop's `KeyFieldBasedPartitioner`.
    KeyFields(Box<KeySpecs>),
    /// `--partition-by`, which hashes the same way but looks at the whole line.
    LineFields(Box<KeySpecs>),
    /// Hadoop's `BinaryPartitioner`, with the offsets of the first and the last byte.
    Binary([i64; 2]),
    /// Hadoop's `TotalOrderPartitioner`, whose boundaries are keys as the mapper writes them.
    GivenRanges,
    /// `--total-order`, whose boundaries are keys as they are sorted.
    SampledRanges,
}

impl Partitioning {
    /// Whether each reducer gets a range of keys, which the job's boundaries give.
    pub fn is_by_range(&self) -> bool {
        matches!(self.rule, Rule::GivenRanges | Rule::SampledRanges)
    }

    /// The partitioner of a job with these ranges, if it has any.
    pub fn with_ranges<'a>(&'a self, ranges: RangePartitioner<'a>) -> impl Partitioner {
        WithRanges(self, ranges)
    }

    /// The buffers are room to work in.
    fn hash(&self, key: &[u8], value: &[u8], [text, normal]: &mut [Vec<u8>; 2]) -> i32 {
        let hash_fields =
            |specs: &KeySpecs, key: &[u8]| java::hash(0, specs.stretches(key).flatten().map(|&it| i32::from(it as i8)));
        text.clear();
        match &self.rule {
            Rule::Hash(keys) if matches!(self.sorting.0, Order::LineFields(_)) => Kind::Text.hash(keys.key_of(value)),
            Rule::Hash(_) | Rule::GivenRanges | Rule::SampledRanges => self.key_kind.hash(key),
            Rule::KeyFields(specs) => {
                self.key_kind.write_text(key, text);
                match String::from_utf8_lossy(text) {
                    key if specs.specs.is_empty() => java::hash(0, key.encode_utf16().map(i32::from)),
                    key => hash_fields(specs, key.as_bytes()),
                }
            }
            Rule::LineFields(specs) => {
                [key, value].iter().for_each(|field| text.extend_from_slice(field));
                if !specs.ties_loosely() {
                    return hash_fields(specs, text);
                }
                normal.clear();
                specs.normalise(text, normal);
                // Most normal forms end alike, which would leave some reducers idle.
                Kind::Bytes.hash(normal).wrapping_mul(0x2c1b_3c6d) >> 8
            }
            Rule::Binary(offsets) => {
                let [left, right] = offsets.map(|offset| offset.rem_euclid(key.len().max(1) as i64) as usize);
                Kind::Bytes.hash(key.get(left..=right).unwrap_or_default())
            }
        }
    }
}

struct WithRanges<'a>(&'a Partitioning, RangePartitioner<'a>);

impl Partitioner for WithRanges<'_> {
    fn assign(&self, batch: Batch<'_>, partitions: u32, assigned: &mut Vec<u32>) -> Result<()> {
        let Self(it, ranges) = self;
        let (records, mut text) =
            (batch.records().map(|(key, value)| it.sorting.decode(key, value)), Default::default());
        let mut hash = |key: &[u8], value: &[u8]| (it.hash(key, value, &mut text) & i32::MAX) as u32 % partitions;
        match (&it.rule, &it.sorting.0, it.key_kind) {
            (Rule::Hash(_), Order::Bytes, Kind::Text) => HashPartitioner.assign(batch, partitions, assigned)?,
            // Hadoop's `TotalOrderPartitioner` compares keys as objects, and `KeyFieldBasedComparator` orders only bytes.
            (Rule::GivenRanges, Order::KeyFields(_), _) => {
                assigned.extend(records.map(|it| ranges.partition(it.0) as u32))
            }
            (Rule::GivenRanges | Rule::SampledRanges, ..) => ranges.assign(batch, partitions, assigned)?,
            _ => assigned.extend(records.map(|(key, value)| hash(&key, &value))),
        }
        Ok(())
    }
}
