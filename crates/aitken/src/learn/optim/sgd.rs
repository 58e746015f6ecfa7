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
use crate::model::kernels::vectorised;
use crate::model::options::Settings;
use crate::model::params::{Gradient, Params, RowId};

/// A row with fewer updates is not worth the memory of an average.
const AVERAGE_FROM: u64 = 8;

pub(super) struct Sgd {
    descent: Descent,
    eta0: f64,
    lambda: f64,
}

impl Sgd {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        let descent = Descent::new(settings, params, Vec::new());
        for slot in params.claimed().filter(|_| settings.average) {
            if *params.row_mut(slot).updates >= AVERAGE_FROM {
                params.add_state(slot);
            }
        }
        Self { descent, eta0: settings.eta0, lambda: settings.lambda }
    }

    fn rate(&self, step: Step) -> f64 {
        let eta0 = self.eta0 * step.scale;
        eta0 / (1.0 + self.lambda * eta0 * step.examples as f64)
    }
}

impl Optimizer for Sgd {
    fn predicted_decrease(&self, params: &Params, gradient: &Gradient, step: Step) -> f64 {
        self.rate(step) * self.descent.predicted_decrease(params, gradient)
    }

    fn step_size(&self, params: &Params, place: (RowId, usize), step: Step) -> f64 {
        self.rate(step) * self.descent.own_step(params, place)
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        let (rate, average) = (self.rate(step), self.descent.average);
        let due = |updates| average && updates == AVERAGE_FROM;
        vectorised!(simd => self.descent.update(simd, params, gradient, (rate, step), |_, _| {}, due));
        for &slot in &self.descent.touched {
            params.add_state(slot);
        }
    }

    fn descent(&self) -> &Descent {
        &self.descent
    }

    fn descent_mut(&mut self) -> &mut Descent {
        &mut self.descent
    }
}
