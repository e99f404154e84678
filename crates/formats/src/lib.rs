//! From a job's input paths to its records, and from its records to the bytes of its parts.

mod codec;
mod damage;
mod delimited;
mod encoding;
mod input_format;
pub mod java;
mod layout;
mod line_buffer;
mod listing;
mod records;
mod sequence_file;
mod splits;
mod text;
pub mod typed_bytes;
mod window;
mod writable;
mod xml;

pub use codec::{Compressor, codec_by_class, decompress, extension_of, output_codec, recognise};
pub use damage::is_damaged;
pub use input_format::InputFormat;
pub use line_buffer::LineBuffer;
pub use listing::{InputFile, Listing, list_inputs};
pub use records::{Records, SplitReader, sequence_metadata};
pub use sequence_file::{SequenceWriter, is_start as starts_sequence_file};
pub use splits::{Findings, MAX_SPLITS, SplitRule, combine_splits, split_files};
pub use text::{TextSplitReader, count_lines, read_whole_text};
pub use writable::{Kind, Kinds, Writable};
