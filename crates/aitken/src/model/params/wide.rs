//! Rows of a padded width. Memory is spent in two steps, because most attributes are rare: a row
//! gets a *slot* for its weights at its first update, and *state* only when the optimiser asks.

use super::arena::Arena;
use super::retain::{numbered, retain_rows};
use super::{Feature, NO_ROW, RowId, RowMut, Slot};
use crate::model::kernels::{LANES, prefetch, prefetch_row};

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

/// Reads the weights of wide rows, with less work for each than the table itself takes.
pub(crate) struct RowReader<'a> {
    /// The last is slot 0, for all rows beyond the others.
    slots: &'a [Slot],
    chunks: Vec<&'a [[f32; LANES]]>,
    /// A chunk holds 2^shift rows, each of this many vectors.
    shift: u32,
    vectors: usize,
}

impl<'a> RowReader<'a> {
    #[inline(always)]
    fn slot(&self, row: RowId) -> &Slot {
        &self.slots[(row as usize).min(self.slots.len() - 1)]
    }

    /// The chunk of a row, and its number in there.
    #[inline(always)]
    fn locate(&self, row: RowId) -> (&'a [[f32; LANES]], usize) {
        let slot = self.slot(row).index();
        (self.chunks[slot >> self.shift], slot & ((1 << self.shift) - 1))
    }

    /// A row of a table that is one vector wide.
    #[inline(always)]
    pub fn vector(&self, row: RowId) -> &'a [f32; LANES] {
        let (chunk, number) = self.locate(row);
        &chunk[number]
    }

    /// Overwrites `out` with the weights and value of each feature, and prefetches the weights.
    #[inline(always)]
    pub fn fetch(&self, features: &[Feature], out: &mut Vec<(&'a [f32], f32)>) {
        for feature in features {
            prefetch(self.slot(feature.row));
        }
        out.clear();
        for feature in features {
            let (chunk, number) = self.locate(feature.row);
            let weights = chunk[number * self.vectors..][..self.vectors].as_flattened();
            prefetch_row(weights);
            out.push((weights, feature.value));
        }
    }
}

impl Wide {
    pub fn reader(&self, width: usize) -> RowReader<'_> {
        let (chunks, shift) = self.weights.chunks();
        let chunks = chunks.map(|chunk| chunk.as_chunks().0).collect();
        RowReader { slots: &self.slots, chunks, shift, vectors: width / LANES }
    }

    pub fn new(width: usize, chunk_bytes: usize) -> Self {
        let mut weights = Arena::new(width, chunk_bytes);
        weights.push();
        let state = weights.with_stride(0);
        Self { slots: vec![Slot(0)], meta: vec![Meta::default()], weights, state }
    }

    pub fn limit_chunks(&mut self, bytes: usize) {
        self.weights.limit_chunks(bytes);
        self.state.limit_chunks(bytes);
    }

    pub fn states(&self) -> usize {
        self.state.len().saturating_sub(1)
    }

    /// See [`Params::retain`](super::Params::retain).
    pub fn retain(&mut self, numbers: &[RowId], keep_state: &[bool], averaged: bool) -> Vec<RowId> {
        // The first slot and the first record are placeholders for rows that have none.
        let [mut slots, mut records] = [self.meta.len(), self.state.len()]
            .map(|len| Vec::from_iter((0..len).map(|at| at == 0)));
        for row in (0..numbers.len()).filter(|&row| numbers[row] != NO_ROW) {
            let slot = *self.slot(row as RowId);
            let (record, own) = (self.meta[slot.index()].state, self.row_mut(slot));
            slots[slot.index()] = true;
            match own.state.rchunks(own.weights.len()).next() {
                Some(_) if keep_state[row] => records[record as usize] = true,
                Some(average) if averaged => own.weights.copy_from_slice(average),
                _ => {}
            }
        }
        let (slots, records) = (numbered(&slots), numbered(&records));
        self.weights.retain(&slots);
        self.state.retain(&records);
        retain_rows(&mut self.meta, &slots);
        for meta in self.meta.iter_mut().filter(|meta| meta.state > 0) {
            meta.state =
                Some(records[meta.state as usize]).filter(|&new| new != NO_ROW).unwrap_or(0);
        }
        retain_rows(&mut self.slots, numbers);
        self.slots.iter_mut().for_each(|slot| *slot = Slot(slots[slot.index()]));
        self.slots.push(Slot(0));
        slots
    }

    /// A slot's weights, and those of the slots that lie right after it.
    pub fn tail(&self, slot: Slot) -> &[f32] {
        self.weights.tail(slot.0)
    }

    /// Drops all optimiser state. New state will have `size` values for each row.
    pub fn reset_state(&mut self, size: usize) {
        self.state = self.state.with_stride(size);
        self.state.push();
        for meta in &mut self.meta {
            (meta.state, meta.stamp) = (0, 0);
        }
    }

    /// Widens every row. `planes` has the initial value of each plane of the state.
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

    pub fn row_bound(&self) -> usize {
        self.slots.len()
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
