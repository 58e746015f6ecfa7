//! Labels one sentence at a time, in the user's own labels.

use super::encoder::{FeatureEncoder, Names};
use super::lattice::Lattice;
use super::model::Crf;
use super::potentials::{Potentials, Tables};
use super::sequence::Sequence;
use super::spans::{SpanScorer, SpanTags, TextSpan};
use super::states::{FORBIDDEN, StateId};
use super::viterbi::Viterbi;
use crate::model::file::round_as_stored;
use crate::model::kernels::{Simd, vectorised};
use crate::model::live::{Excerpt, LiveWeights};
use crate::model::records::sentence::Sentence;

pub(crate) type LabelId = u16;

/// What to compute besides the best labels.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    /// Whether to give the probability of each label at each token.
    pub marginals: bool,
    /// How many of the likeliest sequences to list.
    pub nbest: usize,
    /// Whether to give the probability of each span, if the sentence has come from raw text.
    pub spans: bool,
}

/// The result of decoding a sentence. Labels are indices into the labels of the model.
#[derive(Default)]
pub struct Decoded {
    /// The likeliest sequence.
    pub labels: Vec<LabelId>,
    /// For each token, the probability of each label.
    pub marginals: Vec<f32>,
    /// The likeliest sequences, with their probabilities.
    pub nbest: Vec<(Vec<LabelId>, f64)>,
    /// The probability of each span that the likeliest sequence has.
    pub span_probabilities: Vec<f32>,
    /// With marginals or n-best: log Z over all paths that agree with the given labels.
    pub log_z: f64,
}

/// The memory that labelling reuses. It serves only the model that it was made for.
pub(crate) struct Decoder {
    encoder: FeatureEncoder,
    sequence: Sequence,
    tables: Tables,
    viterbi: Viterbi,
    lattice: Lattice,
    path: Vec<StateId>,
    excerpt: Excerpt,
    spans: SpanScorer,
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
            excerpt: Excerpt::default(),
            spans: SpanScorer::default(),
        }
    }

    /// `given` holds the known labels, and may be empty. All results are conditional on them.
    /// `live` replaces the model's own weights.
    pub fn decode(
        &mut self,
        (crf, live): (&Crf, Option<&dyn LiveWeights>),
        sentence: &Sentence,
        given: &[Option<LabelId>],
        wanted: Wanted,
        out: &mut Decoded,
    ) {
        out.labels.clear();
        out.marginals.clear();
        out.nbest.clear();
        out.span_probabilities.clear();
        let wanted = Wanted { spans: wanted.spans && sentence.passage().is_some(), ..wanted };
        if wanted.spans && self.spans.tags.labels() != crf.labels().len() {
            self.spans.tags = SpanTags::of(crf);
        }
        if sentence.len() == 0 {
            return;
        }
        if live.is_some() {
            self.encoder.forget_rows();
        }
        let mut names = Names::Frozen(&crf.vocabulary);
        self.encoder.encode(sentence, (&crf.chain, &crf.centres), &mut names, &mut self.sequence);
        if let Some(live) = live {
            self.copy_live_rows(crf, live);
        }
        vectorised!(simd => self.decode_sequence(simd, (crf, live.is_some()), given, wanted, out));
    }

    /// The spans of the text that was decoded last, for which spans were wanted.
    pub fn spans<'a>(&self, crf: &'a Crf, sentence: &Sentence, out: &Decoded) -> Vec<TextSpan<'a>> {
        let decoded = (&out.labels[..], &out.span_probabilities[..]);
        let in_text = |passage| self.spans.tags.in_text(crf.labels(), passage, decoded);
        sentence.passage().into_iter().flat_map(in_text).collect()
    }

    /// Copies the rows of the sequence's features, exactly as the model's file would have them.
    fn copy_live_rows(&mut self, crf: &Crf, live: &dyn LiveWeights) {
        let floor = live.floor(crf.prune_share());
        let copy = |row, out: &mut [f32]| {
            live.copy_row(0, row, out);
            round_as_stored(out, floor);
        };
        self.excerpt.clear(crf.chain.width());
        self.excerpt.adopt(&mut self.sequence.features, copy);
        self.excerpt.adopt(&mut self.sequence.edges, copy);
        self.tables.invalidate();
    }

    #[inline(always)]
    fn decode_sequence<S: Simd>(
        &mut self,
        simd: S,
        (crf, is_copied): (&Crf, bool),
        given: &[Option<LabelId>],
        wanted: Wanted,
        out: &mut Decoded,
    ) {
        let Self { sequence, tables, viterbi, lattice, path, excerpt, spans, .. } = self;
        let params = if is_copied { excerpt.table() } else { &crf.params };
        let label_of = |state: &StateId| crf.chain.labels[usize::from(*state)];
        let mut potentials =
            Potentials::new(simd, params, sequence, crf.inverse_temperature, tables);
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
        let runs = Vec::from_iter(
            wanted.spans.then(|| spans.tags.runs(&out.labels)).into_iter().flatten(),
        );
        if !wanted.marginals && wanted.nbest == 0 && runs.is_empty() {
            return;
        }
        let log_z = lattice.solve(simd, &mut potentials);
        out.log_z = log_z;
        for tokens in runs {
            let label = out.labels[tokens.start];
            let probability = spans.probability(simd, (lattice, &mut potentials), tokens, label);
            out.span_probabilities.push(probability);
        }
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
