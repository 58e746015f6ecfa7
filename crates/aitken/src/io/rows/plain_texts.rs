//! Recognises one text a line, for a model of a table whose only feature is a text. The commas of
//! such lines separate no cells.

use super::cells::{Dialect, Quotes};
use crate::model::classes::number;
use crate::model::records::label_sets::{members, set_in_cell};
use crate::model::records::missing::is_missing;
use crate::model::records::schema::Role;
use crate::model::records::syntax::Syntax;

/// The dialect in which a line is one cell. Its delimiter is ASCII's unit separator.
pub(super) const WHOLE_LINES: Dialect =
    Dialect { delimiter: 0x1f, quotes: Quotes::Text, columns: 1 };

/// The rows that are looked at.
const SAMPLE_ROWS: usize = 50;

/// So many lines with the same number of delimiters are a table, since sentences differ in that.
const EVEN_ROWS: usize = 5;

/// Whether data that has no header, and that `dialect` cuts best, is one text a line.
pub(super) fn are_plain_texts(syntax: &Syntax, dialect: Dialect, text: &[u8]) -> bool {
    let columns = &syntax.schema.columns;
    let features = columns.iter().map(|column| column.role).filter(|role| role.is_feature());
    if syntax.labelled || !features.eq([Role::Text]) {
        return false;
    }
    // A line whose quotes are malformed has no cells.
    let rows = Vec::from_iter(dialect.rows(text).take(SAMPLE_ROWS).map(Result::unwrap_or_default));
    let count = |test: &dyn Fn(&[String]) -> bool| rows.iter().filter(|row| test(row)).count();
    let cells = dialect.usual_count(text).0;
    let is_even = 10 * count(&|row| row.len() == cells) >= 9 * rows.len();
    let is_own_dialect = dialect.delimiter == syntax.schema.delimiter;
    if cells == 1 {
        // A program has written one column, with quotes around the cells that need them.
        let is_quoted = text.starts_with(b"\"") || memchr::memmem::find(text, b"\n\"").is_some();
        return !(is_quoted && count(&|row| row.len() != 1) == 0 && columns.len() == 2);
    }
    let place = columns.iter().position(|column| column.role == Role::Label);
    let has_label = |row: &[String]| {
        row.len() == columns.len() && place.is_some_and(|place| is_label(syntax, &row[place]))
    };
    // Unlike delimiters, the commas of a sentence have a space after them.
    let is_prose =
        memchr::memchr_iter(dialect.delimiter, text).all(|at| text.get(at + 1) == Some(&b' '));
    let is_even = is_even && dialect.delimiter != b' ' && !is_prose;
    let lacks_only_label = is_even && is_own_dialect && cells + 1 == columns.len();
    let is_table = 2 * count(&has_label) >= rows.len()
        || lacks_only_label
        || (is_even && rows.len() >= EVEN_ROWS);
    !is_table
}

fn is_label(syntax: &Syntax, cell: &str) -> bool {
    let is_known = |label: &str| syntax.classes.iter().any(|own| own.eq_ignore_ascii_case(label));
    is_missing(cell)
        || number(cell).is_some()
        || is_known(cell)
        || (syntax.schema.multi_label && members(&set_in_cell(cell)).any(is_known))
}
