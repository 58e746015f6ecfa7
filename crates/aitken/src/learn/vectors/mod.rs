//! Prepares word vectors for a model: centres them, keeps their principal components, quantises them
//! and finds their clusters. The result depends only on the vectors and their order.

mod components;
mod k_means;

use hashbrown::HashSet;
use unicode_normalization::UnicodeNormalization;

use crate::model::error::{Error, Result};
use crate::model::key::Key;
use crate::model::resources::pieces::MAX_WORD_CHARACTERS;
use crate::model::resources::vectors::{Shape, quantise, set_length};
use crate::model::resources::{Vectors, knob};
use components::Components;

/// A model keeps the vectors of this many words.
pub(crate) const MAX_WORDS: usize = 100_000;

/// Finding the principal components takes time in the square of the dimensions.
pub(crate) const MAX_DIMENSIONS: usize = 2048;

/// Takes the vectors one by one, commonest first. It holds no more of them than its sample.
pub(crate) struct VectorsBuilder {
    shape: Shape,
    dimensions: usize,
    /// The words, each on a line, and their hashes.
    words: String,
    seen: HashSet<u64>,
    /// The vectors that have yet to be reduced.
    pending: Vec<f32>,
    /// Present once the sample is complete.
    components: Option<Components>,
    /// The stored form of the vectors so far, and of the clusters' centres.
    stored: Vec<u8>,
    centres: Vec<u8>,
}

impl VectorsBuilder {
    /// `may_have_pieces` says that a word which starts with `##` is a piece of WordPiece.
    pub fn new(dimensions: usize, may_have_pieces: bool) -> Result<Self> {
        if !(2..=MAX_DIMENSIONS).contains(&dimensions) {
            let cause = format!("a vector must have 2 to {MAX_DIMENSIONS} numbers, not {dimensions}");
            return Err(Error::data(cause)
                .remedy("give a word and its numbers on each line, with blanks between them"));
        }
        let (words, seen, pending, components, stored, centres) = Default::default();
        let shape = Shape { may_have_pieces, dimensions: 0, words: 0, clusterings: Vec::new() };
        Ok(Self { shape, dimensions, words, seen, pending, components, stored, centres })
    }

    pub fn is_full(&self) -> bool {
        self.shape.words == MAX_WORDS
    }

    /// Adds a word with its finite values. It is left out if it has come before, or could never match.
    pub fn add(&mut self, word: &str, vector: &[f32]) -> Result<()> {
        let word: String = if word.is_ascii() { word.into() } else { word.nfc().collect() };
        let can_match = (1..=MAX_WORD_CHARACTERS).contains(&word.chars().count());
        if !can_match || !self.seen.insert(Key::of(word.as_bytes()).hash) {
            return Ok(());
        }
        self.words.extend([&word, "\n"]);
        self.shape.words += 1;
        self.pending.extend_from_slice(vector);
        if self.pending.len() >= *SAMPLE * self.dimensions { self.reduce() } else { Ok(()) }
    }

    /// Reduces and stores the pending vectors. The first call takes them as the sample.
    fn reduce(&mut self) -> Result<()> {
        let is_sample = self.components.is_none();
        let components = match &mut self.components {
            Some(components) => components,
            none => {
                let found = Components::of(&self.pending, self.dimensions, knob("DIMS", 64.0) as usize);
                none.insert(found.ok_or_else(|| {
                    Error::data("the vectors are all the same").remedy("give two or more that differ")
                })?)
            }
        };
        let (mut reduced, dimensions) = (components.project(&self.pending), components.len());
        self.pending.clear();
        reduced.chunks(dimensions).for_each(|vector| quantise(vector, &mut self.stored));
        if is_sample {
            self.shape.dimensions = dimensions;
            reduced.chunks_mut(dimensions).for_each(|vector| _ = set_length(vector, 1.0));
            let counts = std::env::var("KS").unwrap_or("64,256,1024".into());
            for count in counts.split_terminator(',').map(|x| x.parse::<usize>().unwrap()) {
                let centres = k_means::centres(&reduced, dimensions, count);
                centres.chunks(dimensions).for_each(|centre| quantise(centre, &mut self.centres));
                self.shape.clusterings.push(count);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vectors> {
        if self.shape.words == 0 {
            return Err(no_vectors());
        }
        self.reduce()?;
        let Self { shape, stored, centres, words, .. } = self;
        Vectors::new([&shape.to_bytes()[..], &stored, &centres, words.as_bytes()].concat())
    }
}

pub(crate) fn no_vectors() -> Error {
    Error::data("there are no vectors").remedy("give a word and its numbers on each line")
}
static SAMPLE: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| knob("SAMPLE", 16384.0) as usize);
