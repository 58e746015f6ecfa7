//! Stiffens a classifier's summary when the weights have moved far from where it was taken.
//!
//! Rows in which a class is rare give it little curvature. If other rows make that class common,
//! the true loss of the first rows rises far faster than their parabola does. So each class's
//! curvature is multiplied by its mean along the way, as a model of one share and a normal shift
//! in the scores predicts it.

use super::hessian::Hessian;
use super::summary::Summary;

/// A factor is left alone while it is within this ratio of the one that is wanted.
const SLACK: f64 = 1.2;

/// The points along the way at which the curvature is taken.
const POINTS: usize = 16;

/// The mean curvature on the way from this share to a shift of its log odds, over that at the start.
fn mean_curvature(share: f64, mean: f64, variance: f64) -> f64 {
    let log_odds = (share / (1.0 - share)).ln();
    let at = |point: usize| {
        let done = (point as f64 + 0.5) / POINTS as f64;
        // The mean of σ over a normal score is about σ of a shrunken score (MacKay 1992).
        let shrink = (1.0 + std::f64::consts::PI / 8.0 * variance * done * done).sqrt().recip();
        let odds = (-(shrink * (log_odds + done * mean)).abs()).exp();
        shrink * odds / (1.0 + odds).powi(2)
    };
    (0..POINTS).map(at).sum::<f64>() / POINTS as f64 / (share * (1.0 - share))
}

/// The factors that a summary's classes have been given so far.
pub(super) struct Secant {
    factors: Vec<f64>,
    /// The weight of each class's rows in the summary.
    counts: Vec<f64>,
}

impl Secant {
    pub fn new(counts: Vec<f64>) -> Self {
        Self { factors: vec![1.0; counts.len()], counts }
    }

    /// Moves the factors halfway to those for these new weights of the head. Returns whether that
    /// changed the summary.
    pub fn stiffen(&mut self, summary: &mut Summary, weights: &[f64]) -> bool {
        let (outputs, all) = (summary.outputs, self.counts.iter().sum::<f64>());
        if self.counts.len() < 2 || all <= 0.0 || summary.curvature.weight() <= 0.0 {
            return false;
        }
        let mut shift = summary.gather(&summary.weights, &summary.head);
        shift.iter_mut().zip(weights).for_each(|(shift, new)| *shift = new - *shift);
        // A shift that all classes have in common changes nothing.
        for own in shift.chunks_mut(outputs).filter(|_| outputs > 1) {
            let common = own.iter().zip(&self.counts).map(|(a, b)| a * b).sum::<f64>() / all;
            own.iter_mut().for_each(|value| *value -= common);
        }
        let mut product = vec![0.0; shift.len()];
        Hessian::new(&summary.curvature, outputs).multiply(&shift, &mut product);
        let mut changes = vec![1.0; outputs];
        for (class, change) in changes.iter_mut().enumerate() {
            let (total, factor) = (summary.curvature.totals[class], self.factors[class]);
            let mean = product[(summary.dense() - 1) * outputs + class] / total;
            let terms = shift.iter().zip(&product).skip(class).step_by(outputs);
            let variance = (terms.map(|(a, b)| a * b).sum::<f64>() / total - mean * mean).max(0.0);
            // Neither the class nor the rest can be rarer than their curvature shows.
            let least = (total / factor / all).min(0.5);
            let share = (self.counts[class] / all).max(least).min(1.0 - least);
            // Where the classes lie apart, a shift in the scores moves the share by less.
            let response = (least / (share * (1.0 - share))).min(1.0);
            let wanted = mean_curvature(share, response * mean, response * response * variance);
            let ratio = wanted.max(1.0) / factor;
            if wanted.is_finite() && ratio.max(ratio.recip()) > SLACK {
                *change = ratio.sqrt();
                self.factors[class] *= *change;
            }
        }
        let has_changed = changes.iter().any(|&change| change != 1.0);
        if has_changed {
            summary.curvature.scale_classes(&changes);
            let values = summary.diagonal.iter_mut().zip(changes.iter().cycle());
            values.for_each(|(value, change)| *value *= change);
        }
        has_changed
    }
}
