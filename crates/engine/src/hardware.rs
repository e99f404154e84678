//! Hints to the processor and the kernel. None changes a result, and this is the engine's only unsafe code.

#![expect(unsafe_code)]

pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Starts to load the cache line of `items[index]`. The index may be out of range.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch neither reads for the program nor faults, whatever its address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for huge pages under memory that has not been touched yet: 512 times fewer page faults and TLB entries.
pub(crate) fn prefer_huge_pages<T>(memory: &mut [T]) {
    #[cfg(target_os = "linux")]
    if size_of_val(memory) >= HUGE_PAGE {
        let (length, page) = (size_of_val(memory), rustix::param::page_size());
        let start = memory.as_mut_ptr().cast::<std::ffi::c_void>();
        let skip = start.addr().next_multiple_of(page) - start.addr();
        let advice = rustix::mm::Advice::LinuxHugepage;
        // SAFETY: the range is inside `memory`, and this advice does not change what it holds.
        let _ = unsafe { rustix::mm::madvise(start.wrapping_byte_add(skip), (length - skip) / page * page, advice) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = memory;
}
