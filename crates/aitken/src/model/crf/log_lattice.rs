//! Forward-backward on logarithms in 64 bits. It is slow, and holds for any finite scores.

use std::ops::Range;

use super::potentials::Potentials;
use crate::model::kernels::{Matrix, vectorised};

pub(crate) struct LogLattice {
    states: usize,
    /// log α and log β, token by token. α includes the token's own score, and β does not.
    alpha: Vec<f64>,
    beta: Vec<f64>,
    pub log_z: f64,
}

fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    let near = terms.map(|term| term - top).filter(|&gap| gap > -50.0);
    top + near.map(f64::exp).sum::<f64>().max(1.0).ln()
}

fn load_steps(potentials: &mut Potentials, token: usize) {
    vectorised!(simd => potentials.load_steps(simd, token));
}

/// The score of the transition into `token`, plus the score of the state there.
fn arrival(potentials: &Potentials, token: usize, from: usize, to: usize) -> f64 {
    f64::from(potentials.steps()[from][to]) + f64::from(potentials.nodes[token][to])
}

impl LogLattice {
    #[inline(never)]
    pub fn solve(potentials: &mut Potentials) -> Self {
        let (tokens, states) = (potentials.sequence.len(), potentials.sequence.chain.states);
        let mut alpha: Vec<f64> =
            potentials.nodes[0][..states].iter().map(|&s| f64::from(s)).collect();
        for token in 1..tokens {
            load_steps(potentials, token);
            for to in 0..states {
                let before = alpha[(token - 1) * states..][..states].iter().enumerate();
                alpha.push(log_sum(
                    before.map(|(from, a)| a + arrival(potentials, token, from, to)),
                ));
            }
        }
        let mut beta = vec![0.0; tokens * states];
        for token in (1..tokens).rev() {
            load_steps(potentials, token);
            for from in 0..states {
                let after = beta[token * states..][..states].iter().enumerate();
                let sum = log_sum(after.map(|(to, b)| b + arrival(potentials, token, from, to)));
                beta[(token - 1) * states + from] = sum;
            }
        }
        let log_z = log_sum(alpha[(tokens - 1) * states..].iter().copied());
        Self { states, alpha, beta, log_z }
    }

    /// log Z, computed at one token. With huge scores the rounding differs from token to token, and
    /// dividing by this keeps each token's probabilities summing to 1.
    fn log_z_at(&self, token: usize) -> f64 {
        let range = token * self.states..(token + 1) * self.states;
        log_sum(self.alpha[range.clone()].iter().zip(&self.beta[range]).map(|(a, b)| a + b))
    }

    #[inline(never)]
    pub fn marginals(&self, potentials: &Potentials, out: &mut Matrix) {
        out.reset(potentials.nodes.rows(), potentials.nodes.width(), 0.0);
        for token in 0..out.rows() {
            let (log_z, at) = (self.log_z_at(token), token * self.states);
            for state in 0..self.states {
                out[token][state] =
                    (self.alpha[at + state] + self.beta[at + state] - log_z).exp() as f32;
            }
        }
    }

    #[inline(never)]
    pub fn pairs(&self, potentials: &mut Potentials, run: Range<usize>, out: &mut Matrix) {
        out.values_mut().fill(0.0);
        for token in run {
            load_steps(potentials, token);
            let (log_z, at) = (self.log_z_at(token), token * self.states);
            for from in 0..self.states {
                let before = self.alpha[at - self.states + from] - log_z;
                for to in 0..self.states {
                    let log_p = before + arrival(potentials, token, from, to) + self.beta[at + to];
                    if log_p > -50.0 {
                        out[from][to] += log_p.min(0.0).exp() as f32;
                    }
                }
            }
        }
    }
}
