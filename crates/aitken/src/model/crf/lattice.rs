//! Forward-backward in 32 bits, on probabilities that are rescaled at each token.
//!
//! With e = exp(nodes), M = exp(steps) and sₜ = Σ αₜ:
//!
//! ```text
//! αₜ = (αₜ₋₁ M) ∘ eₜ / sₜ₋₁      uₜ = eₜ ∘ βₜ / sₜ      βₜ₋₁ = M uₜ      Z = Π sₜ
//! P(yₜ = j) = αₜ(j) βₜ(j) / sₜ          P(yₜ₋₁ = i, yₜ = j) = αₜ₋₁(i) Mᵢⱼ uₜ(j) / sₜ₋₁
//! ```
//!
//! Mass that underflows in α would have counted βₜ / sₜ times, so the result is sound while that
//! factor is moderate. Where it is not, the sentence is done again in `log_lattice`.

use std::ops::Range;

use super::log_lattice::LogLattice;
use super::potentials::Potentials;
use crate::model::kernels::{self, Matrix, Simd, vectorised};

const MIN_SUM: f32 = 1e-15;
const MAX_SENSITIVITY: f32 = 1e18;

#[derive(Default)]
pub(crate) struct Lattice {
    /// The probability of each state at each token.
    pub marginals: Matrix,
    alpha: Matrix,
    /// e after the forward pass, and u after the backward one.
    carried: Matrix,
    /// 1 / sₜ.
    inverse_sums: Vec<f32>,
    /// M, padded to a square, and its transpose.
    steps: Matrix,
    transposed: Matrix,
    /// The log-space lattice, if the last sentence needed it.
    fallback: Option<LogLattice>,
}

/// The probabilities of the pairs of states at a token and the one before it.
pub(crate) struct Step<'a> {
    lattice: &'a Lattice,
    token: usize,
    exact_pairs: Option<&'a Matrix>,
}

impl Step<'_> {
    #[inline(always)]
    pub fn pair(&self, from: usize, to: usize) -> f32 {
        let Lattice { alpha, inverse_sums, steps, carried, .. } = self.lattice;
        let before = self.token - 1;
        match self.exact_pairs {
            Some(pairs) => pairs[from][to],
            None => {
                alpha[before][from]
                    * inverse_sums[before]
                    * (steps[from][to] * carried[self.token][to])
            }
        }
    }

    /// The probability of the second state, given the first.
    #[inline(always)]
    pub fn conditional(&self, from: usize, to: usize) -> f32 {
        let first = self.lattice.marginals[self.token - 1][from];
        if first > 0.0 { (self.pair(from, to) / first).min(1.0) } else { 0.0 }
    }
}

impl Lattice {
    /// Fills in the marginals, and returns log Z.
    #[inline(never)]
    pub fn solve<S: Simd>(&mut self, simd: S, potentials: &mut Potentials) -> f64 {
        vectorised!(@ simd, {
            self.fallback = None;
            if let Some(log_z) = self.forward(simd, potentials)
                && self.backward(simd, potentials)
            {
                return log_z;
            }
            let exact = self.fallback.insert(LogLattice::solve(potentials));
            exact.marginals(potentials, &mut self.marginals);
            exact.log_z
        })
    }

    /// The probability of each of the chain's `states` at a token, with its number.
    pub fn by_state(&self, token: usize, states: usize) -> impl Iterator<Item = (usize, f32)> {
        self.marginals[token][..states].iter().copied().enumerate()
    }

    /// Whether the last sentence had to be solved on logarithms.
    pub fn is_in_log_space(&self) -> bool {
        self.fallback.is_some()
    }

    /// Loads M for the step that reaches `token`, and returns the log of the factor left out of it.
    #[inline(always)]
    fn load_steps<S: Simd>(&mut self, simd: S, potentials: &mut Potentials, token: usize) -> f32 {
        potentials.load_steps(simd, token);
        let scores = potentials.steps();
        self.steps.reshape(scores.width(), scores.width());
        let (real, padding) = self.steps.values_mut().split_at_mut(scores.values().len());
        padding.fill(0.0);
        kernels::exp_shifted(simd, scores.values(), real)
    }

