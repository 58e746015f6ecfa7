//! Ends the command with an error where the system refuses memory. Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

const MESSAGE: &str =
    "error: the system has no more memory for this run, and no output was completed
help: train with --max-memory, as in --max-memory 512M; a model takes memory for each pair of a \
feature and a class, so also check that the labels are not IDs
";

/// The Python package holds this allocator too, and there the process is not ours to end.
static IS_COMMAND: AtomicBool = AtomicBool::new(false);

pub fn report_from_now_on() {
    IS_COMMAND.store(true, Ordering::Relaxed);
    aitken::binding::on_refused_memory(report_and_exit);
}

/// Nothing here allocates. If several threads come, the later ones wait until the process is gone.
fn report_and_exit() {
    static REPORTED: Once = Once::new();
    REPORTED.call_once(|| {
        let _ = io::stderr().write_all(MESSAGE.as_bytes());
        std::process::exit(1)
    });
}

struct Reporting;

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

#[inline(always)]
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && IS_COMMAND.load(Ordering::Relaxed) {
        report_and_exit();
    }
    memory
}

// SAFETY: every call goes to the system's allocator with its arguments unchanged.
#[expect(unsafe_code, reason = "stable Rust has no other hook for a failed allocation")]
unsafe impl GlobalAlloc for Reporting {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) })
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline(always)]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    #[inline(always)]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
