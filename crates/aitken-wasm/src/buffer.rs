//! The one buffer through which bytes go in and out of a module. The caller reserves it, fills it,
//! calls a function, and reads the result or the error from it.

use std::cell::RefCell;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Gives the buffer this length, and returns its address, or null if there is no room.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_reserve(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.clear();
        if buffer.try_reserve_exact(length).is_err() {
            return std::ptr::null_mut();
        }
        buffer.resize(length, 0);
        buffer.as_mut_ptr()
    })
}

/// The address of the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_address() -> *const u8 {
    BUFFER.with_borrow(|buffer| buffer.as_ptr())
}

/// The length of the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn buffer_length() -> usize {
    BUFFER.with_borrow(Vec::len)
}

/// Replaces the buffer with the result of some work on it, or with its error.
pub fn replace_buffer<T: Into<Vec<u8>>>(work: impl FnOnce(&[u8]) -> Result<T, String>) -> bool {
    BUFFER.with_borrow_mut(|buffer| {
        let result = work(buffer);
        let has_succeeded = result.is_ok();
        *buffer = result.map_or_else(String::into_bytes, Into::into);
        has_succeeded
    })
}
