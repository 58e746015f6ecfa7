//! Labels one sentence at a time, in the user's own labels.

use super::encoder::{Encoder, Names};
use super::lattice::Lattice;
use super::model::Crf;
use super::potentials::{Potentials, Tables};
use super::sequence::Sequence;
use super::states::{FORBIDDEN, StateId};
use super::viterbi::Viterbi;
use crate::data::Sentence;
use crate::kernels::{Simd, vectorised};

pub(super) type LabelId = u16;

/// What to work out besides the best labels.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    /// Whether to give the probability of each label at each token.
    pub marginals: bool,
    /// How many of the likeliest sequences to list.
    pub nbest: usize,
}

/// Labels are places in [`Crf::labels`].
#[derive(Default)]
pub struct Decoded {
    /// The likeliest sequence.
    pub labels: Vec<LabelId>,
    /// For each token, the probability of each label.
    pub marginals: Vec<f32>,
    /// The likeliest sequences, with their probabilities.
    pub nbest: Vec<(Vec<LabelId>, f64)>,
    /// With either of those, the logarithm of the sum over all paths that suit the given labels.
    pub log_z: f64,
}

/// It serves only the model that it was made for.
pub(super) struct Decoder {
    encoder: Encoder,
    sequence: Sequence,
    tables: Tables,
    viterbi: Viterbi,
    lattice: Lattice,
    path: Vec<StateId>,
}

impl Decoder {
    pub fn new(crf: &Crf) -> Self {
        Self {
            encoder: crf.encoder(),
            sequence: Sequence::default(),
            tables: Tables::default(),
            viterbi: Viterbi::default(),
            lattice: Lattice::default(),
            path: Vec::new(),
        }
    }

    /// `given` holds the known labels, and may be empty. All results are conditional on them.
    pub fn decode(
        &mut self,
        crf: &Crf,
        sentence: &Sentence,
        given: &[Option<LabelId>],
        wanted: Wanted,
        out: &mut Decoded,
    ) {
        out.labels.clear();
        out.marginals.clear();
        out.nbest.clear();
        if sentence.len() > 0 {
            let mut names = Names::Frozen(&crf.vocabulary);
            self.encoder.encode(sentence, &crf.chain, &mut names, &mut self.sequence);
            vectorised!(simd => self.decode_sequence(simd, crf, given, wanted, out));
        }
    }

    #[inline(always)]
    fn decode_sequence<S: Simd>(
        &mut self,
        simd: S,
        crf: &Crf,
        given: &[Option<LabelId>],
        wanted: Wanted,
        out: &mut Decoded,
    ) {
        let Self { sequence, tables, viterbi, lattice, path, .. } = self;
        let label_of = |state: &StateId| crf.chain.labels[usize::from(*state)];
        let mut potentials = Potentials::new(simd, &crf.params, sequence, crf.sharpness, tables);
        for (token, label) in
            given.iter().enumerate().filter_map(|(token, label)| Some((token, (*label)?)))
        {
            let others = potentials.nodes[token]
                .iter_mut()
                .zip(&crf.chain.labels)
                .filter(|pair| *pair.1 != label);
            others.for_each(|(score, _)| *score = f32::NEG_INFINITY);
        }
        viterbi.best(simd, &mut potentials, path);
        out.labels.extend(path.iter().map(label_of));
        if !wanted.marginals && wanted.nbest == 0 {
            return;
        }
        let log_z = lattice.solve(simd, &mut potentials);
        out.log_z = log_z;
        if wanted.marginals {
            lattice
                .marginals
                .iter()
                .for_each(|states| crf.chain.add_by_label(states, &mut out.marginals));
        }
        if wanted.nbest > 0 {
            let constrained = crf.settings.span_states == Some(true);
            let max_loss = if constrained { -f64::from(FORBIDDEN) / 2.0 } else { f64::MAX };
            for path in viterbi.ranked(&mut potentials, path, wanted.nbest, max_loss) {
                let probability = (potentials.path_score(simd, &path) - log_z).exp().min(1.0);
                let labels: Vec<LabelId> = path.iter().map(label_of).collect();
                // Given labels that break the scheme can leave several paths for the same labels.
                match out
                    .nbest
                    .iter_mut()
                    .filter(|_| !given.is_empty())
                    .find(|entry| entry.0 == labels)
                {
                    Some(entry) => entry.1 += probability,
                    None => out.nbest.push((labels, probability)),
                }
            }
        }
    }
}
