//! Writes a model in another format.

pub(crate) mod cnn;
pub(crate) mod linear;
mod matrix;
pub(crate) mod onnx;
mod table;
#[cfg(test)]
mod tests;

use crate::model::any::{AnyModel, Model};
use crate::model::error::Result;
use crate::model::exchange::ExportFormat;
use crate::model::file::{ModelFile, compress};
use crate::model::kind::Kind;

impl Model {
    /// The model in another format. What the format cannot hold is refused with the reason.
    pub fn export(&self, format: ExportFormat) -> Result<ModelFile> {
        let refuse = |what: &str, formats: &str| {
            Err(format.cannot_hold(what).remedy(format!("export it to {formats}")))
        };
        if self.cut_off().is_some() && format == ExportFormat::Liblinear {
            return Err(format.cannot_hold("the cut-off of --threshold").remedy(
                "export to onnx or compact, or train without --threshold and apply the cut-off to the probabilities",
            ));
        }
        match (&self.0, format) {
            (AnyModel::Crf(crf), ExportFormat::Compact) => compress(Kind::Crf, crf.to_compact()?),
            (AnyModel::Linear(linear), ExportFormat::Compact) => {
                compress(Kind::Linear, linear.to_compact()?)
            }
            (AnyModel::Cnn(net), ExportFormat::Compact) => compress(Kind::Cnn, net.to_compact()?),
            (AnyModel::Crf(crf), ExportFormat::Crfsuite) => crf.to_crfsuite(),
            (AnyModel::Linear(linear), ExportFormat::Onnx | ExportFormat::OnnxColumns) => {
                linear.to_onnx(format)
            }
            (AnyModel::Linear(linear), _) if !linear.trees.is_empty() => {
                refuse("a model with the trees of --nonlinear", "compact or onnx")
            }
            (AnyModel::Linear(linear), ExportFormat::Liblinear) => linear.to_liblinear(),
            (AnyModel::Cnn(net), ExportFormat::Onnx) => net.to_onnx(),
            (AnyModel::Crf(_), _) => refuse("a CRF", "compact or crfsuite"),
            (AnyModel::Linear(_), _) => refuse("a linear model", "compact, liblinear or onnx"),
            (AnyModel::Cnn(_), _) => refuse("a net", "compact or onnx"),
        }
    }
}
