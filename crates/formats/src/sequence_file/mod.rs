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

/// Whether a file that starts with these bytes is a SequenceFile, and not text that starts with the same letters.
pub fn is_start(head: &[u8]) -> bool {
    matches!(head.strip_prefix(MAGIC), Some([..=VERSION, ..]))
}
