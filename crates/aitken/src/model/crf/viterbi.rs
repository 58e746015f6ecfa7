//! Viterbi decoding: the best path, and the n best paths.
//!
//! δₜ(j) is the score of the best path that ends in state j at token t. No back-pointers are kept:
//! the way back recomputes one maximum a token. Ties go to the lowest state.

use super::potentials::Potentials;
use super::states::StateId;
use crate::model::kernels::{self, Matrix, Simd, vectorised};

#[derive(Default)]
pub(crate) struct Viterbi {
    delta: Matrix,
    /// The scores of the steps into one state.
    column: Matrix,
}

/// A candidate path, not yet traced: it follows `parent` after `token`, is in `state` there,
/// and is the best possible before.
struct Detour {
    /// How far this path scores below the best path.
    loss: f64,
    parent: usize,
    token: usize,
    state: usize,
}

impl Viterbi {
    #[inline(never)]
    pub fn best<S: Simd>(&mut self, simd: S, potentials: &mut Potentials, path: &mut Vec<StateId>) {
        vectorised!(@ simd, {
            let (tokens, width) = (potentials.nodes.rows(), potentials.nodes.width());
            self.delta.reshape(tokens, width);
            self.delta[0].copy_from_slice(&potentials.nodes[0]);
            for token in 1..tokens {
                potentials.load_steps(simd, token);
                let (previous, current) = self.delta.with_previous(token);
                // Scores must stay small, or a long sentence would round their differences away.
                let shift = kernels::max(simd, previous);
                let steps = potentials.steps().iter().zip(previous.iter().copied());
                kernels::max_plus(simd, steps, current);
                current
                    .iter_mut()
                    .zip(&potentials.nodes[token])
                    .for_each(|(d, node)| *d = (*d - shift) + node);
            }
            self.column.reset(1, width, 0.0);
            path.clear();
            path.resize(tokens, 0);
            path[tokens - 1] =
                kernels::argmax_of_sum(simd, &self.delta[tokens - 1], &self.column[0]) as StateId;
            self.trace_back(simd, potentials, path, tokens - 1);
        })
    }

    /// Loads the scores of the steps from `token` to the path's next state.
    #[inline(always)]
    fn load_column<S: Simd>(
        &mut self,
        simd: S,
        potentials: &mut Potentials,
        path: &[StateId],
        token: usize,
    ) {
        let Some(&next) = path.get(token + 1) else { return self.column[0].fill(0.0) };
        potentials.steps_into(simd, (token + 1, next.into()), &mut self.column[0]);
    }

    /// Traces back the start of a path whose states are fixed from token `settled` on.
    #[inline(always)]
    fn trace_back<S: Simd>(
        &mut self,
        simd: S,
        potentials: &mut Potentials,
        path: &mut [StateId],
        settled: usize,
    ) {
        for token in (0..settled).rev() {
            self.load_column(simd, potentials, path, token);
            path[token] =
                kernels::argmax_of_sum(simd, &self.delta[token], &self.column[0]) as StateId;
        }
    }

    /// Up to `count` paths, best first, of those that score at most `max_loss` below the best.
    /// [`Self::best`] must just have given `best`.
    ///
    /// Every other path leaves exactly one listed path at its last differing token, so listing a
    /// path adds only its own detours (Lawler 1972). The time is count × tokens × states.
    pub fn ranked(
        &mut self,
        potentials: &mut Potentials,
        best: &[StateId],
        count: usize,
        max_loss: f64,
    ) -> Vec<Vec<StateId>> {
        let states = potentials.sequence.chain.states;
        let mut paths = vec![best.to_vec()];
        let mut detours: Vec<Detour> = Vec::new();
        let (mut loss, mut settled) = (0.0, best.len());
        while paths.len() < count {
            let (parent, wanted) = (paths.len() - 1, count - paths.len());
            for token in 0..settled {
                vectorised!(simd => self.load_column(simd, potentials, &paths[parent], token));
                let score =
                    |state: usize| f64::from(self.delta[token][state] + self.column[0][state]);
                let taken = usize::from(paths[parent][token]);
                let others = (0..states).filter(|&state| state != taken);
                let others = others.map(|state| Detour {
                    loss: loss + score(taken) - score(state),
                    parent,
                    token,
                    state,
                });
                detours.extend(others.filter(|detour| detour.loss <= max_loss));
                if detours.len() > 2 * wanted + 4096 {
                    keep_best(&mut detours, wanted);
                }
            }
            keep_best(&mut detours, wanted);
            if detours.is_empty() {
                break;
            }
            let next = detours.remove(0);
            let mut path = paths[next.parent].clone();
            path[next.token] = next.state as StateId;
            vectorised!(simd => self.trace_back(simd, potentials, &mut path, next.token));
            paths.push(path);
            (loss, settled) = (next.loss, next.token);
        }
        paths
    }
}

fn keep_best(detours: &mut Vec<Detour>, count: usize) {
    detours.sort_by(|a, b| a.loss.total_cmp(&b.loss));
    detours.truncate(count);
}
