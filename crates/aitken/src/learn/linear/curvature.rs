//! The Hessian of one row's loss. In the scores it is Σ c cᵀ over a few vectors c, and so in the
//! weights it is Σ u uᵀ with u = c ⊗ x.

use crate::model::kernels::{self, Matrix, Simd};
use crate::model::linear::example::{DENSE, Example, SPARSE, outputs};
use crate::model::options::{Curvature, Loss};
use crate::model::params::{DIRECTION, Feature, Gradient, Params};

#[derive(Default)]
pub(crate) struct Hessian {
    /// The vectors c, times the root of the row's weight.
    factors: Matrix,
    /// Two vectors over the scores.
    spare: Matrix,
    features: Vec<Feature>,
}

impl Hessian {
    /// Sets the vectors from the loss's gradient in the scores. `bend` is the second derivative
    /// of a regressor's loss.
    pub fn set(&mut self, loss: Loss, example: &Example, error: &[f32], bend: f32) {
        let (gold, root) = (example.target as usize, example.weight.sqrt());
        self.factors.reset(outputs(example.classes), error.len(), 0.0);
        let is_softmax = matches!(loss, Loss::Logistic | Loss::SmoothHinge);
        if example.classes <= 2 {
            let size = error[0].abs();
            let second = match loss {
                Loss::Logistic | Loss::SmoothHinge => size * (1.0 - size),
                Loss::SquaredHinge if size > 0.0 => 2.0,
                Loss::Squared | Loss::Huber | Loss::Poisson | Loss::Quantile => bend,
                Loss::Hinge | Loss::SquaredHinge => 0.0,
                Loss::Sparsemax => unreachable!("{}", super::loss::OWN_ENGINE),
            };
            return self.factors[0][0] = root * second.sqrt();
        }
        let probability = |class: usize| (error[class] + f32::from(class == gold)).max(0.0);
        for class in 0..example.classes {
            let factor = &mut self.factors[class][..example.classes];
            if is_softmax {
                // diag p − p pᵀ is the sum over k of pₖ (eₖ − p)(eₖ − p)ᵀ.
                let size = root * probability(class).sqrt();
                for (other, out) in factor.iter_mut().enumerate() {
                    *out = size * (f32::from(other == class) - probability(other));
                }
            } else if loss == Loss::SquaredHinge && class != gold && error[class] > 0.0 {
                (factor[class], factor[gold]) = (root * 2_f32.sqrt(), -root * 2_f32.sqrt());
            }
        }
    }

    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        wanted: Curvature,
        example: &Example,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) {
        let Self { factors, spare, features } = self;
        spare.reset(2, factors.width(), 0.0);
        let (rates, sum) = spare.with_previous(1);
        match wanted {
            Curvature::Factors => {
                for factor in factors.iter().filter(|factor| factor.iter().any(|&c| c != 0.0)) {
                    push(example, factor, features, sinks);
                }
            }
            Curvature::Product => {
                for feature in &example.sparse {
                    if let Some(direction) = tables[SPARSE].plane(feature.row, DIRECTION) {
                        kernels::blend(simd, rates, 1.0, direction, feature.value * example.factor);
                    }
                }
                for (row, rate) in (0..).zip(&mut rates[..factors.rows()]) {
                    if let Some(direction) =
                        tables.get(DENSE).and_then(|dense| dense.plane(row, DIRECTION))
                    {
                        *rate += kernels::dot::<_, false>(simd, direction, &example.dense);
                    }
                }
                for factor in factors.iter() {
                    kernels::blend(
                        simd,
                        sum,
                        1.0,
                        factor,
                        kernels::dot::<_, false>(simd, factor, rates),
                    );
                }
                push(example, sum, features, sinks);
            }
            Curvature::Diagonal => {
                factors
                    .iter()
                    .for_each(|factor| kernels::add_product(simd, sum, factor, factor, 1.0));
                let squared = Example {
                    sparse: example
                        .sparse
                        .iter()
                        .map(|f| Feature { value: f.value.powi(2), ..*f })
                        .collect(),
                    factor: example.factor.powi(2),
                    dense: example.dense.iter().map(|value| value * value).collect(),
                    ..*example
                };
                push(&squared, sum, features, sinks);
            }
        }
    }
}

/// Adds c ⊗ x, as one product to each table's sink.
#[inline(always)]
fn push(example: &Example, c: &[f32], rows: &mut Vec<Feature>, sinks: &mut [Gradient]) {
    let error = sinks[SPARSE].push(&example.sparse, c.len());
    error.iter_mut().zip(c).for_each(|(out, c)| *out = c * example.factor);
    if let Some(sink) = sinks.get_mut(DENSE) {
        rows.clear();
        rows.extend(
            (0..).zip(c).filter(|pair| *pair.1 != 0.0).map(|(row, &value)| Feature { row, value }),
        );
        sink.push(rows, example.dense.len()).copy_from_slice(&example.dense);
    }
}
