//! Other tools' model files, as bytes and plain lists. Each model converts itself to and from these.

mod cqdb;
pub(crate) mod crfpp;
pub(crate) mod crfsuite;
pub(crate) mod liblinear;
pub(crate) mod text_model;
pub(crate) mod wapiti;

use std::fmt;
use std::str::FromStr;

use self::text_model::{BYTE_ORDER_MARK, Tool};
use crate::model::error::{Error, Result, quoted};
use crate::model::kind::Kind;

/// What [`Model::export`](crate::Model::export) can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// Our own model, pruned, quantised and compressed. It opens like any other.
    Compact,
    /// CRFsuite's binary model, for a CRF that reads attributes.
    Crfsuite,
    /// LIBLINEAR's text model, for a linear model of numbered features.
    Liblinear,
    /// An ONNX graph, for a net or a linear model. A table of plain numbers is one input, and any
    /// other table has an input for each column.
    Onnx,
    /// An ONNX graph with an input for each column, for a linear model of any table or array.
    OnnxColumns,
}

impl ExportFormat {
    /// Every format.
    pub const ALL: &[Self] =
        &[Self::Compact, Self::Crfsuite, Self::Liblinear, Self::Onnx, Self::OnnxColumns];

    /// The name, as `--to` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compact => "compact",
            Self::Crfsuite => "crfsuite",
            Self::Liblinear => "liblinear",
            Self::Onnx => "onnx",
            Self::OnnxColumns => "onnx-columns",
        }
    }

    /// The error for a model that the format cannot store. `what` completes "cannot hold ...".
    pub(crate) fn cannot_hold(self, what: impl fmt::Display) -> Error {
        Error::usage(format!("the {self} format cannot hold {what}"))
    }
}

impl fmt::Display for ExportFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for ExportFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|format| format.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
            Error::usage(format!("{} is not a format of models", quoted(name)))
                .remedy(format!("give {}", names.join(" or ")))
        })
    }
}

/// The kind of model in another tool's file, detected from its first bytes.
pub(crate) fn foreign_kind(bytes: &[u8]) -> Option<Kind> {
    let starts = [(crfsuite::MAGIC, Kind::Crf), (liblinear::MAGIC, Kind::Linear)];
    let found = starts.into_iter().find(|(magic, _)| bytes.starts_with(magic));
    found.map(|(_, kind)| kind).or(text_model_tool(bytes).map(|_| Kind::Crf))
}

/// The tool whose text model starts with these bytes, if it is Wapiti or CRF++.
pub(crate) fn text_model_tool(bytes: &[u8]) -> Option<Tool> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    if bytes.starts_with(wapiti::MAGIC) {
        return Some(Tool::Wapiti);
    }
    crfpp::is_text_model(bytes).then_some(Tool::Crfpp)
}
