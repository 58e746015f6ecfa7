//! The features that word vectors and lexicons add to those of a template.

mod lexicons;
mod prefix;
mod vectors;

use lexicons::LexiconFeatures;
pub(crate) use lexicons::match_name;
use prefix::RowOfName;
use vectors::VectorFeatures;

use super::sequence::Sequence;
use crate::model::params::Feature;
use crate::model::records::sentence::Sentence;
use crate::model::resources::Resources;

pub(crate) struct ResourceFeatures {
    /// The column of the words.
    column: usize,
    vectors: Option<VectorFeatures>,
    lexicons: Option<LexiconFeatures>,
    /// The template's features of the present sentence.
    plain: Vec<Feature>,
}

impl ResourceFeatures {
    pub fn new(Resources { vectors, lexicons }: &Resources, column: usize) -> Self {
        Self {
            column,
            vectors: vectors.clone().map(VectorFeatures::new),
            lexicons: (!lexicons.is_empty()).then(|| LexiconFeatures::new(lexicons)),
            plain: Vec::new(),
        }
    }

    pub fn limit_cache(&mut self, bytes: usize) {
        self.vectors.iter_mut().for_each(|own| own.cache_bytes = own.cache_bytes.min(bytes));
    }

    /// Adds to the features of each token, and to their norm.
    pub fn add(&mut self, sentence: &Sentence, mut rows: impl RowOfName, out: &mut Sequence) {
        let Self { column, vectors, lexicons, plain } = self;
        let words = || (0..sentence.len()).map(|token| sentence.cell(token, *column));
        vectors.iter_mut().for_each(|own| own.prepare(words()));
        lexicons.iter_mut().for_each(|own| own.prepare(words()));
        std::mem::swap(plain, &mut out.features);
        out.features.clear();
        let mut start = 0;
        for token in 0..sentence.len() {
            let end = out.starts[token + 1];
            out.features.extend_from_slice(&plain[std::mem::replace(&mut start, end)..end]);
            vectors.iter_mut().for_each(|own| own.add(token, &mut rows, &mut out.features));
            lexicons.iter().for_each(|own| own.add(token, &mut rows, &mut out.features));
            out.starts[token + 1] = out.features.len();
        }
        out.input_norm = crate::model::params::squared_length(&out.features).into();
    }
}
