//! Turns scores into probabilities, by a factor that is fitted in the stream.
//!
//! Some rows are scored before they are learned from, and the factor takes a Newton step on their
//! log loss. It is positive, so the likeliest class is the one with the highest score.

use serde::{Deserialize, Serialize};

use crate::model::state_stream::MAX_COUNT;

/// The first `PROBE_ALL` rows are all probed. After that the interval is about a row's number of
/// sparse features, within these bounds: more probes steady the factor, and short rows are cheap.
const PROBE_ALL: u64 = 1 << 14;
const STRIDES: (usize, usize) = (4, 64);

/// The nth probe counts in proportion to nᵖ, since it is the last weights that matter.
const POWER: f64 = 3.0;

/// Damps the steps while there is little evidence.
const PRIOR_CURVATURE: f64 = 2.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Calibration {
    /// The factor on all scores.
    #[serde(rename = "sharpness")]
    pub inverse_temperature: f64,
    /// The share of two classes' labels that is flipped at random, which only Newton's method fits.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub noise: f64,
    rows: u64,
    probes: f64,
    /// The curvature of recent probes' log loss, with respect to the log inverse temperature.
    curvature: f64,
    #[serde(default)]
    last_features: usize,
}

fn is_zero(value: &f64) -> bool {
    *value == 0.0
}

impl Default for Calibration {
    fn default() -> Self {
        Self {
            inverse_temperature: 1.0,
            noise: 0.0,
            rows: 0,
            probes: 0.0,
            curvature: 0.0,
            last_features: 0,
        }
    }
}

impl Calibration {
    pub fn is_valid(&self) -> bool {
        (1e-3..=1e3).contains(&self.inverse_temperature)
            && (0.0..0.5).contains(&self.noise)
            && self.rows < MAX_COUNT
            && self.probes.min(self.curvature) >= 0.0
    }

    /// Counts a row with this many sparse features, and returns whether to probe it.
    #[inline]
    pub fn wants_probe(&mut self, features: usize) -> bool {
        // The previous row's length is used, so that long rows are probed as often as short ones.
        let stride = std::mem::replace(&mut self.last_features, features);
        let stride = stride.clamp(STRIDES.0, STRIDES.1).next_power_of_two() as u64;
        self.rows += 1;
        self.rows <= PROBE_ALL || self.rows & (stride - 1) == 0
    }

    /// Overwrites `out` with the probability of each class. `scores` has one for each.
    pub fn probabilities(&self, scores: &[f32], out: &mut Vec<f32>) {
        let top = scores.iter().copied().fold(f32::MIN, f32::max);
        out.clear();
        out.extend(
            scores.iter().map(|score| (self.inverse_temperature as f32 * (score - top)).exp()),
        );
        // In 64 bits, the sum does not depend on the order of the classes.
        let sum = out.iter().copied().map(f64::from).sum::<f64>() as f32;
        let noise = self.noise as f32;
        out.iter_mut().for_each(|share| *share = noise + (1.0 - 2.0 * noise) * (*share / sum));
    }

    /// Takes a Newton step on one probe. `weight` is the row's weight divided by the mean weight.
    pub fn update(&mut self, scores: &[f32], gold: usize, weight: f64, scratch: &mut Vec<f32>) {
        self.probabilities(scores, scratch);
        let logits = || {
            scores.iter().map(|&score| self.inverse_temperature * f64::from(score - scores[gold]))
        };
        let expect = |of: &dyn Fn(f64) -> f64| {
            logits().zip(&*scratch).map(|(logit, &p)| f64::from(p) * of(logit)).sum::<f64>()
        };
        let slope = expect(&|logit| logit);
        let curvature = expect(&|logit| (logit - slope).powi(2));
        self.probes += 1.0;
        self.curvature =
            self.curvature * (1.0 - 1.0 / self.probes).powf(POWER) + weight * curvature;
        let step = (-weight * slope / (self.curvature + PRIOR_CURVATURE)).clamp(-0.2, 0.2);
        if step.is_finite() {
            self.inverse_temperature = (self.inverse_temperature * step.exp()).clamp(1e-3, 1e3);
        }
    }
}
