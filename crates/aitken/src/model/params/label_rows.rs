//! A table whose rows hold weights only for the labels that they have been updated with.
//!
//! A row is a short list of labels and weights. While there are few labels, a row whose list fills
//! becomes an array over all of them, which vector code adds up sooner. With more labels, a full list
//! keeps its strongest weights. So the work for a row is bounded however many labels there are.
//!
//! The table knows no model and no optimiser: a row is any feature or attribute, and a label any
//! class or state. Each row has one number of state for an optimiser's use.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::{Feature, NO_ROW, Pages, RowId, pack_rows};
use crate::model::kernels::{LANES, add_multiple, padded, prefetch, vectorised};
use crate::model::state_stream::StateStream;

/// An array covers at most this many labels.
const MAX_ARRAY: usize = 256;

/// The longest list while a row may still become an array, and the longest with more labels. On
/// held-out text, lists of 24 were within 0.4 points of unbounded ones.
const SHORT_LIST: usize = 8;
const MAX_LIST: usize = 32;

/// The sizes of blocks, which are the powers of two up to that of the largest array.
const SIZES: usize = (MAX_ARRAY / 2).ilog2() as usize + 1;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LabelWeight {
    pub label: u32,
    pub weight: f32,
}

/// The amounts to add to some distinct labels.
#[derive(Clone, Copy)]
pub(crate) struct Changes<'a> {
    entries: &'a [LabelWeight],
    /// A bit for each label, by its remainder.
    filter: u64,
}

impl<'a> Changes<'a> {
    pub fn new(entries: &'a [LabelWeight]) -> Self {
        let filter = entries.iter().fold(0, |bits, own| bits | 1 << (own.label % u64::BITS));
        Self { entries, filter }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    /// Where the row's block starts. The block has `cells` rounded up to a power of two.
    start: u32,
    /// The cells in use. A cell holds one entry of a list, or two weights of an array.
    cells: u16,
    is_array: u16,
    state: f32,
}

impl Head {
    #[inline(always)]
    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.cells)
    }

    fn block(self) -> usize {
        if self.cells == 0 { 0 } else { usize::from(self.cells).next_power_of_two() }
    }
}

pub(crate) struct LabelRows {
    heads: Pages<Head>,
    rows: usize,
    cells: Pages<LabelWeight>,
    /// The end of the last block, and the cells of the blocks that are in use.
    end: usize,
    used: usize,
    /// The starts of the free blocks of each size.
    free: [Vec<u32>; SIZES],
    /// Memory for a row that is moved, and for the entries that a row is about to take.
    scratch: Vec<LabelWeight>,
    new: Vec<LabelWeight>,
}

impl Default for LabelRows {
    fn default() -> Self {
        let (free, scratch, new) = Default::default();
        let (heads, cells) = (Pages::zeroed(1024), Pages::zeroed(1024));
        Self { heads, rows: 0, cells, end: 0, used: 0, free, scratch, new }
    }
}

impl LabelRows {
    /// Adds empty rows until there are this many.
    #[inline]
    pub fn cover(&mut self, rows: usize) {
        self.heads.cover(rows);
        self.rows = self.rows.max(rows);
    }

    /// The memory of all rows, and of one.
    pub fn bytes(&self) -> usize {
        self.rows * size_of::<Head>() + self.used * size_of::<LabelWeight>()
    }

    pub fn bytes_of(&self, row: RowId) -> usize {
        size_of::<Head>() + self.heads[row as usize].block() * size_of::<LabelWeight>()
    }

    #[inline(always)]
    pub fn state(&self, row: RowId) -> f32 {
        self.heads[row as usize].state
    }

    #[inline(always)]
    pub fn state_mut(&mut self, row: RowId) -> &mut f32 {
        &mut self.heads[row as usize].state
    }

    /// A row's list and its array, of which at least one is empty.
    #[inline(always)]
    fn parts(&self, row: RowId) -> (&[LabelWeight], &[f32]) {
        let head = self.heads[row as usize];
        let cells = &self.cells[head.range()];
        if head.is_array == 0 { (cells, &[]) } else { (&[], cast_slice(cells)) }
    }

    /// A row's weights, but for the zeros of an array.
    #[inline(always)]
    pub fn weights(&self, row: RowId) -> impl Iterator<Item = LabelWeight> {
        let (list, array) = self.parts(row);
        let array = (0..).zip(array).map(|(label, &weight)| LabelWeight { label, weight });
        list.iter().copied().chain(array.filter(|entry| entry.weight != 0.0))
    }

    /// Calls `see` with each label that a row has a place for.
    #[inline(always)]
    pub fn for_each_label(&self, row: RowId, mut see: impl FnMut(u32)) {
        let (list, array) = self.parts(row);
        for entry in list {
            see(entry.label);
        }
        (0..array.len() as u32).for_each(see);
    }

