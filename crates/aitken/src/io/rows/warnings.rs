//! Warnings about a table that may have been misread.

use hashbrown::HashSet;

use super::header::is_word;
use crate::model::error::{Error, quoted};

/// Among fewer rows, a value that comes only once says nothing.
pub(crate) const ENOUGH_ROWS: usize = 20;

/// The warning for a header that comes below what could be a row of data.
pub(crate) fn title() -> Error {
    Error::data("this line is read as the header, and all above it is left out as a title")
        .remedy("if the first line is the header, train with --header on")
}

/// The warning for a record whose quoted cell contains lines that look like rows.
pub(crate) fn hidden_rows(lines: u64) -> Error {
    Error::data(format!(
        "a quoted cell runs on over {lines} more lines that look like rows, and all are read as one row"
    ))
    .remedy("if the quote is plain text, put its cell in quotes and write the quote as two")
}

/// The warning for a TSV quote that is read as plain text, though a later quote would close it.
pub(crate) fn split_cell() -> Error {
    Error::data("a quote on this line is read as plain text, so the next line is a row of its own")
        .remedy("if it opens a cell of several lines, save the table as CSV")
}

/// The warning for a repeated header in a table that is being predicted.
pub(crate) fn repeated_header() -> Error {
    Error::data("this row repeats the header, and gets the answer of a row with no values")
}

/// The warning for dates that have their day and month in another order than in training.
pub(crate) fn other_order(column: &str) -> Error {
    Error::data(format!(
        "the dates in column {} have day and month in another order than in training, and are read in their own",
        quoted(column)
    ))
}

/// Warns if the labels of a table without a header suggest that its first row is one.
pub(crate) fn header<'a>(mut labels: impl Iterator<Item = &'a str>) -> Option<String> {
    let (first, rest) = (labels.next()?, Vec::from_iter(labels));
    let classes: HashSet<_> = rest.iter().collect();
    let is_odd = is_word(first) && !classes.contains(&first);
    (is_odd && rest.len() >= ENOUGH_ROWS * classes.len().max(1)).then(|| {
        format!(
            "the first row's label {} does not come again: if that row is a header, give --header on",
            quoted(first)
        )
    })
}
