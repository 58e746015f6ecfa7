//! What each optimiser needs of a model, and the pairings that cannot work.

use super::list::{Loss, Method, Settings};
use crate::model::error::{Error, Result};
use crate::model::kind::Kind;

/// What a model can compute of the Hessian H of one example's loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Curvature {
    /// Hv, where v is each row's [`DIRECTION`](crate::model::params::DIRECTION) plane.
    Product,
    /// Vectors uₖ with H = Σ uₖuₖᵀ. The kth product of each table's sink is its part of uₖ.
    Factors,
    /// The diagonal of H.
    Diagonal,
}

impl Method {
    /// Whether each step takes the gradient of all the data.
    pub fn is_batch(self) -> bool {
        matches!(self, Self::Gd | Self::Lbfgs)
    }

    /// The curvature that the optimiser needs at each step besides the gradient.
    pub fn needs(self) -> Option<Curvature> {
        match self {
            Self::Smd => Some(Curvature::Product),
            Self::SecondOrder => Some(Curvature::Factors),
            _ => None,
        }
    }

    /// The reason why the optimiser cannot train this kind of model, if there is one.
    fn misfit(self, kind: Kind) -> Option<&'static str> {
        match (self, kind) {
            (Self::Smd, Kind::Cnn) => Some("it needs Hessian-vector products, and a net has none"),
            (Self::SecondOrder | Self::Newton, Kind::Crf | Kind::Cnn) => {
                Some("it keeps a number for each pair of weights, so it suits narrow linear models")
            }
            (Self::RowAdagrad, Kind::Crf | Kind::Cnn) => Some("it is a linear classifier's"),
            (Self::Tonga, Kind::Crf | Kind::Linear) => {
                Some("it keeps a covariance for each unit of a net")
            }
            (Self::Muon, Kind::Crf | Kind::Linear) => Some("it steps on the filters of a net"),
            _ => None,
        }
    }
}

impl Settings {
    /// Refuses a flag that needs each example to be learned once, as it comes.
    pub fn require_one_pass(&self, flag: &str) -> Result<()> {
        if self.is_one_pass() {
            return Ok(());
        }
        Err(Error::usage(format!("{flag} needs one pass of an online optimiser")).remedy(
            "give --passes 1 and such an --optimizer, and leave out --restart-after and any choice of weights",
        ))
    }

    /// Refuses options that are incompatible with `--max-memory` or `--drift`.
    pub(super) fn check_stream(&self) -> Result<()> {
        let flag = match (self.max_memory, self.drift) {
            (Some(_), _) => "--max-memory",
            (None, true) => "--drift",
            (None, false) => return Ok(()),
        };
        self.require_one_pass(flag)?;
        let other = match self.optimizer {
            _ if self.is_paper() => "--preset paper",
            Method::SecondOrder => "--optimizer 2sgd",
            _ => return Ok(()),
        };
        Err(Error::usage(format!("{flag} cannot go with {other}")).remedy("leave one of them out"))
    }

    /// Refuses the options that Newton's method cannot take.
    pub fn check_newton(&self) -> Result<()> {
        let cause = match self.loss {
            Some(loss @ (Loss::SmoothHinge | Loss::Hinge | Loss::SquaredHinge)) => {
                format!("take --loss {loss}, but only logistic or a loss for regression")
            }
            _ if self.linear_margin.is_some_and(|margin| margin > 0.0) => "take a --margin".into(),
            _ if self.is_paper() => "go with --preset paper".into(),
            _ => return Ok(()),
        };
        Err(Error::usage(format!("--optimizer newton cannot {cause}"))
            .remedy("give --optimizer psa"))
    }

    pub(super) fn check_method(&self, kind: Kind) -> Result<()> {
        let method = self.optimizer;
        let refuse = |what: &str, remedy: &str| {
            Err(Error::usage(format!("--optimizer {method} cannot {what}")).remedy(remedy))
        };
        if let Some(reason) = method.misfit(kind) {
            let what = format!("train a {kind} model: {reason}");
            return refuse(&what, "give --optimizer psa, adagrad or lbfgs");
        }
        let smooth = method.needs().is_some() || method == Method::Lbfgs;
        match self.loss {
            Some(Loss::Hinge) if smooth => refuse(
                "take --loss hinge: it needs a loss with no corner",
                "give --loss squared-hinge or logistic",
            ),
            Some(Loss::Quantile) if smooth || method.is_batch() => refuse(
                "take --loss quantile: it needs a loss with no corner",
                "give --optimizer newton or psa",
            ),
            Some(Loss::Huber) if method.is_batch() && self.delta.is_none() => refuse(
                "let Huber's δ follow the residuals: it needs an objective that stays the same",
                "give --delta, in the units of the labels",
            ),
            _ if method == Method::SecondOrder && self.l1 > 0.0 => refuse(
                "take --l1: a Newton step needs a penalty with no corner",
                "give --l2, or --optimizer lbfgs",
            ),
            _ if method == Method::SecondOrder && self.average => {
                refuse("average: its steps already fall as 1/t", "give --average off")
            }
            _ if method == Method::Muon && self.is_paper() => {
                refuse("go with --preset paper", "leave one of them out")
            }
            _ if method.is_batch() && self.restart_after > 0 => {
                refuse("take --restart-after: it has no steps to start anew", "leave it out")
            }
            _ if kind == Kind::Cnn && method.is_batch() && self.centre => refuse(
                "take centred gradients: its line search needs the true one",
                "give --centre off",
            ),
            _ => Ok(()),
        }
    }
}

impl Loss {
    pub fn is_regression(self) -> bool {
        matches!(self, Self::Squared | Self::Huber | Self::Poisson | Self::Quantile)
    }
}

impl Settings {
    /// The quantile that a regressor predicts, if it predicts one.
    pub fn predicted_quantile(&self) -> Option<f64> {
        (self.loss == Some(Loss::Quantile)).then_some(self.quantile)
    }

    /// Whether a regressor's score is the logarithm of an expected count.
    pub fn predicts_counts(&self) -> bool {
        self.loss == Some(Loss::Poisson)
    }
}
