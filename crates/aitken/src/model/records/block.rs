//! Examples that a program passes in memory. They are never text in a file format, so no name or
//! label needs escaping.

use std::borrow::Cow;
use std::sync::Arc;

use super::times;
use super::tokens::Tokens;
use crate::model::error::{Error, Result};

/// A batch of examples in memory.
#[derive(Clone)]
pub enum Block {
    /// Sentences, for a CRF.
    Sentences(Vec<Tokens>),
    /// Rows or images, for a linear model or a net.
    Records(Records),
}

impl Block {
    /// The number of examples. Empty sentences are not counted.
    pub(crate) fn count(&self) -> usize {
        match self {
            Self::Sentences(all) => all.iter().filter(|tokens| tokens.count() > 0).count(),
            Self::Records(records) => records.len(),
        }
    }

    /// The approximate memory of the block, in bytes.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Sentences(all) => all.iter().map(|tokens| tokens.sentence.bytes()).sum(),
            Self::Records(records) => records.bytes(),
        }
    }

    pub(crate) fn sentences(&self) -> Result<&[Tokens]> {
        let Self::Sentences(all) = self else {
            return Err(Error::usage("a CRF reads sequences, and these are rows"));
        };
        Ok(all)
    }

    pub(crate) fn records(&self) -> Result<&Records> {
        let Self::Records(records) = self else {
            return Err(Error::usage("only a CRF reads sequences"));
        };
        Ok(records)
    }

    /// Names an example in an error, as a program would index its data. A lone record has no index.
    pub(crate) fn locate(&self, error: Error, index: usize) -> Error {
        let number = match self {
            Self::Sentences(all) => all[index].sentence.line as usize,
            Self::Records(records) => records.numbers[index],
        };
        let error = error.map_line(|_| None);
        if number == LONE { error } else { error.in_file(format_args!("X[{number}]")) }
    }
}

/// The index that marks a record that was given alone.
pub const LONE: usize = usize::MAX >> 1;

/// The value of one field of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// An amount. NaN stands for a missing value.
    Number(f64),
    /// Text, which is read as the same cell of a CSV file would be.
    Text(&'a str),
    /// A date or a time, in seconds since the start of 1970 in UTC. NaN stands for a missing value.
    Time(f64),
}

/// Whether a fraction may have come in 32 bits, where it is written `0.1` and not `0.10000000149`.
#[inline]
pub(crate) fn is_short_fraction(number: f64) -> bool {
    // From this size on, 32 bits print fewer digits than an exact fraction such as 0.25 has.
    const COARSE: f64 = 1e4;
    number.abs() < COARSE && number.fract() != 0.0 && f64::from(number as f32) == number
}

impl<'a> Value<'a> {
    /// The value's text, as it would be written in a file.
    pub(crate) fn spell(self) -> Cow<'a, str> {
        match self {
            Self::Number(number) | Self::Time(number) if number.is_nan() => "".into(),
            Self::Number(number) if is_short_fraction(number) => (number as f32).to_string().into(),
            Self::Number(number) => number.to_string().into(),
            Self::Time(seconds) => times::spell(seconds).into(),
            Self::Text(text) => text.into(),
        }
    }
}

/// The named values of one row.
#[derive(Clone, Default)]
pub struct Fields {
    text: String,
    /// For each field: where its name ends in `text`, where any text value ends, and any other value.
    ends: Vec<(usize, usize, Option<Value<'static>>)>,
}

impl Fields {
    /// An empty row, with room for this many short fields.
    pub fn with_capacity(count: usize) -> Self {
        Self { text: String::with_capacity(24 * count), ends: Vec::with_capacity(count) }
    }

