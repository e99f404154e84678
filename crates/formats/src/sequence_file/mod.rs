//! Hadoop's `SequenceFile`.
//!
//! After a header come records, or compressed blocks of them. Now and then there is a mark, which is -1 and the
//! header's last sixteen bytes. A split owns what follows each mark that starts in it.

mod reader;
mod writer;

pub(crate) use reader::{Header, SequenceReader};
pub use writer::SequenceWriter;

pub(crate) const MAGIC: &[u8] = b"SEQ";
const VERSION: u8 = 6;
const ESCAPE: [u8; 4] = [0xff; 4];
const MARK_BYTES: usize = 20;
/// The bytes between marks, and so the smallest useful split.
pub(crate) const MARK_INTERVAL: u64 = 100 << 10;
