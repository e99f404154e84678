//! Hadoop's `ValueAggregator`s. A key is `Type:name`, and its type says what becomes of its values.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use mapmill_formats::java;
use mapmill_job::{Error, Result};

pub(super) enum Aggregator {
    Long(i64, fn(i64, i64) -> i64),
    DoubleSum(f64),
    /// With how a better value compares to the one that is kept.
    Text(Option<String>, Ordering),
    /// With `aggregate.max.num.unique.values`, which `UniqValueCount` goes past by one.
    Unique(BTreeSet<String>, i64),
    Histogram(BTreeMap<String, i64>),
}

impl Aggregator {
    pub fn for_key(key: &[u8], most_unique: i64) -> Result<Self> {
        let kind = memchr::memchr(b':', key).map_or(&[][..], |colon| &key[..colon]);
        Ok(match &kind.to_ascii_lowercase()[..] {
            b"longvaluesum" => Self::Long(0, i64::wrapping_add),
            b"longvaluemax" => Self::Long(i64::MIN, i64::max),
            b"longvaluemin" => Self::Long(i64::MAX, i64::min),
            b"doublevaluesum" => Self::DoubleSum(0.0),
            b"stringvaluemax" => Self::Text(None, Ordering::Greater),
            b"stringvaluemin" => Self::Text(None, Ordering::Less),
            b"uniqvaluecount" => Self::Unique(BTreeSet::new(), most_unique.max(0)),
            b"valuehistogram" => Self::Histogram(BTreeMap::new()),
            _ => {
                let key = key[..key.len().min(200)].escape_ascii();
                return Err(Error::User(format!(
                    "the key `{key}` does not start with an aggregator, as `LongValueSum:x` does"
                )));
            }
        })
    }

    pub fn add(&mut self, value: &str) -> Result<()> {
        let not = |what: &str| Error::User(format!("the value `{}` is not {what}", value.escape_debug()));
        let whole = |text: &str| text.parse::<i64>().map_err(|_| not("a whole number"));
        match self {
            Self::Long(kept, combine) => *kept = combine(*kept, whole(value)?),
            Self::DoubleSum(sum) => *sum += java::parse_double(value).ok_or_else(|| not("a number"))?,
            // Java compares strings by their UTF-16.
            Self::Text(kept, better) => {
                if kept.as_ref().is_none_or(|kept| value.encode_utf16().cmp(kept.encode_utf16()) == *better) {
                    *kept = Some(value.into());
                }
            }
            Self::Unique(seen, most) => seen.extend((seen.len() as i64 <= *most).then(|| value.into())),
            Self::Histogram(counts) => {
                let (value, count) = value.rsplit_once('\t').unwrap_or((value, "1"));
                let total = counts.entry(value.into()).or_default();
                *total = total.wrapping_add(whole(count)?);
            }
        }
        Ok(())
    }

    /// The values that a combiner passes on.
    pub fn partial(self) -> Vec<String> {
        match self {
            Self::Unique(seen, _) => seen.into_iter().collect(),
            Self::Histogram(counts) => counts.iter().map(|(value, count)| format!("{value}\t{count}")).collect(),
            other => vec![other.report()],
        }
    }

    pub fn report(self) -> String {
        match self {
            Self::Long(number, _) => number.to_string(),
            Self::DoubleSum(sum) => java::float_text(sum),
            Self::Text(kept, _) => kept.unwrap_or_default(),
            Self::Unique(seen, _) => seen.len().to_string(),
            Self::Histogram(counts) => {
                let mut counts: Vec<_> = counts.into_values().collect();
                counts.sort_unstable();
                let (values, sum) = (counts.len(), counts.iter().copied().fold(0, i64::wrapping_add));
                let mean = sum as f64 / values as f64;
                let variance = counts.iter().map(|&count| (count as f64 - mean).powi(2)).sum::<f64>() / values as f64;
                let [mean, deviation] = [mean, variance.sqrt()].map(java::float_text);
                format!("{values}\t{}\t{}\t{}\t{mean}\t{deviation}", counts[0], counts[values / 2], counts[values - 1])
            }
        }
    }
}
