//! From a net's scores to a loss, and to probabilities.

use serde::{Deserialize, Serialize};

use crate::options::{NetLoss, Settings};

/// Smaller probabilities become zero, which keeps errors clear of the slow subnormal range.
const LEAST_EXPONENT: f32 = -40.0;

#[derive(Clone, Copy)]
pub(super) enum Loss {
    /// Against a target that spreads this share over all the classes.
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

    /// Returns the loss, less the least that it can be, and writes its gradient to `error`.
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

/// out ∝ exp(sharpness · scores). Returns the logarithm of the sum that it was divided by.
pub(super) fn softmax(scores: &[f32], sharpness: f32, out: &mut [f32]) -> f32 {
    let top = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    for (out, score) in out.iter_mut().zip(scores) {
        let exponent = sharpness * (score - top);
        *out = if exponent < LEAST_EXPONENT { 0.0 } else { exponent.exp() };
    }
    let sum: f32 = out.iter().sum();
    out.iter_mut().for_each(|out| *out /= sum);
    sharpness * top + sum.ln()
}

/// The factor on the scores that makes their softmax honest. Smoothing leaves it too flat, and the
/// squared loss gives it no scale. It takes a Newton step on the log loss of each image, scored
/// before the net has learned from it, and forgets old images.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Calibration {
    pub sharpness: f32,
    curvature: f32,
}

impl Calibration {
    const RANGE: (f32, f32) = (0.1, 10.0);
    const MEMORY: f32 = 0.9995;
    const PRIOR: f32 = 20.0;

    pub fn new() -> Self {
        Self { sharpness: 1.0, curvature: 0.0 }
    }

    pub fn is_valid(&self) -> bool {
        (Self::RANGE.0..=Self::RANGE.1).contains(&self.sharpness)
            && (0.0..=f32::MAX).contains(&self.curvature)
    }

    /// `spare` is as long as the scores.
    pub fn see(&mut self, scores: &[f32], class: usize, spare: &mut [f32]) {
        softmax(scores, self.sharpness, spare);
        let pairs = || spare.iter().zip(scores);
        let mean: f32 = pairs().map(|(p, score)| p * score).sum();
        let variance: f32 = pairs().map(|(p, score)| p * (score - mean).powi(2)).sum();
        let curvature = Self::MEMORY * self.curvature + variance;
        let step = (mean - scores[class]) / (curvature + Self::PRIOR);
        if step.is_finite() && curvature.is_finite() {
            let sharpness = (self.sharpness - step).clamp(Self::RANGE.0, Self::RANGE.1);
            *self = Self { sharpness, curvature };
        }
    }
}

/// How often the net has been right lately, to tell one that has stopped learning.
#[derive(Default)]
pub(super) struct Hits {
    images: u64,
    right: f64,
    /// The images of each class, counted as `right` is.
    classes: Vec<f64>,
    /// The mean size of the last hundred or so images' scores.
    size: f32,
}

impl Hits {
    /// The counts are halved after each run of this many images.
    const HALF_LIFE: u64 = 1000;

    pub fn see(&mut self, scores: &[f32], class: usize) {
        self.classes.resize(scores.len(), 0.0);
        self.classes[class] += 1.0;
        self.right += f64::from(crate::classes::argmax(scores) == class);
        let size = scores.iter().map(|score| score.abs()).sum::<f32>() / scores.len() as f32;
        self.size += (size - self.size) / 100.0;
        self.images += 1;
        if self.images.is_multiple_of(Self::HALF_LIFE) {
            self.classes.iter_mut().chain([&mut self.right]).for_each(|count| *count /= 2.0);
        }
    }

    /// Whether scores that should be 1 or −1 are stuck near the ends of a tanh, or beyond them.
    pub fn overshoot(&self) -> bool {
        self.size > 1.5
    }

    /// Whether, after many images, it is hardly better than always naming the commonest class.
    pub fn are_chance(&self) -> bool {
        let commonest = self.classes.iter().copied().fold(0.0, f64::max);
        let others = self.classes.iter().sum::<f64>() - commonest;
        self.images >= Self::HALF_LIFE && self.right - commonest < 0.02 * others
    }
}
