//! Detects whether a table of text has a header, and which row that is.
//!
//! A row is a header in any of these cases:
//!
//! - An option names one of its cells, or one of them is `label` or `target`.
//! - It has words above at least half of the columns of numbers or times, or above the last column
//!   if that is one.
//! - It is the numbers `0,1,2` that pandas gives to columns without names, and is unlike the rows
//!   under it.
//! - No column has numbers or times, none of its cells occurs again in its column, and the values
//!   of some column repeat.

use hashbrown::HashSet;

use super::cells::Dialect;
use super::warnings::ENOUGH_ROWS;
use crate::learn::linear::inference::LABEL_NAMES;
use crate::learn::linear::roles::role_options;
use crate::model::options::Settings;
use crate::model::records::missing::is_missing;
use crate::model::records::names::same_name;
use crate::model::records::notation::Notation;
use crate::model::records::numbers::{exact, is_number};
use crate::model::records::{times, units};

/// A row is compared with about this many cells below it, and with at least this many rows.
const COMPARED_CELLS: usize = 1 << 13;
const LEAST_COMPARED_ROWS: usize = 4;

type Row = Vec<String>;

/// Whether a row has all its cells, and something in them.
pub(super) fn is_whole(row: &Row, count: usize) -> bool {
    row.len() == count && row.iter().any(|cell| !cell.is_empty())
}

/// Whether a cell is a number, an amount or a time, in any notation. No name is.
fn is_value(cell: &str) -> bool {
    let is_numeral = |text| Notation::Doubtful.plain(text).map_or(true, |plain| is_number(&plain));
    is_numeral(cell)
        || units::split(cell)
            .is_some_and(|own| units::is_symbol(&own.unit) && is_numeral(own.digits))
        || times::parse(cell, times::Style::default()).is_some()
}

pub(super) fn is_word(cell: &str) -> bool {
    !is_missing(cell) && !is_value(cell)
}

/// Whether a column holds values, apart from a few mistakes among many different ones.
fn has_values(rows: &[&Row], at: usize) -> bool {
    let cells = rows.iter().map(|row| &row[at]).filter(|cell| !is_missing(cell));
    let (values, words): (Vec<_>, Vec<_>) = cells.partition(|cell| is_value(cell));
    let are_mistakes =
        || values.len() >= 19 * words.len() && HashSet::<_>::from_iter(&values).len() > 10;
    !values.is_empty() && (words.is_empty() || are_mistakes())
}

/// Whether an option names one of a row's cells.
fn is_named(row: &Row, settings: &Settings) -> bool {
    let mut names = role_options(settings).flat_map(|option| option.1.split(','));
    names.any(|name| is_word(name) && row.iter().any(|cell| same_name(cell, name)))
}

/// Whether a row is the numbers that pandas gives to columns without names.
fn is_numbering(first: &Row, rest: &[&Row]) -> bool {
    let (last, unnamed) = (first.len() - 1, usize::from(first[0].is_empty()));
    let counts = |end: usize| (unnamed..end).all(|at| first[at] == (at - unnamed).to_string());
    let is_whole_number = |cell: &str| exact(cell.as_bytes()).is_some_and(|_| !cell.contains('.'));
    let is_unlike = |at: usize| !rest.iter().any(|row| is_whole_number(&row[at]));
    counts(last + 1) && (unnamed..=last).any(is_unlike)
        || last > 2 && counts(last) && !rest.iter().any(|row| row[last] == first[last])
}

fn is_header(first: &Row, rest: &[&Row], settings: &Settings) -> bool {
    if is_named(first, settings) {
        return true;
    }
    if rest.is_empty() {
        return first.iter().all(|cell| is_word(cell));
    }
    let (columns, last) = (|| 0..first.len(), first.len() - 1);
    let others: Vec<_> = rest.iter().copied().filter(|&row| row != first).collect();
    let numeric: Vec<_> = columns().filter(|&at| has_values(&others, at)).collect();
    let repeats = |at: usize| rest.iter().any(|row| row[at] == first[at]);
    let words = numeric.iter().filter(|&&at| is_word(&first[at])).count();
    let called = |at: usize| LABEL_NAMES.iter().any(|name| same_name(&first[at], name));
    if columns().any(|at| called(at) && !repeats(at)) || is_numbering(first, rest) {
        return true;
    } else if !numeric.is_empty() {
        return 2 * words >= numeric.len() || (numeric.contains(&last) && is_word(&first[last]));
    }
    // A name is unlike the values under it, which repeat.
    let values = |at: usize| rest.iter().map(|row| &row[at]).collect::<HashSet<_>>().len();
    !columns().any(repeats) && columns().any(|at| 2 * values(at) <= rest.len())
}

/// Gives an empty name to a header that is one short. R leaves out that of its row names, and some
/// programs end every row but the header with a delimiter.
pub(super) fn complete(header: &mut Row, below: &[Row], count: usize) {
    let rows = || below.iter().filter(|row| is_whole(row, count));
    if header.len() + 1 != count || count < 3 {
        return;
    }
    if rows().all(|row| row[count - 1].is_empty()) {
        header.push(String::new());
    } else if rows().map(|row| &row[0]).collect::<HashSet<_>>().len() == rows().count() {
        header.insert(0, String::new());
    }
}

/// Whether the first of some rows has nothing but words, which makes any short row above it a title.
fn is_header_like(rows: &[Row]) -> bool {
    rows.first().is_some_and(|row| row.iter().all(|cell| is_word(cell)))
}

/// The header of a table of `count` columns that starts with `text`, and the number of rows above it.
pub(super) fn find(
    text: &[u8],
    dialect: Dialect,
    count: usize,
    settings: &Settings,
) -> Option<(usize, Row)> {
    let title = dialect.title_rows(text);
    let rows = dialect.rows(text).take(title + (COMPARED_CELLS / count).max(LEAST_COMPARED_ROWS));
    let mut all: Vec<_> =
        rows.map(|row| dialect.unpadded(row.unwrap_or_default(), count)).collect();
    let (first, below) = all.split_first_mut()?;
    let is_short = first.len() < count && first.iter().all(|cell| is_word(cell));
    if is_short {
        complete(first, below, count);
    }
    // `--header on` would otherwise take the first row of data.
    let title = if is_short
        && settings.header.is_some()
        && first.len() == count
        && !is_header_like(below)
    {
        0
    } else {
        title
    };
    let is_header_at = |&at: &usize| {
        let rest: Vec<_> = all[at + 1..].iter().filter(|row| is_whole(row, count)).collect();
        is_whole(&all[at], count)
            && settings.header.unwrap_or_else(|| is_header(&all[at], &rest, settings))
    };
    let at = [title, 0].into_iter().find(is_header_at)?;
    // A title with delimiters in it fills its row, and looks like a header.
    let is_title = settings.header.is_none()
        && all.len() > at + ENOUGH_ROWS
        && !is_named(&all[at], settings)
        && all[at + 1] != all[at]
        && all[at + 1].iter().all(|cell| is_word(cell))
        && is_header_at(&(at + 1));
    let at = at + usize::from(is_title);
    Some((at, all.swap_remove(at)))
}
