//! Cuts a partition into ranges of keys, by its segments' sparse indexes.

use std::sync::Arc;

use mapmill_job::Result;

use crate::cursor::KeyRange;
use crate::field::common_prefix;
use crate::segment::{Extent, INDEXED_KEY_BYTES};
use crate::{Merge, Segment};

/// Whether two keys are in one group.
pub type Grouping = dyn Fn(&[u8], &[u8]) -> Result<bool> + Send + Sync;

/// One range of keys, with the extents of each segment that can hold them.
pub(crate) type RangeInput = (KeyRange, Vec<Vec<Extent>>);

/// Where ranges of about `range_bytes` each meet.
pub(crate) fn choose_bounds(segments: &[Segment], range_bytes: u64) -> Vec<Arc<[u8]>> {
    let mut index: Vec<&Extent> = segments.iter().flat_map(|segment| &segment.extents).collect();
    index.sort_by(|left, right| left.first_key.cmp(&right.first_key));
    let (mut bounds, mut bytes) = (Vec::<Arc<[u8]>>::new(), 0);
    for extent in index {
        if bytes >= range_bytes && bounds.last().is_none_or(|last| **last != *extent.first_key) {
            bounds.push(extent.first_key[..].into());
            bytes = 0;
        }
        bytes += extent.bytes() as u64;
    }
    bounds
}

/// A bound between the first two groups of a merge, if it has two and an index can tell them apart.
pub(crate) fn bound_after_first_group(mut merge: Merge, same: &Grouping) -> Result<Option<Arc<[u8]>>> {
    let mut previous = Vec::new();
    while !merge.is_done() {
        previous.clear();
        merge.key().append_to(&mut previous);
        merge.advance()?;
        if !merge.is_done() && !merge.repeats_key() && !same(&previous, &merge.key())? {
            let length = common_prefix(&previous, &merge.key()) + 1;
            return Ok((length <= INDEXED_KEY_BYTES).then(|| merge.key()[..length].into()));
        }
    }
    Ok(None)
}

/// The ranges before, between and after the bounds. No key is in two of them.
pub(crate) fn cut_at(segments: &[Segment], bounds: Vec<Arc<[u8]>>) -> Vec<RangeInput> {
    let bounds = Vec::from_iter([None].into_iter().chain(bounds.into_iter().map(Some)).chain([None]));
    // Bounds are no longer than indexed keys, so cutting a key short never moves it across one.
    let overlapping = |extents: &[Extent], range: &KeyRange| {
        let starting_below = |bound: &Arc<[u8]>| extents.partition_point(|extent| *extent.first_key < **bound);
        let start = range.low.as_ref().map_or(0, starting_below).saturating_sub(1);
        extents[start..range.high.as_ref().map_or(extents.len(), starting_below)].to_vec()
    };
    let ranges = bounds.windows(2).map(|pair| KeyRange { low: pair[0].clone(), high: pair[1].clone() });
    ranges.map(|range| (range.clone(), segments.iter().map(|it| overlapping(&it.extents, &range)).collect())).collect()
}
