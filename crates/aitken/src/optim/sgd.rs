//! Stochastic gradient descent with one step size, as in Bottou's SvmSgd.
//!
//! ```text
//! θ ← θ − η g,    η = η₀ / (1 + λ η₀ t)
//! ```
//!
//! t counts examples and λ is `--lambda`, so without that penalty the step is constant, as in the
//! paper's CRF table. L. Bottou, "Stochastic Gradient Descent Tricks", 2012.

use super::descent::Descent;
use super::{Optimizer, Step};
use crate::kernels::vectorised;
use crate::options::Settings;
use crate::params::{Feature, Gradient, Params};

/// A row with fewer updates is not worth the memory of an average.
const AVERAGE_FROM: u64 = 8;

pub(super) struct Sgd {
    descent: Descent,
    eta0: f64,
    lambda: f64,
}

impl Sgd {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        Self {
            descent: Descent::new(settings, params, Vec::new()),
            eta0: settings.eta0,
            lambda: settings.lambda,
        }
    }
}

impl Optimizer for Sgd {
    fn catch_up(&mut self, params: &mut Params, features: &[Feature]) {
        self.descent.catch_up(params, features);
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        let (descent, eta0) = (&mut self.descent, self.eta0 * step.scale);
        let rate = eta0 / (1.0 + self.lambda * eta0 * step.examples as f64);
        descent.gather(params, gradient);
        vectorised!(simd => {
            descent.descend(simd, params, gradient, rate);
            for &slot in &descent.touched {
                let mut row = params.row_mut(slot);
                descent.count(simd, &mut row);
                if descent.average && row.state.is_empty() && *row.updates >= AVERAGE_FROM {
                    descent.add_state(params, slot);
                }
            }
        });
        descent.due += rate * step.penalty;
    }

    fn finish(mut self: Box<Self>, params: &mut Params) {
        self.descent.finish(params);
    }
}