    /// Starts to load the rows of some features, so that their waits for memory overlap.
    #[inline]
    pub fn prefetch(&self, features: &[Feature]) {
        let (heads, cells) = (&*self.heads, &*self.cells);
        features.iter().for_each(|feature| prefetch(&heads[feature.row as usize]));
        for feature in features {
            prefetch(&cells[heads[feature.row as usize].start as usize]);
        }
    }

    /// Adds each feature's value times its row to `scores`, whose length is padded.
    /// Returns the number of weights that it has read.
    pub fn add_scores(&self, features: &[Feature], scores: &mut [f32]) -> usize {
        let (heads, cells, mut count) = (&*self.heads, &*self.cells, 0);
        vectorised!(simd => for &Feature { row, value } in features {
            let head = heads[row as usize];
            let cells = &cells[head.range()];
            count += cells.len() << head.is_array;
            if head.is_array == 0 {
                for entry in cells {
                    scores[entry.label as usize] += value * entry.weight;
                }
            } else {
                add_multiple(simd, &mut scores[..2 * cells.len()], cast_slice(cells), value);
            }
        });
        count
    }

    /// Adds `factor` times the `changes` to a row, of a table that has this many `labels`. A row
    /// takes a new label only if its weight would be positive, or below `least_negative`.
    #[inline(always)]
    pub fn add(
        &mut self,
        row: RowId,
        (factor, changes): (f32, Changes),
        least_negative: f32,
        labels: usize,
    ) {
        let head = self.heads[row as usize];
        // One sweep with no branch finds the few entries of a list that may change.
        let (mut places, mut count) = ([0_u8; MAX_LIST], 0);
        if head.is_array == 0 {
            for (at, entry) in self.cells[head.range()].iter().enumerate() {
                places[count % MAX_LIST] = at as u8;
                count += (changes.filter >> (entry.label % u64::BITS) & 1) as usize;
            }
        }
        let cells = &mut self.cells[head.range()];
        let mut new = std::mem::take(&mut self.new);
        for &LabelWeight { label, weight } in changes.entries {
            let weight = factor * weight;
            let own = if head.is_array == 0 {
                let place =
                    places[..count].iter().find(|&&at| cells[usize::from(at)].label == label);
                place.map(|&at| &mut cells[usize::from(at)].weight)
            } else {
                cast_slice_mut::<_, f32>(cells).get_mut(label as usize)
            };
            match own {
                Some(own) => *own += weight,
                None if least_negative <= weight && weight <= 0.0 => {}
                None => new.push(LabelWeight { label, weight }),
            }
        }
        while let Some(entry) = new.pop() {
            self.insert(row, entry, labels);
        }
        self.new = new;
    }

    #[inline(never)]
    fn insert(&mut self, row: RowId, entry: LabelWeight, labels: usize) {
        let head = self.heads[row as usize];
        let length = usize::from(head.cells);
        if head.is_array == 0 && length < head.block() {
            self.cells[head.range().end] = entry;
            self.heads[row as usize].cells += 1;
        } else if head.is_array == 0 && length == MAX_LIST {
            // The bits of magnitudes are in the order of their values, and the last few give way to the place.
            let size = |own: &LabelWeight| own.weight.abs().to_bits() & !(MAX_LIST as u32 - 1);
            let (list, mut least) = (&mut self.cells[head.range()], u32::MAX);
            for (at, own) in list.iter().enumerate() {
                least = least.min(size(own) | at as u32);
            }
            if least < size(&entry) {
                list[least as usize % MAX_LIST] = entry;
            }
        } else if let Some(own) = cast_slice_mut::<_, f32>(&mut self.cells[head.range()])
            .get_mut(entry.label as usize)
            .filter(|_| head.is_array == 1)
        {
            *own = entry.weight;
        } else {
            let mut entries = std::mem::take(&mut self.scratch);
            entries.clear();
            entries.extend(self.weights(row));
            entries.push(entry);
            self.set(row, &mut entries, labels);
            self.scratch = entries;
        }
    }

