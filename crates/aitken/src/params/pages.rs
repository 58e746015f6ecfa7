//! Zeroed memory straight from the system, for the tables that are read at random.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

const HUGE_PAGE: usize = 2 << 20;

/// A zeroed slice that costs memory only where it is written. From 2 MiB on it lies on huge pages,
/// where the system has them: they save most TLB misses and page faults.
pub(crate) struct Pages<T> {
    map: MmapMut,
    start: usize,
    end: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeroed(len: usize) -> Self {
        let bytes = len * size_of::<T>();
        let slack = if bytes >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let map = MmapMut::map_anon(bytes + slack).unwrap_or_else(|_| {
            let layout = std::alloc::Layout::array::<T>(len);
            std::alloc::handle_alloc_error(layout.unwrap_or(std::alloc::Layout::new::<T>()))
        });
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        let start = if slack > 0 { map.as_ptr().addr().wrapping_neg() % HUGE_PAGE } else { 0 };
        Self { map, start, end: start + bytes, element: PhantomData }
    }

    /// Makes it at least this long. It grows fourfold, since only copying costs anything.
    #[inline(always)]
    pub fn cover(&mut self, len: usize) {
        if len * size_of::<T>() > self.end - self.start {
            self.grow(len);
        }
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        let mut longer = Self::zeroed(len.max(4 * self.len()));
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
