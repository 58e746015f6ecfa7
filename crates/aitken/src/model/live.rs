//! Scoring with weights that do not lie in a plain table, such as those of a model in training.
//!
//! The few rows that one example needs are copied into a small table, which the usual code scores.

use hashbrown::HashMap;

use super::params::{Feature, NO_ROW, Params, RowId, SparseRows};

/// The weights that a model in training would save if it ended now.
pub(crate) trait LiveWeights: Sync {
    /// Writes a row of a table to the start of `out`, which holds zeros.
    fn copy_row(&self, table: usize, row: RowId, out: &mut [f32]);

    /// Prefetches these rows of the first table.
    fn prefetch(&self, rows: &[RowId]);

    /// [`Params::typical_weight`] of the first table.
    fn typical_weight(&self) -> f32;

    /// The index of a CRF's sparse rows, if the rows of the first table are its blocks.
    fn sparse_rows(&self) -> Option<&SparseRows> {
        None
    }

    /// The magnitude up to which a model file prunes weights: `share` of a typical weight.
    fn floor(&self, share: f32) -> f32 {
        if share > 0.0 { share * self.typical_weight() } else { 0.0 }
    }
}

/// An excerpt allocates this much memory at a time.
const CHUNK_BYTES: usize = 256 << 10;

/// A table for a few rows.
pub(crate) fn small_table(width: usize) -> Params {
    let mut table = Params::new(width);
    table.limit_chunks(CHUNK_BYTES);
    table
}

/// Copies of some rows, numbered from 0. Its memory is reused from one example to the next.
#[derive(Default)]
pub(crate) struct Excerpt {
    table: Option<Params>,
    len: RowId,
    /// The number of each copy, by the row that it was made from.
    copies: HashMap<RowId, RowId>,
}

impl Excerpt {
    /// Empties the excerpt, and sets the width of its rows.
    pub fn clear(&mut self, width: usize) {
        if self.table.as_ref().is_none_or(|table| table.width() != width) {
            self.table = Some(small_table(width));
        }
        self.len = 0;
        self.copies.clear();
    }

    /// Adds a row of zeros, and returns its number and its weights.
    pub fn push(&mut self) -> (RowId, &mut [f32]) {
        let table = self.table.as_mut().expect("the excerpt has been cleared");
        let slot = table.claim(self.len);
        let weights = table.row_mut(slot).weights;
        weights.fill(0.0);
        self.len += 1;
        (self.len - 1, weights)
    }

    /// Makes each feature point to a copy of its row, which `copy` writes once for each row.
    pub fn adopt(&mut self, features: &mut [Feature], copy: impl Fn(RowId, &mut [f32])) {
        for feature in features.iter_mut().filter(|feature| feature.row != NO_ROW) {
            let next = self.len;
            let number = *self.copies.entry(feature.row).or_insert(next);
            if number == next {
                copy(feature.row, self.push().1);
            }
            feature.row = number;
        }
    }

    pub fn table(&self) -> &Params {
        self.table.as_ref().expect("the excerpt has been cleared")
    }
}
