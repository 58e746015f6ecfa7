//! The rows of a chunk, as a parser writes them and a model reads them.

use std::ops::Range;

use hashbrown::HashMap;

use super::crosses::CrossScratch;
use super::ngrams::words;
use super::ngrams::{Expansion, Ngrams};
use super::places::Places;
use super::total_rows::{LargeRow, TotalsJudge};
use crate::model::error::Error;
use crate::model::key::Key;
use crate::model::params::Feature;
use crate::model::resources::Vectors;
use crate::model::resources::text_vector::{TextVector, dimension_name};

/// A feature numbered below this keeps its number. Any other is the chunk's name `row − DIRECT`.
pub(crate) const DIRECT: u32 = 1 << 22;

/// Text, with its hash.
#[derive(Clone, Copy)]
pub(crate) struct NamePart<'a>(pub &'a [u8], pub Key);

impl<'a> NamePart<'a> {
    #[inline]
    pub fn of(text: &'a [u8]) -> Self {
        Self(text, Key::of(text))
    }
}

/// The hash of parts written one after another.
#[inline]
pub(crate) fn joined_hash(parts: &[NamePart]) -> u64 {
    parts.iter().fold(0, |hash, part| part.1.after(hash))
}

/// Where one row lies in the lists of [`Rows`].
#[derive(Default)]
pub(crate) struct RowSpan {
    /// Where its record starts in the chunk's text, or its number in the chunk of an array.
    pub at: usize,
    pub label: Range<usize>,
    pub tag: Range<usize>,
    pub weight: f32,
    pub features: Range<usize>,
    pub texts: Range<usize>,
    /// The error of a malformed row, whose other fields are then meaningless.
    pub error: Option<Error>,
}

/// A wild value that the screen has dealt with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Finding {
    /// The dense feature with this index held this sentinel.
    Sentinel(usize, f64),
    /// A row was left out because its label is this sentinel.
    Label(f64),
    /// A row was left out because it holds totals.
    Totals,
}

pub(crate) struct Row<'a> {
    /// The label; empty if the data has none.
    pub label: &'a str,
    pub tag: &'a str,
    pub weight: f32,
    /// The sparse features, with no duplicates and no zero values.
    pub sparse: &'a [Feature],
    /// The dense values, minus the schema's origins. A missing value is NaN.
    pub dense: &'a [f32],
}

