//! From bytes to records: files and pipes, compression, lines, the order of reading, and formats.

mod arrays;
mod blocks;
mod breaks;
mod columns;
mod conllu;
mod crfsuite;
mod encoding;
mod fingerprint;
mod grid;
mod head;
pub(crate) mod images;
mod input;
mod layout;
mod lines;
pub(crate) mod memory;
mod mixer;
mod parcel;
mod reader;
mod recording;
mod rows;
mod scatter;
mod sentence;
mod sentence_file;
mod sentence_source;
mod shuffle;
#[cfg(test)]
mod tests;
mod warnings;

pub(crate) use arrays::{ArrayChunk, ArrayFile};
pub(crate) use fingerprint::{Fingerprint, files};
pub(crate) use head::{Head, SharedHead};
pub use input::Input;
pub(crate) use input::check_inputs;
pub(crate) use layout::Layout;
pub(crate) use lines::read_text;
pub(crate) use mixer::{Mixer, Opening};
pub(crate) use parcel::{Parcel, Reader};
pub(crate) use reader::SentenceReader;
pub(crate) use rows::{Chunk, DIRECT, Role, Row, RowReader, Rows, Schema, is_missing};
pub(crate) use sentence::Sentence;
pub(crate) use sentence_file::Gold;
pub(crate) use shuffle::ShuffleBuffer;
