//! What the Python package and the benchmarks need, and nobody else should use: any release may change it.

use std::path::Path;

use crate::classes::Classes;
pub use crate::crf::Crf;
pub use crate::crf::decoder::{Decoded, Wanted};
pub use crate::crf::labeller::Labeller;
pub use crate::data::memory::{Block, Cells, HEAD_EXAMPLES, Records, Supply, Tokens, Values};
use crate::error::quoted;
pub use crate::exchange::crfsuite::{Contents, Weight};
use crate::model::AnyModel;
pub use crate::run::{Session, read_alone};
use crate::{Error, Input, Model, Result};

/// The data of a supply. `name` stands for it in messages.
pub fn supplied(name: &str, supply: Supply) -> Input {
    Input::supplied(name, supply)
}

/// The blocks of a file from one share of them to another. The shares of a file have no example
/// in common, and each is spread over all of it.
pub fn share(input: Input, from: f64, to: f64) -> Input {
    input.share([from, to])
}

/// Whether a file can be read in shares.
pub fn is_divisible(input: &Input) -> Result<bool> {
    crate::data::check_inputs([input]).and_then(|()| input.is_divisible())
}

/// Opens a model, and keeps the bytes of its file.
pub fn open(path: &Path) -> Result<(Model, Vec<u8>)> {
    crate::store::open(path, |bytes| Ok((Model::from_bytes(bytes)?, bytes.to_vec())))
}

/// The model, if it is a CRF.
pub fn crf(model: &Model) -> Option<&Crf> {
    model.as_crf()
}

/// Refuses different labels that a model would take for one class, and too many.
pub fn check_classes(labels: &[String]) -> Result<()> {
    let mut classes = Classes::default();
    for (place, label) in labels.iter().enumerate() {
        if let Some(same) = labels[..place].get(classes.intern(label)? as usize) {
            let (first, second) = (quoted(same), quoted(label));
            return Err(Error::data(format!("the labels {first} and {second} spell one number"))
                .remedy("spell them alike if they are one class, and else add a letter to each"));
        }
    }
    Ok(())
}

/// For a linear model of a matrix whose first column has this LIBSVM index: each column's weights
/// for all outputs, and each output's constant.
pub fn coefficients(model: &Model, first_index: u64) -> Option<[Vec<f64>; 2]> {
    model.as_linear()?.coefficients(first_index)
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
    match &model.0 {
        AnyModel::Linear(linear) => linear.answers(inputs, probabilities, threads),
        AnyModel::Cnn(net) => net.answers(inputs, probabilities, threads),
        AnyModel::Crf(_) => Err(Error::usage("a CRF reads sequences, and these are rows")),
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
    model.as_linear().map(|linear| linear.reading())
}
