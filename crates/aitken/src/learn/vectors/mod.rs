//! Prepares word vectors for a model: centres them, keeps their principal components, and quantises
//! those. The result depends only on the vectors and their order.

mod components;

use hashbrown::HashSet;
use unicode_normalization::UnicodeNormalization;

use crate::model::error::{Error, Result};
use crate::model::key::Key;
use crate::model::resources::Vectors;
use crate::model::resources::pieces::MAX_WORD_CHARACTERS;
use crate::model::resources::vectors::{MAX_STORED_DIMENSIONS, quantise};
use components::Components;

/// A model keeps the vectors of this many words.
pub(crate) const MAX_WORDS: usize = 100_000;

/// Finding the principal components takes time in the square of the dimensions.
pub(crate) const MAX_DIMENSIONS: usize = 2048;

/// The principal components are those of this many words at the start.
const SAMPLE_WORDS: usize = 16_384;

/// Takes the vectors one by one, commonest first. It holds no more of them than its sample.
pub(crate) struct VectorsBuilder {
    dimensions: usize,
    may_have_pieces: bool,
    /// The words, each on a line, and their hashes.
    words: String,
    seen: HashSet<u64>,
    /// The vectors that have yet to be reduced.
    pending: Vec<f32>,
    /// Present once the sample is complete.
    components: Option<Components>,
    /// The stored form of the vectors so far.
    stored: Vec<u8>,
}

impl VectorsBuilder {
    /// `may_have_pieces` says that a word which starts with `##` is a piece of WordPiece.
    pub fn new(dimensions: usize, may_have_pieces: bool) -> Result<Self> {
        if !(2..=MAX_DIMENSIONS).contains(&dimensions) {
            let cause =
                format!("a vector must have 2 to {MAX_DIMENSIONS} numbers, not {dimensions}");
            return Err(Error::data(cause)
                .remedy("give a word and its numbers on each line, with blanks between them"));
        }
        let (words, seen, pending, components, stored) = Default::default();
        Ok(Self { dimensions, may_have_pieces, words, seen, pending, components, stored })
    }

    pub fn is_full(&self) -> bool {
        self.seen.len() == MAX_WORDS
    }

    /// Adds a word with its finite values. It is left out if it has come before, or could never match.
    pub fn add(&mut self, word: &str, vector: &[f32]) -> Result<()> {
        let word: String = if word.is_ascii() { word.into() } else { word.nfc().collect() };
        let can_match = (1..=MAX_WORD_CHARACTERS).contains(&word.chars().count());
        if !can_match || !self.seen.insert(Key::of(word.as_bytes()).hash) {
            return Ok(());
        }
        self.words.extend([&word, "\n"]);
        self.pending.extend_from_slice(vector);
        if self.pending.len() >= SAMPLE_WORDS * self.dimensions {
            self.reduce()?;
        }
        Ok(())
    }

    /// Reduces and stores the pending vectors. The first call takes them as the sample. Returns the
    /// deviations of the components.
    fn reduce(&mut self) -> Result<Vec<f32>> {
        let components = match &mut self.components {
            Some(components) => components,
            none => {
                let found = Components::of(&self.pending, self.dimensions, MAX_STORED_DIMENSIONS);
                none.insert(found.ok_or_else(|| {
                    Error::data("the vectors are all the same")
                        .remedy("give two or more that differ")
                })?)
            }
        };
        let (reduced, dimensions) =
            (components.project(&self.pending), components.deviations.len());
        self.pending.clear();
        reduced.chunks(dimensions).for_each(|vector| quantise(vector, &mut self.stored));
        Ok(components.deviations.clone())
    }

    pub fn finish(mut self) -> Result<Vectors> {
        if self.seen.is_empty() {
            return Err(no_vectors());
        }
        let deviations = self.reduce()?;
        Vectors::new(&self.stored, &self.words, &deviations, self.may_have_pieces)
    }
}

pub(crate) fn no_vectors() -> Error {
    Error::data("there are no vectors").remedy("give a word and its numbers on each line")
}
