//! The strongest features of a model with sparse weights.

use super::SparseWeights;
use super::inputs::INTERCEPT_VALUE;
use crate::model::inspection::{FeatureWeight, keep_top};
use crate::model::linear::example::INTERCEPT;
use crate::model::linear::model::Linear;
use crate::model::params::{LabelWeight, RowId};

impl Linear {
    /// The number of weights that the rows hold.
    pub(crate) fn count_sparse(&self, weights: &SparseWeights) -> u64 {
        let rows = 0..self.names.vocabulary.len() as RowId;
        rows.map(|row| weights.rows.weights(row).count() as u64).sum()
    }

    /// The name of any row but the intercept's.
    pub(crate) fn sparse_name(&self, row: RowId) -> String {
        match row < self.fixed_rows() {
            true => self.schema.dense_name((row - INTERCEPT - 1) as usize),
            false => String::from_utf8_lossy(self.names.vocabulary.name(row)).into_owned(),
        }
    }

    /// The size of a row's usual value, beside that of an n-gram.
    fn usual_value(&self, row: RowId) -> f32 {
        if row < self.fixed_rows() { self.number_factor() / INTERCEPT_VALUE } else { 1.0 }
    }

    /// The `top` strongest weights of each class. A number's is for one of its own units.
    pub(crate) fn strongest_sparse(
        &self,
        weights: &SparseWeights,
        top: usize,
    ) -> Vec<FeatureWeight> {
        let mut best = vec![Vec::<(f32, RowId)>::new(); self.labels().len()];
        for row in INTERCEPT + 1..self.names.vocabulary.len() as RowId {
            for LabelWeight { label, weight } in weights.rows.weights(row) {
                let weight = weight * self.usual_value(row);
                let best = &mut best[label as usize];
                best.extend((weight > 0.0).then_some((weight, row)));
                if best.len() > top.saturating_mul(2).max(16) {
                    keep_top(best, top);
                }
            }
        }
        let mut all = Vec::new();
        for (label, mut best) in self.labels().iter().zip(best) {
            keep_top(&mut best, top);
            all.extend(best.into_iter().map(|(weight, row)| {
                let factor = self.scaling.dense.factors.get((row - INTERCEPT - 1) as usize);
                let weight = factor.map_or(weight, |own| weight * own * INTERCEPT_VALUE);
                FeatureWeight {
                    label: label.clone(),
                    name: self.sparse_name(row),
                    after: None,
                    weight,
                }
            }));
        }
        all
    }
}
