//! Which reducer gets a record.

use mapmill_job::Result;

use crate::{Batch, KeyOrder};

/// Assigns records to partitions.
pub trait Partitioner: Send + Sync {
    /// Appends to `assigned` one number below `partitions` for each record.
    fn assign(&self, batch: Batch<'_>, partitions: u32, assigned: &mut Vec<u32>) -> Result<()>;
}

/// Hadoop's `HashPartitioner` on `Text` keys.
pub struct HashPartitioner;

impl HashPartitioner {
    /// The partition of one key. `WritableComparator.hashBytes` takes bytes as signed.
    #[inline]
    pub fn partition(key: &[u8], partitions: u32) -> u32 {
        let hash = key.iter().fold(1i32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(i32::from(byte as i8)));
        (hash & i32::MAX) as u32 % partitions
    }
}

impl Partitioner for HashPartitioner {
    fn assign(&self, batch: Batch<'_>, partitions: u32, assigned: &mut Vec<u32>) -> Result<()> {
        assigned.extend(batch.records().map(|(key, _)| Self::partition(&key, partitions)));
        Ok(())
    }
}

/// Gives each partition a range of keys, so that the parts are in order one after another.
pub struct RangePartitioner<'a> {
    /// The first key of each partition after the first, in order.
    pub boundaries: &'a [Vec<u8>],
    /// That order.
    pub order: &'a KeyOrder,
}

impl RangePartitioner<'_> {
    /// Boundaries that share out evenly the weight of a sample of keys.
    pub fn choose_boundaries(mut sample: Vec<(Vec<u8>, f64)>, partitions: u32, order: &KeyOrder) -> Vec<Vec<u8>> {
        sample.sort_by(|left, right| order.compare(&left.0, &right.0));
        let share = sample.iter().map(|(_, weight)| weight).sum::<f64>() / f64::from(partitions);
        let (mut boundaries, mut weight_before) = (Vec::new(), 0.0);
        for (key, weight) in sample {
            while boundaries.len() + 1 < partitions as usize && weight_before >= share * (boundaries.len() + 1) as f64 {
                boundaries.push(key.clone());
            }
            weight_before += weight;
        }
        boundaries
    }
}

impl Partitioner for RangePartitioner<'_> {
    fn assign(&self, batch: Batch<'_>, _: u32, assigned: &mut Vec<u32>) -> Result<()> {
        let partition = |key: &[u8]| self.boundaries.partition_point(|first| self.order.compare(first, key).is_le());
        assigned.extend(batch.records().map(|(key, _)| partition(&key) as u32));
        Ok(())
    }
}
