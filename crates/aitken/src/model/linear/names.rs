//! Maps the features of parsed examples to their rows of weights, and scales their values.

use bytemuck::{Pod, Zeroable};

use super::scaling::SparseScaling;
use crate::model::features::Vocabulary;
use crate::model::kernels::prefetch;
use crate::model::key::Key;
use crate::model::params::{Feature, NO_ROW, Pages, RowId};
use crate::model::records::rows::{DIRECT, Rows};
use crate::model::state_stream::StateStream;

/// How many features ahead to prefetch.
const AHEAD: usize = 128;

/// The intercept's name. It is not valid UTF-8, so no feature can have it.
pub(crate) const INTERCEPT_NAME: &[u8] = b"\xff";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    /// The complement of the row, so that a zeroed entry holds [`NO_ROW`].
    not_row: u32,
    /// The row's scaling factor, as last computed.
    factor: f32,
}

/// Every feature has a name in the vocabulary. One whose name is a small number is found in an
/// array too, with its factor beside it, so that it needs no hash and waits on memory once.
pub(crate) struct Names {
    pub vocabulary: Vocabulary,
    /// The last entry stays empty, and stands for all other features.
    by_number: Pages<Entry>,
    /// One more than the largest number in use.
    end: usize,
}

/// Each row whose name is a small number, with that number.
fn numbered(vocabulary: &Vocabulary) -> impl Iterator<Item = (RowId, usize)> {
    (0..vocabulary.len() as RowId).filter_map(|row| {
        let number: u32 = str::from_utf8(vocabulary.name(row)).ok()?.parse().ok()?;
        (number < DIRECT).then_some((row, number as usize))
    })
}

impl Names {
    pub fn new(vocabulary: Vocabulary, scaling: &SparseScaling) -> Self {
        let mut names = Self { vocabulary, by_number: Pages::zeroed(DIRECT as usize + 1), end: 0 };
        for (row, number) in numbered(&names.vocabulary) {
            (names.by_number[number].not_row, names.end) = (!row, names.end.max(number + 1));
        }
        names.refresh(scaling);
        names
    }

