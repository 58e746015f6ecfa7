//! Brings features to one scale, by statistics of the rows read so far.
//!
//! Each step is a shift or a factor for one feature, or a factor for one row, so the decision stays
//! linear in the user's own values.

mod dense;
mod sparse;

pub(super) use dense::DenseScaling;
pub(super) use sparse::{SparseScaling, SparseTotals};

use super::example::{Example, INTERCEPT};
use crate::data::Schema;
use crate::kernels::{self, LANES, Simd};
use crate::options::Settings;
use crate::params::Feature;

/// Scaled values are limited to this, so that no score overflows.
const LARGEST: f32 = 1e9;

pub(super) struct Scaling {
    pub sparse: SparseScaling,
    pub dense: DenseScaling,
    enabled: bool,
    /// The value of the intercept's feature, or 0.
    pub intercept: f32,
    /// Whether the sparse features of each row are brought to length 1.
    pub unit_rows: bool,
}

impl Scaling {
    pub fn new(
        settings: &Settings,
        schema: &Schema,
        sparse: SparseScaling,
        dense: DenseScaling,
    ) -> Self {
        let regression = settings.loss.is_some_and(|loss| loss.is_regression());
        let intercept = if settings.scaling { super::knob("BIAS", 4.0) as f32 } else { 1.0 };
        Self {
            sparse,
            dense,
            enabled: settings.scaling,
            intercept: if settings.intercept { intercept } else { 0.0 },
            unit_rows: settings.scaling && !regression && schema.has_documents(),
        }
    }

    /// Counts a row of training data.
    #[inline(always)]
    pub fn observe(&mut self, sparse: &[Feature], dense: &[f32]) {
        if self.enabled {
            self.sparse.observe(sparse);
            self.dense.observe(dense);
        }
    }

    /// Fills in the features of `out`. With `LEARNING`, a value far beyond all before it is cut back.
    #[inline(always)]
    pub fn apply<S: Simd, const LEARNING: bool>(
        &self,
        simd: S,
        sparse: &[Feature],
        dense: &[f32],
        out: &mut Example,
    ) {
        out.sparse.clear();
        out.sparse.extend_from_slice(sparse);
        out.dense.resize(dense.len().next_multiple_of(LANES), 0.0);
        if self.enabled {
            self.sparse.apply(&mut out.sparse);
            self.dense.apply(dense, if LEARNING { dense::REACH } else { LARGEST }, &mut out.dense);
        } else {
            out.dense
                .iter_mut()
                .zip(dense)
                .for_each(|(out, &x)| *out = if x.is_nan() { 0.0 } else { x });
        }
        if self.intercept != 0.0 {
            out.sparse.push(Feature { row: INTERCEPT, value: self.intercept });
        }
        let mut sums = [0.0_f32; 8];
        for features in out.sparse.chunks(8) {
            sums.iter_mut()
                .zip(features)
                .for_each(|(sum, feature)| *sum += feature.value * feature.value);
        }
        out.norms = [sums.iter().sum(), kernels::dot::<_, false>(simd, &out.dense, &out.dense)];
        if self.unit_rows && out.norms[0] > 0.0 {
            let factor = std::mem::replace(&mut out.norms[0], 1.0).sqrt().recip();
            out.sparse.iter_mut().for_each(|feature| feature.value *= factor);
        }
    }

    /// What a sparse feature's value is multiplied by, apart from the factor of its row.
    pub fn sparse_factor(&self, row: u32) -> f32 {
        if self.enabled { self.sparse.factor(row) } else { 1.0 }
    }

    /// About the size that a sparse feature has once it is scaled.
    pub fn usual_sparse_value(&self, row: u32) -> f32 {
        if self.enabled { self.sparse.factor(row) * self.sparse.usual_value(row) } else { 1.0 }
    }

    pub fn dense_factor(&self, index: usize) -> f32 {
        if self.enabled { self.dense.factors[index] } else { 1.0 }
    }
}
