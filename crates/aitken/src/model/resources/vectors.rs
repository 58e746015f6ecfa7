//! Word vectors as a model stores them. `docs/model-format.md` gives the layout.

use std::fmt;
use std::sync::Arc;

use super::pieces::WordIndex;
use crate::model::error::{Result, counted, damaged};

pub(crate) const VECTORS_SECTION: &str = "vectors";

/// The limits of a stored table, which keep a damaged file from demanding much time or memory.
pub(crate) const MAX_STORED_DIMENSIONS: usize = 512;
const MAX_SCALE: f32 = 1e3;

/// A vector is stored as a scale, and a whole multiple of that for each dimension.
const SCALE_BYTES: usize = size_of::<f32>();

/// The section starts with three counts.
const COUNTS_BYTES: usize = 3 * size_of::<u32>();

/// Word vectors, reduced and quantised for a model to store. A clone shares their memory.
#[derive(Clone)]
pub struct Vectors(Arc<Table>);

struct Table {
    section: Vec<u8>,
    words: usize,
    dimensions: usize,
    index: WordIndex,
}

static LEVELS: std::sync::LazyLock<f32> = std::sync::LazyLock::new(|| super::knob("LEVELS", 127.0));

/// Appends a vector in its stored form.
pub(crate) fn quantise(vector: &[f32], out: &mut Vec<u8>) {
    let largest = vector.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
    let unit = (largest / *LEVELS).max(f32::MIN_POSITIVE);
    out.extend(unit.min(MAX_SCALE).to_le_bytes());
    out.extend(vector.iter().map(|value| (value / unit).round() as i8 as u8));
}

/// The values of a stored vector.
#[inline]
fn values(stored: &[u8]) -> impl Iterator<Item = f32> {
    let (scale, units) = stored.split_first_chunk().expect("a stored vector starts with its scale");
    let scale = f32::from_le_bytes(*scale);
    units.iter().map(move |&units| scale * f32::from(units as i8))
}

impl Table {
    fn new(section: Vec<u8>) -> Option<Self> {
        let (counts, rest) = section.split_first_chunk::<COUNTS_BYTES>()?;
        let count = |at: usize| u32::from_le_bytes(counts.as_chunks().0[at]) as usize;
        let [words, dimensions, may_have_pieces] = [0, 1, 2].map(count);
        ((1..=MAX_STORED_DIMENSIONS).contains(&dimensions) && may_have_pieces <= 1).then_some(())?;
        let stride = SCALE_BYTES + dimensions;
        let (stored, lines) = rest.split_at_checked(words.checked_mul(stride)?)?;
        let lines = str::from_utf8(lines).ok()?.split_terminator('\n');
        let mut scales = stored.chunks(stride).filter_map(<[u8]>::first_chunk);
        let is_sound = |bytes: &_| (0.0..=MAX_SCALE).contains(&f32::from_le_bytes(*bytes));
        (scales.all(is_sound) && lines.clone().count() == words).then_some(())?;
        let index = WordIndex::new(lines, may_have_pieces == 1);
        Some(Self { section, words, dimensions, index })
    }
}

impl Vectors {
    /// `stored` holds what [`quantise`] has written for each of the `words`, which are on lines.
    /// `may_have_pieces` says that a word which starts with `##` is a piece of WordPiece.
    pub(crate) fn new(
        stored: &[u8],
        words: &str,
        dimensions: usize,
        may_have_pieces: bool,
    ) -> Result<Self> {
        let counts = [words.split_terminator('\n').count(), dimensions, may_have_pieces.into()];
        let counts = counts.map(|count| (count as u32).to_le_bytes());
        Self::open([counts.as_flattened(), stored, words.as_bytes()].concat())
    }

    pub(crate) fn open(section: Vec<u8>) -> Result<Self> {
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
        self.0.dimensions
    }

    /// Adds a word's vector, which is the mean of its pieces, to `sum`. Returns whether it has one.
    /// `pieces` is overwritten.
    pub(crate) fn add(&self, word: &str, sum: &mut [f32], pieces: &mut Vec<u32>) -> bool {
        let Table { section, dimensions, index, .. } = &*self.0;
        index.split(word, pieces);
        let (share, stride) = ((pieces.len() as f32).recip(), SCALE_BYTES + dimensions);
        for &piece in &*pieces {
            let vector = values(&section[COUNTS_BYTES + piece as usize * stride..][..stride]);
            sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += share * value);
        }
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
        let (words, dimensions) = (self.0.words, counted(self.0.dimensions, "dimension"));
        write!(f, "{} in {dimensions}", counted(words, "word vector"))
    }
}

impl fmt::Debug for Vectors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vectors({self})")
    }
}
