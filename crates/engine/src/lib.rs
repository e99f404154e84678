//! The data path: collect, partition, sort, combine, spill, merge, group. It is synchronous, and knows no process or
//! network.
//!
//! A map pushes [`Batch`]es into a [`Sorter`], through a [`Combiner`] if it has one, and gets a [`MapOutput`] of
//! sorted [`Segment`]s. A reduce gathers its partition's segments and reads them through a [`Merge`].

mod batch;
mod cursor;
mod field;
mod fold;
mod fold_table;
mod hardware;
mod heavy_keys;
mod key_order;
mod key_ranges;
mod map_output;
mod merge;
mod outlet;
mod partition;
mod radix;
mod ranges;
mod record;
mod repeats;
mod segment;
mod sorter;
mod store;
mod transfer;
mod writer;

pub use batch::{Batch, BatchBuffer, Collect, Produce, Span};
pub use field::Field;
pub use fold::{Combiner, Fold};
pub use key_order::{Comparator, KeyOrder};
pub use key_ranges::Grouping;
pub use map_output::{MapOutput, Merger};
pub use merge::Merge;
pub use outlet::Outlet;
pub use partition::{HashPartitioner, Partitioner, RangePartitioner};
pub use ranges::{InOrder, RangeReducer, ReduceInput};
pub use segment::Segment;
pub use sorter::{SortBuffer, Sorter};
pub use store::Store;
pub use transfer::{export_segment, import_segment};
pub use writer::SegmentWriter;