#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) heads: Vec<RowSpan>,
    /// The row being written.
    pub(crate) head: RowSpan,
    /// That row's label as a number, or NaN.
    pub(crate) label_number: f64,
    /// What the screen has found, each with the [`RowSpan::at`] of its record.
    pub findings: Vec<(usize, Finding)>,
    /// The rows that may yet turn out to be totals, or show that others are not.
    pub(crate) large: Vec<LargeRow>,
    /// The number of records that the screen has left out.
    pub left_out: u64,
    /// The sparse features of all rows.
    pub features: Vec<Feature>,
    pub(crate) dense: Vec<f32>,
    width: usize,
    /// The labels and tags.
    words: String,
    /// The hash and the text of each name. Several rows may share one.
    pub hashes: Vec<u64>,
    names: Vec<u8>,
    name_ends: Vec<usize>,
    /// The prepared texts of all rows, and the memory to find their n-grams in.
    pub(crate) texts: Vec<u8>,
    expansion: Expansion,
    /// For formats in which a name may repeat: each name's index in `features`, for this row.
    places: Places,
    has_repeats: bool,
    /// The number of each name that the rows share, by its hash.
    shared: HashMap<u64, u32>,
    /// By the index of a crossed column, the names that its cell has given the row being written.
    column_names: Vec<Range<usize>>,
    pub(super) cross_scratch: CrossScratch,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        let head = &self.heads[index];
        Row {
            label: &self.words[head.label.clone()],
            tag: &self.words[head.tag.clone()],
            weight: head.weight,
            sparse: &self.features[head.features.clone()],
            dense: &self.dense[index * self.width..][..self.width],
        }
    }

    /// A row's prepared texts.
    pub fn texts(&self, index: usize) -> &[u8] {
        &self.texts[self.heads[index].texts.clone()]
    }

    /// Where a row lies in `features`.
    #[inline]
    pub fn sparse_range(&self, index: usize) -> Range<usize> {
        self.heads[index].features.clone()
    }

    /// The number of rows before the first malformed one.
    pub fn leading_good(&self) -> usize {
        self.heads.iter().take_while(|head| head.error.is_none()).count()
    }

    pub fn name(&self, named: usize) -> &[u8] {
        &self.names[if named == 0 { 0 } else { self.name_ends[named - 1] }..self.name_ends[named]]
    }

    /// A number that identifies a sparse feature in any batch of rows.
    pub(crate) fn hash(&self, feature: &Feature) -> u64 {
        feature.row.checked_sub(DIRECT).map_or(feature.row.into(), |at| self.hashes[at as usize])
    }

    /// Removes all rows, and sets the number of dense values in a row to `width`.
    pub(crate) fn clear(&mut self, width: usize) {
        self.heads.clear();
        self.features.clear();
        self.words.clear();
        self.texts.clear();
        self.hashes.clear();
        self.names.clear();
        self.name_ends.clear();
        self.shared.clear();
        self.findings.clear();
        self.large.clear();
        (self.width, self.left_out) = (width, 0);
    }

    /// Starts a row. Its dense values are left as they were.
    #[inline]
    pub(crate) fn begin(&mut self, at: usize) {
        let first = self.features.len();
        self.head = RowSpan { at, weight: 1.0, features: first..first, ..RowSpan::default() };
        self.head.texts.start = self.texts.len();
        self.dense.resize(self.dense.len().max((self.len() + 1) * self.width), 0.0);
        self.places.clear();
        self.column_names.clear();
    }

    #[inline]
    pub(crate) fn end(&mut self, error: Option<Error>) {
        let mut head = std::mem::take(&mut self.head);
        if error.is_some() {
            self.features.truncate(head.features.start);
        }
        if std::mem::take(&mut self.has_repeats) {
            // The values of a repeated feature may have summed to zero.
            let cancelled = self.features.extract_if(head.features.start.., |f| f.value == 0.0);
            cancelled.for_each(drop);
        }
        (head.features.end, head.error) = (self.features.len(), error);
        head.texts.end = self.texts.len();
        self.heads.push(head);
    }

    /// Drops the row being written.
    pub(crate) fn leave_out(&mut self, reason: Finding) {
        self.features.truncate(self.head.features.start);
        self.findings.push((self.head.at, reason));
        self.left_out += 1;
    }

    /// Drops the large rows that are totals. A judge must see its input's batches in order.
    pub(crate) fn leave_out_totals(&mut self, judge: &mut TotalsJudge) {
        self.large.retain(|&row| judge.is_total(row));
        while let Some(LargeRow { index, .. }) = self.large.pop() {
            let at = self.heads.remove(index).at;
            self.dense.drain(index * self.width..(index + 1) * self.width);
            self.findings.push((at, Finding::Totals));
            self.left_out += 1;
        }
    }

    /// The label of the row being written.
    pub(crate) fn row_label(&self) -> &str {
        &self.words[self.head.label.clone()]
    }

    /// The dense values of the row being written.
    #[inline]
    pub(crate) fn row_dense(&self) -> &[f32] {
        &self.dense[self.len() * self.width..][..self.width]
    }

    #[inline]
    pub(crate) fn dense_mut(&mut self) -> &mut [f32] {
        let start = self.len() * self.width;
        &mut self.dense[start..start + self.width]
    }

    #[inline]
    pub(crate) fn word(&mut self, text: &str) -> Range<usize> {
        self.words.push_str(text);
        self.words.len() - text.len()..self.words.len()
    }

    /// Adds a feature that the row does not have yet.
    #[inline]
    pub(crate) fn push_named(&mut self, parts: &[NamePart], value: f32) {
        let named = self.add_name(parts, joined_hash(parts));
        self.features.push(Feature { row: DIRECT + named, value });
    }

    /// Adds a name with this hash, and returns its number.
    #[inline(always)]
    pub(crate) fn add_name(&mut self, parts: &[NamePart], hash: u64) -> u32 {
        self.hashes.push(hash);
        parts.iter().for_each(|part| self.names.extend_from_slice(part.0));
        self.name_ends.push(self.names.len());
        self.hashes.len() as u32 - 1
    }

    /// Like [`Self::push_named`], for a feature of the value 1 whose name has this number already.
    #[inline(always)]
    pub(super) fn push_again(&mut self, named: u32) {
        self.features.push(Feature { row: DIRECT + named, value: 1.0 });
    }

    /// Like [`Self::push_named`], for a feature of the value 1 whose hash is known.
    #[inline(always)]
    pub(crate) fn push_hashed(&mut self, name: &[u8], hash: u64) {
        self.features.push(Feature { row: DIRECT + self.hashes.len() as u32, value: 1.0 });
        self.hashes.push(hash);
        self.names.extend_from_slice(name);
        self.name_ends.push(self.names.len());
    }

    /// Like [`Self::push_hashed`], but all rows share one copy of the name. `write` appends it.
    #[inline]
    pub(super) fn push_shared(&mut self, hash: u64, write: impl FnOnce(&mut Vec<u8>)) {
        let named = *self.shared.entry(hash).or_insert_with(|| {
            write(&mut self.names);
            self.name_ends.push(self.names.len());
            self.hashes.push(hash);
            self.hashes.len() as u32 - 1
        });
        self.push_again(named);
    }

    /// Notes that these names are those of a crossed column's cell.
    #[inline]
    pub(super) fn note_column(&mut self, column: usize, names: Range<usize>) {
        if self.column_names.len() <= column {
            self.column_names.resize(column + 1, 0..0);
        }
        self.column_names[column] = names;
    }

    #[inline]
    pub(super) fn names_of_column(&self, column: usize) -> Range<usize> {
        self.column_names.get(column).cloned().unwrap_or_default()
    }

    /// Adds the n-grams of a text as named features.
    pub(crate) fn push_ngrams(&mut self, ngrams: Ngrams, prefix: &[u8], text: &str) {
        let start = self.texts.len();
        ngrams.prepare(prefix, text, &mut self.texts);
        self.expansion.expand(ngrams, &self.texts[start..]);
        for (index, &hash) in self.expansion.hashes.iter().enumerate() {
            self.features.push(Feature { row: DIRECT + self.hashes.len() as u32, value: 1.0 });
            self.hashes.push(hash);
            self.expansion.spell(index, &self.texts[start..], &mut self.names);
            self.name_ends.push(self.names.len());
        }
        self.texts.truncate(start);
    }

    /// Adds a feature for each dimension of a text's vector.
    pub(crate) fn push_text_vector(&mut self, vectors: &Vectors, prefix: NamePart, text: &str) {
        /// At this length, the vector weighs about as much as the n-grams of a long text.
        const VECTOR_LENGTH: f32 = 24.0;
        let mut vector = TextVector::default();
        vector.fill(vectors, words(&text.to_lowercase()), VECTOR_LENGTH);
        // A sparse row holds no zeros, since scaling takes the logarithms of its values.
        for (dimension, &value) in vector.values.iter().enumerate().filter(|pair| *pair.1 != 0.0) {
            let name = dimension_name(dimension);
            self.push_shared(Key::extended(prefix.1.hash, name), |out| {
                out.extend(prefix.0.iter().chain(name));
            });
            self.features.last_mut().expect("one has been pushed").value = value;
        }
    }

    /// Adds to the value of a feature that the row may have already.
    #[inline]
    pub(crate) fn add_named(&mut self, parts: &[NamePart], value: f32) {
        let hash = joined_hash(parts);
        if !self.add_to_repeat(hash, value) {
            let named = self.add_name(parts, hash);
            self.features.push(Feature { row: DIRECT + named, value });
        }
    }

    /// Like [`Self::add_named`], for a name that has this number already.
    #[inline(always)]
    pub(crate) fn add_again(&mut self, named: u32, value: f32) {
        if !self.add_to_repeat(self.hashes[named as usize], value) {
            self.features.push(Feature { row: DIRECT + named, value });
        }
    }

    /// Adds to a feature's value, and returns true, if the row has it. Otherwise it must come next.
    #[inline(always)]
    fn add_to_repeat(&mut self, hash: u64, value: f32) -> bool {
        let new = self.features.len();
        let place = self.places.get_or_insert(hash, new as u32) as usize;
        if place != new {
            self.features[place].value += value;
            self.has_repeats = true;
        }
        place != new
    }
}