    /// Replaces a row's weights, whose labels must differ. If they do not fit, the strongest stay.
    pub fn set(&mut self, row: RowId, entries: &mut [LabelWeight], labels: usize) {
        let is_long = entries.len() > if labels <= MAX_ARRAY { SHORT_LIST } else { MAX_LIST };
        if is_long && entries.iter().all(|entry| (entry.label as usize) < MAX_ARRAY) {
            let cells = self.reserve(row, padded(labels).min(MAX_ARRAY) / 2, true);
            let array: &mut [f32] = cast_slice_mut(cells);
            array.fill(0.0);
            return entries.iter().for_each(|entry| array[entry.label as usize] = entry.weight);
        } else if is_long {
            entries.sort_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs()));
        }
        let kept = &entries[..entries.len().min(MAX_LIST)];
        self.reserve(row, kept.len(), false).copy_from_slice(kept);
    }

    /// Frees a row's block, and gives it one with this many cells, which hold anything.
    fn reserve(&mut self, row: RowId, cells: usize, is_array: bool) -> &mut [LabelWeight] {
        let old = self.heads[row as usize];
        if old.cells > 0 {
            self.free[old.block().ilog2() as usize].push(old.start);
        }
        let mut head = Head { start: 0, cells: cells as u16, is_array: is_array.into(), ..old };
        self.used = self.used - old.block() + head.block();
        if cells > 0 {
            head.start = self.free[head.block().ilog2() as usize].pop().unwrap_or_else(|| {
                let start = u32::try_from(self.end).expect("a table has less than 32 GiB");
                self.end += head.block();
                self.cells.cover(self.end);
                start
            });
        }
        self.heads[row as usize] = head;
        &mut self.cells[head.range()]
    }

    /// Drops the rows that have no new number, and closes the gaps between the blocks.
    pub fn retain(&mut self, numbers: &[RowId]) {
        debug_assert!(numbers.iter().filter(|&&new| new != NO_ROW).is_sorted());
        self.rows = pack_rows(&mut self.heads[..self.rows], numbers);
        let mut order: Vec<_> = (0..self.rows as RowId).collect();
        order.sort_unstable_by_key(|&row| self.heads[row as usize].start);
        self.end = 0;
        for row in order {
            let head = &mut self.heads[row as usize];
            if head.cells > 0 {
                self.cells.copy_within(head.range(), self.end);
                head.start = self.end as u32;
                self.end += head.block();
            }
        }
        (self.used, self.free) = (self.end, Default::default());
    }

    /// Saves or loads a table of this many rows and labels.
    pub fn save_or_load(&mut self, rows: usize, labels: usize, stream: &mut StateStream) {
        if stream.is_reading() {
            *self = Self::default();
            self.cover(rows);
        }
        for row in 0..rows as RowId {
            let head = stream.pass(Head { start: 0, ..self.heads[row as usize] });
            if !stream.is_reading() {
                let range = self.heads[row as usize].range();
                stream.slice(&mut self.cells[range]);
                continue;
            }
            let cells = usize::from(head.cells);
            let fits = match head.is_array {
                0 => cells <= MAX_LIST,
                1 => 2 * cells <= padded(labels).min(MAX_ARRAY) && 2 * cells % LANES == 0,
                _ => false,
            };
            if !stream.require(fits && (0.0..f32::MAX).contains(&head.state)) {
                return;
            }
            *self.state_mut(row) = head.state;
            stream.slice(self.reserve(row, cells, head.is_array == 1));
            let is_sound =
                |own: LabelWeight| (own.label as usize) < labels && own.weight.is_finite();
            stream.require(self.weights(row).all(is_sound));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds to the same rows of a table and of a plain matrix, as the number of labels grows.
    fn both(labels: usize) -> (LabelRows, Vec<Vec<f32>>) {
        let (mut table, mut plain) = (LabelRows::default(), vec![vec![0.0; labels]; 40]);
        table.cover(plain.len());
        for step in 0..3000_usize {
            let (row, known) = ((step * step % 1601).isqrt() % 40, labels.min(1 + step / 4));
            let entry = LabelWeight { label: (step * 7919 % known) as u32, weight: step as f32 };
            table.add(row as RowId, (0.5, Changes::new(&[entry])), 0.0, known);
            plain[row][entry.label as usize] += 0.5 * entry.weight;
        }
        (table, plain)
    }

    fn scores(table: &LabelRows, row: RowId, labels: usize) -> Vec<f32> {
        let mut scores = vec![0.0; padded(labels)];
        table.add_scores(&[Feature { row, value: 1.0 }], &mut scores);
        scores[..labels].to_vec()
    }

    #[test]
    fn with_few_labels_rows_equal_a_matrix_before_and_after_some_are_dropped() {
        for labels in [2, 9, 77, MAX_ARRAY] {
            let (mut table, plain) = both(labels);
            (0..).zip(&plain).for_each(|(row, own)| assert_eq!(&scores(&table, row, labels), own));
            let stays: Vec<_> = (0..plain.len()).map(|row| row % 3 == 0).collect();
            table.retain(&crate::model::params::numbered(&stays));
            for (row, own) in (0..).zip(plain.iter().step_by(3)) {
                assert_eq!(&scores(&table, row, labels), own);
            }
        }
    }

    #[test]
    fn with_many_labels_a_row_keeps_its_strongest_weights() {
        let mut table = LabelRows::default();
        table.cover(1);
        for label in 0..1000 {
            let entry = LabelWeight { label, weight: (1 + label * 7 % 1000) as f32 };
            table.add(0, (1.0, Changes::new(&[entry])), 0.0, label as usize + 1);
        }
        let mut kept: Vec<_> = table.weights(0).map(|own| own.weight as usize).collect();
        kept.sort();
        assert_eq!(kept, Vec::from_iter(1001 - MAX_LIST..=1000));
    }
}
