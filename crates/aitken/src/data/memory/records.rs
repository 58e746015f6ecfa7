//! Rows of a matrix or a table, or images, as another program hands them over.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use crate::error::Error;

/// One column of some rows.
#[derive(Clone)]
pub enum Cells {
    /// NaN stands for a missing value.
    Numbers(Vec<f64>),
    /// Places in a list of words. Any other code stands for a missing value.
    Words(Vec<u32>, Arc<[String]>),
}

impl Cells {
    /// A cell as a file would spell it.
    pub(in crate::data) fn spell(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Numbers(numbers) if numbers[row].is_nan() => "".into(),
            Self::Numbers(numbers) => numbers[row].to_string().into(),
            Self::Words(codes, words) => words.get(codes[row] as usize).map_or("", |w| w).into(),
        }
    }
}

/// The features of some rows.
#[derive(Clone)]
pub enum Values {
    /// Rows of an array.
    Dense {
        /// The dimensions after the first.
        shape: Vec<usize>,
        /// Row after row.
        values: Vec<f64>,
    },
    /// Rows of a sparse matrix.
    Sparse {
        /// Where each row starts in the other two, and where the last ends.
        starts: Vec<usize>,
        /// Each value's column, from 0. None comes twice in a row.
        columns: Vec<u32>,
        /// The values.
        values: Vec<f64>,
    },
    /// The named columns of a table.
    Table(Arc<[String]>, Vec<Cells>),
}

impl Default for Values {
    fn default() -> Self {
        Self::Dense { shape: Vec::new(), values: Vec::new() }
    }
}

/// Some rows. Every list in it has an entry for each.
#[derive(Clone, Default)]
pub struct Records {
    /// Their places in the data, from 0.
    pub numbers: Vec<usize>,
    /// Their features.
    pub values: Values,
    /// The index that LIBSVM data would give the first column.
    pub first_index: u32,
    /// Their labels, and the name of a table's column of those.
    pub labels: Option<(Cells, Arc<str>)>,
    /// Their weights.
    pub weights: Option<Vec<f64>>,
}

impl Records {
    pub(in crate::data) fn len(&self) -> usize {
        self.numbers.len()
    }

    /// About the memory that they take.
    pub(super) fn bytes(&self) -> usize {
        let column = |cells: &Cells| match cells {
            Cells::Numbers(numbers) => 8 * numbers.len(),
            Cells::Words(codes, _) => (0..codes.len()).map(|row| 28 + cells.spell(row).len()).sum(),
        };
        let values = match &self.values {
            Values::Dense { values, .. } => 8 * values.len(),
            Values::Sparse { values, .. } => 12 * values.len(),
            Values::Table(_, columns) => columns.iter().map(column).sum(),
        };
        values + 32 * self.len()
    }

    pub(in crate::data) fn label(&self, row: usize) -> Cow<'_, str> {
        self.labels.as_ref().map_or("".into(), |(labels, _)| labels.spell(row))
    }

    /// Names a row in an error, as a program would index it.
    pub(in crate::data) fn locate(&self, error: Error, row: usize, input: impl Display) -> Error {
        error.in_file(format_args!("{input}[{}]", self.numbers[row]))
    }
}
