//! Chooses the rows whose curvature is added, since that of a wide row costs far more than its
//! gradient. Every row's gradient is always used.

use super::loss::RowLoss;
use super::moments::Moments;
use super::summary::Summary;
use crate::model::params::Feature;

/// The sample has at least this many rows for each feature, which leaves an error of about 20% in
/// any direction. That costs a few percent of the excess loss.
const ROWS_PER_FEATURE: f64 = 20.0;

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

    /// The chance of one row, which is higher if it is heavy or has unusual values. Its sparse
    /// features have their places in the `head` for numbers.
    #[inline(always)]
    pub fn chance(
        self,
        (moments, head): (&Moments, &[u32]),
        (dense, sparse): (&[f32], &[Feature]),
        weight: f64,
    ) -> f64 {
        let share = self.share * (weight / self.mean_weight).max(1.0);
        if self.share >= AMPLE {
            return share;
        }
        let leverage = |value: f32, squares: f64| {
            f64::from(value) * f64::from(value) / (squares + f64::MIN_POSITIVE)
        };
        let mut sums = [0.0; 4];
        for (values, squares) in dense.chunks(4).zip(moments.squares.chunks(4)) {
            match (<&[f32; 4]>::try_from(values), <&[f64; 4]>::try_from(squares)) {
                (Ok(values), Ok(squares)) => {
                    (0..4).for_each(|at| sums[at] += leverage(values[at], squares[at]))
                }
                _ => {
                    sums[0] +=
                        values.iter().zip(squares).map(|(&x, &q)| leverage(x, q)).sum::<f64>()
                }
            }
        }
        for feature in sparse {
            sums[0] +=
                leverage(feature.value, moments.squares[head[feature.row as usize] as usize]);
        }
        let unusualness = sums.iter().sum::<f64>() * self.weight_per_feature;
        share * unusualness.max(1.0)
    }
}

/// A number between 0 and 1 that looks random, and depends only on `number`.
#[inline(always)]
pub(super) fn draw(number: u64) -> f64 {
    let hash = xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes());
    (f64::from((hash >> 32) as u32) + 0.5) / (1_u64 << 32) as f64
}