    pub fn with_intercept(scaling: &SparseScaling) -> Self {
        let mut vocabulary = Vocabulary::default();
        vocabulary
            .intern(Key::of(INTERCEPT_NAME).hash, |out| out.extend_from_slice(INTERCEPT_NAME));
        Self::new(vocabulary, scaling)
    }

    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        self.vocabulary.save_or_load(stream);
        stream.number(&mut self.end);
        self.end = self.end.min(DIRECT as usize);
        if stream.is_reading() {
            self.by_number = Pages::zeroed(DIRECT as usize + 1);
        }
        for (row, number) in numbered(&self.vocabulary) {
            let factor = stream.pass(self.by_number[number].factor);
            if stream.is_reading() {
                self.by_number[number] = Entry { not_row: !row, factor };
            }
        }
    }

    /// Updates the array after the vocabulary's rows have been renumbered.
    pub fn renumber(&mut self, numbers: &[RowId]) {
        for entry in self.by_number[..self.end].iter_mut().filter(|entry| entry.not_row != 0) {
            entry.not_row = !numbers[!entry.not_row as usize];
        }
    }

    /// The row of the feature whose name is this small number, or [`NO_ROW`].
    #[inline]
    pub fn row_of_index(&self, index: u32) -> RowId {
        !self.by_number[index.min(DIRECT) as usize].not_row
    }

    /// The memory of the array, in whole huge pages.
    pub fn array_bytes(&self) -> usize {
        match self.end * size_of::<Entry>() {
            0 => 0,
            bytes => bytes.next_multiple_of(2 << 20) + (2 << 20),
        }
    }

    /// Recomputes every scaling factor.
    pub fn refresh(&mut self, scaling: &SparseScaling) {
        let factor = scaling.factors();
        for entries in self.by_number[..self.end].chunks_mut(AHEAD) {
            scaling.prefetch(entries.iter().map(|entry| !entry.not_row));
            let known = entries.iter_mut().filter(|entry| entry.not_row != 0);
            known.for_each(|entry| entry.factor = factor(!entry.not_row));
        }
    }

    /// Overwrites `out` with an example's features, as rows and scaled values. Unknown ones get
    /// [`NO_ROW`]. `named` is what the vocabulary found for the hashes of `rows`.
    #[inline(always)]
    pub fn find(
        &self,
        rows: &Rows,
        index: usize,
        named: &[RowId],
        scaling: &SparseScaling,
        out: &mut Vec<Feature>,
    ) {
        if !self.find_numbered(rows, index, out) {
            let factor = scaling.factors();
            for (found, parsed) in unknown(out, rows.row(index).sparse) {
                found.row = parsed.row.checked_sub(DIRECT).map_or(NO_ROW, |at| named[at as usize]);
                found.value = parsed.value * factor(found.row);
            }
        }
    }

    /// Like [`Self::find`], but adds a row for each new feature.
    #[inline(always)]
    pub fn intern(
        &mut self,
        rows: &Rows,
        index: usize,
        named: &[RowId],
        scaling: &SparseScaling,
        out: &mut Vec<Feature>,
    ) {
        if self.find_numbered(rows, index, out) {
            return;
        }
        let factor = scaling.factors();
        for (found, parsed) in unknown(out, rows.row(index).sparse) {
            let known = parsed.row.checked_sub(DIRECT).map_or(NO_ROW, |at| named[at as usize]);
            found.row = match known {
                NO_ROW => self.add(rows, parsed.row, factor(NO_ROW)),
                known => known,
            };
            found.value =
                parsed.value * factor(if parsed.row < DIRECT { NO_ROW } else { found.row });
        }
    }

    /// The row of one parsed feature, which is added if it is new, in a model that does not scale.
    #[inline(always)]
    pub fn intern_unscaled(&mut self, rows: &Rows, parsed: u32, named: &[RowId]) -> RowId {
        let known = match parsed.checked_sub(DIRECT) {
            Some(at) => named[at as usize],
            None => self.row_of_index(parsed),
        };
        if known == NO_ROW { self.add(rows, parsed, 1.0) } else { known }
    }

    /// The row of a parsed feature that had none when its batch was looked up.
    #[inline(never)]
    fn add(&mut self, rows: &Rows, parsed: u32, factor: f32) -> RowId {
        if let Some(at) = parsed.checked_sub(DIRECT).map(|at| at as usize) {
            return self
                .vocabulary
                .intern(rows.hashes[at], |out| out.extend_from_slice(rows.name(at)));
        }
        let mut digits = itoa::Buffer::new();
        let row =
            self.vocabulary.append(|out| out.extend_from_slice(digits.format(parsed).as_bytes()));
        self.by_number[parsed as usize] = Entry { not_row: !row, factor };
        self.end = self.end.max(parsed as usize + 1);
        row
    }

    /// Looks up features in the array, with no branch, and returns whether all were found.
    #[inline(always)]
    fn find_numbered(&self, rows: &Rows, index: usize, out: &mut Vec<Feature>) -> bool {
        let (by_number, range) = (&self.by_number[..=DIRECT as usize], rows.sparse_range(index));
        let entry = |feature: &Feature| &by_number[feature.row.min(DIRECT) as usize];
        // At the end of the chunk there is nothing ahead, and any features will do.
        let ahead = AHEAD.min(rows.features.len() - range.end);
        let (later, mut least) = (&rows.features[range.start + ahead..], u32::MAX);
        // Another core may have parsed the features.
        let unread = rows.features.get(range.start + 3 * AHEAD..range.end + 3 * AHEAD);
        unread.unwrap_or_default().iter().step_by(8).for_each(prefetch);
        out.resize(range.len(), Feature::zeroed());
        for ((out, feature), later) in out.iter_mut().zip(&rows.features[range]).zip(later) {
            prefetch(entry(later));
            let Entry { not_row, factor } = *entry(feature);
            (*out, least) =
                (Feature { row: !not_row, value: feature.value * factor }, least.min(not_row));
        }
        least != 0
    }

    /// Scales a row that has just been counted, and keeps the new factors.
    #[inline(never)]
    pub fn rescale(&mut self, parsed: &[Feature], scaling: &SparseScaling, found: &mut [Feature]) {
        let (by_number, factor) = (&mut self.by_number[..DIRECT as usize], scaling.factors());
        for (found, parsed) in found.iter_mut().zip(parsed) {
            let factor = factor(found.row);
            by_number
                .get_mut(parsed.row as usize)
                .into_iter()
                .for_each(|entry| entry.factor = factor);
            found.value *= factor;
        }
        if scaling.has_doubled() {
            self.refresh(scaling);
        }
    }
}

/// The features that have no row yet, each with the form in which it was parsed.
#[inline(always)]
fn unknown<'a>(
    found: &'a mut [Feature],
    parsed: &'a [Feature],
) -> impl Iterator<Item = (&'a mut Feature, &'a Feature)> {
    found.iter_mut().zip(parsed).filter(|pair| pair.0.row == NO_ROW)
}
