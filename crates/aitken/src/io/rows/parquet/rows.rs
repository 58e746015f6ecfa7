//! Turns a batch of Parquet into rows. The result is that of `RowConverter::convert`, but the usual
//! columns take shortcuts, and no number is spelled on the heap.

use std::sync::{Arc, Mutex, PoisonError};

use crate::model::error::Result;
use crate::model::records::block::{Cells, Records, Value, Values, is_short_fraction};
use crate::model::records::cells::ColumnUse;
use crate::model::records::convert::RowConverter;
use crate::model::records::names::Matched;
use crate::model::records::nested::MAX_EXACT_INTEGER;
use crate::model::records::notation::Notation;
use crate::model::records::numbers::MAX_VALUE;
use crate::model::records::rows::Rows;
use crate::model::records::syntax::Syntax;

/// In this range of sizes, `zmij` writes a fraction with no exponent, as [`Value::spell`] does.
const PLAIN_FRACTIONS: std::ops::Range<f64> = 1e-4..1e15;

/// The use that a model has for each column of a table. It is an error if one that it needs is absent.
pub(crate) fn match_columns(converter: &RowConverter, names: &Arc<[String]>) -> Result<Matched> {
    let table = Records { values: Values::Table(names.clone(), Vec::new()), ..Records::default() };
    converter.columns_of(&table)?.ok_or_else(|| converter.syntax.schema.mismatch("a table"))
}

/// A column of ordinary numbers with no gaps, each of which gives one dense feature and no other.
struct PlainColumn<'a> {
    values: &'a [f64],
    place: usize,
    origin: f64,
}

/// The names of a table's columns, and their uses.
type Match = (Arc<[String]>, Arc<Matched>);

/// Converts the batches of any number of files, on any threads.
pub(crate) struct BatchConverter {
    pub converter: Arc<RowConverter>,
    /// The match of the latest batch. For a wide table, matching takes longer than converting.
    latest: Mutex<Option<Match>>,
}

impl BatchConverter {
    pub fn new(converter: Arc<RowConverter>) -> Self {
        Self { converter, latest: Mutex::default() }
    }

    fn matched(&self, names: &Arc<[String]>) -> Result<Arc<Matched>> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, matched)) = latest.as_ref().filter(|(known, _)| known == names) {
            return Ok(matched.clone());
        }
        let matched = Arc::new(match_columns(&self.converter, names)?);
        *latest = Some((names.clone(), matched.clone()));
        Ok(matched)
    }

    /// Adds the rows of a batch. The place of each is its number in the file.
    pub fn convert(&self, records: &Records, rows: &mut Rows) -> Result<()> {
        let Values::Table(names, columns) = &records.values else {
            unreachable!("Parquet gives tables")
        };
        let (syntax, matched) = (&self.converter.syntax, self.matched(names)?);
        let (mut plain, mut others) = (Vec::new(), Vec::new());
        for (used, cells) in matched.uses.iter().zip(columns) {
            match (used.place_of_plain_number(), cells) {
                (Some(place), Cells::Numbers(values)) if are_ordinary(values) => {
                    plain.push(PlainColumn { values, place, origin: syntax.schema.origins[place] })
                }
                _ => others.push((used, cells)),
            }
        }
        for (row, &number) in records.numbers.iter().enumerate() {
            rows.begin(number);
            let dense = rows.dense_mut();
            for column in &plain {
                dense[column.place] = (column.values[row] - column.origin) as f32;
            }
            let taken = (others.iter())
                .try_for_each(|(used, cells)| take(used, syntax, cells.value(row), rows))
                .and_then(|()| matched.take_absent(syntax, rows));
            syntax.end_row(rows, taken.err(), || number as u64);
        }
        Ok(())
    }
}

fn are_ordinary(values: &[f64]) -> bool {
    values.iter().fold(true, |all, value| all & (value.abs() <= MAX_VALUE))
}

/// Takes one cell. A number that is a label or a category is needed as text.
#[inline]
fn take(used: &ColumnUse, syntax: &Syntax, value: Value, rows: &mut Rows) -> Result<()> {
    let mut take_text = |text: &str| used.take_cell(syntax, text, text, rows);
    match value {
        Value::Number(number) if !used.role.is_dense() && used.notation == Notation::Point => {
            let whole = number as i64;
            // The bits differ for a fraction, and for a zero with a sign.
            if (whole as f64).to_bits() == number.to_bits()
                && whole.unsigned_abs() <= MAX_EXACT_INTEGER
            {
                take_text(itoa::Buffer::new().format(whole))
            } else if PLAIN_FRACTIONS.contains(&number.abs()) {
                match is_short_fraction(number) {
                    true => take_text(zmij::Buffer::new().format_finite(number as f32)),
                    false => take_text(zmij::Buffer::new().format_finite(number)),
                }
            } else {
                used.take(syntax, value, rows)
            }
        }
        _ => used.take(syntax, value, rows),
    }
}
