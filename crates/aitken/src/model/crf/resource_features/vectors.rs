//! The features of word vectors. `vector:7` is the seventh dimension of a token's vector.
//!
//! On held-out data, clusters of the vectors and the vectors of the neighbours added nothing.

use super::prefix::{Prefix, RowOfName};
use crate::model::params::{Feature, RowId};
use crate::model::resources::Vectors;
use crate::model::resources::vectors::set_length;

/// The name of the first dimension's feature, and how those of all start.
pub(crate) const FIRST_DIMENSION: &str = "vector:1";
const PREFIX: &str = "vector:";

/// At this length, a vector weighs about as much as all of a token's other features.
const LENGTH: f32 = 5.0;

pub(super) struct VectorFeatures {
    vectors: Vectors,
    prefix: Prefix,
    /// The row of each dimension, once a word of the present sentence has needed them.
    rows: Vec<RowId>,
    /// The vector of the present word, and its pieces.
    vector: Vec<f32>,
    pieces: Vec<u32>,
}

impl VectorFeatures {
    pub fn new(vectors: Vectors) -> Self {
        let (vector, prefix) = (vec![0.0; vectors.dimensions()], Prefix::new(PREFIX.into()));
        Self { vectors, prefix, rows: Vec::new(), vector, pieces: Vec::new() }
    }

    /// Call this at the start of a sentence, since rows may have been added or renumbered.
    pub fn forget_rows(&mut self) {
        self.rows.clear();
    }

    /// Appends the features of a word. One without a vector has none.
    pub fn add(&mut self, word: &str, rows: &mut impl RowOfName, out: &mut Vec<Feature>) {
        self.vector.fill(0.0);
        if !self.vectors.add(word, &mut self.vector, &mut self.pieces) {
            return;
        }
        set_length(&mut self.vector, LENGTH);
        if self.rows.is_empty() {
            let mut digits = itoa::Buffer::new();
            let numbers = 1..=self.vector.len();
            self.rows.extend(numbers.map(|number| self.prefix.row(digits.format(number), rows)));
        }
        out.extend(self.rows.iter().zip(&self.vector).map(|(&row, &value)| Feature { row, value }));
    }
}
