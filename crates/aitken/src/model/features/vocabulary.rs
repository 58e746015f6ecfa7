//! Attribute names, numbered in the order in which they are first seen.

use bytemuck::{Pod, Zeroable};

use crate::model::kernels::prefetch;
use crate::model::key::Key;
use crate::model::params::{NO_ROW, Pages, RowId, retain_rows};
use crate::model::state_stream::StateStream;

/// How many lookups to prefetch at once.
const AHEAD: usize = 32;

/// The bytes that `--max-memory` counts for a row: its share of the table at the lowest load, and
/// the end offset of its name. The name itself counts twice, to allow for saving it.
const ROW_BYTES: usize = 4 * size_of::<Entry>() + 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
struct Entry {
    hash: u64,
    /// The complement of the row, so that a zeroed entry holds [`NO_ROW`].
    not_row: u32,
}

/// A map from names to rows and back. The table is our own, with linear probing, because lookups
/// must be prefetched: they would otherwise wait on memory for most of a run.
pub(crate) struct Vocabulary {
    table: Pages<Entry>,
    /// The number of table entries in use.
    hashed: usize,
    names: Vec<u8>,
    ends: Vec<usize>,
    /// The divisor of each row's values, which is 1 for the rows beyond the list.
    scales: Vec<f32>,
}

/// Where the search for `hash` starts in a table of `len` entries, a power of two.
#[inline(always)]
fn home(hash: u64, len: usize) -> usize {
    ((hash ^ (hash >> 29)).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> (64 - len.trailing_zeros()))
        as usize
}

impl Entry {
    /// Whether a search for `hash` ends here, with or without success.
    #[inline(always)]
    fn settles(self, hash: u64) -> bool {
        (self.hash ^ hash).min(self.not_row.into()) == 0
    }
}

/// The first entry from `start` on that holds `hash` or is empty.
#[inline(always)]
fn probe(table: &[Entry], hash: u64, start: usize) -> usize {
    let mut index = start & (table.len() - 1);
    while !table[index].settles(hash) {
        index = (index + 1) & (table.len() - 1);
    }
    index
}

#[inline(always)]
fn search(table: &[Entry], hash: u64) -> usize {
    probe(table, hash, home(hash, table.len()))
}

impl Default for Vocabulary {
    fn default() -> Self {
        let (names, ends, scales) = Default::default();
        Self { table: Self::table_for(0), hashed: 0, names, ends, scales }
    }
}

impl Vocabulary {
    fn table_for(names: usize) -> Pages<Entry> {
        Pages::zeroed((2 * names).next_power_of_two().max(1024))
    }

    /// A vocabulary of these names in this order. `None` if two are the same.
    pub fn from_names(names: &[&[u8]]) -> Option<Self> {
        let mut vocabulary = Self::default();
        for name in names {
            vocabulary.append(|out| out.extend_from_slice(name));
        }
        vocabulary.rehash().then_some(vocabulary)
    }

