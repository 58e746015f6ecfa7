//! The weights: a table of rows, with room beside them for an optimiser's state.
//!
//! A row holds one attribute's weights for all outputs. Memory is spent in two steps, because most
//! attributes are rare: a row gets a *slot* for its weights at its first update, and *state* only
//! when the optimiser asks for it. Until then it reads as zeros.

mod arena;
mod gradient;
mod pages;

use arena::Arena;
pub(crate) use gradient::Gradient;
pub(crate) use pages::Pages;

use crate::kernels::{prefetch, prefetch_row};

/// The number of a row, in the order that the stream first showed it.
pub(crate) type RowId = u32;

/// A row that the model does not have. It reads as zeros.
pub(crate) const NO_ROW: RowId = RowId::MAX;

/// One entry of a sparse input vector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Feature {
    pub row: RowId,
    pub value: f32,
}

/// Where a row's weights lie. Slot 0 is the shared row of zeros, and is never written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slot(u32);

impl Slot {
    /// For an optimiser's own tables. Slots are numbered densely.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Default)]
struct Meta {
    updates: u64,
    /// The row's record in `Params::state`, or 0.
    state: u32,
    stamp: u32,
}

/// Everything about one row, for an optimiser to change.
pub(crate) struct RowMut<'a> {
    pub weights: &'a mut [f32],
    /// The optimiser's planes, each as wide as the weights; empty until [`Params::add_state`].
    pub state: &'a mut [f32],
    /// How many updates the row has had.
    pub updates: &'a mut u64,
    /// A number that is the optimiser's to use. It starts at zero.
    pub stamp: &'a mut u32,
}

pub(crate) struct Params {
    width: usize,
    slots: Vec<Slot>,
    meta: Vec<Meta>,
    weights: Arena,
    state: Arena,
    /// The value that each plane of the state starts with.
    planes: Vec<f32>,
}

impl Params {
    pub fn new(width: usize) -> Self {
        let mut weights = Arena::new(width);
        weights.push();
        let (slots, meta) = (vec![Slot(0)], vec![Meta::default()]);
        Self { width, slots, meta, weights, state: Arena::new(0), planes: Vec::new() }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Drops all state, and lays out the next: one plane for each starting value.
    pub fn set_planes(&mut self, planes: Vec<f32>) {
        self.state = Arena::new(self.width * planes.len());
        self.state.push();
        self.planes = planes;
        for meta in &mut self.meta {
            (meta.state, meta.stamp) = (0, 0);
        }
    }

    /// Makes every row at least `width` wide. Widths are padded, so this is rare.
    pub fn widen(&mut self, width: usize) {
        let old = self.width;
        if width <= old {
            return;
        }
        self.width = width;
        self.weights.restride(width, |from, to| to[..old].copy_from_slice(from));
        self.state.restride(width * self.planes.len(), |from, to| {
            let planes = from.chunks_exact(old).zip(to.chunks_exact_mut(width));
            for ((from, to), &start) in planes.zip(&self.planes) {
                to[..old].copy_from_slice(from);
                to[old..].fill(start);
            }
        });
    }

    /// Rows beyond the list get its last entry, which is always slot 0. That takes no branch.
    #[inline(always)]
    fn slot_entry(&self, row: RowId) -> &Slot {
        &self.slots[(row as usize).min(self.slots.len() - 1)]
    }

    #[inline(always)]
    pub fn slot(&self, row: RowId) -> Slot {
        *self.slot_entry(row)
    }

    /// The row's own slot, which is made if need be.
    #[inline(always)]
    pub fn claim(&mut self, row: RowId) -> Slot {
        match self.slot(row) {
            Slot(0) => self.add_slot(row),
            slot => slot,
        }
    }

    fn add_slot(&mut self, row: RowId) -> Slot {
        let row = row as usize;
        if row + 1 >= self.slots.len() {
            self.slots.resize((row + 2).next_multiple_of(1024), Slot(0));
        }
        self.meta.push(Meta::default());
        self.slots[row] = Slot(self.weights.push());
        self.slots[row]
    }

    /// One more than the highest slot's index.
    pub fn slot_count(&self) -> usize {
        self.meta.len()
    }

    /// Every slot that a row has claimed.
    pub fn claimed(&self) -> impl Iterator<Item = Slot> + use<> {
        (1..self.meta.len() as u32).map(Slot)
    }

    #[inline(always)]
    pub fn weights(&self, slot: Slot) -> &[f32] {
        self.weights.get(slot.0)
    }

    #[inline(always)]
    pub fn row(&self, row: RowId) -> &[f32] {
        self.weights(self.slot(row))
    }

    /// Overwrites `out` with the weights and value of each feature, and starts to load the weights.
    #[inline(always)]
    pub fn fetch<'a>(&'a self, features: &[Feature], out: &mut Vec<(&'a [f32], f32)>) {
        features.iter().for_each(|feature| prefetch(self.slot_entry(feature.row)));
        out.clear();
        out.extend(features.iter().map(|feature| {
            let weights = self.row(feature.row);
            prefetch_row(weights);
            (weights, feature.value)
        }));
    }

    pub fn updates(&self, row: RowId) -> u64 {
        self.meta[self.slot(row).index()].updates
    }

    /// The mean of each row's largest weight, over an even sample of the rows.
    pub fn typical_weight(&self) -> f32 {
        let sample = || self.claimed().step_by(self.meta.len() / 4096 + 1);
        let largest =
            |slot| self.weights(slot).iter().fold(0.0, |top: f32, weight| top.max(weight.abs()));
        sample().map(largest).sum::<f32>() / sample().count().max(1) as f32
    }

    /// Starts to load what an update of the slot will need first.
    #[inline(always)]
    pub fn prefetch(&self, slot: Slot) {
        prefetch(&self.meta[slot.index()]);
        prefetch_row(self.weights(slot));
    }

    /// `slot` must be one that [`Self::claim`] gave.
    #[inline(always)]
    pub fn row_mut(&mut self, slot: Slot) -> RowMut<'_> {
        debug_assert_ne!(slot.0, 0);
        let meta = &mut self.meta[slot.index()];
        RowMut {
            weights: self.weights.get_mut(slot.0),
            state: if meta.state == 0 { &mut [] } else { self.state.get_mut(meta.state) },
            updates: &mut meta.updates,
            stamp: &mut meta.stamp,
        }
    }

    /// Gives the slot its planes, at their starting values.
    pub fn add_state(&mut self, slot: Slot) -> RowMut<'_> {
        let index = self.state.push();
        self.meta[slot.index()].state = index;
        let planes = self.state.get_mut(index).chunks_exact_mut(self.width);
        planes.zip(&self.planes).for_each(|(plane, &start)| plane.fill(start));
        self.row_mut(slot)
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
