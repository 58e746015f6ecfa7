//! From bytes to typed batches and back: files and pipes, compression, the order of reading, each
//! format, the printing of answers, and the files that a run writes.

pub(crate) mod apply;
pub(crate) mod arrays;
#[cfg(feature = "parquet")]
pub(crate) mod arrow;
mod batch_queue;
pub(crate) mod block_shuffler;
pub(crate) mod blocks;
pub(crate) mod breaks;
pub(crate) mod compression;
pub(crate) mod corpus;
pub(crate) mod division;
pub(crate) mod encoding;
pub(crate) mod evaluate_options;
pub(crate) mod export;
pub(crate) mod fingerprint;
pub(crate) mod foreign;
pub(crate) mod grid;
pub(crate) mod head;
pub(crate) mod images;
pub(crate) mod input;
pub(crate) mod interleaver;
pub(crate) mod kept_columns;
mod lexicon_file;
pub(crate) mod line_ends;
pub(crate) mod lines;
pub(crate) mod mismatch_watch;
pub(crate) mod nested;
pub(crate) mod output;
pub(crate) mod parcel;
pub(crate) mod parts;
pub(crate) mod pipeline;
pub(crate) mod print;
pub(crate) mod recording;
pub(crate) mod row_ends;
pub(crate) mod rows;
pub(crate) mod seekable;
pub(crate) mod selection;
pub(crate) mod sentence_column;
pub(crate) mod sentences;
mod side_file;
pub(crate) mod spool;
pub(crate) mod stoppable;
pub(crate) mod tagging;
pub(crate) mod template_file;
#[cfg(test)]
mod tests;
mod vectors;
pub(crate) mod warnings;
