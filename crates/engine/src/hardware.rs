//! A hint to the processor. It changes no result, and is the engine's only unsafe code.

#![cfg_attr(target_arch = "x86_64", expect(unsafe_code))]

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
