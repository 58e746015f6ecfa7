//! Stochastic meta-descent: the step sizes themselves descend the loss.
//!
//! ```text
//! η ← η ∘ max(½, 1 − μ g ∘ v)        θ ← θ − η ∘ g        v ← λv − η ∘ (g + λHv)
//! ```
//!
//! v is how θ depends on log η, H is the Hessian of the step's examples, μ is `--meta-rate` and λ
//! is `--meta-decay`. Only the rows that the examples have are visited, so λ applies once for each
//! of a row's own updates, and a penalty shrinks θ without entering g or H.
//!
//! N. Schraudolph, "Local Gain Adaptation in Stochastic Gradient Descent", 1999; S. Vishwanathan,
//! N. Schraudolph, M. Schmidt and K. Murphy, "Accelerated Training of Conditional Random Fields
//! with Stochastic Gradient Methods", ICML 2006.

use super::descent::{Descent, LEAST_STEP};
use super::row_sums::RowSums;
use super::{Optimizer, Step};
use crate::model::kernels::{self, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Gradient, Params, RowId, planes};

/// The published rule has no upper bound. Where a step is too long, v swings ever wider; with this
/// bound the swings lower η, and without it they can raise η until training diverges.
const MOST_GROWTH: f32 = 1.25;

pub(super) struct Smd {
    descent: Descent,
    gradients: RowSums,
    products: RowSums,
    eta0: f64,
    mu: f32,
    decay: f32,
}

impl Smd {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        let smd = Self {
            // The steps as shares of η₀, and v.
            descent: Descent::new(settings, params, vec![1.0, 0.0]),
            gradients: RowSums::default(),
            products: RowSums::default(),
            eta0: settings.eta0,
            mu: settings.meta_rate as f32,
            decay: settings.meta_decay as f32,
        };
        for slot in params.claimed() {
            params.add_state(slot);
        }
        smd
    }

    fn rate(&self, step: Step) -> f64 {
        self.eta0 * step.scale
    }
}

impl Optimizer for Smd {
    fn predicted_decrease(&self, params: &Params, gradient: &Gradient, step: Step) -> f64 {
        self.rate(step) * self.descent.predicted_decrease(params, gradient)
    }

    fn step_size(&self, params: &Params, place: (RowId, usize), step: Step) -> f64 {
        self.rate(step) * self.descent.own_step(params, place)
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        let (rate, mu, decay) = (self.rate(step), self.mu / step.unit as f32, self.decay);
        let product = step.curvature.expect("the learner gives what the method needs");
        vectorised!(simd => {
            self.descent.gather_with_state(params, gradient);
            self.gradients.take(simd, gradient, params.width());
            self.products.take(simd, product, params.width());
            for (row, sum) in self.gradients.iter() {
                let [steps, direction] = planes(params.row_mut(params.slot(row)).state, sum.len());
                for ((step, v), g) in steps.iter_mut().zip(&mut *direction).zip(sum) {
                    *step = LEAST_STEP.max(*step * (1.0 - mu * g * *v).clamp(0.5, MOST_GROWTH));
                    *v = decay * *v - rate as f32 * *step * g;
                }
                if let Some(product) = self.products.get(row) {
                    kernels::add_product(simd, direction, steps, product, -decay * rate as f32);
                }
            }
            self.descent.descend(simd, params, gradient, rate, step);
        });
        self.descent.penalty.charge(rate, step);
    }

    fn descent(&self) -> &Descent {
        &self.descent
    }

    fn descent_mut(&mut self) -> &mut Descent {
        &mut self.descent
    }
}
