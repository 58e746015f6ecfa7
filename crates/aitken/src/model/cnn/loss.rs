//! Turns a net's scores into a loss and into probabilities.

use serde::{Deserialize, Serialize};

use crate::model::options::{NetLoss, Settings};

/// Smaller probabilities become zero, which keeps errors clear of the slow subnormal range.
const LEAST_EXPONENT: f32 = -40.0;

#[derive(Clone, Copy)]
pub(crate) enum Loss {
    /// Cross-entropy, with label smoothing that spreads this share over all the classes.
    CrossEntropy(f32),
    /// ½ Σ (score − target)², where the target is 1 for the right class and −1 for the others.
    Squared,
}

impl Loss {
    pub fn of(settings: &Settings) -> Self {
        match settings.net_loss {
            NetLoss::CrossEntropy => Self::CrossEntropy(settings.smoothing as f32),
            NetLoss::Squared => Self::Squared,
        }
    }

    /// Returns the loss minus its minimum, and writes its gradient to `error`.
    pub fn error(self, scores: &[f32], class: usize, error: &mut [f32]) -> f32 {
        let Self::CrossEntropy(smoothing) = self else {
            for (at, (error, score)) in error.iter_mut().zip(scores).enumerate() {
                *error = score - if at == class { 1.0 } else { -1.0 };
            }
            return error.iter().map(|error| error * error).sum::<f32>() / 2.0;
        };
        let log_sum = softmax(scores, 1.0, error);
        let (count, own) = (scores.len() as f32, 1.0 - smoothing);
        let spread = smoothing / count;
        error.iter_mut().for_each(|error| *error -= spread);
        error[class] -= own;
        let p_ln_p = |p: f32| if p > 0.0 { p * p.ln() } else { 0.0 };
        let entropy = -p_ln_p(own + spread) - (count - 1.0) * p_ln_p(spread);
        log_sum - own * scores[class] - spread * scores.iter().sum::<f32>() - entropy
    }
}

/// out ∝ exp(inverse temperature · scores). Returns the logarithm of the normalising sum.
pub(crate) fn softmax(scores: &[f32], inverse_temperature: f32, out: &mut [f32]) -> f32 {
    let top = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    for (out, score) in out.iter_mut().zip(scores) {
        let exponent = inverse_temperature * (score - top);
        *out = if exponent < LEAST_EXPONENT { 0.0 } else { exponent.exp() };
    }
    let sum: f32 = out.iter().sum();
    out.iter_mut().for_each(|out| *out /= sum);
    inverse_temperature * top + sum.ln()
}

/// The mean and the variance of the scores under their own softmax, which is left in `spare`.
fn moments(scores: &[f32], inverse_temperature: f32, spare: &mut [f32]) -> (f32, f32) {
    softmax(scores, inverse_temperature, spare);
    let pairs = || spare.iter().zip(scores);
    let mean: f32 = pairs().map(|(p, score)| p * score).sum();
    (mean, pairs().map(|(p, score)| p * (score - mean).powi(2)).sum())
}

/// The inverse temperature that calibrates the softmax. Smoothing leaves that too flat, and the
/// squared loss gives it no scale. It takes a Newton step on the log loss of each image, scored
/// before the net has learned from it, and forgets old images.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Calibration {
    #[serde(rename = "sharpness")]
    pub inverse_temperature: f32,
    curvature: f32,
}

impl Calibration {
    const RANGE: (f32, f32) = (0.1, 10.0);
    const MEMORY: f32 = 0.9995;
    const PRIOR: f32 = 20.0;
    const BISECTIONS: usize = 12;

    pub fn new() -> Self {
        Self { inverse_temperature: 1.0, curvature: 0.0 }
    }

    pub fn is_valid(&self) -> bool {
        (Self::RANGE.0..=Self::RANGE.1).contains(&self.inverse_temperature)
            && (0.0..=f32::MAX).contains(&self.curvature)
    }

    /// The calibration that suits these held-out images best. As in Platt's method, their targets
    /// leave room for one error, so that a few right answers do not make the net certain.
    pub fn fitted(scores: &[&[f32]], classes: &[u32], weights: &[f32]) -> Self {
        let (count, mut spare) = (scores.len() as f32, vec![0.0; scores[0].len()]);
        let mean_weight = weights.iter().sum::<f32>() / count;
        let (mut low, mut high, mut found) = (Self::RANGE.0, Self::RANGE.1, Self::new());
        for _ in 0..Self::BISECTIONS {
            let (inverse_temperature, mut slope, mut curvature) = ((low * high).sqrt(), 0.0, 0.0);
            for ((scores, &class), weight) in scores.iter().zip(classes).zip(weights) {
                let (mean, variance) = moments(scores, inverse_temperature, &mut spare);
                let (own, any) =
                    (scores[class as usize], scores.iter().sum::<f32>() / scores.len() as f32);
                slope += weight * (mean - own + (own - any) / (count + 2.0));
                curvature += weight / mean_weight * variance;
            }
            *if slope > 0.0 { &mut high } else { &mut low } = inverse_temperature;
            found = Self { inverse_temperature, curvature };
        }
        if found.is_valid() { found } else { Self::new() }
    }

    /// Lets the images so far count for only this share of what they did.
    pub fn forget(&mut self, kept: f32) {
        self.curvature *= kept;
    }

    /// Updates the calibration from one image's scores. `weight` is the image's weight divided by
    /// the mean weight, and `spare` is as long as the scores.
    pub fn see(&mut self, scores: &[f32], class: usize, weight: f32, spare: &mut [f32]) {
        let (mean, variance) = moments(scores, self.inverse_temperature, spare);
        let curvature = Self::MEMORY * self.curvature + weight * variance;
        let step = weight * (mean - scores[class]) / (curvature + Self::PRIOR);
        if step.is_finite() && curvature.is_finite() {
            let inverse_temperature =
                (self.inverse_temperature - step).clamp(Self::RANGE.0, Self::RANGE.1);
            *self = Self { inverse_temperature, curvature };
        }
    }
}
