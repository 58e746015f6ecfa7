//! Typed prediction: a record goes in, and an answer comes out.

use super::any::{Model, ModelRef};
use super::crf::decoder::{Decoded, LabelId, Wanted};
use super::crf::spans::TextSpan;
use super::decision::pick_set;
use super::error::{Error, Result, counted, quoted};
use super::records::block::{Block, Cells, Fields, LONE, Records, Value, Values};
use super::records::tokens::Tokens;
use super::view::{AnswerKind, Scratch, View};

/// One example, without its label.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Record<'a> {
    /// Named values, for a linear model of a table or of named features. A column that is left
    /// out is missing.
    Fields(&'a [(&'a str, Value<'a>)]),
    /// A raw text: for a CRF of words, or for a linear model whose only feature is a text.
    Text(&'a str),
    /// A row of numbers, for a linear model of an array, of LIBSVM rows or of a table of numbers.
    Dense(&'a [f64]),
    /// Pairs of an index and a value, as in a LIBSVM row. The indices must rise.
    Sparse(&'a [(u32, f64)]),
    /// An image, for a net.
    Image {
        /// The height and the width, and then any channels.
        shape: &'a [usize],
        /// Row after row, with the channels of a pixel side by side.
        pixels: &'a [f64],
    },
    /// A sentence of words, for a CRF.
    Words(&'a [&'a str]),
    /// A sentence whose tokens each have a word and further columns, for a CRF.
    Columns(&'a [&'a [&'a str]]),
    /// A sentence whose tokens each have attributes with values, as in CRFsuite, for a CRF.
    Attributes(&'a [&'a [(&'a str, f32)]]),
}

/// A model's prediction for a [`Record`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Answer<'a> {
    /// The answer of a classifier.
    Class {
        /// The likeliest class, unless the model's [cut-off](Model::cut_off) decides otherwise.
        label: &'a str,
        /// The probability of each of the model's labels, in their order.
        probabilities: Vec<f32>,
    },
    /// The answer of a classifier whose rows have sets of labels.
    Set {
        /// The labels that reach the model's [threshold](Model::label_threshold), the likeliest first.
        labels: Vec<&'a str>,
        /// The probability of each of the model's labels, in their order.
        probabilities: Vec<f32>,
    },
    /// The answer of a regressor.
    Number(f64),
    /// The answer of a CRF: the label of each token.
    Labels(Vec<&'a str>),
    /// The answer of a CRF for a raw text.
    Spans(Vec<TextSpan<'a>>),
}

impl Record<'_> {
    /// The record as a block without labels.
    pub(crate) fn to_block(self) -> Result<Block> {
        let (values, first_index) = match self {
            Self::Words(words) => {
                return sentence(words, |word, tokens| add_columns(&[word], tokens));
            }
            Self::Columns(all) => {
                return sentence(all, |cells, tokens| add_columns(cells, tokens));
            }
            Self::Attributes(all) => {
                return sentence(all, |own, tokens| add_attributes(own, tokens));
            }
            Self::Fields(all) => {
                let mut fields = Fields::with_capacity(all.len());
                all.iter().for_each(|&(name, value)| fields.push(name, value));
                (Values::Fields(vec![fields]), 1)
            }
            Self::Text(text) => (Values::Texts(Cells::Texts(text.to_owned(), vec![text.len()])), 1),
            Self::Dense(row) => (Values::Dense { shape: vec![row.len()], values: row.to_vec() }, 1),
            Self::Image { shape, pixels } => {
                let size = shape.iter().fold(1, |size: usize, &side| size.saturating_mul(side));
                if size != pixels.len() || size == 0 {
                    let cause = format!(
                        "{} do not fill the shape {shape:?}",
                        counted(pixels.len(), "value")
                    );
                    return Err(
                        Error::data(cause).remedy("give one value for each pixel and channel")
                    );
                }
                (Values::Dense { shape: shape.to_vec(), values: pixels.to_vec() }, 1)
            }
            Self::Sparse(pairs) => {
                if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
                    return Err(Error::data("the indices of this row do not rise")
                        .remedy("sort the pairs, and give each index once"));
                }
                let (columns, values) = pairs.iter().copied().unzip();
                (Values::Sparse { starts: vec![0, pairs.len()], columns, values }, 0)
            }
        };
        Ok(Block::Records(Records {
            numbers: vec![LONE],
            values,
            first_index,
            ..Records::default()
        }))
    }
}

fn sentence<T>(all: &[T], add: impl Fn(&T, &mut Tokens) -> Result<()>) -> Result<Block> {
    let mut tokens = Tokens::default();
    tokens.reset(LONE, 1.0);
    for token in all {
        tokens.token("");
        add(token, &mut tokens)?;
        if tokens.bytes() > Tokens::MAX_BYTES {
            return Err(Error::data("this sentence has more than 1 GiB of text").remedy("split it"));
        }
    }
    Ok(Block::Sentences(vec![tokens]))
}

fn add_columns(cells: &[&str], tokens: &mut Tokens) -> Result<()> {
    cells.iter().for_each(|cell| tokens.column(cell));
    Ok(())
}

fn add_attributes(attributes: &[(&str, f32)], tokens: &mut Tokens) -> Result<()> {
    for &(name, value) in attributes {
        if !(-Tokens::MAX_VALUE..=Tokens::MAX_VALUE).contains(&value) {
            let cause =
                format!("the value of {} is not a number between -1e12 and 1e12", quoted(name));
            return Err(Error::data(cause).remedy("give it in larger units, or leave it out"));
        }
        tokens.attribute(&[name], value);
    }
    Ok(())
}

impl<'a> View<'a> {
    pub(crate) fn answer(self, record: Record, scratch: &mut Scratch) -> Result<Answer<'a>> {
        if let (ModelRef::Crf(_), Record::Text(text)) = (self.model, record) {
            return self.spans(text, scratch).map(Answer::Spans);
        }
        let (block, labels) = (record.to_block()?, self.labels());
        if let ModelRef::Crf(_) = self.model {
            let mut decoded = Decoded::default();
            self.label(&block.sentences()?[0], (&[], Wanted::default()), scratch, &mut decoded)?;
            let name = |&id: &LabelId| labels[usize::from(id)].as_str();
            return Ok(Answer::Labels(decoded.labels.iter().map(name).collect()));
        }
        let mut values = Vec::new();
        self.answers(&block, AnswerKind::Probabilities, scratch, &mut values)?;
        if labels.is_empty() {
            return Ok(Answer::Number(values[0]));
        }
        let probabilities = scratch.probabilities.clone();
        if let Some(threshold) = self.model.label_threshold() {
            let set = pick_set(&probabilities, threshold).into_iter().map(|at| &*labels[at]);
            return Ok(Answer::Set { labels: set.collect(), probabilities });
        }
        Ok(Answer::Class { label: &labels[self.model.rule().pick(&probabilities)], probabilities })
    }
}

/// Answers one record after another, and reuses its memory. Make one for each thread.
pub struct Predictor<'a> {
    view: View<'a>,
    scratch: Scratch,
}

impl<'a> Predictor<'a> {
    /// The model's answer for a record.
    pub fn answer(&mut self, record: Record) -> Result<Answer<'a>> {
        self.view.answer(record, &mut self.scratch)
    }
}

impl Model {
    /// The answer for one record. For many, a [`Predictor`] is faster.
    pub fn answer(&self, record: Record) -> Result<Answer<'_>> {
        self.predictor().answer(record)
    }

    /// A predictor with memory of its own.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor { view: self.view(), scratch: Scratch::default() }
    }
}
