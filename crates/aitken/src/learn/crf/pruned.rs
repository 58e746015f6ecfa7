//! The loss and gradient of a large tag set: those of the small CRF that the beam leaves.
//!
//! The gold path is always among the candidates. With unknown labels, a first beam follows the given
//! labels, and the second must keep its candidates.
//!
//! When a tag set becomes large in the middle of a run, training goes on from the averaged weights,
//! with step sizes estimated as for a resumed model.

use super::partial::best_chain_score;
use super::sparse_error::SparseError;
use crate::model::crf::beam::{BEAM_WIDTH, Beam, Candidates, Search};
use crate::model::crf::lattice::Lattice;
use crate::model::crf::potentials::Tables;
use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::UNKNOWN;
use crate::model::kernels::{self, Matrix, Simd, vectorised};
use crate::model::params::{Gradient, Params, SparseRows};

/// A state is no rival if it is less likely than the best by e to this power, after the margin.
const RIVAL_GAP: f32 = 5.0;

/// One lattice of the small CRF.
#[derive(Default)]
struct Paths {
    tables: Tables,
    lattice: Lattice,
    pairs: Matrix,
}

#[derive(Default)]
pub(crate) struct Pruned {
    pub rows: SparseRows,
    pub beam: Beam,
    /// The states of the gold paths at each token.
    gold_states: Vec<Candidates>,
    all: Paths,
    gold: Paths,
    error: SparseError,
}

impl Pruned {
    pub fn new(rows: SparseRows) -> Self {
        Self { rows, ..Self::default() }
    }

    /// Fills the beam with the gold states, which come first, and with their rivals.
    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, sequence: &Sequence, table: &Params, margin: f32) {
        let Self { rows, beam, gold_states, .. } = self;
        let given = |token| match sequence.is_labelled(token) {
            true => sequence.gold_states(token).collect(),
            false => Candidates::default(),
        };
        gold_states.clear();
        gold_states.extend((0..sequence.len()).map(given));
        let gap = RIVAL_GAP + margin;
        if sequence.gold.contains(&UNKNOWN) {
            let search =
                Search { width: BEAM_WIDTH / 2, gap, ..Search::predicting(1.0, gold_states) };
            beam.search(simd, (rows, table), sequence, search);
            gold_states.clone_from(&beam.candidates);
        }
        let search = Search { is_exclusive: false, gap, ..Search::predicting(1.0, gold_states) };
        beam.search(simd, (rows, table), sequence, search);
        for token in (0..sequence.len()).filter(|&token| !sequence.is_labelled(token)) {
            gold_states[token] = beam.candidates[token];
        }
    }

    /// Adds the gradient to the sink, gives rows the columns that it needs, and returns the loss.
    /// Unless states are to `share` weights, their parts get none.
    #[inline(never)]
    pub fn add_gradient<S: Simd>(
        &mut self,
        simd: S,
        (sequence, table): (&Sequence, &Params),
        (margin, shares): (f32, bool),
        sink: &mut Gradient,
    ) -> f64 {
        vectorised!(@ simd, {
            self.search(simd, sequence, table, margin);
            let Self { rows, beam, gold_states, all, gold, error } = self;
            let mut potentials = beam.potentials(simd, &mut all.tables);
            for token in (0..sequence.len()).filter(|&token| sequence.is_labelled(token)) {
                let own = &mut potentials.nodes[token][..gold_states[token].states().len()];
                own.iter_mut().for_each(|score| *score -= margin);
            }
            let mut loss = all.lattice.solve(simd, &mut potentials);
            let mut partial = None;
            if sequence.gold.contains(&UNKNOWN) {
                let paths = partial.insert(beam.potentials(simd, &mut gold.tables));
                for (token, own) in gold_states.iter().enumerate() {
                    paths.nodes[token].copy_from_slice(&potentials.nodes[token]);
                    paths.nodes[token][own.states().len()..].fill(f32::NEG_INFINITY);
                }
                loss -= gold.lattice.solve(simd, paths);
                if gold.lattice.is_in_log_space() {
                    let states = |token: usize|
                        gold_states[token].states().iter().map(|&own| own.into());
                    loss += f64::from(best_chain_score(sequence, states));
                }
            } else {
                loss -= potentials.path_score(simd, &vec![0; sequence.len()]);
            }
            let parts = shares.then_some(&sequence.chain.parts);
            for token in 0..sequence.len() {
                let errors = &mut all.lattice.marginals[token];
                match partial {
                    Some(_) => {
                        kernels::blend(simd, errors, 1.0, &gold.lattice.marginals[token], -1.0);
                    }
                    None => errors[0] -= 1.0,
                }
                if sink.takes(simd, errors) {
                    error.set(beam.by_state(token, errors), parts, sink.tolerance());
                    error.add_to(simd, sink, rows, sequence.features(token), sequence.weight);
                }
                if token == 0 || sequence.edge_attributes == 0 {
                    continue;
                }
                all.lattice.pairs(simd, &mut potentials, token..token + 1, &mut all.pairs);
                match &mut partial {
                    Some(paths) => {
                        gold.lattice.pairs(simd, paths, token..token + 1, &mut gold.pairs);
                        let errors = all.pairs.values_mut();
                        kernels::blend(simd, errors, 1.0, gold.pairs.values(), -1.0);
                    }
                    None => all.pairs[0][0] -= 1.0,
                }
                for (errors, &from) in all.pairs.iter().zip(beam.candidates[token - 1].states()) {
                    if sink.takes(simd, errors) {
                        error.set(beam.by_state(token, errors), None, sink.tolerance());
                        let edges = sequence.edges(token, from.into());
                        error.add_to(simd, sink, rows, edges, sequence.weight);
                    }
                }
            }
            loss
        })
    }
}
