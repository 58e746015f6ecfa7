//! Recognises one text a line, for a model of a table whose only feature is a text. The commas of
//! such lines separate no cells.
//!
//! The data is a table if it has a header, if most rows have one of the model's labels, or if its
//! rows have one width and delimiters with no space after them, which the commas of a sentence have.

use super::cells::{Dialect, Quotes};
use crate::io::breaks::records;
use crate::model::classes::number;
use crate::model::records::label_sets::{members, set_in_cell};
use crate::model::records::names::same_name;
use crate::model::records::schema::Role;
use crate::model::records::syntax::Syntax;

/// The dialect in which a line is one cell. Its delimiter is ASCII's unit separator.
const WHOLE_LINES: Dialect = Dialect { delimiter: 0x1f, quotes: Quotes::Text, columns: 1 };

/// The rows that are looked at.
const SAMPLE_ROWS: usize = 50;

/// Fewer sentences than this may all end in the name of a label by chance.
const LABELLED_ROWS: usize = 3;

struct Row {
    /// The cells, of which a row with malformed quotes has none.
    cells: Vec<String>,
    /// Whether it has a delimiter with no space after it.
    is_tight: bool,
    starts_with_quote: bool,
}

/// How to read data that holds nothing but the texts, or `None` for any other table. `dialect` cuts
/// the data most evenly.
pub(super) fn dialect_of_texts(syntax: &Syntax, dialect: Dialect, text: &[u8]) -> Option<Dialect> {
    let columns = &syntax.schema.columns;
    let features = Vec::from_iter(columns.iter().filter(|column| column.role.is_feature()));
    let [feature] = features[..] else { return None };
    if syntax.labelled || feature.role != Role::Text {
        return None;
    }
    // Blanks separate words.
    let dialect = if dialect.delimiter == b' ' { Dialect::with(b',', text) } else { dialect };
    let rows = sample(dialect, text);
    let count = |test: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| test(row)).count();

    let is_header = |row: &Row| {
        let is_loose = row.cells.len() > 1 && !row.is_tight;
        let is_name = |cell: &String| same_name(cell, &feature.name);
        if is_loose { row.cells.contains(&feature.name) } else { row.cells.iter().any(is_name) }
    };
    let title = dialect.title_rows(text);
    let has_header = [0, title, title + 1].iter().filter_map(|&at| rows.get(at)).any(is_header);

    let place = columns.iter().position(|column| column.role == Role::Label);
    let has_label = |row: &Row| {
        row.cells.len() == columns.len()
            && (row.is_tight || rows.len() >= LABELLED_ROWS)
            && place.is_some_and(|place| is_label(syntax, &row.cells[place]))
    };
    let width = dialect.usual_count(text).0;
    let is_even = width > 1
        && 10 * count(&|row| row.cells.len() == width && row.is_tight) >= 9 * rows.len()
        && (rows.len() > 1 || columns.len() > 2);
    if has_header || 2 * count(&has_label) > rows.len() || is_even {
        return None;
    }
    // A program has written one column, with quotes around the cells that need them.
    let is_column = count(&|row| row.cells.len() != 1) == 0;
    Some(if is_column && count(&|row| row.starts_with_quote) > 0 { dialect } else { WHOLE_LINES })
}

/// The first rows that are not blank.
fn sample(dialect: Dialect, text: &[u8]) -> Vec<Row> {
    let all = records(text, dialect.breaks()).map(|record| &text[record]).zip(dialect.rows(text));
    let is_tight = |pair: &[u8]| pair[0] == dialect.delimiter && pair[1] != b' ';
    all.take(SAMPLE_ROWS)
        .map(|(record, cells)| Row {
            cells: cells.unwrap_or_default(),
            is_tight: record.windows(2).any(is_tight) || record.ends_with(&[dialect.delimiter]),
            starts_with_quote: record.starts_with(b"\""),
        })
        .collect()
}

fn is_label(syntax: &Syntax, cell: &str) -> bool {
    let is_known = |label: &str| {
        syntax.classes.iter().any(|own| {
            own.eq_ignore_ascii_case(label)
                || number(label).is_some_and(|value| number(own) == Some(value))
        })
    };
    let is_amount = syntax.classes.is_empty() && number(cell).is_some();
    let is_set = syntax.schema.multi_label && members(&set_in_cell(cell)).any(is_known);
    cell == "?" || is_amount || is_set || is_known(cell)
}
