//! The spans that a sequence of labels spells, their probabilities, and their places in a text.

use std::ops::Range;

use super::lattice::Lattice;
use super::model::Crf;
use super::potentials::Potentials;
use crate::model::kernels::{Matrix, Simd};
use crate::model::options::TagScheme;
use crate::model::records::layout::Corpus;
use crate::model::records::sentence::{Passage, Sentence};
use crate::model::records::texts::{OUTSIDE, WORD};

/// A span that a CRF has found in a text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TextSpan<'a> {
    /// Its place in the text's bytes, so that `&text[bytes]` is what it covers.
    pub bytes: Range<usize>,
    /// Its place in the text's code points, as the command and Python give it.
    pub characters: Range<usize>,
    /// Its type, such as `PER` for the tags `B-PER` and `I-PER`.
    pub label: &'a str,
    /// The probability that a span has exactly this start, end and type.
    pub probability: f32,
}

/// What a label says about the span of its token.
#[derive(Clone, Copy)]
struct Tag {
    /// The first label that has the same type.
    kind: u16,
    continues: bool,
    stays_open: bool,
}

/// The tag of each of a model's labels. A label that is in no span has none.
#[derive(Default)]
pub(crate) struct SpanTags {
    tags: Vec<Option<Tag>>,
    /// Where each label has its type.
    kinds: Vec<Range<usize>>,
}

impl SpanTags {
    /// Where the labels form no scheme, as parts of speech do not, each token is a span.
    pub fn new(labels: &[String], scheme: Option<TagScheme>) -> Self {
        let (mut all, mut firsts) = (Self::default(), hashbrown::HashMap::new());
        for (id, label) in (0..).zip(labels) {
            let parsed = match scheme {
                Some(scheme) => {
                    scheme.parse(label).map(|own| (own.kind, own.continues, own.stays_open))
                }
                None => (label != OUTSIDE).then_some((label.as_str(), false, false)),
            };
            all.tags.push(parsed.map(|(kind, continues, stays_open)| Tag {
                kind: *firsts.entry(kind).or_insert(id),
                continues,
                stays_open,
            }));
            let kind = parsed.map_or("", |parsed| parsed.0);
            all.kinds.push(label.find(kind).map_or(0..0, |start| start..start + kind.len()));
        }
        all
    }

    pub fn of(crf: &Crf) -> Self {
        Self::new(crf.labels(), crf.tag_scheme())
    }

    pub fn labels(&self) -> usize {
        self.tags.len()
    }

    #[inline]
    fn kind(&self, label: u16) -> Option<u16> {
        self.tags[usize::from(label)].map(|tag| tag.kind)
    }

    /// Whether two neighbouring tokens are in one span.
    #[inline]
    fn joins(&self, left: u16, right: u16) -> bool {
        let tags = self.tags[usize::from(left)].zip(self.tags[usize::from(right)]);
        tags.is_some_and(|(left, right)| {
            left.stays_open && right.continues && left.kind == right.kind
        })
    }

    /// The tokens of each span.
    #[inline]
    pub fn runs(&self, labels: &[u16]) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        labels.chunk_by(|&left, &right| self.joins(left, right)).filter_map(move |run| {
            end += run.len();
            self.kind(run[0]).map(|_| end - run.len()..end)
        })
    }

    /// The spans of a text whose tokens have these labels. Any probability that is absent is NaN.
    pub fn in_text<'a>(
        &self,
        names: &'a [String],
        (text, passage): (&str, &Passage),
        (labels, probabilities): (&[u16], &[f32]),
    ) -> impl Iterator<Item = TextSpan<'a>> {
        let (mut byte, mut character) = (0, 0);
        let mut count_to = move |end: usize| {
            character += text[std::mem::replace(&mut byte, end)..end].chars().count();
            character
        };
        self.runs(labels).enumerate().map(move |(index, tokens)| {
            let bytes = passage.bytes_of(&tokens);
            let label = usize::from(labels[tokens.start]);
            let kind = &names[label][self.kinds[label].clone()];
            TextSpan {
                characters: count_to(bytes.start)..count_to(bytes.end),
                bytes,
                // This is seqeval's name for the type of tags that have none.
                label: if kind.is_empty() { "_" } else { kind },
                probability: probabilities.get(index).copied().unwrap_or(f32::NAN),
            }
        })
    }
}

/// The memory that the probabilities of spans reuse.
#[derive(Default)]
pub(crate) struct SpanScorer {
    pub tags: SpanTags,
    /// The states that a token may have, each with the probability of the span up to it.
    masses: Vec<(usize, f32)>,
    next: Vec<(usize, f32)>,
    pairs: Matrix,
}

impl SpanScorer {
    /// The total probability of the paths that have a span of exactly these tokens and of the type of
    /// this label. The posterior is a Markov chain, whose steps are the marginals of the pairs.
    /// `label_at` gives the label of a token's state.
    #[inline(always)]
    pub fn probability<S: Simd>(
        &mut self,
        simd: S,
        (lattice, potentials): (&mut Lattice, &mut Potentials),
        (tokens, label): (Range<usize>, u16),
        label_at: impl Fn(usize, usize) -> u16,
    ) -> f32 {
        let Self { tags, masses, next, pairs } = self;
        let sequence = potentials.sequence;
        let (tags, label_at) = (&*tags, &label_at);
        let of_kind = |token: usize| {
            let states = 0..sequence.chain.states;
            states.filter(move |&state| tags.kind(label_at(token, state)) == tags.kind(label))
        };
        let joins =
            |token: usize, from, to| tags.joins(label_at(token - 1, from), label_at(token, to));
        masses.clear();
        masses.extend(
            of_kind(tokens.start).map(|state| (state, lattice.marginals[tokens.start][state])),
        );
        if tokens.start > 0 {
            // Paths on which the span has begun earlier do not count.
            let step = lattice.step(simd, potentials, tokens.start, pairs);
            for (to, mass) in masses.iter_mut() {
                let earlier =
                    of_kind(tokens.start - 1).filter(|&from| joins(tokens.start, from, *to));
                *mass -= earlier.map(|from| step.pair(from, *to)).sum::<f32>();
            }
        }
        let total = |masses: &[(usize, f32)]| masses.iter().map(|pair| pair.1).sum::<f32>();
        for token in tokens.start + 1..sequence.len().min(tokens.end + 1) {
            let step = lattice.step(simd, potentials, token, pairs);
            next.clear();
            next.extend(of_kind(token).map(|to| {
                let joined = masses.iter().filter(|&&(from, _)| joins(token, from, to));
                (to, joined.map(|&(from, mass)| mass * step.conditional(from, to)).sum::<f32>())
            }));
            if token == tokens.end {
                // Paths on which the span goes on do not count either.
                return (total(masses) - total(next)).clamp(0.0, 1.0);
            }
            std::mem::swap(masses, next);
        }
        total(masses).clamp(0.0, 1.0)
    }
}

/// Overwrites `given` with the labels that a text itself decides: for a segmenter, a word starts
/// after each blank.
pub(crate) fn given_by_blanks(crf: &Crf, sentence: &Sentence, given: &mut Vec<Option<u16>>) {
    given.clear();
    let Some((_, passage)) = sentence.passage() else { return };
    let gaps = || passage.tokens.windows(2).map(|pair| pair[0][1] < pair[1][0]);
    if crf.layout.text.corpus == Corpus::Segmented && gaps().any(|is_gap| is_gap) {
        let start = crf.states.label_id(&format!("B-{WORD}"));
        given.extend([start].into_iter().chain(gaps().map(|is_gap| start.filter(|_| is_gap))));
    }
}
