//! Where a job's files are: finding and reading input, keeping scratch, and publishing output.

mod attempt;
mod committer;
mod file_system;
mod glob;
mod lease;
mod links;
mod output_file;
mod overwrite;
mod scratch;

pub use attempt::{AttemptOutput, StagedOutput};
pub use committer::OutputCommitter;
pub use file_system::{FileKind, FileStatus, FileSystem, Local, OpenFile, local_path};
pub use glob::{glob, has_wildcard, split_path_list};
pub use lease::remove_all_temporary_files;
pub use links::is_temporary_link;
pub use output_file::OutputFile;
pub use scratch::Scratch;

/// The name of this machine.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
