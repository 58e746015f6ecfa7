//! AdaGrad: each weight's step falls with the root of its squared gradients.
//!
//! ```text
//! Gᵢ ← Gᵢ + s gᵢ² / u        θᵢ ← θᵢ − η₀ s gᵢ / √(δ + Gᵢ)
//! ```
//!
//! δ is `--ridge`, s is the factor for the size of the inputs, and u is the unit of the loss. Both
//! are 1 in the paper preset.
//!
//! J. Duchi, E. Hazan and Y. Singer, "Adaptive Subgradient Methods for Online Learning and
//! Stochastic Optimization", JMLR 2011.

use super::descent::Descent;
use super::row_sums::RowSums;
use super::{Optimizer, Step};
use crate::model::kernels::vectorised;
use crate::model::options::Settings;
use crate::model::params::{Gradient, Params, RowId, planes};

/// A resumed model has only counts, so each past update is assumed to have added this to G / δ.
const USUAL_SQUARE: f32 = 0.1;

pub(super) struct Adagrad {
    descent: Descent,
    sums: RowSums,
    eta0: f64,
    ridge: f64,
}

impl Adagrad {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        // The steps as shares of the first, and 1 + G / δ.
        let descent = Descent::new(settings, params, vec![1.0, 1.0]);
        for slot in params.claimed() {
            let row = params.add_state(slot);
            let [steps, squares] = planes(row.state, row.weights.len());
            squares.fill(1.0 + USUAL_SQUARE * *row.updates as f32);
            steps.fill(squares[0].sqrt().recip());
        }
        Self { descent, sums: RowSums::default(), eta0: settings.eta0, ridge: settings.ridge }
    }

    fn rate(&self, step: Step) -> f64 {
        self.eta0 * step.scale / self.ridge.sqrt()
    }
}

impl Optimizer for Adagrad {
    fn predicted_decrease(&self, params: &Params, gradient: &Gradient, step: Step) -> f64 {
        self.rate(step) * self.descent.predicted_decrease(params, gradient)
    }

    fn step_size(&self, params: &Params, place: (RowId, usize), step: Step) -> f64 {
        self.rate(step) * self.descent.own_step(params, place)
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        let (rate, factor) = (self.rate(step), (step.scale / step.unit / self.ridge) as f32);
        vectorised!(simd => {
            self.descent.gather_with_state(params, gradient);
            self.sums.take(simd, gradient, params.width());
            for (row, sum) in self.sums.iter() {
                let [steps, squares] = planes(params.row_mut(params.slot(row)).state, sum.len());
                for ((step, square), g) in steps.iter_mut().zip(squares).zip(sum) {
                    *square += factor * g * g;
                    *step = square.sqrt().recip();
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
