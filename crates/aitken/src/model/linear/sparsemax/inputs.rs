//! Turns a row into scaled features, and scores it.
//!
//! The n-grams of each text are indicators, scaled to length 1. There is no idf, since training
//! gives a rare feature the larger steps.

use super::SparseWeights;
use super::file::rounded;
use crate::model::features::Vocabulary;
use crate::model::kernels::padded;
use crate::model::key::Key;
use crate::model::linear::example::INTERCEPT;
use crate::model::linear::model::Linear;
use crate::model::params::{Feature, NO_ROW, RowId};
use crate::model::records::ngrams::{Expansion, Ngrams, prepared_texts};
use crate::model::records::rows::{DIRECT, Rows};
use crate::model::resources::text_vector::{TextVector, dimension_name};

/// The intercept's value, which is about that of one n-gram of a short text.
pub(crate) const INTERCEPT_VALUE: f32 = 0.1;

/// Beside a text, the categories together have this length, and so have the numbers of a usual row.
/// On held-out text, less made too little of columns that tell of the label, and more gained nothing.
const LENGTH_BESIDE_TEXT: f32 = 0.5;

/// A standardised number is limited to this, so that one wild value cannot outweigh all else.
const MAX_DEVIATIONS: f32 = 5.0;

impl Linear {
    fn length_of_columns(&self) -> f32 {
        if self.schema.prepares_text { LENGTH_BESIDE_TEXT } else { 1.0 }
    }

    /// The factor on each standardised number.
    pub(crate) fn number_factor(&self) -> f32 {
        self.length_of_columns() / (self.schema.width() as f32).sqrt()
    }
}

/// Calls `see` with the name of a parsed feature.
pub(crate) fn with_name<T>(rows: &Rows, feature: &Feature, see: impl FnOnce(&[u8]) -> T) -> T {
    match feature.row.checked_sub(DIRECT) {
        Some(named) => see(rows.name(named as usize)),
        None => see(itoa::Buffer::new().format(feature.row).as_bytes()),
    }
}

/// Where a feature of a row comes from, with its index among the others of that kind.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Ngram(usize),
    /// A dimension of a text's vector.
    Vector(usize),
    Named(usize),
    Number(usize),
    Intercept,
}

#[derive(Clone, Copy)]
pub(super) struct Dimension {
    hash: u64,
    /// The number of the text, and of the dimension in its vector.
    pub text: usize,
    pub index: usize,
    /// The factor on the sum of the text's word vectors.
    pub factor: f32,
}

/// The length of a text's vector, chosen on held-out texts.
const VECTOR_LENGTH: f32 = 1.5;

/// The features of one row. Its memory is reused from one row to the next.
#[derive(Default)]
pub(crate) struct Inputs {
    /// The n-grams, the vectors, the other sparse features, the numbers and the intercept. An unknown
    /// feature has [`NO_ROW`], and still counts in the length.
    all: Vec<Feature>,
    /// The features that the model has.
    pub known: Vec<Feature>,
    pub(super) ngrams: Expansion,
    /// The dimensions of the texts' vectors.
    pub(super) dimensions: Vec<Dimension>,
    vector: TextVector,
    /// The hashes of the other sparse features.
    hashes: Vec<u64>,
    found: Vec<RowId>,
    numbers: Vec<f32>,
}

