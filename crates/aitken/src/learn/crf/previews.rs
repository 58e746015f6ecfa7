//! The labels predicted for each sentence before the model learns from it.

use super::pruned::Pruned;
use crate::model::crf::beam::Search;
use crate::model::crf::decoder::LabelId;
use crate::model::crf::potentials::{Potentials, Tables};
use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::StateId;
use crate::model::crf::viterbi::Viterbi;
use crate::model::kernels::vectorised;
use crate::model::params::Params;

#[derive(Default)]
pub(crate) struct LabelPreviews {
    /// The number of states learned so far. Predicting a newer one would leak the answer.
    known: usize,
    /// The predicted labels of each sentence; empty while no state is known.
    pub labels: Vec<Vec<LabelId>>,
    viterbi: Viterbi,
}

impl LabelPreviews {
    pub fn new(known: usize) -> Self {
        Self { known, ..Self::default() }
    }

    pub fn add(
        &mut self,
        sequence: &Sequence,
        (pruned, params): (Option<&mut Pruned>, &Params),
        tables: &mut Tables,
    ) {
        let (known, mut path) = (self.known, Vec::new());
        if sequence.weight > 0.0 {
            self.known = sequence.chain.states;
        }
        tables.invalidate();
        match pruned {
            _ if known == 0 => {}
            Some(Pruned { rows, beam, .. }) => {
                vectorised!(simd => {
                    let search = Search { known, ..Search::predicting(1.0, &[]) };
                    beam.search(simd, (rows, params), sequence, search);
                    self.viterbi.best(simd, &mut beam.potentials(simd, tables), &mut path);
                });
                for (token, place) in path.iter_mut().enumerate() {
                    *place = beam.state(token, usize::from(*place)) as StateId;
                }
            }
            None => vectorised!(simd => {
                let mut potentials = Potentials::new(simd, params, sequence, 1.0, tables);
                (0..sequence.len()).for_each(|token| potentials.nodes[token][known..].fill(f32::NEG_INFINITY));
                self.viterbi.best(simd, &mut potentials, &mut path);
            }),
        }
        self.labels
            .push(path.iter().map(|&state| sequence.chain.labels[usize::from(state)]).collect());
    }
}
