//! The size of each weight's input, from which a batch optimiser chooses the unit of that weight.
//!
//! A weight of Unix times must move 10⁷ times less than its neighbours. The search therefore runs
//! on weights in units of their own, while the objective stays that of the raw values.

use std::ops::RangeInclusive;

use super::objective::Objective;
use super::packed::Packed;

/// Inputs of these sizes keep the unit 1. They include counts of words, and tf-idf.
const USUAL_SIZES: RangeInclusive<f64> = 1.0 / 32.0..=4.0;

/// The sum of the squares of an input's values, and the number of those that are not zero.
#[derive(Clone, Copy, Default)]
struct Squares(f64, f64);

impl Squares {
    fn add(&mut self, value: f32) {
        *self = Self(self.0 + f64::from(value).powi(2), self.1 + f64::from(value != 0.0));
    }

    /// A power of two, so that the change of units rounds nothing. The penalty counts as input, in
    /// the proportion of its curvature, 2c₂, to the logistic loss's, ¼.
    fn unit(self, l2: f64) -> f32 {
        let size = ((self.0 + 8.0 * l2) / self.1).sqrt();
        let is_unusual = self.1 > 0.0 && !USUAL_SIZES.contains(&size);
        if is_unusual { (-size.log2().round().clamp(-100.0, 100.0)).exp2() as f32 } else { 1.0 }
    }
}

/// The inputs of a linear model: one for each row of its sparse table, and one for each column of
/// its dense table.
#[derive(Default)]
pub(crate) struct InputSizes {
    sparse: Vec<Squares>,
    dense: Vec<Squares>,
}

impl InputSizes {
    pub fn add<M: Objective>(&mut self, model: &M, example: &M::Example) {
        for feature in model.rows(example, 0).flatten() {
            let row = feature.row as usize;
            self.sparse.resize(self.sparse.len().max(row + 1), Squares::default());
            self.sparse[row].add(feature.value);
        }
        let values = model.dense_input(example);
        self.dense.resize(values.len(), Squares::default());
        self.dense.iter_mut().zip(values).for_each(|(squares, &value)| squares.add(value));
    }

    /// The unit of each packed weight, or an empty list if all are 1.
    pub fn units(&self, packed: &Packed, l2: f64) -> Vec<f32> {
        if self.sparse.iter().chain(&self.dense).all(|squares| squares.unit(l2) == 1.0) {
            return Vec::new();
        }
        let mut units = vec![1.0; packed.len];
        for (run, part) in packed.parts(&mut units) {
            if run.table == 0 {
                part.fill(self.sparse[run.row as usize].unit(l2));
            } else {
                let columns = part.iter_mut().zip(&self.dense[run.start as usize..]);
                columns.for_each(|(unit, squares)| *unit = squares.unit(l2));
            }
        }
        units
    }
}