impl Inputs {
    /// Finds and scales the features of some prepared texts, of `named` hashes with their values, and
    /// of some numbers.
    pub fn fill(
        &mut self,
        model: &Linear,
        texts: &[u8],
        named: impl Iterator<Item = (u64, f32)>,
        numbers: &[f32],
    ) {
        let Self { all, known, ngrams, hashes, found, .. } = self;
        ngrams.expand(model.schema.ngrams.unwrap_or(Ngrams::WORDS), texts);
        model.names.vocabulary.find_all(&ngrams.hashes, found);
        all.clear();
        for count in ngrams.counts() {
            let (value, rows) = ((count as f32).sqrt().recip(), &found[all.len()..][..count]);
            all.extend(rows.iter().map(|&row| Feature { row, value }));
        }
        self.dimensions.clear();
        if let Some(vectors) = &model.schema.vectors {
            for (text, (prefix, words)) in prepared_texts(texts).enumerate() {
                let factor = self.vector.fill(vectors, words, VECTOR_LENGTH);
                let prefix = Key::of(prefix).hash;
                for (index, &value) in self.vector.values.iter().enumerate() {
                    let hash = Key::extended(prefix, dimension_name(index));
                    self.dimensions.push(Dimension { hash, text, index, factor });
                    all.push(Feature { row: model.names.vocabulary.find(hash), value });
                }
            }
        }
        hashes.clear();
        let (first, mut squares) = (all.len(), 0.0);
        for (hash, value) in named {
            hashes.push(hash);
            all.push(Feature { row: NO_ROW, value });
            squares += f64::from(value).powi(2);
        }
        if !hashes.is_empty() {
            model.names.vocabulary.find_all(hashes, found);
            let factor = f64::from(model.length_of_columns()) / squares.sqrt().max(1e-300);
            for (feature, &row) in all[first..].iter_mut().zip(&*found) {
                *feature = Feature { row, value: (f64::from(feature.value) * factor) as f32 };
            }
        }
        self.numbers.resize(numbers.len(), 0.0);
        model.scaling.dense.apply(numbers, &mut self.numbers);
        let factor = model.number_factor();
        all.extend((INTERCEPT + 1..).zip(&self.numbers).map(|(row, number)| Feature {
            row,
            value: factor * number.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS),
        }));
        let intercept = Feature { row: INTERCEPT, value: INTERCEPT_VALUE };
        all.extend(model.settings.intercept.then_some(intercept));
        // A branch on whether a feature is known would often be mispredicted.
        known.clone_from(all);
        let mut count = 0;
        for &feature in &*all {
            known[count] = feature;
            count += usize::from(feature.row != NO_ROW);
        }
        known.truncate(count);
    }

    /// Like [`Self::fill`], for a parsed row.
    pub(super) fn fill_parsed(&mut self, model: &Linear, rows: &Rows, index: usize) {
        let row = rows.row(index);
        let hash = |feature: &Feature| match feature.row {
            DIRECT.. => rows.hash(feature),
            _ => with_name(rows, feature, |name| Key::of(name).hash),
        };
        let named = row.sparse.iter().map(|feature| (hash(feature), feature.value));
        self.fill(model, rows.texts(index), named, row.dense);
    }

    fn source(&self, at: usize) -> Source {
        let vectors = self.ngrams.hashes.len();
        let named = vectors + self.dimensions.len();
        let numbers = named + self.hashes.len();
        match at {
            _ if at < vectors => Source::Ngram(at),
            _ if at < named => Source::Vector(at - vectors),
            _ if at < numbers => Source::Named(at - named),
            _ if at < numbers + self.numbers.len() => Source::Number(at - numbers),
            _ => Source::Intercept,
        }
    }

    pub(super) fn known_with_sources(&self) -> impl Iterator<Item = (Source, Feature)> {
        let known = self.all.iter().enumerate().filter(|own| own.1.row != NO_ROW);
        known.map(|(at, &feature)| (self.source(at), feature))
    }

    /// Adds unknown features to the vocabulary and to the known ones. `name` gives the name of each
    /// named one. An n-gram that is not a word is added only if `admits` its hash.
    pub fn intern<'a>(
        &mut self,
        vocabulary: &mut Vocabulary,
        texts: &[u8],
        name: impl Fn(usize) -> &'a [u8],
        admits: impl Fn(u64) -> bool,
    ) {
        let ngrams = &self.ngrams;
        for (at, feature) in self.all.iter().enumerate().filter(|own| own.1.row == NO_ROW) {
            let row = match self.source(at) {
                Source::Ngram(at) if admits(ngrams.hashes[at]) || ngrams.is_word(at, texts) => {
                    vocabulary.intern(ngrams.hashes[at], |out| ngrams.spell(at, texts, out))
                }
                Source::Vector(at) => {
                    let Dimension { hash, text, index, .. } = self.dimensions[at];
                    let prefix = prepared_texts(texts).nth(text).map_or(&[][..], |own| own.0);
                    vocabulary
                        .intern(hash, |out| out.extend(prefix.iter().chain(dimension_name(index))))
                }
                Source::Named(at) => {
                    vocabulary.intern(self.hashes[at], |out| out.extend_from_slice(name(at)))
                }
                Source::Ngram(_) | Source::Number(_) | Source::Intercept => continue,
            };
            self.known.push(Feature { row, ..*feature });
        }
    }

    /// Overwrites `scores` with that of each class for a parsed row, as the model's file would give them.
    pub fn score(
        &mut self,
        (model, weights): (&Linear, &SparseWeights),
        (rows, index): (&Rows, usize),
        scores: &mut Vec<f32>,
    ) {
        self.fill_parsed(model, rows, index);
        weights.rows.prefetch(&self.known);
        scores.clear();
        scores.resize(padded(model.labels().len()), 0.0);
        if weights.is_rounded {
            weights.rows.add_scores(&self.known, scores);
        } else {
            for feature in &self.known {
                for own in weights.rows.weights(feature.row) {
                    scores[own.label as usize] += feature.value * rounded(own.weight);
                }
            }
        }
        scores.truncate(model.labels().len());
    }
}
