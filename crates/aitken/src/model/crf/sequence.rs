//! An encoded sentence: rows of weights and their values, with no text.

use std::ops::Range;
use std::sync::Arc;

use super::states::{Chain, StateId, UNKNOWN};
use crate::model::params::Feature;

#[derive(Default)]
pub(crate) struct Sequence {
    pub chain: Arc<Chain>,
    /// The features, token by token. A feature's row scores the states of its token.
    pub features: Vec<Feature>,
    /// Where each token's features start, and where the last end.
    pub starts: Vec<usize>,
    /// The sum of the features' squared values.
    pub input_norm: f64,
    /// Edge features by step, then previous state, then attribute. A row scores the next states.
    pub edges: Vec<Feature>,
    pub edge_attributes: usize,
    /// Whether each step has its own edges. If not, `edges` holds one step that serves for all.
    pub edges_vary: bool,
    /// In training, the gold states, some of which may be [`UNKNOWN`], and the sentence's weight.
    pub gold: Vec<StateId>,
    pub weight: f32,
    /// Whether this is a copy of a heavy sentence that is counted with another copy.
    pub is_repeat: bool,
}

impl Sequence {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn features(&self, token: usize) -> &[Feature] {
        &self.features[self.starts[token]..self.starts[token + 1]]
    }

    #[inline(always)]
    pub fn is_labelled(&self, token: usize) -> bool {
        self.gold[token] != UNKNOWN
    }

    /// The states that agree with the given labels of a token and its neighbours, in ascending order.
    #[inline(always)]
    pub fn gold_states(&self, token: usize) -> impl Iterator<Item = usize> {
        let is_fixed = |at: usize| self.gold.get(at) != Some(&UNKNOWN);
        let fixed = [is_fixed(token.wrapping_sub(1)), is_fixed(token + 1)];
        let given = self.is_labelled(token).then(|| self.chain.variants(self.gold[token], fixed));
        let all = if given.is_some() { 0..0 } else { 0..self.chain.states };
        given.into_iter().flatten().chain(all)
    }

    /// The features of the step that reaches `token` from the state `from`.
    #[inline(always)]
    pub fn edges(&self, token: usize, from: usize) -> &[Feature] {
        let step = if self.edges_vary { token - 1 } else { 0 };
        &self.edges[(step * self.chain.states + from) * self.edge_attributes..]
            [..self.edge_attributes]
    }

    /// The tokens after the first, in runs that share their edges.
    #[inline(always)]
    pub fn edge_runs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (tokens, run) = (self.len(), if self.edges_vary { 1 } else { self.len() });
        (1..tokens).step_by(run.max(1)).map(move |start| start..tokens.min(start + run))
    }
}
