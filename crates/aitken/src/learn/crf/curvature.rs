//! The Hessian of log Z, which is the covariance of the features over all paths.
//!
//! Along a direction v, a path's score changes at the rate Σₜ uₜ(yₜ) + wₜ(yₜ₋₁, yₜ). Let E be the mean
//! of that, Aₜ(j) the mean of its terms up to t given yₜ = j, and Bₜ(j) that of the later ones. Then
//! Hv is the gradient with these in the place of the errors:
//!
//! ```text
//! P(yₜ = j) (Aₜ(j) + Bₜ(j) − E)        P(yₜ₋₁ = i, yₜ = j) (Aₜ₋₁(i) + wₜ(i, j) + uₜ(j) + Bₜ(j) − E)
//! ```

use crate::model::crf::lattice::Lattice;
use crate::model::crf::potentials::Potentials;
use crate::model::kernels::{self, Matrix, Simd};
use crate::model::params::{DIRECTION, Feature, Gradient, Params};

/// A state less likely than this adds nothing, and its conditional means are taken as zero.
const NEGLIGIBLE: f32 = 1e-20;

#[derive(Default)]
pub(crate) struct Hessian {
    /// u and B by token, and w.
    rates: Matrix,
    later: Matrix,
    steps: Matrix,
    /// One step's probabilities, and the errors of a run of steps.
    pairs: Matrix,
    errors: Matrix,
    /// Three scratch rows.
    spare: Matrix,
}

/// out = Σ value · v.
#[inline(always)]
fn rate<S: Simd>(simd: S, params: &Params, features: &[Feature], out: &mut [f32]) {
    out.fill(0.0);
    for feature in features {
        if let Some(direction) = params.plane(feature.row, DIRECTION) {
            kernels::blend(simd, out, 1.0, direction, feature.value);
        }
    }
}

#[inline(always)]
fn given(sum: f32, probability: f32) -> f32 {
    if probability > NEGLIGIBLE { sum / probability } else { 0.0 }
}

impl Hessian {
    /// Loads the probabilities and the w of the step that reaches `token`.
    #[inline(always)]
    fn load<S: Simd>(
        &mut self,
        simd: S,
        solved: (&mut Lattice, &mut Potentials),
        params: &Params,
        token: usize,
    ) {
        let sequence = solved.1.sequence;
        solved.0.pairs(simd, solved.1, token..token + 1, &mut self.pairs);
        if sequence.edges_vary || token + 1 == sequence.len() {
            self.steps.reshape(self.pairs.rows(), self.pairs.width());
            for from in 0..self.pairs.rows() {
                rate(simd, params, sequence.edges(token, from), &mut self.steps[from]);
            }
        }
    }

    /// Adds Hv to the sink. The lattice must be solved.
    #[inline(always)]
    pub fn add_product<S: Simd>(
        &mut self,
        simd: S,
        (lattice, potentials): (&mut Lattice, &mut Potentials),
        params: &Params,
        sink: &mut Gradient,
    ) {
        let sequence = potentials.sequence;
        let (tokens, states, width) =
            (sequence.len(), sequence.chain.states, sequence.chain.width());
        self.rates.reshape(tokens, width);
        self.later.reset(tokens, width, 0.0);
        self.spare.reshape(3, width);
        self.errors.reset(states, width, 0.0);
        (0..tokens)
            .for_each(|token| rate(simd, params, sequence.features(token), &mut self.rates[token]));
        for token in (1..tokens).rev() {
            self.load(simd, (lattice, potentials), params, token);
            let ahead = &mut self.spare[0];
            ahead.copy_from_slice(&self.rates[token]);
            kernels::blend(simd, ahead, 1.0, &self.later[token], 1.0);
            for from in 0..states {
                let pairs = &self.pairs[from];
                let sum = kernels::dot::<_, false>(simd, pairs, ahead)
                    + kernels::dot::<_, false>(simd, pairs, &self.steps[from]);
                self.later[token - 1][from] = given(sum, lattice.marginals[token - 1][from]);
            }
        }
        let mean = kernels::dot::<_, false>(simd, &lattice.marginals[0], &self.rates[0])
            + kernels::dot::<_, false>(simd, &lattice.marginals[0], &self.later[0]);
        // From here on, a token's row of `rates` becomes A − E.
        self.rates[0].iter_mut().for_each(|rate| *rate -= mean);
        for token in 0..tokens {
            if token > 0 {
                self.load(simd, (lattice, potentials), params, token);
                self.advance(simd, token, &lattice.marginals[token]);
                if sequence.edges_vary || token + 1 == tokens {
                    for from in (0..states).filter(|_| sequence.edge_attributes > 0) {
                        sink.add(
                            simd,
                            sequence.edges(token, from),
                            &self.errors[from],
                            sequence.weight,
                        );
                    }
                    self.errors.values_mut().fill(0.0);
                }
            }
            let error = &mut self.later[token];
            kernels::blend(simd, error, 1.0, &self.rates[token], 1.0);
            kernels::multiply(simd, error, &lattice.marginals[token], 1.0);
            sink.add(simd, sequence.features(token), error, sequence.weight);
        }
    }

    /// Works out A − E at a token, and adds the errors of the step that reaches it.
    #[inline(always)]
    fn advance<S: Simd>(&mut self, simd: S, token: usize, marginals: &[f32]) {
        let (before, own) = self.rates.with_previous(token);
        let [ahead, sums, through] =
            crate::model::params::planes(self.spare.values_mut(), own.len());
        ahead.copy_from_slice(own);
        kernels::blend(simd, ahead, 1.0, &self.later[token], 1.0);
        sums.fill(0.0);
        for (from, pairs) in self.pairs.iter().enumerate() {
            through
                .iter_mut()
                .zip(&self.steps[from])
                .for_each(|(out, step)| *out = step + before[from]);
            kernels::add_product(simd, sums, pairs, through, 1.0);
            kernels::blend(simd, through, 1.0, ahead, 1.0);
            kernels::add_product(simd, &mut self.errors[from], pairs, through, 1.0);
        }
        for ((own, &sum), &probability) in own.iter_mut().zip(&*sums).zip(marginals) {
            *own += given(sum, probability);
        }
    }
}
