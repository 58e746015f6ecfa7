//! The weights: a table of rows, with room beside them for an optimiser's state.
//!
//! A row holds one attribute's weights for all outputs, and reads as zeros until its first update.
//! Rows of one weight are `cells`, and all others are `wide`.

mod arena;
mod cells;
mod gradient;
mod label_rows;
mod pages;
mod retain;
mod sparse_rows;
mod state;
mod wide;

pub(crate) use cells::Cell;
use cells::{Cells, HAS_STATE, MAX_PLANES};
pub(crate) use gradient::Gradient;
pub(crate) use label_rows::{Changes, LabelRows, LabelWeight};
pub(crate) use pages::{ON_REFUSED_MEMORY, Pages};
pub(crate) use retain::{numbered, pack_rows, retain_rows};
pub(crate) use sparse_rows::{MAX_RUNS, SparseRow, SparseRows, UNUSED_COLUMNS};
pub(crate) use wide::RowReader;
use wide::Wide;

use crate::model::kernels::{prefetch, prefetch_row};

/// The index of a row. Rows are numbered in the order in which they are first seen.
pub(crate) type RowId = u32;

/// A row that the model does not have. It reads as zeros.
pub(crate) const NO_ROW: RowId = RowId::MAX;

/// The plane that holds v, where an optimiser asks a model for Hv.
pub(crate) const DIRECTION: usize = 1;

const CHUNK_BYTES: usize = 8 << 20;

pub(crate) const MAX_STAMP: u32 = HAS_STATE - 1;

/// One entry of a sparse input vector.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Feature {
    pub row: RowId,
    pub value: f32,
}

#[inline(always)]
pub(crate) fn squared_length(features: &[Feature]) -> f32 {
    let (whole, rest) = features.as_chunks::<8>();
    let mut sums = [0.0_f32; 8];
    for features in whole {
        sums.iter_mut()
            .zip(features)
            .for_each(|(sum, feature)| *sum += feature.value * feature.value);
    }
    sums.iter_mut().zip(rest).for_each(|(sum, feature)| *sum += feature.value * feature.value);
    sums.iter().sum()
}

/// Where a row's weights lie. Slot 0 is the shared row of zeros, and is never written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct Slot(u32);

impl Slot {
    /// The slot's index, for an optimiser's own tables. Slots are numbered densely.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Everything about one row, for an optimiser to change.
pub(crate) struct RowMut<'a> {
    pub weights: &'a mut [f32],
    /// The optimiser's planes, each as wide as the weights; empty until [`Params::add_state`].
    pub state: &'a mut [f32],
    /// How many updates the row has had.
    pub updates: &'a mut u64,
}

enum Rows {
    Cells(Cells),
    Wide(Wide),
}

pub(crate) struct Params {
    width: usize,
    rows: Rows,
    /// The value that each plane of the state starts with, and whether the last is an average.
    planes: Vec<f32>,
    averaged: bool,
    /// The row of an intercept, which no penalty applies to.
    pub intercept: Option<RowId>,
    /// How much memory wide rows allocate at a time.
    chunk_bytes: usize,
}

impl Params {
    /// An empty table. `width` must be 1 or a padded width.
    pub fn new(width: usize) -> Self {
        let rows = if width == 1 {
            Rows::Cells(Cells::new())
        } else {
            Rows::Wide(Wide::new(width, CHUNK_BYTES))
        };
        Self {
            width,
            rows,
            planes: Vec::new(),
            averaged: false,
            intercept: None,
            chunk_bytes: CHUNK_BYTES,
        }
    }

    /// Limits each allocation to about this many bytes.
    pub fn limit_chunks(&mut self, bytes: usize) {
        if bytes < self.chunk_bytes {
            self.chunk_bytes = bytes;
            if let Rows::Wide(wide) = &mut self.rows {
                wide.limit_chunks(bytes);
            }
        }
    }

