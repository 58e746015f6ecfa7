//! Word vectors as a model stores them.
//!
//! The section `vectors` has, in order:
//!
//! - Three `u32`: the number of words, the dimensions d, and 1 if `##` marks a piece of WordPiece.
//! - An `f32` deviation for each dimension.
//! - For each word an `f32` scale, and d codes of 4 bits in whole bytes, low bits first. A value is
//!   (code − 8) × scale × deviation.
//! - The words in UTF-8, each ended by a line feed.

use std::fmt;
use std::sync::Arc;

use super::pieces::WordIndex;
use crate::model::error::{Result, counted, damaged};

pub(crate) const VECTORS_SECTION: &str = "vectors";

/// A model keeps this many principal components. On held-out texts, more gained little.
pub(crate) const MAX_STORED_DIMENSIONS: usize = 128;

/// A larger factor is clipped, or in a file taken for damage, so that no sum can overflow.
const MAX_SCALE: f32 = 1e3;

/// A value is stored in four bits, as a whole multiple of its word's scale and its dimension's
/// deviation. On held-out data, eight bits were no better, and twice the dimensions were.
const MAX_UNITS: f32 = 7.0;
const ZERO_CODE: f32 = 8.0;

/// The section starts with three counts.
const COUNTS_BYTES: usize = 3 * size_of::<u32>();
const FLOAT_BYTES: usize = size_of::<f32>();

/// Word vectors, reduced and quantised for a model to store. A clone shares their memory.
#[derive(Clone)]
pub struct Vectors(Arc<Table>);

struct Table {
    section: Vec<u8>,
    words: usize,
    deviations: Vec<f32>,
    /// Where the vectors start in the section, and the bytes of each.
    start: usize,
    stride: usize,
    index: WordIndex,
}

/// Appends the stored form of a vector, whose values have been divided by their deviations.
pub(crate) fn quantise(vector: &[f32], out: &mut Vec<u8>) {
    let largest = vector.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
    let scale = (largest / MAX_UNITS).max(f32::MIN_POSITIVE);
    let code = |value: &f32| ((value / scale).round() + ZERO_CODE) as u8;
    out.extend(scale.min(MAX_SCALE).to_le_bytes());
    out.extend(vector.chunks(2).map(|pair| code(&pair[0]) | pair.get(1).map_or(0, code) << 4));
}

/// The float at the start of some bytes.
fn float(bytes: &[u8]) -> f32 {
    f32::from_le_bytes(*bytes.first_chunk().expect("the section has been checked"))
}

impl Table {
    fn new(section: Vec<u8>) -> Option<Self> {
        let (counts, rest) = section.split_first_chunk::<COUNTS_BYTES>()?;
        let count = |at: usize| u32::from_le_bytes(counts.as_chunks().0[at]) as usize;
        let [words, dimensions, may_have_pieces] = [0, 1, 2].map(count);
        ((1..=MAX_STORED_DIMENSIONS).contains(&dimensions) && may_have_pieces <= 1).then_some(())?;
        let (deviations, rest) = rest.split_at_checked(FLOAT_BYTES * dimensions)?;
        let deviations = Vec::from_iter(deviations.chunks(FLOAT_BYTES).map(float));
        let (start, stride) = (section.len() - rest.len(), FLOAT_BYTES + dimensions.div_ceil(2));
        let (stored, lines) = rest.split_at_checked(words.checked_mul(stride)?)?;
        let lines = str::from_utf8(lines).ok()?.split_terminator('\n');
        let mut factors = stored.chunks(stride).map(float).chain(deviations.iter().copied());
        let is_sound = factors.all(|factor| (0.0..=MAX_SCALE).contains(&factor));
        (is_sound && lines.clone().count() == words).then_some(())?;
        let index = WordIndex::new(lines, may_have_pieces == 1);
        Some(Self { section, words, deviations, start, stride, index })
    }

    /// Adds a share of an entry's vector to `sum`.
    fn add_entry(&self, entry: usize, share: f32, sum: &mut [f32]) {
        let stored = &self.section[self.start + entry * self.stride..][..self.stride];
        let (factor, mut codes) = (share * float(stored), [[0; 2]; MAX_STORED_DIMENSIONS / 2]);
        for (pair, byte) in codes.iter_mut().zip(&stored[FLOAT_BYTES..]) {
            *pair = [byte & 0xf, byte >> 4];
        }
        for ((sum, deviation), &code) in
            sum.iter_mut().zip(&self.deviations).zip(codes.as_flattened())
        {
            *sum += factor * deviation * (f32::from(code) - ZERO_CODE);
        }
    }
}

impl Vectors {
    /// `stored` holds what [`quantise`] has written for each of the `words`, which are on lines.
    /// `may_have_pieces` says that a word which starts with `##` is a piece of WordPiece.
    pub(crate) fn new(
        stored: &[u8],
        words: &str,
        deviations: &[f32],
        may_have_pieces: bool,
    ) -> Result<Self> {
        let counts =
            [words.split_terminator('\n').count(), deviations.len(), may_have_pieces.into()];
        let counts = counts.map(|count| (count as u32).to_le_bytes());
        let deviations = Vec::from_iter(deviations.iter().flat_map(|own| own.to_le_bytes()));
        Self::open([counts.as_flattened(), &deviations, stored, words.as_bytes()].concat())
    }

    fn open(section: Vec<u8>) -> Result<Self> {
        let table = Table::new(section).ok_or_else(|| damaged("its vectors are malformed"))?;
        Ok(Self(Arc::new(table)))
    }

    /// The vectors in a model file's section, which is empty if it has none.
    pub(crate) fn from_section(bytes: &[u8]) -> Result<Option<Self>> {
        (!bytes.is_empty()).then(|| Self::open(bytes.to_vec())).transpose()
    }

    pub(crate) fn section(&self) -> (&str, &[u8]) {
        (VECTORS_SECTION, &self.0.section)
    }

    /// The memory that they take at most in training, when a file is made of them.
    pub(crate) fn footprint(&self) -> usize {
        2 * self.0.section.len() + self.0.index.bytes()
    }

    pub(crate) fn dimensions(&self) -> usize {
        self.0.deviations.len()
    }

    /// Adds a word's vector, which is the mean of its pieces, to `sum`. Returns whether it has one.
    /// `pieces` is overwritten.
    pub(crate) fn add(&self, word: &str, sum: &mut [f32], pieces: &mut Vec<u32>) -> bool {
        self.0.index.split(word, pieces);
        let share = (pieces.len() as f32).recip();
        pieces.iter().for_each(|&piece| self.0.add_entry(piece as usize, share, sum));
        !pieces.is_empty()
    }
}

/// Scales a vector to this length, unless it is zero. Returns the factor.
pub(crate) fn set_length(vector: &mut [f32], length: f32) -> f32 {
    let squares: f32 = vector.iter().map(|value| value * value).sum();
    let factor = if squares.is_normal() { length / squares.sqrt() } else { 0.0 };
    vector.iter_mut().for_each(|value| *value *= factor);
    factor
}

impl PartialEq for Vectors {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.section == other.0.section
    }
}

impl fmt::Display for Vectors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (words, dimensions) = (self.0.words, counted(self.dimensions(), "dimension"));
        write!(f, "{} in {dimensions}", counted(words, "word vector"))
    }
}

impl fmt::Debug for Vectors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vectors({self})")
    }
}
