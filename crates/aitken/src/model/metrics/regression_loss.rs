//! Scores a Poisson or quantile model by its own loss, and finds that loss for the best constant.

use std::collections::BTreeMap;

use super::Evaluation;
use crate::model::linear::regression_losses::{half_deviance, pinball};
use crate::model::options::Settings;

/// Labels are binned by the first 16 bits of a float, so a bin spans under 1% of its distance from
/// the centre, and there are at most 65,536.
const DROPPED_BITS: u32 = 16;

pub(crate) enum LossScorer {
    Poisson(PoissonScorer),
    Quantile(QuantileScorer),
}

#[derive(Default)]
pub(crate) struct PoissonScorer {
    rows: f64,
    /// The sums of half the deviances of the predictions, and of the labels' mean.
    loss: f64,
    constant_loss: f64,
    mean: f64,
}

#[derive(Default)]
pub(crate) struct QuantileScorer {
    quantile: f64,
    loss: f64,
    covered: f64,
    /// The number of labels in each bin, and the sum of their distances from the centre.
    bins: BTreeMap<u32, (f64, f64)>,
    centre: f64,
}

impl LossScorer {
    /// `None` for any other loss. `centre` is a number near the labels.
    pub fn new(settings: &Settings, centre: f64) -> Option<Self> {
        match settings.predicted_quantile() {
            Some(quantile) => {
                Some(Self::Quantile(QuantileScorer { quantile, centre, ..Default::default() }))
            }
            None => settings.predicts_counts().then(|| Self::Poisson(PoissonScorer::default())),
        }
    }

    pub fn add(&mut self, actual: f64, predicted: f64) {
        match self {
            Self::Poisson(own) => own.add(actual, predicted),
            Self::Quantile(own) => own.add(actual, predicted),
        }
    }

    /// Adds its scores to an evaluation of the same rows.
    pub fn finish(self, out: &mut Evaluation) {
        let rows = out.examples.max(1) as f64;
        match self {
            Self::Poisson(own) => {
                out.poisson_deviance = Some(2.0 * own.loss / rows);
                out.diagnostics.constant_loss = Some(2.0 * own.constant_loss / rows);
            }
            Self::Quantile(own) => {
                out.pinball_loss = Some(own.loss / rows);
                out.coverage = Some(own.covered / rows);
                out.diagnostics.constant_loss = Some(own.constant_loss(rows) / rows);
                out.diagnostics.quantile = Some(own.quantile);
            }
        }
    }
}

impl PoissonScorer {
    fn add(&mut self, actual: f64, predicted: f64) {
        self.loss += half_deviance(predicted, actual);
        // As in Welford's method, moving the mean costs each earlier row the old mean's deviance.
        let mean = self.mean + (actual - self.mean) / (self.rows + 1.0);
        self.constant_loss +=
            self.rows * half_deviance(mean, self.mean) + half_deviance(mean, actual);
        (self.mean, self.rows) = (mean, self.rows + 1.0);
    }
}

impl QuantileScorer {
    fn add(&mut self, actual: f64, predicted: f64) {
        self.loss += pinball(predicted - actual, self.quantile).0;
        self.covered += f64::from(actual <= predicted);
        let distance = actual - self.centre;
        let bin = self.bins.entry((distance as f32).to_bits() >> DROPPED_BITS).or_default();
        *bin = (bin.0 + 1.0, bin.1 + distance);
    }

    /// The summed loss of the labels' own quantile. The loss is linear on either side of that, so
    /// only the bin that holds it loses anything by standing for its labels with their mean.
    fn constant_loss(&self, rows: f64) -> f64 {
        let mut bins = Vec::from_iter(self.bins.values().map(|&(count, sum)| (sum / count, count)));
        bins.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = self.quantile * rows;
        let reaches_quantile = |bin: &&(f64, f64)| {
            left -= bin.1;
            left <= 0.0
        };
        let constant = bins.iter().find(reaches_quantile).map_or(0.0, |bin| bin.0);
        bins.iter().map(|(mean, count)| count * pinball(constant - mean, self.quantile).0).sum()
    }
}
