//! Reads word vectors, from a text file or from the folder of a transformer.

mod folder;
mod text;

use super::input::{Input, check_inputs};
use crate::model::error::Result;
use crate::model::resources::Vectors;

impl Vectors {
    /// Reads a text file of word2vec, GloVe or fastText, or a folder with `vocab.txt` and
    /// `model.safetensors`. Only the first 100,000 words are read.
    pub fn read(input: &Input) -> Result<Self> {
        let vectors = match input.folder() {
            Some(path) => folder::read(path),
            None => check_inputs([input]).and_then(|()| text::read(input)),
        };
        vectors.map_err(|error| error.in_file(input))
    }
}
