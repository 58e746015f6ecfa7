//! What the weights make of each sentence before they learn from it.

use super::decoder::LabelId;
use super::potentials::{Potentials, Tables};
use super::sequence::Sequence;
use super::viterbi::Viterbi;
use crate::kernels::vectorised;
use crate::params::Params;

#[derive(Default)]
pub(super) struct Forecast {
    /// The states that have been learned from. A later one would give away its own sentence.
    known: usize,
    /// For each sentence; empty while no state is known.
    pub labels: Vec<Vec<LabelId>>,
    viterbi: Viterbi,
}

impl Forecast {
    pub fn new(known: usize) -> Self {
        Self { known, ..Self::default() }
    }

    pub fn add(&mut self, sequence: &Sequence, params: &Params, tables: &mut Tables) {
        let (known, mut path) =
            (std::mem::replace(&mut self.known, sequence.chain.states), Vec::new());
        if known > 0 {
            tables.invalidate();
            vectorised!(simd => {
                let mut potentials = Potentials::new(simd, params, sequence, 1.0, tables);
                (0..sequence.len()).for_each(|token| potentials.nodes[token][known..].fill(f32::NEG_INFINITY));
                self.viterbi.best(simd, &mut potentials, &mut path);
            });
        }
        self.labels
            .push(path.iter().map(|&state| sequence.chain.labels[usize::from(state)]).collect());
    }
}
