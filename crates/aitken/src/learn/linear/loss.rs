//! The losses, as functions of the scores s. With the right class y, dₖ = m + sₖ − s_y says how far
//! a rival k is from losing by the margin m. In regression, r = s − y.
//!
//! ```text
//! logistic, smooth-hinge   ln(1 + Σ exp dₖ)        m is 0 for the first
//! hinge                    max(0, max dₖ)          Crammer and Singer 2001
//! squared-hinge            Σ max(0, dₖ)²           Weston and Watkins 1999
//! squared                  r² / 2
//! huber                    r² / 2 up to |r| = δ, and δ(|r| − δ/2) beyond
//! poisson                  μ − y + y ln(y / μ)      μ = exp s
//! quantile                 −Q r below 0, and (1 − Q) r above
//! ```
//!
//! The last two are in [`regression_losses`](crate::model::linear::regression_losses).

use crate::model::classes::argmax;
use crate::model::kernels::{self, Simd};
use crate::model::options::Loss;

pub(super) const OWN_ENGINE: &str = "sparsemax has an engine of its own";

impl Loss {
    pub(crate) fn usual_margin(self) -> f64 {
        match self {
            Self::SmoothHinge => 6.0,
            Self::Hinge | Self::SquaredHinge => 1.0,
            Self::Logistic | Self::Squared | Self::Huber | Self::Poisson | Self::Quantile => 0.0,
            Self::Sparsemax => unreachable!("{OWN_ENGINE}"),
        }
    }

    /// A factor on the steps, since each loss has its own range of scores and its own curvature.
    pub(crate) fn step_factor(self) -> f64 {
        match self {
            Self::SmoothHinge => 1.0,
            Self::Logistic => 0.5,
            Self::Hinge => 0.15,
            Self::SquaredHinge => 0.1,
            Self::Squared | Self::Huber => 0.2,
            Self::Poisson => 0.25,
            Self::Quantile => 0.02,
            Self::Sparsemax => unreachable!("{OWN_ENGINE}"),
        }
    }

    /// The loss of one output and its slope. `x` is d for a classifier, and r for a regressor.
    #[inline(always)]
    pub(crate) fn of(self, x: f32, delta: f32) -> (f64, f32) {
        let wide = f64::from(x);
        match self {
            Self::SmoothHinge | Self::Logistic => {
                let small = (-x.abs()).exp();
                (
                    (x.max(0.0) + (1.0 + small).ln()).into(),
                    if x > 0.0 { 1.0 } else { small } / (1.0 + small),
                )
            }
            Self::Hinge => (wide.max(0.0), f32::from(x > 0.0)),
            Self::SquaredHinge => (wide.max(0.0).powi(2), 2.0 * x.max(0.0)),
            Self::Huber if x.abs() > delta => {
                (f64::from(delta) * (wide.abs() - f64::from(delta) / 2.0), delta.copysign(x))
            }
            Self::Squared | Self::Huber => (wide * wide / 2.0, x),
            Self::Poisson | Self::Quantile => {
                unreachable!("these losses need more than a residual")
            }
            Self::Sparsemax => unreachable!("{OWN_ENGINE}"),
        }
    }

    /// The loss of three or more classes. It overwrites `scores`; `error` gets the gradient. Both
    /// are padded beyond `classes`.
    #[inline(always)]
    pub(crate) fn of_classes<S: Simd>(
        self,
        simd: S,
        scores: &mut [f32],
        (gold, classes): (usize, usize),
        margin: f32,
        error: &mut [f32],
    ) -> f64 {
        let base = scores[gold] - margin;
        scores.iter_mut().for_each(|score| *score -= base);
        scores[classes..].fill(f32::NEG_INFINITY);
        scores[gold] = 0.0;
        let loss = match self {
            Self::SmoothHinge | Self::Logistic => {
                let shift = kernels::exp_shifted(simd, scores, error);
                let sum: f32 = error[..classes].iter().sum();
                error.iter_mut().for_each(|share| *share /= sum);
                f64::from(shift) + f64::from(sum).ln()
            }
            Self::Hinge => {
                let worst = argmax(scores);
                error.fill(0.0);
                error[worst] = f32::from(scores[worst] > 0.0);
                scores[worst].into()
            }
            _ => {
                let parts = scores.iter().zip(&mut *error).map(|(&gap, error)| {
                    let loss;
                    (loss, *error) = self.of(gap, 0.0);
                    loss
                });
                parts.sum()
            }
        };
        error[gold] = 0.0;
        error[gold] = -error[..classes].iter().sum::<f32>();
        loss
    }
}