    #[inline(always)]
    fn forward<S: Simd>(&mut self, simd: S, potentials: &mut Potentials) -> Option<f64> {
        let sequence = potentials.sequence;
        let (tokens, states, width) =
            (sequence.len(), sequence.chain.states, sequence.chain.width());
        self.alpha.reshape(tokens, width);
        self.carried.reshape(tokens, width);
        self.inverse_sums.clear();
        let mut log_z = 0.0;
        for token in 0..tokens {
            log_z += f64::from(kernels::exp_shifted(
                simd,
                &potentials.nodes[token],
                &mut self.carried[token],
            ));
        }
        let (mut product, mut inverse, mut shift) = (1.0_f64, 1.0, 0.0);
        self.alpha[0].fill(1.0);
        for token in 0..tokens {
            if token > 0 {
                if token == 1 || sequence.edges_vary {
                    shift = self.load_steps(simd, potentials, token);
                }
                let (previous, current) = self.alpha.with_previous(token);
                kernels::weighted_sum(
                    simd,
                    self.steps.iter().zip(previous[..states].iter().copied()),
                    current,
                );
                log_z += f64::from(shift);
            }
            let sum =
                kernels::multiply(simd, &mut self.alpha[token], &self.carried[token], inverse);
            if sum < MIN_SUM || sum.is_nan() {
                return None;
            }
            inverse = 1.0 / sum;
            self.inverse_sums.push(inverse);
            product *= f64::from(sum);
            if !(1e-200..1e200).contains(&product) {
                log_z += std::mem::replace(&mut product, 1.0).ln();
            }
        }
        Some(log_z + product.ln())
    }

    /// The backward pass. Returns whether the result is numerically reliable.
    #[inline(always)]
    fn backward<S: Simd>(&mut self, simd: S, potentials: &mut Potentials) -> bool {
        let sequence = potentials.sequence;
        let (tokens, states) = (sequence.len(), sequence.chain.states);
        // Each row holds β until it has been used.
        self.marginals.reshape(tokens, self.alpha.width());
        self.marginals[tokens - 1].fill(1.0);
        for token in (0..tokens).rev() {
            let (beta, inverse) = (&mut self.marginals[token], self.inverse_sums[token]);
            if kernels::max(simd, beta) * inverse > MAX_SENSITIVITY {
                return false;
            }
            kernels::multiply(simd, &mut self.carried[token], beta, inverse);
            kernels::multiply(simd, beta, &self.alpha[token], inverse);
            if token == 0 {
                break;
            }
            if sequence.edges_vary {
                self.load_steps(simd, potentials, token);
            }
            if sequence.edges_vary || token == tokens - 1 {
                kernels::transpose(simd, &self.steps, &mut self.transposed);
            }
            let columns = self.transposed.iter().zip(self.carried[token][..states].iter().copied());
            kernels::weighted_sum(simd, columns, &mut self.marginals[token - 1]);
        }
        true
    }

    /// The posterior of the step that reaches `token`. `spare` may be overwritten.
    #[inline(always)]
    pub fn step<'a, S: Simd>(
        &'a mut self,
        simd: S,
        potentials: &mut Potentials,
        token: usize,
        spare: &'a mut Matrix,
    ) -> Step<'a> {
        if self.fallback.is_some() {
            self.pairs(simd, potentials, token..token + 1, spare);
        } else if potentials.sequence.edges_vary {
            self.load_steps(simd, potentials, token);
        }
        Step { lattice: self, token, exact_pairs: self.fallback.as_ref().map(|_| &*spare) }
    }

    /// The expected count of each transition into the tokens of one of the sequence's edge runs.
    #[inline(always)]
    pub fn pairs<S: Simd>(
        &mut self,
        simd: S,
        potentials: &mut Potentials,
        run: Range<usize>,
        out: &mut Matrix,
    ) {
        self.pairs_from(simd, potentials, (run, |_| true), out);
    }

    /// Like [`Self::pairs`], but only the rows of the states that are `wanted` are sure to be written.
    #[inline(always)]
    pub fn pairs_from<S: Simd>(
        &mut self,
        simd: S,
        potentials: &mut Potentials,
        (run, wanted): (Range<usize>, impl Fn(usize) -> bool),
        out: &mut Matrix,
    ) {
        let sequence = potentials.sequence;
        out.reshape(sequence.chain.states, sequence.chain.width());
        if let Some(exact) = &self.fallback {
            return exact.pairs(potentials, run, out);
        }
        if sequence.edges_vary {
            self.load_steps(simd, potentials, run.start);
        }
        let width = out.width();
        let after = self.carried.values()[run.start * width..run.end * width].chunks_exact(width);
        let before = self.alpha.values()[(run.start - 1) * width..].chunks_exact(width);
        let before = before.zip(&self.inverse_sums[run.start - 1..]);
        for from in 0..out.rows() {
            if !wanted(from) {
                continue;
            }
            let shares = before.clone().map(|(alpha, inverse)| alpha[from] * inverse);
            kernels::weighted_sum(simd, after.clone().zip(shares), &mut out[from]);
            kernels::multiply(simd, &mut out[from], &self.steps[from], 1.0);
        }
    }
}
