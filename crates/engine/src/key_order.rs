//! The order of keys.

use std::cmp::Ordering;
use std::sync::Arc;

/// Compares two encoded keys.
pub type Comparator = dyn Fn(&[u8], &[u8]) -> Ordering + Send + Sync;

/// How keys sort.
#[derive(Clone, Default)]
pub enum KeyOrder {
    /// As unsigned bytes. Every fast path depends on this.
    #[default]
    Bytes,
    /// By a function, called for each comparison. Its ties go by bytes, so that the records of a key stay together.
    Custom(Arc<Comparator>),
}

impl KeyOrder {
    /// Compares two keys.
    #[inline]
    pub fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        match self {
            Self::Bytes => left.cmp(right),
            Self::Custom(compare) => compare(left, right).then_with(|| left.cmp(right)),
        }
    }
}
