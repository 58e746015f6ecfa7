//! The classifier of texts, of many classes and of many labels to a row.
//!
//! Its weights are [`LabelRows`], and its features need no statistics but the means and deviations of
//! any numbers. Row 0 is the intercept's, the numbers' rows come next, and then all others.

mod explain;
pub(crate) mod file;
pub(crate) mod inputs;
mod inspect;

use super::model::Linear;
use super::names::INTERCEPT_NAME;
use crate::model::key::Key;
use crate::model::params::{LabelRows, RowId};

pub(crate) struct SparseWeights {
    /// The state of a row is the sum of its squared gradients.
    pub rows: LabelRows,
    /// Whether the weights are rounded as a model file has them. Those in training are not.
    pub is_rounded: bool,
}

impl Linear {
    /// Makes a new model one of this kind.
    pub(crate) fn with_sparse_weights(mut self) -> Self {
        for at in 0..self.schema.width() {
            let name = [INTERCEPT_NAME, at.to_string().as_bytes()].concat();
            self.names.vocabulary.intern(Key::of(&name).hash, |out| out.extend(name));
        }
        let mut rows = LabelRows::default();
        rows.cover(self.names.vocabulary.len());
        Self { sparse_weights: Some(SparseWeights { rows, is_rounded: false }), ..self }
    }

    /// The number of rows that belong to the intercept and the numbers.
    pub(crate) fn fixed_rows(&self) -> RowId {
        1 + self.schema.width() as RowId
    }
}
