//! Warnings about a table that may have been taken for what it is not.

use hashbrown::HashSet;

use super::columns::{is_number, is_word};
use super::schema::{Column, Role};
use crate::error::{Error, quoted};

/// Among fewer rows, a value that comes only once says nothing.
pub(super) const ENOUGH_ROWS: usize = 20;

/// For a header that stands under what could be a row.
pub(super) fn title() -> Error {
    Error::data("this line is read as the header, and all above it is left out as a title")
        .remedy("if the first line is the header, train with --header on")
}

/// For a record whose quoted cell takes in lines that look like rows.
pub(super) fn hidden_rows(lines: u64) -> Error {
    Error::data(format!(
        "a quoted cell runs on over {lines} more lines that look like rows, and all are read as one row"
    ))
    .remedy("if the quote is plain text, put its cell in quotes and write the quote as two")
}

/// For the header's repeat in a table that is being answered.
pub(super) fn repeated_header() -> Error {
    Error::data("this row repeats the header, and gets the answer of a row with no values")
}

/// For the labels of a table without a header.
pub(super) fn header<'a>(mut labels: impl Iterator<Item = &'a str>) -> Option<String> {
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

/// For a column whose words are read as categories.
pub(super) fn numbers<'a, I>(column: &Column, cells: impl Fn() -> I) -> Option<String>
where
    I: Iterator<Item = &'a str>,
{
    let words = || cells().filter(|cell| is_word(cell));
    let is_dressed =
        |cell: &&str| is_number(&cell.replace([',', '\'', ' ', '\u{a0}', '%', '$', '€', '£'], ""));
    let are_many = |cells: Vec<&str>, than: usize| {
        cells.len() > than && HashSet::<_>::from_iter(cells).len() > 10
    };
    let name = quoted(&column.name);
    if are_many(words().filter(is_dressed).collect(), words().count() / 2) {
        return Some(format!(
            "column {name} seems to hold numbers with units or odd separators, and those are read \
             as categories: write them as plain numbers"
        ));
    }
    let word = words().next().filter(|_| column.role == Role::Category)?;
    are_many(cells().filter(|cell| is_number(cell)).collect(), words().count()).then(|| {
        format!(
            "column {name} is mostly numbers, but is read as categories because of cells such as \
             {}: leave those empty, or give --categories if it holds codes",
            quoted(word)
        )
    })
}
