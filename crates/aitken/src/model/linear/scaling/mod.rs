//! Brings features to one scale, by statistics of the rows read so far.
//!
//! Each step is a shift or a factor for one feature, or a factor for one row, so the decision stays
//! linear in the user's own values.
//!
//! A model's file has the statistics in two sections. Here lg x is log₂ |x| at powers of two and
//! linear between them, and gl is its inverse.
//!
//! - `tallies` has a `u32` n and an `f32` for each sparse row: how many counted rows had the
//!   feature, and the sum of lg of its first 65,536 values. The key `tallies` of the description
//!   has the number of counted `rows`, their number of `values`, and the sum `logs` of lg of those.
//! - `moments` has six lists with an `f64` for each dense feature, where x is its value minus its
//!   origin: the mean and the factor in use, the count of values, and the sums of x, x² and |x|.
//!
//! With `scaling` off, values are taken as they are, and a missing one is 0. With it on:
//!
//! 1. A dense value becomes (x − mean) · factor, limited to ±10⁹, or 0 if it is missing.
//! 2. Let u be `logs` / `values`, and d the mean of a feature's own lg minus u. Its pull p is 0 if
//!    |d| ≤ 4, or if d < 0 and n < 4. Otherwise it is min(2(|d| − 4), |d| − 1), with the sign of d.
//! 3. A sparse value is multiplied by ((lg `rows` − lg n) ln 2 + 1) · gl(−u − p), and limited to
//!    ±10⁹. A feature without a row or a count has n = 1 and p = 0.
//! 4. For documents, the sparse values and the intercept's are divided by their Euclidean length.
//!
//! On held-out data, scaling gained 19 points of accuracy on word counts and 1 on tf-idf. Taking
//! log(1 + x) of counts would gain 0.9 more, but the model would no longer be linear.

mod dense;
mod sparse;

pub(crate) use dense::DenseScaling;
pub(crate) use sparse::{SparseScaling, SparseTotals};

use crate::model::kernels::{self, LANES, Simd};
use crate::model::linear::example::{Example, INTERCEPT};
use crate::model::options::Settings;
use crate::model::params::{Feature, RowId, squared_length};
use crate::model::records::schema::Schema;

/// Scaled values are limited to this, so that no score overflows.
const LARGEST: f32 = 1e9;

const MAX_MEAN_SQUARE: f32 = 100.0;

pub(crate) struct Scaling {
    pub sparse: SparseScaling,
    pub dense: DenseScaling,
    enabled: bool,
    /// The value of the intercept's feature, or 0.
    pub intercept: f32,
    /// Whether the sparse features of each row are normalised to length 1.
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
        Self {
            unit_rows: sparse.enabled && !regression && schema.has_documents(),
            sparse,
            dense,
            enabled: settings.scaling,
            intercept: f32::from(settings.intercept),
        }
    }

    /// The scaling factor of the sparse feature with this row of weights.
    pub fn factor(&self, row: RowId) -> f32 {
        if row == INTERCEPT { self.intercept } else { self.sparse.factors()(row) }
    }

    /// Prepares a new model's first step. `rows` have been counted, if any are held back for that.
    ///
    /// Scaled features lie between 1 and about 10. A larger intercept learns sooner, but needs many
    /// rows for PSA to reduce its step size.
    pub fn begin(&mut self, rows: Option<usize>) {
        self.dense.refresh(true);
        if self.enabled {
            self.intercept *=
                rows.map_or(4.0, |rows| ((rows as f32).sqrt() / 8.0).clamp(1.0, 20.0));
        }
    }

    /// Scales an example whose sparse features are raw.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, dense: &[f32], out: &mut Example) {
        if self.enabled {
            self.sparse.prefetch(out.sparse.iter().map(|feature| feature.row));
            let factor = self.sparse.factors();
            out.sparse.iter_mut().for_each(|feature| feature.value *= factor(feature.row));
        }
        self.complete(simd, dense, out);
    }

    /// Completes an example whose sparse features have been multiplied by their factors.
    #[inline(always)]
    pub fn complete<S: Simd>(&self, simd: S, dense: &[f32], out: &mut Example) {
        let mut norm = squared_length(&out.sparse);
        if self.sparse.enabled && norm > LARGEST * LARGEST {
            out.sparse.iter_mut().for_each(|f| f.value = f.value.clamp(-LARGEST, LARGEST));
            norm = squared_length(&out.sparse);
        }
        norm += self.intercept * self.intercept;
        let factor = if self.unit_rows && norm > 0.0 { norm.sqrt().recip() } else { 1.0 };
        out.factor = factor;
        if self.intercept != 0.0 {
            out.sparse.push(Feature { row: INTERCEPT, value: self.intercept });
        }
        out.dense.resize(dense.len().next_multiple_of(LANES), 0.0);
        self.dense.apply(dense, &mut out.dense);
        // Step sizes depend on the mean length of the rows, which one outlier must not dominate.
        let most = if self.enabled { MAX_MEAN_SQUARE * dense.len() as f32 } else { f32::INFINITY };
        let dense_norm = kernels::dot::<_, false>(simd, &out.dense, &out.dense).min(most);
        out.norms = [norm * factor * factor, dense_norm];
    }
}
