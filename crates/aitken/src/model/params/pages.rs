//! Zeroed memory straight from the system, for the tables that are read at random.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use bytemuck::Pod;

const HUGE_PAGE: usize = 2 << 20;

/// A table that would grow past a huge page reserves this much at once, which spares it several copies.
const LARGE_TABLE: usize = 64 << 20;

/// Every table starts at a cache line.
const ALIGNMENT: usize = 64;

#[cfg(feature = "train")]
type Memory = memmap2::MmapMut;
#[cfg(not(feature = "train"))]
type Memory = Vec<u8>;

/// What a program wants done before the process aborts for lack of memory. These tables do not
/// come from its allocator, so it cannot see that by itself.
pub(crate) static ON_REFUSED_MEMORY: OnceLock<fn()> = OnceLock::new();

#[cfg(feature = "train")]
fn allocate(bytes: usize) -> Memory {
    let map = Memory::map_anon(bytes).unwrap_or_else(|_| {
        ON_REFUSED_MEMORY.get().into_iter().for_each(|report| report());
        let layout = std::alloc::Layout::array::<u8>(bytes);
        std::alloc::handle_alloc_error(layout.unwrap_or(std::alloc::Layout::new::<u8>()))
    });
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    map
}

#[cfg(not(feature = "train"))]
fn allocate(bytes: usize) -> Memory {
    vec![0; bytes + ALIGNMENT]
}

/// A zeroed slice that costs memory only where it is written. From 2 MiB on it lies on huge pages,
/// where the system has them: they save most TLB misses and page faults.
pub(crate) struct Pages<T> {
    map: Memory,
    start: usize,
    end: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeroed(len: usize) -> Self {
        let bytes = len * size_of::<T>();
        let slack = if bytes >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let map = allocate(bytes + slack);
        let start = map.as_ptr().addr().wrapping_neg() % slack.max(ALIGNMENT);
        Self { map, start, end: start + bytes, element: PhantomData }
    }

    /// Grows the slice to at least `len`. It grows fourfold, since unwritten pages cost nothing.
    #[inline(always)]
    pub fn cover(&mut self, len: usize) {
        if len * size_of::<T>() > self.end - self.start {
            self.grow(len);
        }
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        let bytes = 4 * (self.end - self.start);
        let bytes = if bytes > HUGE_PAGE && cfg!(feature = "train") {
            bytes.max(LARGE_TABLE)
        } else {
            bytes
        };
        let mut longer = Self::zeroed(len.max(bytes / size_of::<T>()));
        longer[..self.len()].copy_from_slice(self);
        *self = longer;
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.start..self.end])
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[self.start..self.end])
    }
}
