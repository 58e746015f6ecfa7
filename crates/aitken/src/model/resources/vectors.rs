//! Word vectors as a model stores them. `docs/model-format.md` gives the layout.

use std::fmt;
use std::sync::Arc;

use super::clusters::Centres;
use super::pieces::WordIndex;
use crate::model::error::{Result, counted, damaged};

pub(crate) const VECTORS_SECTION: &str = "vectors";

/// The limits of a stored table, which keep a damaged file from demanding much time or memory.
pub(crate) const MAX_STORED_DIMENSIONS: usize = 512;
const MAX_CLUSTERINGS: usize = 8;
const MAX_CENTRES: usize = 4096;
const MAX_SCALE: f32 = 1e3;

/// A vector is stored as a scale, and a whole multiple of that for each dimension.
const SCALE_BYTES: usize = size_of::<f32>();

/// Word vectors, reduced and quantised for a model to store. A clone shares their memory.
#[derive(Clone)]
pub struct Vectors(Arc<Table>);

struct Table {
    section: Vec<u8>,
    /// Where the vectors of the words start in the section.
    start: usize,
    words: usize,
    dimensions: usize,
    index: WordIndex,
    clusterings: Vec<Centres>,
}

/// The counts at the start of the section.
pub(crate) struct Shape {
    pub may_have_pieces: bool,
    pub dimensions: usize,
    pub words: usize,
    /// The number of centres of each clustering.
    pub clusterings: Vec<usize>,
}

impl Shape {
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { may_have_pieces, dimensions, words, ref clusterings } = *self;
        let counts = [may_have_pieces.into(), dimensions, words, clusterings.len()];
        counts.iter().chain(clusterings).flat_map(|&count| (count as u32).to_le_bytes()).collect()
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let mut take = |most: usize| {
            let count = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize;
            (count <= most).then_some(count)
        };
        let (may_have_pieces, dimensions) = (take(1)? == 1, take(MAX_STORED_DIMENSIONS)?);
        let (words, clusterings) = (take(usize::MAX)?, take(MAX_CLUSTERINGS)?);
        let clusterings = (0..clusterings).map(|_| take(MAX_CENTRES)).collect::<Option<_>>()?;
        Some(Self { may_have_pieces, dimensions, words, clusterings })
            .filter(|shape| shape.dimensions > 0 && !shape.clusterings.contains(&0))
    }
}

/// Appends a vector in its stored form.
pub(crate) fn quantise(vector: &[f32], out: &mut Vec<u8>) {
    let largest = vector.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
    let unit = (largest / f32::from(i8::MAX)).max(f32::MIN_POSITIVE);
    out.extend(unit.min(MAX_SCALE).to_le_bytes());
    out.extend(vector.iter().map(|value| (value / unit).round() as i8 as u8));
}

/// The values of a stored vector.
#[inline]
pub(crate) fn values(stored: &[u8]) -> impl Iterator<Item = f32> {
    let (scale, units) = stored.split_first_chunk().expect("a stored vector starts with its scale");
    let scale = f32::from_le_bytes(*scale);
    units.iter().map(move |&units| scale * f32::from(units as i8))
}

impl Table {
    fn new(section: Vec<u8>) -> Option<Self> {
        let mut rest = &section[..];
        let Shape { may_have_pieces, dimensions, words, clusterings } = Shape::read(&mut rest)?;
        let (start, stride) = (section.len() - rest.len(), SCALE_BYTES + dimensions);
        let mut take = |count: usize| {
            let vectors = rest.split_off(..count.checked_mul(stride)?)?.chunks(stride);
            let mut scales = vectors.clone().filter_map(<[u8]>::first_chunk);
            let is_sound = |bytes: &_| (0.0..=MAX_SCALE).contains(&f32::from_le_bytes(*bytes));
            scales.all(is_sound).then_some(vectors)
        };
        take(words).map(drop)?;
        let centres = |count| {
            Some(Centres::new(&Vec::from_iter(take(count)?.flat_map(values)), dimensions))
        };
        let clusterings = clusterings.into_iter().map(centres).collect::<Option<_>>()?;
        let lines = str::from_utf8(rest).ok()?.split_terminator('\n');
        (lines.clone().count() == words).then_some(())?;
        let index = WordIndex::new(lines, may_have_pieces);
        Some(Self { section, start, words, dimensions, index, clusterings })
    }
}

impl Vectors {
    pub(crate) fn new(section: Vec<u8>) -> Result<Self> {
        let table = Table::new(section).ok_or_else(|| damaged("its vectors are malformed"))?;
        Ok(Self(Arc::new(table)))
    }

    /// The vectors in a model file's section, which is empty if it has none.
    pub(crate) fn from_section(bytes: &[u8]) -> Result<Option<Self>> {
        (!bytes.is_empty()).then(|| Self::new(bytes.to_vec())).transpose()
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

    /// The clusterings, from coarse to fine.
    pub(crate) fn clusterings(&self) -> &[Centres] {
        &self.0.clusterings
    }

    /// Adds a word's vector, which is the mean of its pieces, to `sum`. Returns whether it has one.
    /// `pieces` is overwritten.
    pub(crate) fn add(&self, word: &str, sum: &mut [f32], pieces: &mut Vec<u32>) -> bool {
        let Table { section, start, dimensions, index, .. } = &*self.0;
        index.split(word, pieces);
        let (share, stride) = ((pieces.len() as f32).recip(), SCALE_BYTES + dimensions);
        for &piece in &*pieces {
            let vector = values(&section[start + piece as usize * stride..][..stride]);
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
