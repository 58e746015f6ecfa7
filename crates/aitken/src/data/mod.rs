//! From bytes to records: files and pipes, compression, lines, and the formats of sentences.

mod columns;
mod conllu;
mod crfsuite;
mod input;
mod layout;
mod lines;
mod reader;
mod sentence;
mod shuffle;
#[cfg(test)]
mod tests;

use input::ByteCount;
pub use input::Input;
pub(crate) use input::check_inputs;
pub(crate) use layout::Layout;
pub(crate) use lines::read_text;
pub(crate) use reader::{Gold, Next, SentenceReader};
pub(crate) use sentence::Sentence;
pub(crate) use shuffle::ShuffleBuffer;
