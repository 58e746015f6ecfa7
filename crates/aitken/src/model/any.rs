//! A trained model of any kind.

use std::path::Path;

use super::classes::Classes;
use super::cnn::model::Cnn;
use super::crf::model::Crf;
use super::cut_off::CutOff;
use super::decision::{Rule, usual_positive_class};
use super::error::Result;
use super::file;
use super::inspection::{ColumnRole, Inspection};
use super::kind::Kind;
use super::linear::model::Linear;
use super::linear::targets::Origin;
use super::options::Settings;
use super::resources::Resources;

/// A trained model of any [`Kind`]. Any number of threads can share one.
pub struct Model(pub(crate) AnyModel);

pub(crate) enum AnyModel {
    Crf(Box<Crf>),
    Linear(Box<Linear>),
    Cnn(Box<Cnn>),
}

/// A borrowed model of any kind, which is either loaded or in training.
#[derive(Clone, Copy)]
pub(crate) enum ModelRef<'a> {
    Crf(&'a Crf),
    Linear(&'a Linear),
    Cnn(&'a Cnn),
}

impl<'a> ModelRef<'a> {
    pub fn labels(self) -> &'a [String] {
        match self {
            Self::Crf(crf) => crf.labels(),
            Self::Linear(linear) => linear.labels(),
            Self::Cnn(net) => net.labels(),
        }
    }

    pub fn settings(self) -> &'a Settings {
        match self {
            Self::Crf(crf) => &crf.settings,
            Self::Linear(linear) => &linear.settings,
            Self::Cnn(net) => &net.settings,
        }
    }

    /// The classes of a linear classifier or a net.
    pub fn classes(self) -> Option<&'a Classes> {
        match self {
            Self::Linear(linear) if linear.targets.origin.is_none() => {
                Some(&linear.targets.classes)
            }
            Self::Cnn(net) => Some(&net.classes),
            Self::Linear(_) | Self::Crf(_) => None,
        }
    }

    pub fn cut_off(self) -> Option<&'a CutOff> {
        if let Self::Linear(linear) = self { linear.cut_off.as_ref() } else { None }
    }

    /// How a classifier picks its class.
    pub fn rule(self) -> Rule {
        self.classes().map_or(Rule::Likeliest, |classes| Rule::of(self.cut_off(), classes))
    }

    /// The class that a cut-off applies to, unless another is named.
    pub fn positive_class(self) -> Option<usize> {
        match self {
            Self::Linear(linear) => linear.positive_class(),
            Self::Cnn(net) => usual_positive_class(net.labels(), &[]),
            Self::Crf(_) => None,
        }
    }

    /// The label of the positive class, if there are exactly two classes.
    pub fn positive_of_two(self) -> Option<&'a str> {
        self.positive_class().filter(|_| self.labels().len() == 2).map(|at| &*self.labels()[at])
    }

    /// How a regressor's score becomes its prediction.
    pub fn origin(self) -> Option<Origin> {
        if let Self::Linear(linear) = self { linear.origin() } else { None }
    }

    /// If a row has a set of labels, the probability from which a label is predicted.
    pub fn label_threshold(self) -> Option<f32> {
        let Self::Linear(linear) = self else { return None };
        Some(linear.tracked.label_curve.as_ref()?.threshold(linear.settings.threshold))
    }

    /// The columns of a linear model's table.
    pub fn roles(self) -> Vec<ColumnRole> {
        match self {
            Self::Linear(linear) => linear.schema.roles(),
            Self::Crf(_) | Self::Cnn(_) => Vec::new(),
        }
    }

    /// Says in words how the model reads its data.
    pub fn describe_input(self) -> String {
        match self {
            Self::Crf(crf) => crf.description(),
            Self::Linear(linear) => linear.description(),
            Self::Cnn(net) => match net.classes.len() {
                1 => format!("{}, with 1 class", net.input()),
                classes => format!("{}, with {classes} classes", net.input()),
            },
        }
    }
}

impl Model {
    /// Opens a model file or a checkpoint: ours, or one of CRFsuite, Wapiti, CRF++ or LIBLINEAR.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        file::open(path.as_ref(), Self::from_bytes).map(|(model, _)| model)
    }

    /// Opens a model from the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(match file::kind(bytes)? {
            Kind::Crf => AnyModel::Crf(Box::new(Crf::from_bytes(bytes)?)),
            Kind::Linear => AnyModel::Linear(Box::new(Linear::from_bytes(bytes)?)),
            Kind::Cnn => AnyModel::Cnn(Box::new(Cnn::from_bytes(bytes)?)),
        }))
    }

    /// The kind of model.
    pub fn kind(&self) -> Kind {
        match self.0 {
            AnyModel::Crf(_) => Kind::Crf,
            AnyModel::Linear(_) => Kind::Linear,
            AnyModel::Cnn(_) => Kind::Cnn,
        }
    }

    /// The labels that the model can predict. A regressor has none.
    pub fn labels(&self) -> &[String] {
        self.borrowed().labels()
    }

    /// The cut-off that decides a linear classifier's answers, if it was trained with `threshold`.
    pub fn cut_off(&self) -> Option<&CutOff> {
        self.borrowed().cut_off()
    }

    /// If a row may have any number of labels, the probability from which each is predicted.
    pub fn label_threshold(&self) -> Option<f32> {
        self.borrowed().label_threshold()
    }

    /// Describes the model, with the `top` strongest features of each label.
    pub fn inspect(&self, top: usize) -> Inspection {
        match &self.0 {
            AnyModel::Crf(crf) => crf.inspect(top),
            AnyModel::Linear(linear) => linear.inspect(top),
            AnyModel::Cnn(net) => net.inspect(),
        }
    }

    pub(crate) fn borrowed(&self) -> ModelRef<'_> {
        match &self.0 {
            AnyModel::Crf(crf) => ModelRef::Crf(crf),
            AnyModel::Linear(linear) => ModelRef::Linear(linear),
            AnyModel::Cnn(net) => ModelRef::Cnn(net),
        }
    }

    pub(crate) fn as_crf(&self) -> Option<&Crf> {
        if let AnyModel::Crf(crf) = &self.0 { Some(crf) } else { None }
    }

    pub(crate) fn as_linear(&self) -> Option<&Linear> {
        if let AnyModel::Linear(linear) = &self.0 { Some(linear) } else { None }
    }

    pub(crate) fn settings(&self) -> &Settings {
        self.borrowed().settings()
    }

    /// The word vectors and the lexicons that the model holds.
    pub(crate) fn resources(&self) -> Resources {
        match &self.0 {
            AnyModel::Crf(crf) => crf.resources.clone(),
            AnyModel::Linear(linear) => linear.resources(),
            AnyModel::Cnn(_) => Resources::default(),
        }
    }

    /// The number of examples that the model has learned from.
    pub(crate) fn examples(&self) -> u64 {
        match &self.0 {
            AnyModel::Crf(crf) => crf.totals.examples,
            AnyModel::Linear(linear) => linear.totals.examples,
            AnyModel::Cnn(net) => net.totals.examples,
        }
    }
}
