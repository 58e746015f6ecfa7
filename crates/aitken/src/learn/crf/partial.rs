//! Sentences in which only some labels are given.
//!
//! The gold path becomes a set: all paths that agree with the given labels. The loss is
//! log Z − log Z′, where Z′ sums over that set, and its gradient is the difference of the marginals
//! of the two lattices (Tsuboi et al. 2008).

use std::ops::Range;

use crate::model::crf::lattice::Lattice;
use crate::model::crf::potentials::{Potentials, Tables};
use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::FORBIDDEN;
use crate::model::kernels::{self, Matrix, Simd};
use crate::model::params::Params;

/// The memory for the paths that agree with the given labels.
#[derive(Default)]
pub(super) struct GoldPaths {
    tables: Tables,
    lattice: Lattice,
    pairs: Matrix,
}

/// The solved lattice of one sentence's gold paths.
pub(super) struct Solved<'a> {
    potentials: Potentials<'a>,
    lattice: &'a mut Lattice,
    pairs: &'a mut Matrix,
    pub log_z: f64,
}

impl GoldPaths {
    /// Sums over the gold paths, whose score is lowered by `margin` at each labelled token.
    #[inline(always)]
    pub fn solve<'a, S: Simd>(
        &'a mut self,
        simd: S,
        params: &'a Params,
        sequence: &'a Sequence,
        margin: f32,
    ) -> Solved<'a> {
        let Self { tables, lattice, pairs } = self;
        tables.invalidate();
        let mut potentials = Potentials::new(simd, params, sequence, 1.0, tables);
        for token in (0..sequence.len()).filter(|&token| sequence.is_labelled(token)) {
            let (scores, mut next) = (&mut potentials.nodes[token], 0);
            for state in sequence.gold_states(token) {
                scores[next..state].fill(f32::NEG_INFINITY);
                scores[state] -= margin;
                next = state + 1;
            }
            scores[next..].fill(f32::NEG_INFINITY);
        }
        let mut log_z = lattice.solve(simd, &mut potentials);
        if lattice.is_in_log_space() {
            // Forbidden steps that no gold path can avoid are no fault of the weights.
            log_z -= f64::from(best_chain_score(sequence, |token| sequence.gold_states(token)));
        }
        Solved { potentials, lattice, pairs, log_z }
    }
}

impl Solved<'_> {
    /// Subtracts the gold paths' probability of each state at a token.
    #[inline(always)]
    pub fn subtract_states<S: Simd>(&self, simd: S, token: usize, error: &mut [f32]) {
        kernels::blend(simd, error, 1.0, &self.lattice.marginals[token], -1.0);
    }

    /// Subtracts the gold paths' expected count of each transition in a run of tokens.
    #[inline(always)]
    pub fn subtract_pairs<S: Simd>(&mut self, simd: S, run: Range<usize>, errors: &mut Matrix) {
        self.lattice.pairs(simd, &mut self.potentials, run, self.pairs);
        kernels::blend(simd, errors.values_mut(), 1.0, self.pairs.values(), -1.0);
    }
}

/// The score of the best gold path if all weights are zero. That is 0, or a multiple of
/// [`FORBIDDEN`] if the labels so far cannot fill the gaps, as before an `I-X` with no `B-X`.
#[cold]
pub(super) fn best_chain_score<I: Iterator<Item = usize>>(
    sequence: &Sequence,
    gold_states: impl Fn(usize) -> I,
) -> f32 {
    let (chain, mut best) = (&sequence.chain, Vec::<(usize, f32)>::new());
    for token in 0..sequence.len() {
        let arrive = |to: usize| {
            let steps = best.iter().map(|&(from, score)| score + chain.steps(from)[to]);
            (to, steps.reduce(f32::max).unwrap_or(0.0) + chain.at(token, sequence.len())[to])
        };
        best = gold_states(token).map(arrive).collect();
    }
    best.iter().map(|pair| pair.1).reduce(f32::max).unwrap_or(FORBIDDEN)
}