    /// Rebuilds the table from the names. Returns whether they all differ.
    pub fn rehash(&mut self) -> bool {
        // The old table is freed before the new one is allocated.
        self.table = Self::table_for(0);
        let (mut pages, mut hashes) = (Self::table_for(self.len()), Vec::new());
        let (table, mut hashed) = (&mut *pages, 0);
        for first in (0..self.len() as RowId).step_by(AHEAD) {
            hashes.clear();
            let rows = (first..self.len() as RowId).take(AHEAD);
            hashes.extend(rows.map(|row| Key::of(self.name(row)).hash));
            hashes.iter().for_each(|&hash| prefetch(&table[home(hash, table.len())]));
            for (row, &hash) in (first..).zip(&hashes) {
                let entry = &mut table[search(table, hash)];
                hashed += usize::from(entry.not_row == 0);
                *entry = Entry { hash, not_row: !row };
            }
        }
        (self.table, self.hashed) = (pages, hashed);
        hashed == self.len()
    }

    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        stream.list(&mut self.names);
        stream.ends(&mut self.ends, self.names.len());
        stream.list(&mut self.scales);
        if stream.is_reading() {
            stream.require(self.rehash());
        }
    }

    /// Drops the rows that have no new number.
    pub fn retain(&mut self, numbers: &[RowId]) {
        let (mut start, mut length) = (0, 0);
        for (end, &new) in self.ends.iter_mut().zip(numbers) {
            let name = std::mem::replace(&mut start, *end)..*end;
            if new != NO_ROW {
                self.names.copy_within(name.clone(), length);
                length += name.len();
            }
            *end = length;
        }
        self.names.truncate(length);
        retain_rows(&mut self.ends, numbers);
        retain_rows(&mut self.scales, numbers);
        self.rehash();
    }

    /// The bytes that the vocabulary counts for, if each row takes `more` bytes elsewhere.
    pub fn footprint(&self, more: usize) -> usize {
        self.len() * (ROW_BYTES + more) + 2 * self.names.len()
    }

    pub fn footprint_of(&self, row: RowId, more: usize) -> usize {
        ROW_BYTES + more + 2 * self.name(row).len()
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn name(&self, row: RowId) -> &[u8] {
        let row = row as usize;
        &self.names[if row == 0 { 0 } else { self.ends[row - 1] }..self.ends[row]]
    }

    /// The row of a name with this hash, or [`NO_ROW`].
    #[inline(always)]
    pub fn find(&self, hash: u64) -> RowId {
        let table = &*self.table;
        !table[search(table, hash)].not_row
    }

    /// Overwrites `rows` with the row of each hash.
    pub fn find_all(&self, hashes: &[u64], rows: &mut Vec<RowId>) {
        const WINDOW: usize = 256;
        let table = &*self.table;
        let (mut places, mut unsettled) = ([0; WINDOW], [0; WINDOW]);
        rows.resize(hashes.len(), NO_ROW);
        for (hashes, rows) in hashes.chunks(WINDOW).zip(rows.chunks_mut(WINDOW)) {
            for (place, &hash) in places.iter_mut().zip(hashes) {
                *place = home(hash, table.len());
                prefetch(&table[*place]);
                // An entry may end in the next cache line, and so may a search.
                prefetch(&table[(*place + 1) & (table.len() - 1)]);
            }
            // Most searches end at once. Listing the others without a branch avoids mispredictions.
            let mut count = 0;
            for (index, ((row, &hash), &place)) in
                rows.iter_mut().zip(hashes).zip(&places).enumerate()
            {
                *row = !table[place].not_row;
                unsettled[count % WINDOW] = index;
                count += usize::from(!table[place].settles(hash));
            }
            for &index in &unsettled[..count] {
                rows[index] = !table[probe(table, hashes[index], places[index] + 1)].not_row;
            }
        }
    }

    /// The row of a name with this hash. If it is new, `write` appends the name.
    #[inline]
    pub fn intern(&mut self, hash: u64, write: impl FnOnce(&mut Vec<u8>)) -> RowId {
        if 2 * self.hashed >= self.table.len() {
            self.grow();
        }
        let index = search(&self.table, hash);
        let entry = &mut self.table[index];
        if !entry.not_row == NO_ROW {
            *entry = Entry { hash, not_row: !(self.ends.len() as RowId) };
            self.hashed += 1;
            return self.append(write);
        }
        !entry.not_row
    }

    /// Adds a name that the caller will find by other means than its hash.
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> RowId {
        write(&mut self.names);
        self.ends.push(self.names.len());
        self.len() as RowId - 1
    }

    #[cold]
    fn grow(&mut self) {
        let mut bigger = Pages::zeroed(2 * self.table.len());
        let table = &mut *bigger;
        for entry in self.table.iter().filter(|entry| entry.not_row != 0) {
            table[search(table, entry.hash)] = *entry;
        }
        self.table = bigger;
    }

    /// Whether any row's scale is other than 1.
    pub fn has_scales(&self) -> bool {
        !self.scales.is_empty()
    }

    /// The divisor of the row's values.
    #[inline]
    pub fn scale(&self, row: RowId) -> f32 {
        self.scales.get(row as usize).copied().unwrap_or(1.0)
    }

    /// Raises the row's scale to cover `value`.
    #[inline]
    pub fn cover(&mut self, row: RowId, value: f32) {
        if value.abs() > self.scale(row) {
            self.set_scale(row, value.abs());
        }
    }

    pub fn set_scale(&mut self, row: RowId, scale: f32) {
        let row = row as usize;
        self.scales.resize(self.scales.len().max(row + 1), 1.0);
        self.scales[row] = scale;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_rows_as_the_table_grows() {
        let mut vocabulary = Vocabulary::default();
        let names: Vec<String> =
            (0..5000).map(|n| "x".repeat(n % 2) + &"7".repeat(n / 2)).collect();
        for (row, name) in names.iter().enumerate() {
            let hash = Key::of(name.as_bytes()).hash;
            assert_eq!(vocabulary.intern(hash, |out| out.extend(name.bytes())), row as RowId);
        }
        for (row, name) in names.iter().enumerate() {
            assert_eq!(vocabulary.find(Key::of(name.as_bytes()).hash), row as RowId);
            assert_eq!(vocabulary.name(row as RowId), name.as_bytes());
        }
        assert_eq!(vocabulary.find(Key::of(b"absent").hash), NO_ROW);
    }
}
