//! Parquet files as tables.
//!
//! `file` reads a file's footer and chooses its columns, and `decoder` turns a row group into
//! batches of typed cells. Only those two and `bytes` use the `parquet` library. `reader` hands out
//! the batches, for any thread to decode, and `rows` converts them for a model. `copy` lets
//! sorted files be read in any order.

#[cfg(feature = "parquet")]
pub(crate) mod bytes;
pub(crate) mod copy;
#[cfg(feature = "parquet")]
mod decoder;
#[cfg(feature = "parquet")]
mod file;
pub(crate) mod reader;
#[cfg(not(feature = "parquet"))]
mod refusal;
pub(crate) mod rows;
pub(crate) mod sample;
pub(crate) mod stretch;

#[cfg(not(feature = "parquet"))]
use refusal::{Decoder, ParquetFile};
#[cfg(feature = "parquet")]
use {decoder::Decoder, file::ParquetFile};
