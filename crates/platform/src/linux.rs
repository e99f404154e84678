//! Linux's ways. None changes a result.
#![expect(unsafe_code, reason = "rustix has no sync_file_range, and no safe madvise")]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::sync::LazyLock;

use rustix::fs::OFlags;

pub fn is_in_use() -> bool {
    static IS_IN_USE: LazyLock<bool> = LazyLock::new(|| std::env::var_os("MAPMILL_PORTABLE").is_none());
    *IS_IN_USE
}

pub fn start_write_back(file: &File, offset: u64, length: u64) {
    // SAFETY: the call takes no pointers, and the descriptor is open for as long as `file` is borrowed.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, length as _, libc::SYNC_FILE_RANGE_WRITE) };
}

pub fn forget_cached(file: &File, offset: u64, length: u64) {
    let _ = rustix::fs::fadvise(file, offset, length.try_into().ok(), rustix::fs::Advice::DontNeed);
}

/// Btrfs, for one, would stop compressing the file, and NFS would wait for the server at each write.
pub fn can_bypass_cache(file: &File) -> bool {
    const EXT4_MAGIC: u32 = 0xef53;
    const XFS_MAGIC: u32 = 0x5846_5342;
    rustix::fs::fstatfs(file).is_ok_and(|status| matches!(status.f_type as u32, EXT4_MAGIC | XFS_MAGIC))
}

pub fn bypass_cache(file: &File, is_on: bool) -> io::Result<()> {
    Ok(rustix::fs::fcntl_setfl(file, if is_on { OFlags::DIRECT } else { OFlags::empty() })?)
}

pub fn prefer_huge_pages<T>(memory: &mut [T]) {
    let (length, page) = (size_of_val(memory), rustix::param::page_size());
    if length >= 2 << 20 {
        let start = memory.as_mut_ptr().cast::<std::ffi::c_void>();
        let (skip, advice) = (start.addr().next_multiple_of(page) - start.addr(), rustix::mm::Advice::LinuxHugepage);
        // SAFETY: the range is inside `memory`, and this advice does not change what it holds.
        let _ = unsafe { rustix::mm::madvise(start.wrapping_byte_add(skip), (length - skip) / page * page, advice) };
    }
}

pub fn enlarge_pipe(pipe: &PipeWriter, neighbours: usize) {
    // Past 64 MB of pipes in all, Linux gives a user only tiny ones.
    let _ =
        rustix::pipe::fcntl_setpipe_size(pipe, ((8 << 20) / neighbours.next_power_of_two()).clamp(64 << 10, 1 << 20));
}

pub fn pipe_capacity(pipe: &PipeReader) -> Option<usize> {
    rustix::pipe::fcntl_getpipe_size(pipe).ok()
}

pub fn is_in_memory(directory: &Path) -> bool {
    const TMPFS_MAGIC: u32 = 0x0102_1994;
    const RAMFS_MAGIC: u32 = 0x8584_58f6;
    rustix::fs::statfs(directory).is_ok_and(|status| matches!(status.f_type as u32, TMPFS_MAGIC | RAMFS_MAGIC))
}

pub fn process_directory() -> Option<&'static Path> {
    Some(Path::new("/proc"))
}

/// The name is abstract, so nothing is left behind even after a `kill -9`.
pub fn private_socket(user: u32, name: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("mapmill-{user}-{name}"))
}

pub fn is_same_user(stream: &UnixStream) -> bool {
    rustix::net::sockopt::socket_peercred(stream).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}
