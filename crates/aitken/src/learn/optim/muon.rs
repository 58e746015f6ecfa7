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
use crate::model::kernels::{self, LANES, Matrix, Simd, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Gradient, Params, RowId};
use crate::model::state_stream::StateStream;

/// `--eta0` is the step on a batch of this size. Others scale it by the square root of their size.
const USUAL_BATCH: f64 = 64.0;

/// After t images η is η₀ (1 + t / 10,000)^−0.7, which needs no length of stream. On held-out images
/// that beat both a constant and PSA's rule for each layer. The floor keeps a long stream learning.
const DECAY_IMAGES: f64 = 10_000.0;
const DECAY_POWER: f64 = 0.7;
const LEAST_DECAY: f64 = 0.1;

/// μ. The average of the weights removes the noise, so a short memory does best.
const MOMENTUM: f32 = 0.6;

/// The decay of Adam's means of g and of g², and what it adds to the root of the second.
const ADAM_DECAYS: [f32; 2] = [0.9, 0.99];
const ADAM_EPSILON: f32 = 1e-6;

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
        }
    }

    fn rate(&self, step: Step) -> f64 {
        let decay = (1.0 + step.examples as f64 / DECAY_IMAGES).powf(-DECAY_POWER).max(LEAST_DECAY);
        // The scale is divided by the unit of the loss and by √batch size, as SGD needs.
        self.eta0 * decay * step.scale * step.unit * self.batch_size / USUAL_BATCH.sqrt()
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

/// Scales the first `filters` values of a row, so that a map's filter has a mean square length of 1.
#[inline(always)]
fn fix_norm<S: Simd>(simd: S, row: &mut [f32], filters: usize, maps: usize) {
    let (whole, rest) = row[..filters].split_at(filters / LANES * LANES);
    let squares = kernels::dot::<_, false>(simd, whole, whole)
        + rest.iter().map(|weight| weight * weight).sum::<f32>();
    if squares.is_normal() {
        let factor = (maps as f32).sqrt() / squares.sqrt();
        row[..filters].iter_mut().for_each(|weight| *weight *= factor);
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
        if let Some(shape @ [_, maps]) = step.filters {
            let slot = params.slot(0);
            vectorised!(simd => {
                let terms = momentum.iter_mut().zip(gradient);
                for (x, (m, g)) in direction[..filters].iter_mut().zip(terms) {
                    *m = MOMENTUM * *m + g;
                    *x = g + MOMENTUM * *m;
                }
                self.orthogonaliser.apply(simd, direction, shape);
                fix_norm(simd, params.row_mut(slot).weights, filters, maps);
            });
        }
        let [first, second] =
            ADAM_DECAYS.map(|decay| (1.0 - decay.powf(self.steps as f32)).recip());
        let moments = momentum[filters..].iter_mut().zip(&mut self.squares.values_mut()[filters..]);
        for ((x, g), (m, v)) in
            direction[filters..].iter_mut().zip(&gradient[filters..]).zip(moments)
        {
            *m += (1.0 - ADAM_DECAYS[0]) * (g - *m);
            *v += (1.0 - ADAM_DECAYS[1]) * (g * g - *v);
            *x = first * *m / ((second * *v).sqrt() + ADAM_EPSILON);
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
