//! Rows of one weight. Each lies with its state in half a cache line, and is found by its number
//! alone, so an update waits on memory once.

use bytemuck::{Pod, Zeroable};

use super::RowMut;
use super::pages::Pages;

pub(super) const MAX_PLANES: usize = 4;

/// The bit of `Cell::flags` that says that the row has state. The others hold its stamp.
pub(super) const HAS_STATE: u32 = 1 << 31;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Cell {
    pub updates: u64,
    pub weight: f32,
    /// Optimiser state. Until a row has any, the first value is 1, so reading steps has no branch.
    pub state: [f32; MAX_PLANES],
    pub(super) flags: u32,
}

impl Cell {
    #[inline(always)]
    pub fn has_state(&self) -> bool {
        self.flags & HAS_STATE != 0
    }

    pub(super) fn drop_state(&mut self) {
        (self.flags, self.state[0]) = (0, 1.0);
    }

    #[inline(always)]
    pub(super) fn row_mut(&mut self, planes: usize) -> RowMut<'_> {
        let planes = if self.has_state() { planes } else { 0 };
        RowMut {
            weights: std::slice::from_mut(&mut self.weight),
            state: &mut self.state[..planes],
            updates: &mut self.updates,
        }
    }
}

/// The cell of row r is number r + 1, and cell 0 stays zero.
pub(super) struct Cells {
    pages: Pages<Cell>,
    len: usize,
}

impl Cells {
    pub fn new() -> Self {
        Self { pages: Pages::zeroed(128), len: 1 }
    }

    #[inline(always)]
    pub fn all(&self) -> &[Cell] {
        &self.pages[..self.len]
    }

    #[inline(always)]
    pub fn all_mut(&mut self) -> &mut [Cell] {
        &mut self.pages[..self.len]
    }

    /// The cells from `len` on must be zero.
    pub fn truncate(&mut self, len: usize) {
        self.len = len;
    }

    /// Adds cells until there are `len`.
    #[inline(always)]
    pub fn cover(&mut self, len: usize) {
        self.pages.cover(len);
        let old = std::mem::replace(&mut self.len, len);
        self.all_mut()[old..].iter_mut().for_each(Cell::drop_state);
    }
}
