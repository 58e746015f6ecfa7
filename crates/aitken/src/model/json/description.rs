//! Says which records a model reads: in words for an error, and as data for a form.

use serde::Serialize;

use crate::model::any::ModelRef;
use crate::model::error::{counted, quoted};
use crate::model::kind::Kind;
use crate::model::options::{Format, RowFormat};
use crate::model::records::layout::Corpus;
use crate::model::records::schema::{Column, Role};
use crate::model::records::tokenizer::Tokenizer;

/// A message lists at most this many columns.
const LISTED_COLUMNS: usize = 12;

#[derive(Serialize)]
pub(super) struct Description<'a> {
    kind: Kind,
    labels: &'a [String],
    #[serde(flatten)]
    reads: Reads<'a>,
    /// The same in words, which complete "the model reads".
    record: String,
    /// The regular expression that cuts a text into tokens, if the model has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pattern: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "reads", rename_all = "lowercase")]
enum Reads<'a> {
    Columns { columns: Vec<Input<'a>> },
    Features,
    Indices,
    Array { shape: Vec<usize> },
    Text,
    Tokens { width: usize },
    Attributes,
}

/// A column that the answer depends on.
#[derive(Serialize)]
struct Input<'a> {
    name: &'a str,
    role: String,
    /// The first categories of the training data. There may be more.
    categories: &'a [String],
}

impl<'a> Input<'a> {
    fn of(column: &'a Column) -> Self {
        let categories = if column.role == Role::Category { &column.levels[..] } else { &[] };
        Self { name: &column.name, role: column.role.to_string(), categories }
    }
}

impl<'a> Reads<'a> {
    fn of(model: ModelRef<'a>) -> Self {
        match model {
            ModelRef::Linear(linear) => match linear.schema.format {
                RowFormat::Libsvm => Self::Indices,
                RowFormat::Vw => Self::Features,
                RowFormat::Fasttext => Self::Text,
                RowFormat::Array => Self::Array { shape: vec![linear.schema.width()] },
                RowFormat::Csv | RowFormat::Tsv | RowFormat::Jsonl | RowFormat::Parquet => {
                    let inputs = linear.schema.columns.iter().filter(|own| own.role.is_feature());
                    Self::Columns { columns: inputs.map(Input::of).collect() }
                }
            },
            ModelRef::Cnn(net) => {
                let image = net.plan.input;
                Self::Array { shape: vec![image.height, image.width, image.channels] }
            }
            ModelRef::Crf(crf) if crf.layout.format == Format::Crfsuite => Self::Attributes,
            ModelRef::Crf(crf) => match crf.layout.text.corpus {
                Corpus::Spans | Corpus::Segmented => Self::Text,
                Corpus::Lines | Corpus::Tags => Self::Tokens { width: crf.layout.inputs().len() },
            },
        }
    }

    fn in_words(&self) -> String {
        match self {
            Self::Columns { columns } => {
                let names = columns.iter().take(LISTED_COLUMNS).map(|column| quoted(column.name));
                let more = if columns.len() > LISTED_COLUMNS { ", ..." } else { "" };
                format!("an object with the keys {}{more}", Vec::from_iter(names).join(", "))
            }
            Self::Features => r#"an object of named features, as in {"user^age": 31}"#.into(),
            Self::Indices => r#"an object of indices and values, as in {"3": 0.5, "17": 1}"#.into(),
            Self::Array { shape } => match shape[..] {
                [length] => format!("an array of {}", counted(length, "number")),
                _ => format!("nested arrays of pixels, of the shape {shape:?}"),
            },
            Self::Text => r#"a text, as in {"text": "Ada wrote"}"#.into(),
            Self::Tokens { width: 1 } => {
                r#"words or a text, as in {"tokens": ["Ada", "wrote"]} or {"text": "Ada wrote"}"#
                    .into()
            }
            Self::Tokens { width } => {
                format!(
                    r#"tokens of {width} columns each, as in {{"tokens": [["Ada", ...], ...]}}"#
                )
            }
            Self::Attributes => {
                r#"tokens of attributes, as in {"tokens": [["w=Ada"], {"w=wrote": 1}]}"#.into()
            }
        }
    }
}

impl<'a> Description<'a> {
    pub fn of(kind: Kind, model: ModelRef<'a>) -> Self {
        let reads = Reads::of(model);
        let pattern = match model {
            ModelRef::Crf(crf) => crf.layout.text.tokenizer.as_ref().and_then(Tokenizer::pattern),
            ModelRef::Linear(_) | ModelRef::Cnn(_) => None,
        };
        Self { kind, labels: model.labels(), record: reads.in_words(), reads, pattern }
    }
}

/// The remedy for a record that does not fit.
pub(super) fn what_model_reads(model: ModelRef) -> String {
    format!("the model reads {}", Reads::of(model).in_words())
}
