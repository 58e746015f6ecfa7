//! The running statistics that a linear model stores beside its weights.

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::example::{DENSE, SPARSE};
use super::label_curve::LabelCurve;
use super::score_histogram::{Prediction, ScoreHistogram};
use crate::model::shards::Shards;

/// The spread of residuals is this quantile of their sizes. Unlike the median, it stays above zero
/// where most labels are tied.
pub(crate) const SPREAD_QUANTILE: f64 = 0.9;

/// The running spread rises by this share for a residual that is larger.
const SPREAD_STEP: f64 = 0.05;

fn is_zero(value: &f64) -> bool {
    *value == 0.0
}

/// Statistics that training tracks besides the weights. The model file stores them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tracked {
    pub calibration: Calibration,
    /// For each table, sums over the examples of the input's squared norm and of its feature count.
    pub norms: [f64; 2],
    pub sizes: [f64; 2],
    /// The sum of the factors that normalised the examples' sparse features to length 1.
    pub factors: f64,
    /// The running median of the absolute residuals.
    pub residual: f32,
    /// The sum of the squared derivatives of a regressor's loss.
    #[serde(default)]
    pub slopes: f64,
    /// The predictions that a cut-off is chosen from.
    #[serde(default, skip_serializing_if = "ScoreHistogram::is_empty")]
    pub honest_scores: ScoreHistogram,
    /// Under the quantile loss, the running spread of the residuals.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub spread: f64,
    /// Under the Poisson loss, the sum of the labels and the largest of them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub count_sum: f64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub largest_count: f64,
    /// With many labels to a row, this takes the place of the calibration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_curve: Option<LabelCurve>,
}

impl Tracked {
    /// Merging adds the sums, and takes every other field from the last model.
    pub fn merged(all: &Shards<&Self>) -> Self {
        let total = |of: &dyn Fn(&Self) -> f64| all.total(|own| Some(of(own))).max(0.0);
        Self {
            norms: [SPARSE, DENSE].map(|table| total(&|own| own.norms[table])),
            sizes: [SPARSE, DENSE].map(|table| total(&|own| own.sizes[table])),
            factors: total(&|own| own.factors),
            slopes: total(&|own| own.slopes),
            count_sum: total(&|own| own.count_sum),
            ..all.members[all.members.len() - 1].clone()
        }
    }

    /// Moves the running median toward one residual's size, by a small factor.
    #[inline]
    pub fn follow_residual(&mut self, residual: f32) {
        let median = &mut self.residual;
        *median = match residual.abs() {
            size if *median == 0.0 => size,
            size if size > *median => *median * 1.02,
            _ => (*median / 1.02).max(1e-30),
        };
    }

    /// Counts an honest prediction of `class`. `spare` is overwritten.
    pub fn count(
        &mut self,
        class: usize,
        prediction: Prediction,
        drifts: bool,
        spare: &mut Vec<f32>,
    ) {
        if drifts {
            self.honest_scores.fade();
        }
        self.honest_scores.add(class, prediction, &self.calibration, spare);
    }

    /// Moves the running spread toward one residual's size. While it rests on few `rows`, it moves
    /// further, since the first residuals may be of any size.
    #[inline]
    pub fn follow_spread(&mut self, residual: f64, rows: f64) {
        let step = SPREAD_STEP.max(rows.max(1.0).sqrt().recip());
        let fall = step * (1.0 - SPREAD_QUANTILE) / SPREAD_QUANTILE;
        self.spread = match residual.abs() {
            0.0 => self.spread,
            size if self.spread == 0.0 => size,
            size if size > self.spread => self.spread * (1.0 + step),
            _ => (self.spread / (1.0 + fall)).max(1e-30),
        };
    }

    /// Notes a label of the Poisson loss.
    #[inline]
    pub fn follow_count(&mut self, count: f32) {
        self.count_sum += f64::from(count);
        self.largest_count = self.largest_count.max(count.into());
    }

    pub fn is_valid(&self) -> bool {
        let others = [self.factors, self.slopes, self.spread, self.count_sum, self.largest_count];
        let mut sums = self.norms.iter().chain(&self.sizes).chain(&others);
        self.calibration.is_valid()
            && self.honest_scores.is_valid()
            && self.label_curve.as_ref().is_none_or(LabelCurve::is_valid)
            && self.residual >= 0.0
            && sums.all(|&sum| sum >= 0.0)
    }
}
