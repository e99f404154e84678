//! Where a job's files are, on this machine or on HDFS: finding and reading input, keeping scratch, and publishing
//! output.

mod attempt;
mod committer;
mod direct;
mod file_system;
mod files;
mod glob;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(not(feature = "hdfs"))]
#[path = "no_hdfs.rs"]
mod hdfs;
mod lease;
mod links;
mod local;
mod local_file;
mod location;
#[cfg(feature = "hdfs")]
mod mode;
mod output_file;
mod overwrite;
mod scratch;
mod staging;
#[cfg(feature = "hdfs")]
mod upkeep;

pub use attempt::AttemptOutput;
pub use committer::StagedOutput;
pub use file_system::{
    Block, Entry, FileKind, FileReader, FileStatus, FileSystem, NewFile, OpenFile, copy_into, copy_tree,
};
pub use files::Files;
pub use glob::{glob, glob_each, has_wildcard, split_path_list};
#[cfg(feature = "hdfs")]
pub use hdfs::Attributes;
pub use hdfs::{Hdfs, HdfsLease};
pub use lease::remove_all_temporary_files;
pub use links::is_temporary_link;
pub use local::Local;
pub use location::{is_on_hdfs, local_path, resolve, resolve_local_first, split_uri};
#[cfg(feature = "hdfs")]
pub use mode::changed_mode;
pub use output_file::OutputFile;
pub use scratch::Scratch;
pub use staging::OutputStaging;

/// The name of this process's user, or their number if they have none.
pub fn user_name() -> String {
    let id = uzers::get_effective_uid();
    uzers::get_user_by_uid(id).map_or(id.to_string(), |user| user.name().to_string_lossy().into())
}

/// The name of this machine.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
