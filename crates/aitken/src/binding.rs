//! What the Python package needs, and nobody else should use: any release may change it.

use std::path::Path;

pub use crate::crf::decoder::{Decoded, Wanted};
pub use crate::crf::labeller::Labeller;
pub use crate::data::memory::{Block, Cells, HEAD_EXAMPLES, Records, Supply, Tokens, Values};
use crate::{Error, Input, Model, Result};

/// The data of a supply. `name` stands for it in messages.
pub fn supplied(name: &str, supply: Supply) -> Input {
    Input::supplied(name, supply)
}

/// Writes the bytes of a model's file atomically.
pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    crate::store::write_atomically(path, bytes)
}

/// For each row or image, the scores of all classes or their probabilities, or a regressor's value.
pub fn answers(
    model: &Model,
    inputs: &[Input],
    probabilities: bool,
    threads: usize,
) -> Result<Vec<f64>> {
    match model {
        Model::Linear(linear) => linear.answers(inputs, probabilities, threads),
        Model::Cnn(net) => net.answers(inputs, probabilities, threads),
        Model::Crf(_) => Err(Error::usage("a CRF reads sequences, and these are rows")),
    }
}

/// How a linear model reads rows.
pub struct Reading {
    /// The names of a table's columns of features.
    pub columns: Option<Vec<String>>,
    /// The columns of an array.
    pub width: Option<usize>,
    /// Whether it has a LIBSVM feature with the index 0.
    pub zero_based: bool,
}

/// How the model reads rows, if it is linear.
pub fn reading(model: &Model) -> Option<Reading> {
    if let Model::Linear(linear) = model { Some(linear.reading()) } else { None }
}
