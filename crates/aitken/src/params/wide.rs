//! Rows of a padded width. Memory is spent in two steps, because most attributes are rare: a row
//! gets a *slot* for its weights at its first update, and *state* only when the optimiser asks.

use super::arena::Arena;
use super::{Feature, RowId, RowMut, Slot};
use crate::kernels::{prefetch, prefetch_row};

#[derive(Clone, Copy, Default)]
pub(super) struct Meta {
    pub updates: u64,
    /// The row's record in `Wide::state`, or 0.
    state: u32,
    pub stamp: u32,
}

pub(super) struct Wide {
    slots: Vec<Slot>,
    pub meta: Vec<Meta>,
    weights: Arena,
    state: Arena,
}

impl Wide {
    pub fn new(width: usize) -> Self {
        let mut weights = Arena::new(width);
        weights.push();
        Self { slots: vec![Slot(0)], meta: vec![Meta::default()], weights, state: Arena::new(0) }
    }

    /// A slot's weights, and those of the slots that lie right after it.
    pub fn tail(&self, slot: Slot) -> &[f32] {
        self.weights.tail(slot.0)
    }

    /// Drops all state. The next has `size` values a row.
    pub fn reset_state(&mut self, size: usize) {
        self.state = Arena::new(size);
        self.state.push();
        for meta in &mut self.meta {
            (meta.state, meta.stamp) = (0, 0);
        }
    }

    /// `planes` has the value that each plane of the state starts with.
    pub fn widen(&mut self, old: usize, width: usize, planes: &[f32]) {
        self.weights.restride(width, |from, to| to[..old].copy_from_slice(from));
        self.state.restride(width * planes.len(), |from, to| {
            let pairs = from.chunks_exact(old).zip(to.chunks_exact_mut(width));
            for ((from, to), &start) in pairs.zip(planes) {
                to[..old].copy_from_slice(from);
                to[old..].fill(start);
            }
        });
    }

    /// Rows beyond the list get its last entry, which is always slot 0. That takes no branch.
    #[inline(always)]
    pub fn slot(&self, row: RowId) -> &Slot {
        &self.slots[(row as usize).min(self.slots.len() - 1)]
    }

    /// The row of each slot after the first.
    pub fn owners(&self) -> Vec<RowId> {
        let mut rows = vec![0; self.meta.len()];
        (0..).zip(&self.slots).for_each(|(row, slot)| rows[slot.index()] = row);
        rows.split_off(1)
    }

    pub fn add_slot(&mut self, row: RowId) -> Slot {
        let row = row as usize;
        if row + 1 >= self.slots.len() {
            self.slots.resize((row + 2).next_multiple_of(1024), Slot(0));
        }
        self.meta.push(Meta::default());
        self.slots[row] = Slot(self.weights.push());
        self.slots[row]
    }

    #[inline(always)]
    pub fn weights(&self, slot: Slot) -> &[f32] {
        self.weights.get(slot.0)
    }

    #[inline(always)]
    pub fn state(&self, slot: Slot) -> &[f32] {
        match self.meta[slot.index()].state {
            0 => &[],
            record => self.state.get(record),
        }
    }

    #[inline(always)]
    pub fn fetch<'a>(&'a self, features: &[Feature], out: &mut Vec<(&'a [f32], f32)>) {
        features.iter().for_each(|feature| prefetch(self.slot(feature.row)));
        out.extend(features.iter().map(|feature| {
            let weights = self.weights(*self.slot(feature.row));
            prefetch_row(weights);
            (weights, feature.value)
        }));
    }

    #[inline(always)]
    pub fn row_mut(&mut self, slot: Slot) -> RowMut<'_> {
        let meta = &mut self.meta[slot.index()];
        RowMut {
            weights: self.weights.get_mut(slot.0),
            state: if meta.state == 0 { &mut [] } else { self.state.get_mut(meta.state) },
            updates: &mut meta.updates,
        }
    }

    pub fn add_state(&mut self, slot: Slot) {
        self.meta[slot.index()].state = self.state.push();
    }
}
