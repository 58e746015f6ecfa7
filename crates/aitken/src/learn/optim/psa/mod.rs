//! Periodic Step-Size Adaptation: SGD with a step size ηᵢ for each weight.
//!
//! A period is 2b steps with η fixed. From the weights θ⁰, θᵇ and θ²ᵇ at its start, middle and end:
//!
//! ```text
//! γᵢ = (θᵢ²ᵇ − θᵢᵇ) / (θᵢᵇ − θᵢ⁰)       Aitken's estimate of an eigenvalue of (I − ηH)ᵇ
//! uᵢ = clamp(γᵢ, −κ, κ)                κ where the denominator is zero
//! ηᵢ ← ηᵢ · (β + (α − β)(uᵢ + κ) / 2κ)
//! ```
//!
//! A weight that keeps its direction keeps its step (× α), and one that swings back loses some
//! (× β). The rule is here; `published` and `row_clocks` are two ways to count the steps.
//!
//! C.-N. Hsu, Y.-M. Chang, H.-S. Huang and Y.-J. Lee, "Periodic Step-Size Adaptation for
//! Single-Pass On-Line Learning", NIPS 2009.

mod published;
mod row_clocks;

use crate::learn::optim::Optimizer;
use crate::model::kernels::{self, Simd};
use crate::model::options::{Gamma, Settings};
use crate::model::params::Params;

pub(super) fn build(settings: &Settings, params: &mut Params) -> Box<dyn Optimizer> {
    match settings.is_paper() {
        true => Box::new(published::Published::new(settings, params)),
        false => Box::new(row_clocks::RowClocks::new(settings, params)),
    }
}

#[derive(Clone, Copy)]
struct Rule {
    kappa: f32,
    /// The factor at u = 0, and its slope in u.
    middle: f32,
    slope: f32,
    /// For the control, `--gamma mean`: the sum of every u so far, and their number.
    pooled: Option<[f64; 2]>,
}

impl Rule {
    fn new(alpha: f64, beta: f64, settings: &Settings) -> Self {
        let (middle, slope) = ((alpha + beta) / 2.0, (alpha - beta) / (2.0 * settings.kappa));
        let pooled = (settings.gamma == Gamma::Mean).then_some([0.0; 2]);
        Self { kappa: settings.kappa as f32, middle: middle as f32, slope: slope as f32, pooled }
    }

    /// At the end of a period: adapts the steps, from the moves in its two halves.
    #[inline(always)]
    fn adapt<S: Simd>(&mut self, simd: S, steps: &mut [f32], first: &[f32], second: &mut [f32]) {
        if let Some([sum, count]) = &mut self.pooled {
            for (second, first) in second.iter_mut().zip(first).filter(|pair| *pair.1 != 0.0) {
                *sum += f64::from((*second / first).clamp(-self.kappa, self.kappa));
                *count += 1.0;
                *second = (*sum / *count) as f32 * first;
            }
        }
        kernels::scale_by_ratio(
            simd,
            steps,
            (second, first),
            self.kappa,
            (self.middle, self.slope),
        );
    }
}
