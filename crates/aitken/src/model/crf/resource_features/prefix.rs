//! Finds the rows of names that start alike, without writing the names out.

use crate::model::key::Key;
use crate::model::params::{Feature, RowId};

/// Gives the row of a name, from its hash and its two parts.
pub(crate) trait RowOfName: FnMut(u64, [&str; 2]) -> RowId {}

impl<T: FnMut(u64, [&str; 2]) -> RowId> RowOfName for T {}

/// The start of some names.
pub(super) struct Prefix {
    text: String,
    hash: u64,
}

impl Prefix {
    pub fn new(text: String) -> Self {
        Self { hash: Key::of(text.as_bytes()).hash, text }
    }

    pub fn row(&self, rest: &str, rows: &mut impl RowOfName) -> RowId {
        rows(Key::extended(self.hash, rest.as_bytes()), [&self.text, rest])
    }

    pub fn indicator(&self, rest: &str, rows: &mut impl RowOfName) -> Feature {
        Feature { row: self.row(rest, rows), value: 1.0 }
    }
}
