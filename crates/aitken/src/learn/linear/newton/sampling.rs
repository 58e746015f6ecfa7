//! Chooses the rows whose curvature is added, since that of a wide row costs far more than its
//! gradient. Every row's gradient is always used.

use super::loss::RowLoss;
use super::summary::Summary;
use crate::model::params::Feature;

/// The sample has at least this many rows for each feature, which leaves an error of about 20% in
/// any direction. That costs a few percent of the excess loss.
const ROWS_PER_FEATURE: f64 = 20.0;

/// Late in a long stream, a sample of this many rows for each feature is enough, whatever the budget.
/// The error of the whole sum then settles at about 10%.
const AMPLE_ROWS_PER_FEATURE: f64 = 50.0;

/// The multiply-adds that the summary's curvature may take for a row, on average.
const SUMMARY_BUDGET: f64 = 1024.0;

/// The same for the squared loss, whose summary is exact if no row is left out.
const EXACT_BUDGET: f64 = 16384.0;

/// What an entry for a sparse feature costs, in multiply-adds of a dense product.
const SCATTER_COST: f64 = 6.0;

/// Data whose whole curvature takes fewer multiply-adds than this is not sampled.
const TINY_COST: f64 = 3e6;

/// From this chance for an average row on, unusual values need not raise it.
const AMPLE: f64 = 2.0;

#[derive(Clone, Copy)]
pub(super) struct Sampling {
    /// The chance of an average row.
    share: f64,
    /// The mean weight of a row, and that of all rows for each feature in the head.
    mean_weight: f64,
    weight_per_feature: f64,
}

impl Sampling {
    /// The multiply-adds that the curvature of an average row takes, if it has this many sparse
    /// values in the head.
    pub fn row_cost(summary: &Summary, sparse: f64) -> f64 {
        let (dense, classes) = (summary.dense() as f64, summary.curvature.totals.len() as f64);
        let matrix = dense * (dense / 2.0 + 8.0) + SCATTER_COST * sparse * (dense + sparse / 2.0);
        if summary.curvature.is_shared() {
            matrix + 4.0 * dense * classes
        } else {
            matrix * classes / 2.0
        }
    }

    /// The sampling for the summary itself.
    #[inline(always)]
    pub fn for_summary(summary: &Summary, sparse: f64, loss: RowLoss) -> Self {
        Self::new(summary, sparse, if loss.is_quadratic() { EXACT_BUDGET } else { SUMMARY_BUDGET })
    }

    /// The same for a block that is a small part of all rows so far.
    pub fn for_later_block(summary: &Summary, sparse: f64, loss: RowLoss) -> Self {
        let usual = Self::for_summary(summary, sparse, loss);
        let ample = AMPLE_ROWS_PER_FEATURE * summary.head.len() as f64 / summary.sums.rows;
        // Where every row is taken, choosing among them would cost as much as it saves.
        let is_thinned = usual.share < 1.0 && !loss.is_quadratic();
        Self { share: if is_thinned { usual.share.min(ample) } else { usual.share }, ..usual }
    }

    /// `budget` is the multiply-adds that a row may take on average.
    pub fn new(summary: &Summary, sparse: f64, budget: f64) -> Self {
        let (features, rows) = (summary.head.len() as f64, summary.sums.rows);
        let cost = Self::row_cost(summary, sparse);
        let is_tiny = rows * cost * summary.outputs as f64 <= TINY_COST;
        let share = (ROWS_PER_FEATURE * features / rows).max(budget / cost);
        Self {
            share: if is_tiny { f64::INFINITY } else { share },
            mean_weight: summary.mean_weight(),
            weight_per_feature: summary.sums.weight / features,
        }
    }

    pub fn share(self) -> f64 {
        self.share.min(1.0)
    }

    /// The chance of one row, which is higher if it is heavy or has unusual values. `leverage` gives
    /// the sum over its features in the head of x² / Σ x².
    #[inline(always)]
    pub fn chance(self, weight: f64, leverage: impl FnOnce() -> f64) -> f64 {
        let share = self.share * (weight / self.mean_weight).max(1.0);
        if self.share >= AMPLE {
            return share;
        }
        share * (leverage() * self.weight_per_feature).max(1.0)
    }
}

/// The leverage of a row. `inverse` gives 1 / Σ x² of a feature in the head, and 0 of any other.
#[inline(always)]
pub(super) fn leverage(dense: &[f32], sparse: &[Feature], inverse: impl Fn(usize) -> f64) -> f64 {
    let mut sums = [0.0; 4];
    let (fours, rest) = dense.as_chunks::<4>();
    for (first, values) in (0..).step_by(4).zip(fours) {
        (0..4).for_each(|at| sums[at] += f64::from(values[at]).powi(2) * inverse(first + at));
    }
    for (feature, &value) in (4 * fours.len()..).zip(rest) {
        sums[0] += f64::from(value).powi(2) * inverse(feature);
    }
    let of_sparse = |own: &Feature| f64::from(own.value).powi(2) * inverse(own.row as usize);
    let (pairs, rest) = sparse.as_chunks::<2>();
    for [first, second] in pairs {
        (sums[1], sums[2]) = (sums[1] + of_sparse(first), sums[2] + of_sparse(second));
    }
    sums[3] += rest.first().map_or(0.0, of_sparse);
    sums.iter().sum()
}

/// A number between 0 and 1 that looks random, and depends only on `number`.
#[inline(always)]
pub(super) fn draw(number: u64) -> f64 {
    let hash = xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes());
    (f64::from((hash >> 32) as u32) + 0.5) / (1_u64 << 32) as f64
}
