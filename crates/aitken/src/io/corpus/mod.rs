//! Data for a CRF that has a sentence in each record: JSON, Parquet, segmented text and raw text.
//!
//! `documents` turns Parquet and JSON documents into JSON lines, so that one reader serves them all.
//! `model::json` reads a line of those, `spans` the spans in it, and `file` makes it a sentence.

pub(crate) mod detect;
pub(crate) mod documents;
pub(crate) mod file;
#[cfg(feature = "parquet")]
mod parquet;
pub(crate) mod pieces;
mod spans;
mod tags;
