//! An Arrow table in memory, whose rows can be taken in any order.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::Batch;
use super::cells::Slot;
use super::layout::{self, Column};
use crate::io::nested::ListWidths;
use crate::model::error::Result;
use crate::model::records::block::Cells;

/// The batches of an Arrow table, as plain columns.
pub struct ArrowTable {
    batches: Vec<Batch>,
    /// The number of each batch's first row, and then the number of all rows.
    starts: Vec<usize>,
    columns: Vec<Column>,
}

impl ArrowTable {
    /// A list gets at least as many places as `known` gives it.
    pub fn new(schema: &Schema, parts: &[RecordBatch], known: &ListWidths) -> Result<Self> {
        let mut starts = vec![0];
        parts.iter().for_each(|part| starts.push(starts[starts.len() - 1] + part.num_rows()));
        let batches: Vec<_> = parts.iter().map(|part| part.columns().to_vec()).collect();
        Ok(Self { columns: layout::columns(schema, &batches, known)?, batches, starts })
    }

    /// The name of each column, with its type if that cannot be read.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, Option<&str>)> {
        self.columns.iter().map(|column| (&*column.name, column.unreadable_type.as_deref()))
    }

    /// The cells of each column in the rows with these numbers.
    pub fn cells(&self, numbers: &[usize]) -> Vec<Cells> {
        let slot = |&number: &usize| {
            let array = self.starts.partition_point(|&start| start <= number) - 1;
            Slot { array, row: number - self.starts[array] }
        };
        let slots: Vec<_> = numbers.iter().map(slot).collect();
        self.columns.iter().map(|column| column.cells(&self.batches, &slots, true)).collect()
    }
}
