//! How typed values become the cells of a flat table. JSON and Arrow share these rules.
//!
//! The member `city` of an object `address` is the column `address.city`, and the first item of a
//! list `vector` is the column `vector.0`. A list of strings is one cell, with spaces between them.

/// What stands between the name of an object or a list and that of its part.
pub(crate) const SEPARATOR: char = '.';

/// A list has at most this many places, since each is a column.
pub(crate) const MAX_PLACES: usize = 1 << 16;

/// A float holds every whole number up to this size. A larger one is given as its digits, so that
/// long codes stay apart.
pub(crate) const MAX_EXACT_INTEGER: u64 = 1 << 53;
