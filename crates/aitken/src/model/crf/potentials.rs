//! The scores of one sentence: of each state at each token, and of each step between states.
//!
//! A path y scores Σₜ nodes[t][yₜ] + Σₜ steps(t)[yₜ₋₁][yₜ], and has probability exp(score) / Z.

use super::sequence::Sequence;
use super::states::StateId;
use crate::model::kernels::{self, Matrix, Simd, vectorised};
use crate::model::params::{Params, RowReader};

const WINDOW: usize = 16;

/// Memory that [`Potentials`] reuses from sentence to sentence.
#[derive(Default)]
pub(crate) struct Tables {
    nodes: Matrix,
    steps: Matrix,
    /// The token whose step is in `steps`; 1 where all steps are alike, and 0 for none.
    steps_token: usize,
    /// The transpose of `steps`, or no rows until it is needed.
    columns: Matrix,
}

impl Tables {
    /// Call this when the weights have changed.
    pub fn invalidate(&mut self) {
        self.steps_token = 0;
    }
}

pub(crate) struct Potentials<'a> {
    params: RowReader<'a>,
    pub sequence: &'a Sequence,
    /// The factor that multiplies all weights.
    scale: f32,
    rows: Vec<(&'a [f32], f32)>,
    pub nodes: &'a mut Matrix,
    steps: &'a mut Matrix,
    steps_token: &'a mut usize,
    columns: &'a mut Matrix,
}

/// out = scale · Σ value · row + base.
#[inline(always)]
fn score<S: Simd>(simd: S, rows: &[(&[f32], f32)], scale: f32, base: &[f32], out: &mut [f32]) {
    kernels::weighted_sum(simd, rows.iter().copied(), out);
    kernels::blend(simd, out, scale, base, 1.0);
}

impl<'a> Potentials<'a> {
    #[inline(never)]
    pub fn new<S: Simd>(
        simd: S,
        params: &'a Params,
        sequence: &'a Sequence,
        scale: f32,
        tables: &'a mut Tables,
    ) -> Self {
        vectorised!(@ simd, {
            let (params, Tables { nodes, steps, steps_token, columns }) = (params.reader(), tables);
            let (tokens, chain, starts) = (sequence.len(), &sequence.chain, &sequence.starts);
            nodes.reshape(tokens, chain.width());
            // Rows are fetched for a window of tokens before any is summed, so their misses overlap.
            let mut rows = Vec::with_capacity(starts[tokens.min(WINDOW)]);
            for first in (0..tokens).step_by(WINDOW) {
                let end = tokens.min(first + WINDOW);
                params.fetch(&sequence.features[starts[first]..starts[end]], &mut rows);
                for token in first..end {
                    let own = &rows[starts[token] - starts[first]..starts[token + 1] - starts[first]];
                    score(simd, own, scale, chain.at(token, tokens), &mut nodes[token]);
                }
            }
            if sequence.edges_vary {
                *steps_token = 0;
            }
            Self { params, sequence, scale, rows, nodes, steps, steps_token, columns }
        })
    }

    /// Makes [`Self::steps`] the scores of the step that reaches `token`.
    #[inline(always)]
    pub fn load_steps<S: Simd>(&mut self, simd: S, token: usize) {
        let token = if self.sequence.edges_vary { token } else { 1 };
        if std::mem::replace(self.steps_token, token) != token {
            let chain = &self.sequence.chain;
            self.steps.reshape(chain.states, chain.width());
            self.columns.reshape(0, chain.width());
            for from in 0..chain.states {
                self.params.fetch(self.sequence.edges(token, from), &mut self.rows);
                score(simd, &self.rows, self.scale, chain.steps(from), &mut self.steps[from]);
            }
        }
    }

    /// The transition scores, from each state to each state.
    #[inline(always)]
    pub fn steps(&self) -> &Matrix {
        self.steps
    }

    /// Writes the scores of the steps that reach the state `to` at `token`, from each state.
    #[inline(always)]
    pub fn steps_into<S: Simd>(&mut self, simd: S, (token, to): (usize, usize), out: &mut [f32]) {
        self.load_steps(simd, token);
        let Self { steps, columns, .. } = self;
        if self.sequence.edges_vary {
            return out.iter_mut().zip(steps.iter()).for_each(|(score, from)| *score = from[to]);
        }
        if columns.rows() == 0 {
            columns.reset(steps.rows(), steps.width(), 0.0);
            for (to, column) in columns.values_mut().chunks_exact_mut(steps.width()).enumerate() {
                column.iter_mut().zip(steps.iter()).for_each(|(score, from)| *score = from[to]);
            }
        }
        out.copy_from_slice(&columns[to]);
    }

    #[inline(always)]
    pub fn path_score<S: Simd>(&mut self, simd: S, path: &[StateId]) -> f64 {
        let mut score = f64::from(self.nodes[0][usize::from(path[0])]);
        for token in 1..path.len() {
            self.load_steps(simd, token);
            let (from, to) = (usize::from(path[token - 1]), usize::from(path[token]));
            score += f64::from(self.nodes[token][to]) + f64::from(self.steps[from][to]);
        }
        score
    }
}
