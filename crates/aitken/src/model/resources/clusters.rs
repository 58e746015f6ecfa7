//! Assigns vectors to the nearest of some centres, by their cosine.

use crate::model::kernels::{Matrix, padded, vectorised, weighted_sum};

pub(crate) struct Centres {
    /// A row for each dimension, with a column for each centre.
    columns: Matrix,
    count: usize,
}

impl Centres {
    /// `centres` holds vectors of length 1, one after another.
    pub fn new(centres: &[f32], dimensions: usize) -> Self {
        let (mut columns, count) = (Matrix::default(), centres.len() / dimensions);
        columns.reset(dimensions, padded(count), 0.0);
        for (at, &value) in centres.iter().enumerate() {
            columns[at % dimensions][at / dimensions] = value;
        }
        Self { columns, count }
    }

    /// The number of the nearest centre. `scores` is overwritten.
    pub fn nearest(&self, vector: &[f32], scores: &mut Vec<f32>) -> usize {
        scores.resize(self.columns.width(), 0.0);
        let rows = self.columns.iter().zip(vector.iter().copied());
        vectorised!(simd => weighted_sum(simd, rows, scores));
        let mut best = (0, f32::MIN);
        for (centre, &score) in scores[..self.count].iter().enumerate() {
            if score > best.1 {
                best = (centre, score);
            }
        }
        best.0
    }
}
