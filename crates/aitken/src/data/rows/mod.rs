//! Rows of features with a label each: LIBSVM, Vowpal Wabbit text, tables and arrays.
//!
//! `reader` cuts the inputs into chunks of whole records. Any thread can then parse a chunk, by the
//! `schema` that `detect` drew from the start of the training data.

mod cells;
mod chunk;
mod columns;
mod detect;
mod doubts;
mod libsvm;
mod notation;
mod numbers;
mod parsed;
mod reader;
mod schema;
mod supplied;
mod table;
#[cfg(test)]
mod tests;
mod vw;

pub(crate) use cells::is_missing;
pub(crate) use chunk::Chunk;
pub(crate) use parsed::{DIRECT, Row, Rows};
pub(crate) use reader::RowReader;
pub(crate) use schema::{Role, Schema};
