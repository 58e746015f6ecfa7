//! Muon: momentum, made nearly orthogonal, for the filters of a convolution. Other weights have Adam.
//!
//! ```text
//! m ← μ m + g        X = g + μ m = U Σ Vᵀ        W ← W − η U Vᵀ
//! ```
//!
//! U Vᵀ = X (XᵀX)^(−1/2) takes an equal step in every direction, which is Shampoo's preconditioner
//! with no memory. Each W is held at a fixed norm, so η is an angle. K. Jordan et al., "Muon: An
//! optimizer for hidden layers in neural networks", 2024.

use super::descent::Descent;
use super::orthogonal::Orthogonaliser;
use super::{Optimizer, Step};
use crate::model::cnn::knob;
use crate::model::kernels::{self, Matrix, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Gradient, Params, RowId};
use crate::model::state_stream::StateStream;

/// `--eta0` is the step on a batch of this size. Others scale it by the square root of their size.
const USUAL_BATCH: f64 = 64.0;

pub(super) struct Muon {
    descent: Descent,
    eta0: f64,
    batch_size: f64,
    /// The steps since the moments were zero.
    steps: u64,
    /// m, and Adam's mean of g², with a row for each row of the table.
    momentum: Matrix,
    squares: Matrix,
    /// The step's gradient, and the direction that it moves against.
    gradient: Matrix,
    direction: Gradient,
    orthogonaliser: Orthogonaliser,
    psa: f64,
    marks: [Vec<f32>; 2],
}

impl Muon {
    pub fn new(settings: &Settings, params: &mut Params) -> Self {
        Self {
            descent: Descent::new(settings, params, Vec::new()),
            eta0: settings.eta0,
            batch_size: settings.batch_size.into(),
            steps: 0,
            momentum: Matrix::default(),
            squares: Matrix::default(),
            gradient: Matrix::default(),
            direction: Gradient::default(),
            orthogonaliser: Orthogonaliser::default(),
            psa: 1.0,
            marks: Default::default(),
        }
    }

    fn rate(&self, step: Step) -> f64 {
        // The scale is divided by the unit of the loss and by √batch size, as SGD needs.
        let t = step.examples as f64;
        let decay = (1.0 + t / knob("T0", 1e12)).powf(-knob("TP", 0.5))
            * ((knob("TOT", 1e12) - t) / knob("LAST", 1.0)).clamp(0.02, 1.0)
            * ((t + 64.0) / knob("WARM", 1.0)).min(1.0);
        self.eta0 * step.scale * step.unit * self.batch_size / USUAL_BATCH.sqrt() * decay * self.psa
    }

    /// Writes the gradient out, in units that do not depend on the examples' weights, and gives any
    /// new rows their moments.
    fn write_out(&mut self, gradient: &Gradient, [rows, width]: [usize; 2], unit: f32) {
        self.gradient.reset(rows, width, 0.0);
        vectorised!(simd => for (features, error) in gradient.products() {
            for feature in features {
                let row = &mut self.gradient[feature.row as usize];
                kernels::blend(simd, row, 1.0, error, feature.value / unit);
            }
        });
        for moments in [&mut self.momentum, &mut self.squares] {
            let known = if moments.width() == width { moments.rows().min(rows) } else { 0 };
            moments.reshape(rows, width);
            moments.values_mut()[known * width..].fill(0.0);
        }
    }
}

impl Optimizer for Muon {
    /// Its steps have a fixed length, and are never damped.
    fn predicted_decrease(&self, _: &Params, _: &Gradient, _: Step) -> f64 {
        0.0
    }

    fn step_size(&self, _: &Params, _: (RowId, usize), step: Step) -> f64 {
        self.rate(step)
    }

    fn step(&mut self, params: &mut Params, gradient: &Gradient, step: Step) {
        let Some(last) = gradient.inputs().iter().map(|feature| feature.row).max() else { return };
        let (rows, width, rate) = (last as usize + 1, params.width(), self.rate(step));
        self.write_out(gradient, [rows, width], step.unit as f32);
        self.steps += 1;
        self.direction.clear();
        let direction = self.direction.add_rows(rows, width);
        let (gradient, momentum) = (self.gradient.values(), self.momentum.values_mut());
        let filters = step.filters.map_or(0, |[taps, maps]| taps * maps);
        let mu = knob("MU", 0.6) as f32;
        if let Some(shape @ [_, maps]) = step.filters {
            vectorised!(simd => {
                for ((x, m), g) in direction[..filters].iter_mut().zip(&mut *momentum).zip(gradient) {
                    *m = mu * *m + g;
                    *x = g + mu * *m;
                }
                self.orthogonaliser.apply(simd, direction, shape);
                let slot = params.slot(0);
                let weights = params.row_mut(slot).weights;
                let squares = kernels::dot::<_, false>(simd, weights, weights) - weights[filters..].iter().map(|bias| bias * bias).sum::<f32>();
                let factor = (maps as f32 / squares.max(1e-30)).sqrt();
                if knob("RENORM", 1.0) > 0.0 { weights[..filters].iter_mut().for_each(|weight| *weight *= factor); }
            });
            let b = knob("PSAB", 0.0) as u64;
            if b > 0 && self.steps % b == 1 % b {
                let now = params.row(0).to_vec();
                if self.steps % (2 * b) == 1 {
                    if !self.marks[1].is_empty() {
                        let (mut a, mut c) = (0.0, 0.0);
                        for i in 0..now.len() {
                            let d = self.marks[1][i] - self.marks[0][i];
                            a += d * (now[i] - self.marks[1][i]);
                            c += d * d;
                        }
                        let (u, beta) = (f64::from(a / c).clamp(-0.9, 0.9), knob("PSABETA", 0.8));
                        self.psa *= beta + (knob("PSAALPHA", 1.0) - beta) * (u + 0.9) / 1.8;
                    }
                    self.marks[0] = now;
                } else {
                    self.marks[1] = now;
                }
            }
        }
        let (b1, b2) = (knob("B1", 0.9) as f32, knob("B2", 0.99) as f32);
        let [first, second] = [b1, b2].map(|decay| (1.0 - decay.powf(self.steps as f32)).recip());
        let moments = momentum[filters..].iter_mut().zip(&mut self.squares.values_mut()[filters..]);
        for ((x, g), (m, v)) in
            direction[filters..].iter_mut().zip(&gradient[filters..]).zip(moments)
        {
            *m += (1.0 - b1) * (g - *m);
            *v += (1.0 - b2) * (g * g - *v);
            *x = first * *m / ((second * *v).sqrt() + 1e-6);
        }
        vectorised!(simd => {
            match self.descent.average {
                true => self.descent.gather_with_state(params, &self.direction),
                false => self.descent.gather(params, &self.direction),
            }
            self.descent.descend(simd, params, &self.direction, rate, step);
        });
        self.descent.penalty.charge(rate / (step.unit * self.batch_size), step);
    }

    fn descent(&self) -> &Descent {
        &self.descent
    }

    fn descent_mut(&mut self) -> &mut Descent {
        &mut self.descent
    }

    fn save_or_load(&mut self, stream: &mut StateStream) {
        self.descent.penalty.save_or_load(stream);
        stream.counter(&mut self.steps);
        stream.matrix(&mut self.momentum);
        stream.matrix(&mut self.squares);
    }
}