    /// An empty table that allocates as much at a time as this one.
    pub fn empty_like(&self, width: usize) -> Self {
        let mut empty = Self::new(width);
        empty.limit_chunks(self.chunk_bytes);
        empty
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Drops all state, and lays out the next: one plane for each starting value. With `averaged`,
    /// one more follows for the weights that will be saved.
    pub fn set_planes(&mut self, mut planes: Vec<f32>, averaged: bool) {
        planes.extend(averaged.then_some(0.0));
        assert!(planes.len() <= MAX_PLANES);
        match &mut self.rows {
            Rows::Cells(cells) => cells.all_mut().iter_mut().for_each(Cell::drop_state),
            Rows::Wide(wide) => wide.reset_state(self.width * planes.len()),
        }
        (self.planes, self.averaged) = (planes, averaged);
    }

    /// Makes every row at least `width` wide. Widths are padded, so this is rare. Slots stay.
    pub fn widen(&mut self, width: usize) {
        if width <= self.width {
            return;
        }
        let old = std::mem::replace(&mut self.width, width);
        let cells = match &mut self.rows {
            Rows::Wide(wide) => return wide.widen(old, width, &self.planes),
            Rows::Cells(cells) => std::mem::replace(cells, Cells::new()),
        };
        let mut wide = Wide::new(width, self.chunk_bytes);
        wide.reset_state(width * self.planes.len());
        self.rows = Rows::Wide(wide);
        for (row, cell) in (0..).zip(&cells.all()[1..]) {
            let slot = self.claim(row);
            let row = if cell.has_state() { self.add_state(slot) } else { self.row_mut(slot) };
            (row.weights[0], *row.updates) = (cell.weight, cell.updates);
            row.state.iter_mut().step_by(width).zip(cell.state).for_each(|(to, from)| *to = from);
        }
    }

    /// The cells by row, if rows are one weight wide. Rows beyond them are zero.
    #[inline(always)]
    pub fn cells(&self) -> Option<&[Cell]> {
        if let Rows::Cells(cells) = &self.rows { Some(&cells.all()[1..]) } else { None }
    }

    #[inline(always)]
    pub fn cells_mut(&mut self) -> Option<&mut [Cell]> {
        if let Rows::Cells(cells) = &mut self.rows { Some(&mut cells.all_mut()[1..]) } else { None }
    }

    #[inline(always)]
    pub fn slot(&self, row: RowId) -> Slot {
        match &self.rows {
            Rows::Cells(cells) if (row as usize) < cells.all().len() - 1 => Slot(row + 1),
            Rows::Cells(_) => Slot(0),
            Rows::Wide(wide) => *wide.slot(row),
        }
    }

    /// The row's own slot, which is allocated if the row has none.
    #[inline(always)]
    pub fn claim(&mut self, row: RowId) -> Slot {
        match (self.slot(row), &mut self.rows) {
            (Slot(0), Rows::Wide(wide)) => wide.add_slot(row),
            (Slot(0), Rows::Cells(cells)) => {
                cells.cover(row as usize + 2);
                Slot(row + 1)
            }
            (slot, _) => slot,
        }
    }

    /// One more than the highest slot's index.
    pub fn slot_count(&self) -> usize {
        match &self.rows {
            Rows::Cells(cells) => cells.all().len(),
            Rows::Wide(wide) => wide.meta.len(),
        }
    }

    /// A number that the rows with weights of their own are all below.
    pub fn row_bound(&self) -> usize {
        match &self.rows {
            Rows::Cells(cells) => cells.all().len() - 1,
            Rows::Wide(wide) => wide.row_bound(),
        }
    }

    /// Every slot that belongs to a row.
    pub fn claimed(&self) -> impl Iterator<Item = Slot> + use<> {
        (1..self.slot_count() as u32).map(Slot)
    }

    #[inline(always)]
    pub fn weights(&self, slot: Slot) -> &[f32] {
        match &self.rows {
            Rows::Cells(cells) => std::slice::from_ref(&cells.all()[slot.index()].weight),
            Rows::Wide(wide) => wide.weights(slot),
        }
    }

    /// The optimiser's planes; empty until [`Self::add_state`].
    #[inline(always)]
    pub fn state(&self, slot: Slot) -> &[f32] {
        match &self.rows {
            Rows::Cells(cells) => {
                let cell = &cells.all()[slot.index()];
                &cell.state[..if cell.has_state() { self.planes.len() } else { 0 }]
            }
            Rows::Wide(wide) => wide.state(slot),
        }
    }

    #[inline(always)]
    pub fn row(&self, row: RowId) -> &[f32] {
        self.weights(self.slot(row))
    }

    /// A faster way to read many rows. They must be wider than one weight.
    pub fn reader(&self) -> RowReader<'_> {
        match &self.rows {
            Rows::Wide(wide) => wide.reader(self.width),
            Rows::Cells(_) => unreachable!("the rows are wide"),
        }
    }

