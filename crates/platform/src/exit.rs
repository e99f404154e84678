//! An exit that ends just before glibc would run the destructors of shared libraries.

#![expect(unsafe_code, reason = "nothing safe runs so late in an exit, or learns its status")]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Once, OnceLock};

static STATUS: OnceLock<c_int> = OnceLock::new();

// SAFETY: the section is an array of such functions. The program's run after all exit handlers, and before those of
// its libraries.
#[unsafe(link_section = ".fini_array")]
#[used]
static LEAVE: extern "C" fn() = leave;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

pub(crate) fn skip_library_destructors() {
    static ASKED: Once = Once::new();
    // SAFETY: the handler lives as long as the process, and ignores its argument.
    ASKED.call_once(|| _ = unsafe { on_exit(keep_status, null_mut()) });
}

extern "C" fn keep_status(status: c_int, _: *mut c_void) {
    STATUS.get_or_init(|| status);
}

extern "C" fn leave() {
    if let Some(&status) = STATUS.get() {
        // SAFETY: a null stream means all of C's streams, which `exit` would have flushed last.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(status);
        }
    }
}