    /// Adds a field.
    #[inline]
    pub fn push(&mut self, name: &str, value: Value) {
        self.text.push_str(name);
        let name_end = self.text.len();
        let number = match value {
            Value::Number(number) => Some(Value::Number(number)),
            Value::Time(seconds) => Some(Value::Time(seconds)),
            Value::Text(text) => {
                self.text.push_str(text);
                None
            }
        };
        self.ends.push((name_end, self.text.len(), number));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        let mut next = 0;
        self.ends.iter().map(move |&(name_end, end, number)| {
            let name = &self.text[std::mem::replace(&mut next, end)..name_end];
            (name, number.unwrap_or_else(|| Value::Text(&self.text[name_end..end])))
        })
    }
}

/// One column of some rows.
#[derive(Clone)]
pub enum Cells {
    /// Numbers, of which NaN stands for a missing value.
    Numbers(Vec<f64>),
    /// Indices into a list of words. An index out of range stands for a missing value.
    Words(Vec<u32>, Arc<[String]>),
    /// Like `Words`, in a column that the user has declared categorical.
    Categories(Vec<u32>, Arc<[String]>),
    /// The text of all cells, and where each ends in it. An empty text is a missing value.
    Texts(String, Vec<usize>),
    /// Seconds since the start of 1970 in UTC, of which NaN stands for a missing value.
    Times(Vec<f64>),
}

impl Cells {
    #[inline]
    pub(crate) fn value(&self, row: usize) -> Value<'_> {
        match self {
            Self::Numbers(numbers) => Value::Number(numbers[row]),
            Self::Words(codes, words) | Self::Categories(codes, words) => {
                Value::Text(words.get(codes[row] as usize).map_or("", |w| w))
            }
            Self::Texts(text, ends) => {
                Value::Text(&text[if row == 0 { 0 } else { ends[row - 1] }..ends[row]])
            }
            Self::Times(seconds) => Value::Time(seconds[row]),
        }
    }

    /// A cell's text, as it would be written in a file.
    pub(crate) fn spell(&self, row: usize) -> Cow<'_, str> {
        self.value(row).spell()
    }
}

/// The features of some rows.
#[derive(Clone)]
pub enum Values {
    /// Rows of an array.
    Dense {
        /// The dimensions after the first.
        shape: Vec<usize>,
        /// The values, row after row.
        values: Vec<f64>,
    },
    /// Rows of a sparse matrix.
    Sparse {
        /// Where each row starts in `columns` and `values`, and where the last ends.
        starts: Vec<usize>,
        /// Each value's column, from 0. No column occurs twice in one row.
        columns: Vec<u32>,
        /// The values.
        values: Vec<f64>,
    },
    /// The named columns of a table.
    Table(Arc<[String]>, Vec<Cells>),
    /// Rows that each name their own features.
    Fields(Vec<Fields>),
    /// Rows that are one text each.
    Texts(Cells),
}

impl Default for Values {
    fn default() -> Self {
        Self::Dense { shape: Vec::new(), values: Vec::new() }
    }
}

/// A batch of rows. Every list has one entry for each row.
#[derive(Clone, Default)]
pub struct Records {
    /// The index of each row in the data, from 0.
    pub numbers: Vec<usize>,
    /// The features of the rows.
    pub values: Values,
    /// The index that LIBSVM data would give the first column.
    pub first_index: u32,
    /// The label of each row, and the name of the label column in a table. Without these, the labels
    /// of a table are one of its columns or fields, as in a file.
    pub labels: Option<(Cells, Arc<str>)>,
    /// The weight of each row.
    pub weights: Option<Vec<f64>>,
}

impl Records {
    pub(crate) fn len(&self) -> usize {
        self.numbers.len()
    }

    /// The approximate memory of the rows, in bytes.
    pub(crate) fn bytes(&self) -> usize {
        let column = |cells: &Cells| match cells {
            Cells::Numbers(numbers) | Cells::Times(numbers) => 8 * numbers.len(),
            Cells::Words(codes, _) | Cells::Categories(codes, _) => {
                (0..codes.len()).map(|row| 28 + cells.spell(row).len()).sum()
            }
            Cells::Texts(text, ends) => text.len() + 28 * ends.len(),
        };
        let values = match &self.values {
            Values::Dense { values, .. } => 8 * values.len(),
            Values::Sparse { values, .. } => 12 * values.len(),
            Values::Table(_, columns) => columns.iter().map(column).sum(),
            Values::Texts(cells) => column(cells),
            Values::Fields(rows) => {
                rows.iter().map(|row| row.text.len() + 40 * row.ends.len()).sum()
            }
        };
        values + 32 * self.len()
    }

    pub(crate) fn label(&self, row: usize) -> Cow<'_, str> {
        self.labels.as_ref().map_or("".into(), |(labels, _)| labels.spell(row))
    }
}