    /// The row's average where one is kept, and else its weights.
    #[inline(always)]
    pub fn averaged_row(&self, row: RowId) -> &[f32] {
        let (slot, start) = (self.slot(row), self.width * self.planes.len().saturating_sub(1));
        match self.state(slot) {
            state if self.averaged && !state.is_empty() => &state[start..],
            _ => self.weights(slot),
        }
    }

    /// One of the optimiser's planes of a row, if the row has state.
    #[inline(always)]
    pub fn plane(&self, row: RowId, plane: usize) -> Option<&[f32]> {
        self.state(self.slot(row)).get(plane * self.width..(plane + 1) * self.width)
    }

    /// Sets one weight of a claimed row to zero, with its average.
    #[inline]
    pub fn clear(&mut self, row: RowId, column: usize) {
        let averaged = self.averaged;
        let row = self.row_mut(self.slot(row));
        row.weights[column] = 0.0;
        if let Some(average) = row.state.rchunks_mut(row.weights.len()).next().filter(|_| averaged)
        {
            average[column] = 0.0;
        }
    }

    /// Swaps each row's weights with its average. A second call undoes that.
    pub fn swap_averages(&mut self) {
        let averaged = self.averaged;
        for slot in self.claimed().filter(|_| averaged) {
            let row = self.row_mut(slot);
            if let Some(average) = row.state.rchunks_mut(row.weights.len()).next() {
                average.swap_with_slice(row.weights);
            }
        }
    }

    /// Overwrites `out` with the weights and value of each feature, and prefetches the weights.
    #[inline(always)]
    pub fn fetch<'a>(&'a self, features: &[Feature], out: &mut Vec<(&'a [f32], f32)>) {
        out.clear();
        match &self.rows {
            Rows::Cells(_) => out.extend(features.iter().map(|f| (self.row(f.row), f.value))),
            Rows::Wide(wide) => wide.fetch(features, out),
        }
    }

