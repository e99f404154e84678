//! Which reducer gets a record.

use mapmill_job::Result;

use crate::{Batch, Field, KeyOrder};

/// Assigns records to partitions.
pub trait Partitioner: Send + Sync {
    /// Appends to `assigned` one number below `partitions` for each record.
    fn assign(&self, batch: Batch<'_>, partitions: u32, assigned: &mut Vec<u32>) -> Result<()>;
}

/// How many bytes are hashed at once.
const STRIDE: usize = 16;
/// The powers of 31, from that of `STRIDE` down to 1, and then zeros.
const POWERS: [i32; 2 * STRIDE + 1] = {
    let (mut powers, mut index) = ([0; _], 0);
    while index <= STRIDE {
        powers[index] = 31i32.wrapping_pow((STRIDE - index) as u32);
        index += 1;
    }
    powers
};

/// Hadoop's `HashPartitioner` on `Text` keys.
pub struct HashPartitioner;

impl HashPartitioner {
    /// The partition of one key. `WritableComparator.hashBytes` takes bytes as signed.
    #[inline]
    pub fn partition(key: Field<'_>, partitions: u32) -> u32 {
        let (mut hash, mut offset) = (1i32, 0);
        // Whatever lies past the key's end gets a weight of 0, so that its length costs no branch.
        while offset < key.len() {
            let weights = &POWERS[STRIDE.saturating_sub(key.len() - offset)..][..=STRIDE];
            let terms = key.load::<STRIDE>(offset).into_iter().zip(&weights[1..]);
            let terms = terms.map(|(byte, weight)| weight.wrapping_mul((byte as i8).into()));
            (hash, offset) = (terms.fold(hash.wrapping_mul(weights[0]), i32::wrapping_add), offset + STRIDE);
        }
        (hash & i32::MAX) as u32 % partitions
    }
}

impl Partitioner for HashPartitioner {
    fn assign(&self, batch: Batch<'_>, partitions: u32, assigned: &mut Vec<u32>) -> Result<()> {
        assigned.extend(batch.records().map(|(key, _)| Self::partition(key, partitions)));
        Ok(())
    }
}

/// Gives each partition a range of keys, so that the parts are in order one after another.
pub struct RangePartitioner<'a> {
    boundaries: &'a [Vec<u8>],
    /// The start of each boundary as a number, which decides for most keys.
    chunks: Vec<u64>,
    order: &'a KeyOrder,
}

impl<'a> RangePartitioner<'a> {
    /// `boundaries` holds the first key of each partition after the first, in `order`.
    pub fn new(boundaries: &'a [Vec<u8>], order: &'a KeyOrder) -> Self {
        Self { boundaries, chunks: boundaries.iter().map(|first| Field::from(&first[..]).chunk(0)).collect(), order }
    }

    /// The partition whose range holds a key.
    #[inline]
    pub fn partition(&self, key: Field<'_>) -> usize {
        let (mut below, chunk) = (0, key.chunk(0));
        if matches!(self.order, KeyOrder::Bytes) {
            below = self.chunks.partition_point(|&first| first < chunk);
            if self.chunks.get(below) != Some(&chunk) {
                return below;
            }
        }
        below + self.boundaries[below..].partition_point(|first| self.order.compare(first, &key).is_le())
    }

    /// Boundaries that share out evenly the weight of a sample of keys. A key that outweighs a share cannot be divided,
    /// so it gets a partition to itself, and the others share the rest.
    pub fn choose_boundaries(mut sample: Vec<(Vec<u8>, f64)>, partitions: u32, order: &KeyOrder) -> Vec<Vec<u8>> {
        sample.sort_by(|left, right| order.compare(&left.0, &right.0));
        let runs = sample.chunk_by(|left, right| left.0 == right.0);
        let keys: Vec<(_, f64)> = runs.map(|run| (&run[0].0, run.iter().map(|(_, weight)| weight).sum())).collect();
        let cut = |limit: f64| {
            let mut load = 0.0;
            let starts = keys.iter().filter(move |(_, weight)| {
                let is_full = load > 0.0 && load + weight > limit;
                load = if is_full { *weight } else { load + weight };
                is_full
            });
            starts.map(|(key, _)| *key)
        };
        // The lightest limit that needs no more partitions than there are.
        let (mut low, mut high) = (0.0, 2.0 * keys.iter().map(|(_, weight)| weight).sum::<f64>());
        for _ in 0..40 {
            let middle = (low + high) / 2.0;
            *if cut(middle).count() < partitions as usize { &mut high } else { &mut low } = middle;
        }
        cut(high).cloned().collect()
    }
}

impl Partitioner for RangePartitioner<'_> {
    fn assign(&self, batch: Batch<'_>, _: u32, assigned: &mut Vec<u32>) -> Result<()> {
        assigned.extend(batch.records().map(|(key, _)| self.partition(key) as u32));
        Ok(())
    }
}
