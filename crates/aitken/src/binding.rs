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
pub use crate::run::{RestorePoint, Session, read_alone};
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

/// What is wanted of a classifier for each row or image. A regressor gives its value for any of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    /// The number of the best class.
    Best,
    /// The score of each class.
    Scores,
    /// The probability of each class.
    Probabilities,
}

/// The answers for all rows or images, one after another.
pub fn answers(
    model: &Model,
    inputs: &[Input],
    wanted: Answer,
    threads: usize,
) -> Result<Vec<f64>> {
    match &model.0 {
        AnyModel::Linear(linear) => linear.answers(inputs, wanted, threads),
        AnyModel::Cnn(net) => net.answers(inputs, wanted, threads),
        AnyModel::Crf(_) => Err(Error::usage("a CRF reads sequences, and these are rows")),
    }
}

/// Adds to the answers. Where memory runs out, that is an error and not the end of the process.
pub(crate) fn extend(all: &mut Vec<f64>, values: &[f32], origin: f64) -> Result<()> {
    all.try_reserve(values.len()).or_else(|_| all.try_reserve_exact(values.len())).map_err(
        |_| {
            Error::io("hold the answers", &std::io::ErrorKind::OutOfMemory.into())
                .remedy("ask for fewer rows at a time")
        },
    )?;
    all.extend(values.iter().map(|&value| origin + f64::from(value)));
    Ok(())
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