    /// The first `count` rows of a table whose rows were claimed in order, as blocks that each lie
    /// together in memory: the number of a block's first row, and its weights.
    pub fn blocks(&self, count: usize) -> impl Iterator<Item = (usize, &[f32])> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let first = Some(next).filter(|&row| row < count)?;
            let slot = self.slot(first as RowId);
            let weights = match &self.rows {
                Rows::Wide(wide) => wide.tail(slot),
                Rows::Cells(_) => self.weights(slot),
            };
            next = count.min(first + weights.len() / self.width);
            Some((first, &weights[..(next - first) * self.width]))
        })
    }

    pub fn updates(&self, row: RowId) -> u64 {
        match &self.rows {
            Rows::Cells(cells) => cells.all()[self.slot(row).index()].updates,
            Rows::Wide(wide) => wide.meta[wide.slot(row).index()].updates,
        }
    }

    /// The mean of each row's largest weight, over an even sample of the rows.
    pub fn typical_weight(&self) -> f32 {
        self.typical_weight_of(|slot, out| out.copy_from_slice(self.weights(slot)))
    }

    /// Like [`Self::typical_weight`], for the weights that `copy` writes for each slot.
    pub fn typical_weight_of(&self, copy: impl Fn(Slot, &mut [f32])) -> f32 {
        let sample = || self.claimed().step_by(self.slot_count() / 4096 + 1);
        let mut row = vec![0.0; self.width];
        let largest = |slot| {
            copy(slot, &mut row);
            row.iter().fold(0.0, |top: f32, weight| top.max(weight.abs()))
        };
        sample().map(largest).sum::<f32>() / sample().count().max(1) as f32
    }

    /// Prefetches the data that an update of the slot will need first.
    #[inline(always)]
    pub fn prefetch(&self, slot: Slot) {
        if let Rows::Wide(wide) = &self.rows {
            prefetch(&wide.meta[slot.index()]);
        }
        prefetch_row(self.weights(slot));
    }

    /// Prefetches the planes that every update reads: the first, and the last, which is any average.
    #[inline(always)]
    pub fn prefetch_state(&self, slot: Slot) {
        let state = self.state(slot);
        if let Some(last) = state.len().checked_sub(self.width) {
            prefetch_row(&state[..self.width]);
            prefetch_row(&state[last..]);
        }
    }

    /// The stamp that a claimed slot was last given.
    #[inline(always)]
    pub fn stamp_of(&self, slot: Slot) -> u32 {
        match &self.rows {
            Rows::Cells(cells) => cells.all()[slot.index()].flags & MAX_STAMP,
            Rows::Wide(wide) => wide.meta[slot.index()].stamp,
        }
    }

    /// Gives a claimed slot a stamp of up to [`MAX_STAMP`], and returns whether that changed it.
    #[inline(always)]
    pub fn stamp(&mut self, slot: Slot, stamp: u32) -> bool {
        let flags = match &mut self.rows {
            Rows::Cells(cells) => &mut cells.all_mut()[slot.index()].flags,
            Rows::Wide(wide) => &mut wide.meta[slot.index()].stamp,
        };
        std::mem::replace(flags, *flags & HAS_STATE | stamp) & MAX_STAMP != stamp
    }

    /// The row in `slot`, which must come from [`Self::claim`].
    #[inline(always)]
    pub fn row_mut(&mut self, slot: Slot) -> RowMut<'_> {
        assert!(slot.0 != 0);
        match &mut self.rows {
            Rows::Cells(cells) => cells.all_mut()[slot.index()].row_mut(self.planes.len()),
            Rows::Wide(wide) => wide.row_mut(slot),
        }
    }

    /// Gives the slot its planes, at their starting values. An average starts from the weights.
    pub fn add_state(&mut self, slot: Slot) -> RowMut<'_> {
        let row = match &mut self.rows {
            Rows::Cells(cells) => {
                let cell = &mut cells.all_mut()[slot.index()];
                cell.flags |= HAS_STATE;
                cell.row_mut(self.planes.len())
            }
            Rows::Wide(wide) => {
                wide.add_state(slot);
                wide.row_mut(slot)
            }
        };
        let planes = row.state.chunks_exact_mut(self.width);
        planes.zip(&self.planes).for_each(|(plane, &start)| plane.fill(start));
        if let Some(average) = row.state.rchunks_mut(self.width).next().filter(|_| self.averaged) {
            average.copy_from_slice(row.weights);
        }
        row
    }
}

/// Splits a row's state into its first `N` planes.
#[inline(always)]
pub(crate) fn planes<const N: usize>(state: &mut [f32], width: usize) -> [&mut [f32]; N] {
    let mut rest = state;
    std::array::from_fn(|_| {
        let (plane, tail) = std::mem::take(&mut rest).split_at_mut(width);
        rest = tail;
        plane
    })
}
