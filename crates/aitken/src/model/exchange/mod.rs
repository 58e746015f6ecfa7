//! Other tools' model files, as bytes and plain lists. Each model converts itself to and from these.

mod cqdb;
pub(crate) mod crfsuite;
pub(crate) mod liblinear;

use std::fmt;
use std::str::FromStr;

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
    /// An ONNX graph, for a net or a linear model of numbers.
    Onnx,
}

impl ExportFormat {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Compact, Self::Crfsuite, Self::Liblinear, Self::Onnx];

    /// The name, as `--to` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compact => "compact",
            Self::Crfsuite => "crfsuite",
            Self::Liblinear => "liblinear",
            Self::Onnx => "onnx",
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
    starts.into_iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, kind)| kind)
}

/// The name of the tool whose model starts with these bytes, if we cannot read its models.
pub(crate) fn unreadable_model(bytes: &[u8]) -> Option<&'static str> {
    // CRF++'s binary model starts with its version, 100, and a cost factor as a double.
    let cost =
        bytes.get(8..).and_then(|rest| rest.first_chunk()).map(|&own| f64::from_le_bytes(own));
    let is_binary = bytes.starts_with(&[100, 0, 0, 0]) && cost.is_some_and(|cost| cost > 0.0);
    let is_text = bytes
        .strip_prefix(b"version: 100")
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"cost-factor:"));
    match bytes.starts_with(b"#mdl#") {
        true => Some("Wapiti"),
        false => (is_binary || is_text).then_some("CRF++"),
    }
}
