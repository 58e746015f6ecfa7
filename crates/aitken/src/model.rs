//! A trained model of any kind.

use std::fmt;
use std::io::Write;
use std::path::Path;

use crate::cnn::Cnn;
use crate::crf::Crf;
use crate::linear::Linear;
use crate::options::Settings;
use crate::{Error, Evaluation, ExportFormat, Input, Inspection, ModelFile, Result, store};

/// The kinds of model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A linear-chain conditional random field.
    Crf,
    /// A linear classifier or regressor.
    Linear,
    /// A convolutional net.
    Cnn,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Crf, Self::Linear, Self::Cnn];

    /// Refuses a model of this kind, unless it is the one that is wanted.
    pub(crate) fn expect(self, wanted: Self) -> Result<()> {
        (self == wanted).then_some(()).ok_or_else(|| {
            Error::usage(format!("this is a {self} model, and not a {wanted} model"))
                .remedy(format!("give a model that `aitken train {wanted}` wrote"))
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

/// What [`Model::predict`] works out, and how it prints it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PredictOptions {
    /// Give each label's probability.
    pub probabilities: bool,
    /// For a CRF, list this many of the likeliest label sequences; 0 for no list.
    pub nbest: usize,
    /// For a CRF: the label column holds known labels, and `?` elsewhere.
    pub given: bool,
    /// Print one JSON object for each example.
    pub json: bool,
    /// Threads to use; 0 is one for each core.
    pub threads: usize,
}

impl PredictOptions {
    /// Refuses what only a model of sequences can do.
    pub(crate) fn refuse_sequences(self) -> Result<()> {
        match self.nbest > 0 || self.given {
            true => Err(Error::usage("--nbest and --given apply only to a CRF")
                .remedy("give --probabilities --json for the probability of every class")),
            false => Ok(()),
        }
    }
}

/// A trained model of any [`Kind`].
pub struct Model(pub(crate) AnyModel);

pub(crate) enum AnyModel {
    Crf(Box<Crf>),
    Linear(Box<Linear>),
    Cnn(Box<Cnn>),
}

/// Evaluates one expression for whichever kind of model it is.
macro_rules! any {
    ($any:expr, $model:ident => $body:expr) => {
        match &$any.0 {
            AnyModel::Crf($model) => $body,
            AnyModel::Linear($model) => $body,
            AnyModel::Cnn($model) => $body,
        }
    };
}

impl Model {
    /// Opens a model file or a checkpoint: ours, CRFsuite's or LIBLINEAR's.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        store::open(path.as_ref(), Self::from_bytes)
    }

    /// Opens a model from the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(match store::kind(bytes)? {
            Kind::Crf => AnyModel::Crf(Box::new(Crf::from_bytes(bytes)?)),
            Kind::Linear => AnyModel::Linear(Box::new(Linear::from_bytes(bytes)?)),
            Kind::Cnn => AnyModel::Cnn(Box::new(Cnn::from_bytes(bytes)?)),
        }))
    }

    /// What kind of model it is.
    pub fn kind(&self) -> Kind {
        match self.0 {
            AnyModel::Crf(_) => Kind::Crf,
            AnyModel::Linear(_) => Kind::Linear,
            AnyModel::Cnn(_) => Kind::Cnn,
        }
    }

    /// The labels that it can give. A regressor has none.
    pub fn labels(&self) -> &[String] {
        any!(self, model => model.labels())
    }

    pub(crate) fn as_crf(&self) -> Option<&Crf> {
        if let AnyModel::Crf(crf) = &self.0 { Some(crf) } else { None }
    }

    pub(crate) fn as_linear(&self) -> Option<&Linear> {
        if let AnyModel::Linear(linear) = &self.0 { Some(linear) } else { None }
    }

    pub(crate) fn settings(&self) -> &Settings {
        any!(self, model => &model.settings)
    }

    /// How many it has learned from.
    pub(crate) fn examples(&self) -> u64 {
        any!(self, model => model.totals.examples)
    }

    /// Labels the inputs, and prints the result as `aitken predict` does.
    pub fn predict(
        &self,
        inputs: &[Input],
        options: PredictOptions,
        out: &mut impl Write,
    ) -> Result<()> {
        any!(self, model => model.predict(inputs, options, out))
    }

    /// Scores the model on labelled data. `threads` may be 0, for one on each core.
    pub fn evaluate(&self, inputs: &[Input], threads: usize) -> Result<Evaluation> {
        any!(self, model => model.evaluate(inputs, threads))
    }

    /// The model in another format. What the format cannot hold is refused with the reason.
    pub fn export(&self, format: ExportFormat) -> Result<ModelFile> {
        let refuse = |what: &str, formats: &str| {
            Err(format.cannot_hold(what).remedy(format!("export it to {formats}")))
        };
        match (&self.0, format) {
            (_, ExportFormat::Compact) => any!(self, model => model.to_compact()),
            (AnyModel::Crf(crf), ExportFormat::Crfsuite) => crf.to_crfsuite(),
            (AnyModel::Linear(linear), ExportFormat::Liblinear) => linear.to_liblinear(),
            (AnyModel::Linear(linear), ExportFormat::Onnx) => linear.to_onnx(),
            (AnyModel::Cnn(net), ExportFormat::Onnx) => net.to_onnx(),
            (AnyModel::Crf(_), _) => refuse("a CRF", "compact or crfsuite"),
            (AnyModel::Linear(_), _) => refuse("a linear model", "compact, liblinear or onnx"),
            (AnyModel::Cnn(_), _) => refuse("a net", "compact or onnx"),
        }
    }

    /// Describes the model, with the `top` strongest features of each label.
    pub fn inspect(&self, top: usize) -> Inspection {
        any!(self, model => model.inspect(top))
    }
}
