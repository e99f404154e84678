//! From a job's input paths to its records: listing, splitting, decoding and cutting lines.

mod decode;
mod layout;
mod line_buffer;
mod listing;
mod splits;
mod text;

pub use line_buffer::LineBuffer;
pub use listing::{InputFile, Listing, list_inputs};
pub use splits::{Findings, SplitRule, split_files};
pub use text::{TextSplitReader, count_lines};
