//! Turns Arrow's arrays into typed cells, for Parquet files and for data frames.
//!
//! `layout` flattens the nested fields of a table into plain columns, and `cells` converts the
//! values of one such column. `table` joins the two for data that is in memory. `verbatim` spells
//! the values that are copied to the output.

pub(crate) mod cells;
pub(crate) mod layout;
pub(crate) mod table;
mod verbatim;

/// The arrays of some rows, one for each top-level field.
pub(crate) type Batch = Vec<arrow_array::ArrayRef>;
