//! Rows of features with a label each: LIBSVM, Vowpal Wabbit text, fastText's lines, tables,
//! JSON lines, Parquet and arrays.
//!
//! `reader` cuts the inputs into chunks of whole records. Any thread can then parse a `chunk`, by the
//! schema that was inferred from the start of the training data.

pub(crate) mod cells;
pub(crate) mod chunk;
pub(crate) mod columns;
pub(crate) mod detect;
pub(crate) mod fasttext;
mod header;
pub(crate) mod json;
mod kept_cells;
pub(crate) mod later_columns;
mod later_rows;
pub(crate) mod libsvm;
mod memo;
pub(crate) mod parquet;
mod plain_texts;
pub(crate) mod reader;
mod sample_memory;
pub(crate) mod table;
#[cfg(test)]
mod tests;
pub(crate) mod typed;
pub(crate) mod vw;
pub(crate) mod warnings;
