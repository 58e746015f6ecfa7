//! How often the data shows each attribute with each state, for choosing weights as CRFsuite does.
//!
//! A pair counts the size of its value. CRFsuite sums the values with their signs, and so loses
//! about half the weights of an embedding.

use crate::model::crf::sequence::Sequence;
use crate::model::options::{Pairs, Settings};
use crate::model::params::{Feature, Params, RowId};

pub(crate) struct Counts {
    counts: Params,
    /// For each row, whether it belongs to an edge attribute.
    edges: Vec<bool>,
    /// The least count that gets a weight, for a state and for an edge.
    least: [f32; 2],
}

impl Counts {
    pub fn new(settings: &Settings) -> Self {
        let least = [settings.state_weights, settings.transition_weights].map(|pairs| {
            (settings.min_count as f32).max(if pairs == Pairs::Seen {
                f32::MIN_POSITIVE
            } else {
                0.0
            })
        });
        Self { counts: Params::new(1), edges: Vec::new(), least }
    }

    pub fn add(&mut self, sequence: &Sequence) {
        self.counts.widen(sequence.chain.width());
        for token in (0..sequence.len()).filter(|&token| sequence.is_labelled(token)) {
            let before = token.checked_sub(1).filter(|&at| sequence.is_labelled(at));
            let sources = before.into_iter().flat_map(|at| sequence.gold_states(at));
            let edges = sources.flat_map(|from| sequence.edges(token, from));
            for &Feature { row, value } in sequence.features(token).iter().chain(edges) {
                let slot = self.counts.claim(row);
                let counts = self.counts.row_mut(slot).weights;
                let size = (sequence.weight * value.abs()).max(f32::MIN_POSITIVE);
                sequence.gold_states(token).for_each(|state| counts[state] += size);
            }
        }
        for row in sequence.edges.iter().map(|edge| edge.row as usize) {
            self.edges.resize(self.edges.len().max(row + 1), false);
            self.edges[row] = true;
        }
    }

    #[inline]
    pub fn suffice(&self, row: RowId, state: usize) -> bool {
        let is_edge = self.edges.get(row as usize) == Some(&true);
        self.counts.row(row)[state] >= self.least[usize::from(is_edge)]
    }
}
