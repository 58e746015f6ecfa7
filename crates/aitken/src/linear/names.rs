//! Gives the features of parsed rows their rows of weights.

use std::io::Write;

use crate::data::{DIRECT, Rows};
use crate::features::{Key, Vocabulary};
use crate::params::{Feature, NO_ROW, Pages, RowId};

/// No text is this, since it is not UTF-8.
pub(super) const INTERCEPT_NAME: &[u8] = b"\xff";

/// Every feature has a name in the vocabulary. Those whose name is a small number are found in an
/// array too, which needs no hash.
pub(super) struct Names {
    pub vocabulary: Vocabulary,
    /// The complement of each number's row, so that a zeroed entry holds [`NO_ROW`].
    by_number: Pages<u32>,
}

impl Names {
    pub fn new(vocabulary: Vocabulary) -> Self {
        let mut by_number = Pages::zeroed(DIRECT as usize);
        for row in 0..vocabulary.len() as RowId {
            let name = str::from_utf8(vocabulary.name(row)).unwrap_or_default();
            if let Some(entry) =
                name.parse().ok().and_then(|number: usize| by_number.get_mut(number))
            {
                *entry = !row;
            }
        }
        Self { vocabulary, by_number }
    }

    pub fn with_intercept() -> Self {
        let mut vocabulary = Vocabulary::with_capacity(0);
        vocabulary
            .intern(Key::of(INTERCEPT_NAME).hash, |out| out.extend_from_slice(INTERCEPT_NAME));
        Self::new(vocabulary)
    }

    /// Overwrites `out` with the features by their rows; an unknown one has [`NO_ROW`]. `named` is
    /// what the vocabulary found for the hashes of their chunk.
    #[inline]
    pub fn find(&self, features: &[Feature], named: &[RowId], out: &mut Vec<Feature>) {
        let by_number = &*self.by_number;
        out.clear();
        out.extend(features.iter().map(|&Feature { row, value }| {
            let found = by_number.get(row as usize).map(|entry| !entry);
            Feature { row: found.unwrap_or_else(|| named[(row - DIRECT) as usize]), value }
        }));
    }

    /// The same, but a new feature gets a row.
    #[inline]
    pub fn intern(
        &mut self,
        rows: &Rows,
        features: &[Feature],
        named: &[RowId],
        out: &mut Vec<Feature>,
    ) {
        self.find(features, named, out);
        for (out, feature) in out.iter_mut().zip(features).filter(|pair| pair.0.row == NO_ROW) {
            out.row = self.add(rows, feature.row);
        }
    }

    #[inline(never)]
    fn add(&mut self, rows: &Rows, feature: u32) -> RowId {
        if let Some(named) = feature.checked_sub(DIRECT).map(|named| named as usize) {
            return self
                .vocabulary
                .intern(rows.hashes[named], |out| out.extend_from_slice(rows.name(named)));
        }
        let row = self.vocabulary.append(|out| drop(write!(out, "{feature}")));
        self.by_number[feature as usize] = !row;
        row
    }
}
