//! Detects from the first rows of a table whether it has a header, and what each column holds.

use hashbrown::HashSet;

use super::cells::Dialect;
use super::warnings;
use crate::learn::linear::roles::{choose_roles, table_schema};
use crate::model::error::{Error, Result};
use crate::model::options::Settings;
use crate::model::records::cells::same_name;
use crate::model::records::notation::Notation;
use crate::model::records::numbers::{is_missing, is_number, is_word};
use crate::model::records::schema::{Column, Role, Schema};

/// A header's column of one of these names has the labels, unless the user names another.
const LABEL_NAMES: [&str; 2] = ["label", "target"];

/// How many of a column's cells are numbers, and how many are other text.
fn tally(rows: &[Vec<String>], column: usize) -> (usize, usize) {
    let cells = || rows.iter().map(|row| &row[column]).filter(|cell| !is_missing(cell));
    let numbers = cells().filter(|cell| is_number(cell)).count();
    (numbers, cells().count() - numbers)
}

fn role_of(rows: &[Vec<String>], column: usize) -> Role {
    let cells = rows.iter().map(|row| &row[column]);
    let distinct = || cells.clone().filter(|cell| is_number(cell)).collect::<HashSet<_>>().len();
    match tally(rows, column) {
        (0, 0) => Role::Mixed,
        (_, 0) => Role::Number,
        // A few words among many numbers are mistakes, and will be reported.
        (numbers, words) if numbers >= 19 * words && distinct() > 10 => Role::Number,
        (numbers, words) if numbers > words && distinct() > 50 => Role::Mixed,
        _ => Role::Category,
    }
}

/// Whether an option names one of a row's cells.
fn is_named(row: &[String], settings: &Settings) -> bool {
    let options = [&settings.label_column, &settings.ignore, &settings.text, &settings.weight];
    let mut names = options.into_iter().flatten().flat_map(|list| list.split(','));
    names.any(|name| is_word(name) && row.iter().any(|cell| same_name(cell, name)))
}

fn has_header(rows: &[Vec<String>], settings: &Settings) -> bool {
    let (first, rest) = (&rows[0], &rows[1..]);
    if is_named(first, settings) {
        return true;
    }
    if rest.is_empty() {
        return first.iter().all(|cell| is_word(cell));
    }
    let columns = || 0..first.len();
    let others: Vec<_> = rest.iter().filter(|&row| row != first).cloned().collect();
    let numeric: Vec<_> = columns().filter(|&at| role_of(&others, at) == Role::Number).collect();
    let repeats = |at: usize| rest.iter().any(|row| row[at] == first[at]);
    let words = numeric.iter().filter(|&&at| is_word(&first[at])).count();
    let (last, unnamed) = (first.len() - 1, usize::from(first[0].is_empty()));
    let called = |at: usize| LABEL_NAMES.iter().any(|name| same_name(&first[at], name));
    // pandas numbers the columns that have no names.
    let counts = last > 2 && (unnamed..last).all(|at| first[at] == (at - unnamed).to_string());
    if columns().any(|at| called(at) && !repeats(at)) || (counts && !repeats(last)) {
        return true;
    } else if !numeric.is_empty() {
        return 2 * words >= numeric.len() || (numeric.contains(&last) && is_word(&first[last]));
    }
    // A name is unlike the values under it, which repeat.
    let values = |at: usize| rest.iter().map(|row| &row[at]).collect::<HashSet<_>>().len();
    !columns().any(repeats) && columns().any(|at| 2 * values(at) <= rest.len())
}

/// The schema of a table that starts with `text`, and the records up to the end of any header. Any
/// warnings about it are added to the list.
pub(crate) fn detect(
    text: &[u8],
    (dialect, commas): (Dialect, Option<bool>),
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<(Schema, usize)> {
    let count = dialect.usual_count(text).0;
    if count < 2 {
        return Err(Error::data("the lines have one column, so there are no features")
            .at_line(1)
            .remedy("give a table separated by commas, semicolons or tabs, LIBSVM rows, or Vowpal Wabbit text"));
    }
    let unpadded = |row: Result<_>| dialect.unpadded(row.unwrap_or_default(), count);
    let all: Vec<_> = dialect.rows(text).map(unpadded).collect();
    let assumed = Notation::assumed(dialect.delimiter, None);
    let notations = Notation::of_columns(&all, count, assumed, commas);
    let plain = |row: &Vec<String>| -> Vec<String> {
        // An ambiguous number still counts as a number, and is reported later.
        let cell = |(cell, own): (&String, &Notation)| own.plain(cell).unwrap_or("1".into()).into();
        row.iter().zip(&notations).map(cell).collect()
    };
    let is_whole = |row: &&Vec<String>| row.len() == count && row.iter().any(|c| !c.is_empty());
    let from = |first: usize| all[first..].iter().filter(is_whole);
    // Joining files with `cat` repeats their header.
    let under = |first: usize| from(first).filter(|&row| *row != all[first]).map(plain).collect();
    let is_header = |&at: &usize| {
        let detect = || has_header(&from(at).map(plain).collect::<Vec<_>>(), settings);
        is_whole(&&all[at]) && settings.header.unwrap_or_else(detect)
    };
    let mut places = vec![dialect.title_rows(text), 0];
    places.dedup();
    let mut header = places.into_iter().find(is_header);
    // A title with delimiters in it fills its row, and looks like a header.
    let is_title = |&at: &usize| {
        settings.header.is_none()
            && all.len() > at + warnings::ENOUGH_ROWS
            && !is_named(&all[at], settings)
            && all[at + 1] != all[at]
            && all[at + 1].iter().all(|cell| is_word(cell))
            && is_header(&(at + 1))
    };
    if let Some(at) = header.filter(is_title) {
        header = Some(at + 1);
    }
    let (names, rows): (_, Vec<_>) = match header {
        Some(at) => (all[at].clone(), under(at)),
        None => ((1..=count).map(|n| n.to_string()).collect(), from(0).map(plain).collect()),
    };
    let column = |(at, name): (usize, String)| {
        // pandas and R write their row numbers first, under no name. A spreadsheet may pad its rows.
        let is_padding = (name.is_empty() || (header.is_none() && at + 1 == count))
            && rows.iter().all(|row| row[at].is_empty());
        let is_ignored = is_padding || (at == 0 && name.is_empty());
        Column { name, role: if is_ignored { Role::Ignored } else { role_of(&rows, at) } }
    };
    let mut columns: Vec<_> = names.into_iter().enumerate().map(column).collect();
    let chosen = choose_roles(&mut columns, settings)?;
    if settings.label_column.is_none() {
        let is_free = |&at: &usize| chosen[at].is_none() && columns[at].role != Role::Ignored;
        let free = || (0..count).filter(is_free);
        let called = |name: &&str| free().find(|&at| same_name(&columns[at].name, name));
        let label = LABEL_NAMES.iter().find_map(called).or(free().next_back());
        label.into_iter().for_each(|at| columns[at].role = Role::Label);
    }
    for (at, column) in columns.iter().enumerate() {
        let cells = || rows.iter().map(move |row| &*row[at]);
        warnings.extend(match column.role {
            Role::Category | Role::Mixed if chosen[at].is_none() => {
                warnings::numbers(column, cells)
            }
            Role::Label if header.is_none() && settings.header.is_none() => {
                warnings::header(cells())
            }
            _ => None,
        });
    }
    let schema = table_schema(columns, header.is_some(), dialect.delimiter)?;
    let decimal_commas = Notation::to_store(&notations, assumed);
    Ok((Schema { decimal_commas, ..schema }, header.map_or(0, |at| at + 1)))
}
