//! All that mapmill does in a way of its own on Linux. Each function has a portable path too, which macOS takes, and
//! which Linux takes if `MAPMILL_PORTABLE` is set, so that tests can run it.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod exit;
#[cfg(target_os = "linux")]
mod linux;

use std::fs::{self, DirBuilder, File};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};

/// Returns from the function with what Linux's way gives, if that is in use.
macro_rules! on_linux {
    ($function:ident($($argument:expr),*)) => {
        #[cfg(target_os = "linux")]
        if linux::is_in_use() {
            return linux::$function($($argument),*);
        }
        _ = ($(&$argument),*);
    };
}

/// Starts a range of a file on its way to the disk. Only a hint: an error comes back at the sync.
pub fn start_write_back(file: &File, offset: u64, length: u64) {
    on_linux!(start_write_back(file, offset, length));
}

/// Lets the page cache forget as much of a range as has reached the disk.
pub fn forget_cached(file: &File, offset: u64, length: u64) {
    on_linux!(forget_cached(file, offset, length));
}

/// Whether a file is where [`bypass_cache`] is known to save work and change nothing else.
pub fn can_bypass_cache(file: &File) -> bool {
    on_linux!(can_bypass_cache(file));
    false
}

/// Turns direct writes on or off. Their memory, offset and length must be whole pages.
pub fn bypass_cache(file: &File, is_on: bool) -> io::Result<()> {
    on_linux!(bypass_cache(file, is_on));
    Ok(())
}

/// Asks for huge pages under memory that has not been touched yet: 512 times fewer page faults and TLB entries.
pub fn prefer_huge_pages<T>(memory: &mut [T]) {
    on_linux!(prefer_huge_pages(memory));
}

/// A large pipe means fewer switches between its two ends. `neighbours` is how many commands may run at once.
pub fn enlarge_pipe(pipe: &PipeWriter, neighbours: usize) {
    on_linux!(enlarge_pipe(pipe, neighbours));
}

/// How many bytes a pipe holds, if that is known.
pub fn pipe_capacity(pipe: &PipeReader) -> Option<usize> {
    on_linux!(pipe_capacity(pipe));
    None
}

/// Whether a directory's files are known to be kept in memory.
pub fn is_in_memory(directory: &Path) -> bool {
    on_linux!(is_in_memory(directory));
    false
}

/// Where the kernel describes processes, if it does.
pub fn process_directory() -> Option<&'static Path> {
    on_linux!(process_directory());
    None
}

/// The running program. On Linux, that is so even after its file has been replaced.
pub fn running_program() -> io::Result<PathBuf> {
    let own = process_directory().map(|directory| directory.join("self/exe")).filter(|path| path.exists());
    own.map_or_else(std::env::current_exe, Ok)
}

/// Keeps shared libraries whole until the process is gone, for threads that may still be in them. Exit handlers run as
/// usual. Only with glibc.
pub fn skip_library_destructors() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    exit::skip_library_destructors();
}

/// The address of a socket for this user's processes. If it is a path, its listener must remove that.
pub fn private_socket(name: &str) -> io::Result<SocketAddr> {
    let user = rustix::process::geteuid().as_raw();
    on_linux!(private_socket(user, name));
    // Not under `TMPDIR`, which may differ between shells, and be too long for a socket's address.
    let directory = PathBuf::from(format!("/tmp/mapmill-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&directory);
    match fs::symlink_metadata(&directory)? {
        found if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 => {
            SocketAddr::from_pathname(directory.join(name))
        }
        _ => Err(io::ErrorKind::PermissionDenied.into()),
    }
}

/// Whether the other end of such a socket is this user's.
pub fn is_same_user(stream: &UnixStream) -> bool {
    on_linux!(is_same_user(stream));
    // No one else can enter the socket's directory.
    true
}
