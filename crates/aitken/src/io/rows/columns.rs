//! The first rows of a table of text, as the columns that its schema is inferred from.

use super::cells::Dialect;
use super::header;
use super::warnings;
use crate::io::input::Input;
use crate::learn::linear::inference::{ColumnSample, TableSample, role_rows};
use crate::learn::linear::roles::table_schema;
use crate::model::error::{Error, Result};
use crate::model::options::Settings;
use crate::model::records::block::Value;
use crate::model::records::notation::{Notation, NotationTally};
use crate::model::records::schema::{Column, Role, Schema};

/// The cells of whole rows, one after another.
struct Cells {
    text: String,
    ends: Vec<u32>,
    columns: usize,
}

impl Cells {
    fn new(rows: impl Iterator<Item = Vec<String>>, columns: usize) -> Self {
        let (mut text, mut ends) = (String::new(), Vec::new());
        for cell in rows.flatten() {
            text.push_str(&cell);
            ends.push(text.len() as u32);
        }
        Self { text, ends, columns }
    }

    fn column(&self, at: usize) -> impl Iterator<Item = &str> {
        (at..self.ends.len()).step_by(self.columns).map(|cell| {
            let start = cell.checked_sub(1).map_or(0, |before| self.ends[before]);
            &self.text[start as usize..self.ends[cell] as usize]
        })
    }

    fn tally(&self, at: usize) -> NotationTally {
        let mut tally = NotationTally::default();
        self.column(at).for_each(|cell| tally.add(cell));
        tally
    }
}

/// How many rows of a table of this many columns make up its sample.
pub(crate) fn sample_rows(columns: usize) -> usize {
    role_rows(columns.saturating_sub(1))
}

/// The schema of a table that starts with `text`, and the records up to the end of any header. The text
/// `is_whole` if the table ends with it. Any warnings about it are added to the list.
pub(crate) fn detect(
    text: &[u8],
    (dialect, input, is_whole): (Dialect, &Input, bool),
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<(Schema, usize)> {
    let count = dialect.usual_count(text).0;
    if count < 2 {
        return Err(Error::data("the lines have one column, so there are no features")
            .at_line(1)
            .remedy("give a table separated by commas, semicolons or tabs, LIBSVM rows, or Vowpal Wabbit text"));
    }
    let (top, header) = header::find(text, dialect, count, settings).unzip();
    let top = top.map_or(0, |at| at + 1);
    let rows = dialect.rows(text).skip(top).flatten().map(|row| dialect.unpadded(row, count));
    // Joining files with `cat` repeats their header.
    let rows = rows.filter(|row| header::is_whole(row, count) && Some(row) != header.as_ref());
    let cells = Cells::new(rows.take(sample_rows(count)), count);

    let assumed = Notation::assumed(dialect.delimiter, None);
    let tallies: Vec<_> = (0..count).map(|at| cells.tally(at)).collect();
    let notations = Notation::of_columns(&tallies, assumed, input.decimal_commas);
    let new_column = |at: usize| {
        let name = header.as_ref().map_or_else(|| (at + 1).to_string(), |names| names[at].clone());
        // A spreadsheet may pad its rows.
        let is_padding = (name.is_empty() || (header.is_none() && at + 1 == count))
            && cells.column(at).all(str::is_empty);
        Column::new(&name, if is_padding { Role::Ignored } else { Role::Mixed })
    };
    let sample = TableSample {
        columns: (0..count).map(new_column).collect(),
        column: &|at| ColumnSample {
            values: cells.column(at).map(Value::Text).collect(),
            is_categorical: false,
            notation: Some(notations[at]),
            day_first: input.day_first,
        },
        labels: None,
        is_whole: is_whole && cells.column(0).count() < sample_rows(count),
    };
    let columns = sample.infer(settings, warnings)?;
    if header.is_none() && settings.header.is_none() {
        let label = columns.iter().position(|column| column.role == Role::Label);
        warnings.extend(label.and_then(|at| warnings::header(cells.column(at))));
    }
    let schema = table_schema(columns, header.is_some(), dialect.delimiter)?;
    let decimal_commas = Notation::to_store(&notations, assumed);
    Ok((Schema { decimal_commas, ..schema }, top))
}
