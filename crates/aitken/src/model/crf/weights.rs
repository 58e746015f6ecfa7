//! A CRF's weights by state, whether its rows are dense or sparse.

use super::model::Crf;
use super::parts::FIRST_STATE;
use crate::model::kernels::padded;
use crate::model::params::{Params, RowId, Slot, SparseRow};

impl Crf {
    /// Overwrites `out` with a row in sparse form. Returns whether the row has had any weights.
    pub(crate) fn read_row(&self, row: RowId, out: &mut SparseRow) -> bool {
        if let Some(sparse) = &self.sparse {
            sparse.read(&self.params, row, out);
            return !out.weights.is_empty();
        }
        let weights = (FIRST_STATE as u16..).zip(self.params.row(row).iter().copied());
        out.weights.clear();
        out.weights.extend(weights.filter(|&(_, weight)| weight != 0.0));
        out.updates = self.params.updates(row);
        self.params.slot(row) != Slot::default()
    }

    /// Calls `see` with each row, its count of updates, and its whole weight for each state.
    pub(crate) fn for_each_row(&self, mut see: impl FnMut(RowId, u64, &[f32])) {
        let (rows, count) = (0..self.vocabulary.len() as RowId, self.states.list().len());
        if self.sparse.is_none() {
            return rows.for_each(|row| {
                see(row, self.params.updates(row), &self.params.row(row)[..count])
            });
        }
        let states = self.states.parts().states_by_column();
        let (mut own, mut weights) = (SparseRow::default(), vec![0.0; count]);
        for row in rows {
            self.read_row(row, &mut own);
            weights.fill(0.0);
            for &(column, weight) in &own.weights {
                states[usize::from(column)].iter().for_each(|&state| weights[state] += weight);
            }
            see(row, own.updates, &weights);
        }
    }

    /// The number of weights: rows times states, or those that sparse rows hold.
    pub(crate) fn weight_count(&self) -> u64 {
        if self.sparse.is_none() {
            return (self.vocabulary.len() * self.chain.states) as u64;
        }
        let mut own = SparseRow::default();
        let length = |row| {
            self.read_row(row, &mut own);
            own.weights.len() as u64
        };
        (0..self.vocabulary.len() as RowId).map(length).sum()
    }

    /// Gives every row a weight for each state. Every path keeps its score, and none is pruned.
    pub(crate) fn make_dense(&mut self) {
        if self.sparse.is_none() {
            return;
        }
        let mut dense = Params::new(padded(self.states.list().len()));
        self.for_each_row(|row, updates, weights| {
            let slot = dense.claim(row);
            let row = dense.row_mut(slot);
            row.weights[..weights.len()].copy_from_slice(weights);
            *row.updates = updates;
        });
        (self.params, self.sparse) = (dense, None);
    }
}
