//! A gradient written out row by row, for optimisers that are not linear in it.

use crate::model::kernels::{self, Matrix, Simd};
use crate::model::params::{Gradient, RowId};

#[derive(Default)]
pub(super) struct RowSums {
    /// For each row: its index in `rows` plus one, or 0 if it is not there.
    places: Vec<u32>,
    rows: Vec<RowId>,
    sums: Matrix,
}

impl RowSums {
    /// Replaces the sums with those of this gradient, whose rows are `width` wide.
    #[inline(always)]
    pub fn take<S: Simd>(&mut self, simd: S, gradient: &Gradient, width: usize) {
        self.rows.drain(..).for_each(|row| self.places[row as usize] = 0);
        self.sums.reshape(0, width);
        for (features, error) in gradient.products() {
            for feature in features {
                let row = feature.row as usize;
                self.places.resize(self.places.len().max(row + 1), 0);
                if self.places[row] == 0 {
                    self.rows.push(feature.row);
                    self.places[row] = self.rows.len() as u32;
                    self.sums.reshape(self.rows.len(), width);
                    self.sums[self.rows.len() - 1].fill(0.0);
                }
                let sum = &mut self.sums[self.places[row] as usize - 1];
                kernels::blend(simd, sum, 1.0, error, feature.value);
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, row: RowId) -> Option<&[f32]> {
        let place = self.places.get(row as usize)?.checked_sub(1)?;
        Some(&self.sums[place as usize])
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (RowId, &[f32])> {
        self.rows.iter().copied().zip(self.sums.iter())
    }
}
