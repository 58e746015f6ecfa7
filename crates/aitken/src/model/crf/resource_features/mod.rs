//! The features that word vectors and lexicons add to those of a template.

mod lexicons;
mod prefix;
mod vectors;

use lexicons::LexiconFeatures;
pub(crate) use lexicons::match_name;
use prefix::RowOfName;
pub(crate) use vectors::FIRST_DIMENSION;
use vectors::VectorFeatures;

use super::sequence::Sequence;
use crate::model::params::{Feature, squared_length};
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

    /// Adds to the features of each token, and to their norm.
    pub fn add(&mut self, sentence: &Sentence, mut rows: impl RowOfName, out: &mut Sequence) {
        let Self { column, vectors, lexicons, plain } = self;
        let words = || (0..sentence.len()).map(|token| sentence.cell(token, *column));
        vectors.iter_mut().for_each(VectorFeatures::forget_rows);
        lexicons.iter_mut().for_each(|own| own.prepare(words()));
        std::mem::swap(plain, &mut out.features);
        out.features.clear();
        let mut start = 0;
        for (token, word) in words().enumerate() {
            let end = out.starts[token + 1];
            out.features.extend_from_slice(&plain[std::mem::replace(&mut start, end)..end]);
            vectors.iter_mut().for_each(|own| own.add(word, &mut rows, &mut out.features));
            lexicons.iter().for_each(|own| own.add(token, &mut rows, &mut out.features));
            out.starts[token + 1] = out.features.len();
        }
        out.input_norm = squared_length(&out.features).into();
    }
}
