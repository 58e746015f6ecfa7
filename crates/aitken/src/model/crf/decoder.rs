//! Labels one sentence at a time, in the user's own labels.

use super::beam::{Beam, Candidates, Search};
use super::encoder::{FeatureEncoder, Names};
use super::lattice::Lattice;
use super::live_rows::SparseExcerpt;
use super::model::Crf;
use super::potentials::{Potentials, Tables};
use super::sequence::Sequence;
use super::spans::{SpanScorer, SpanTags, TextSpan};
use super::states::{FORBIDDEN, StateId};
use super::viterbi::Viterbi;
use crate::model::file::round_as_stored;
use crate::model::kernels::{Simd, vectorised};
use crate::model::live::{Excerpt, LiveWeights};
use crate::model::params::{Params, SparseRows};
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
    /// For sparse rows: their live copies, the beam, and the states of the given labels.
    sparse_excerpt: Option<Box<SparseExcerpt>>,
    beam: Beam,
    given: Vec<Candidates>,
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
            sparse_excerpt: None,
            beam: Beam::default(),
            given: Vec::new(),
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
        self.tables.invalidate();
        if let Some(rows) = live.sparse_rows() {
            let excerpt = self.sparse_excerpt.get_or_insert_with(|| SparseExcerpt::new().into());
            return excerpt.adopt(&mut self.sequence, (rows, live), floor);
        }
        self.sparse_excerpt = None;
        let copy = |row, out: &mut [f32]| {
            live.copy_row(0, row, out);
            round_as_stored(out, floor);
        };
        self.excerpt.clear(crf.chain.width());
        self.excerpt.adopt(&mut self.sequence.features, copy);
        self.excerpt.adopt(&mut self.sequence.edges, copy);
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
        let Self { sequence, tables, viterbi, lattice, path, spans, .. } = self;
        let (sparse, params): (Option<&SparseRows>, &Params) = match &self.sparse_excerpt {
            _ if !is_copied => (crf.sparse.as_ref(), &crf.params),
            Some(excerpt) => (Some(&excerpt.rows), &excerpt.table),
            None => (None, self.excerpt.table()),
        };
        let beam = match sparse {
            Some(rows) => {
                let states_of = |label: &Option<LabelId>| {
                    label
                        .iter()
                        .flat_map(|&label| crf.chain.states_of(label))
                        .copied()
                        .collect::<Candidates>()
                };
                self.given.clear();
                self.given.extend(given.iter().map(states_of));
                let search = Search::predicting(crf.inverse_temperature, &self.given);
                self.beam.search(simd, (rows, params), sequence, search);
                Some(&self.beam)
            }
            None => None,
        };
        let mut potentials = match beam {
            Some(beam) => beam.potentials(simd, tables),
            None => Potentials::new(simd, params, sequence, crf.inverse_temperature, tables),
        };
        for (token, &label) in given.iter().enumerate().filter(|_| beam.is_none()) {
            let others = potentials.nodes[token].iter_mut().zip(&crf.chain.labels);
            let others = others.filter(|pair| label.is_some_and(|label| *pair.1 != label));
            others.for_each(|(score, _)| *score = f32::NEG_INFINITY);
        }
        let label_at =
            |token, state| crf.chain.labels[beam.map_or(state, |beam| beam.state(token, state))];
        let label_of = |(token, &state): (usize, &StateId)| label_at(token, state.into());
        viterbi.best(simd, &mut potentials, path);
        out.labels.extend(path.iter().enumerate().map(label_of));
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
            let probability =
                spans.probability(simd, (lattice, &mut potentials), (tokens, label), label_at);
            out.span_probabilities.push(probability);
        }
        if wanted.marginals {
            for token in 0..sequence.len() {
                let (chain, out) = (&crf.chain, &mut out.marginals);
                match beam {
                    Some(beam) => {
                        chain.add_by_label(beam.by_state(token, &lattice.marginals[token]), out)
                    }
                    None => chain.add_by_label(lattice.by_state(token, chain.states), out),
                }
            }
        }
        if wanted.nbest > 0 {
            let constrained = crf.settings.span_states == Some(true);
            let max_loss = if constrained { -f64::from(FORBIDDEN) / 2.0 } else { f64::MAX };
            for path in viterbi.ranked(&mut potentials, path, wanted.nbest, max_loss) {
                let probability = (potentials.path_score(simd, &path) - log_z).exp().min(1.0);
                let labels: Vec<LabelId> = path.iter().enumerate().map(label_of).collect();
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
