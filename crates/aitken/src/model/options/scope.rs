//! The runs in which an option has an effect. The list of options names a scope for each that needs one.

use super::list::{Loss, Method, NetLoss, Settings};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scope {
    /// The optimisers that step on each example or mini-batch.
    Stochastic,
    /// The same, and any optimiser of a net, which always works in mini-batches.
    MiniBatches,
    Psa,
    /// PSA with a clock for each row, which the paper does not have.
    RowClocks,
    Smd,
    /// The optimisers that sum squared gradients.
    Adaptive,
    Batch,
    Lbfgs,
    Averaging,
    Classifier,
    CutOff,
    Huber,
    Newton,
    Quantile,
    NewtonClassifier,
    CrossEntropy,
    Cached,
    Restart,
}

impl Scope {
    /// If a run lies outside the scope, what it would need. That completes "it needs ...".
    pub fn lack(self, settings: &Settings, is_net: bool) -> Option<&'static str> {
        let method = settings.optimizer;
        let is_stochastic =
            !method.is_batch() && !matches!(method, Method::Newton | Method::RowAdagrad);
        let is_classifier = !settings.loss.is_some_and(Loss::is_regression);
        let stochastic = "a stochastic --optimizer such as psa";
        let (is_met, need) = match self {
            Self::Stochastic => (is_stochastic, stochastic),
            Self::MiniBatches => (is_stochastic || is_net, stochastic),
            Self::Psa => (method == Method::Psa, "--optimizer psa"),
            Self::RowClocks => (
                method == Method::Psa && !settings.is_paper(),
                "--optimizer psa, outside the paper preset",
            ),
            Self::Smd => (method == Method::Smd, "--optimizer smd"),
            Self::Adaptive => {
                (matches!(method, Method::Adagrad | Method::Tonga), "--optimizer adagrad or tonga")
            }
            Self::Batch => (method.is_batch(), "--optimizer gd or lbfgs"),
            Self::Lbfgs => (method == Method::Lbfgs, "--optimizer lbfgs"),
            Self::Averaging => {
                (is_stochastic && settings.average, "a stochastic --optimizer and --average on")
            }
            Self::Classifier => (is_classifier, "labels that are classes"),
            Self::CutOff => (!settings.threshold.is_off(), "--threshold"),
            Self::Huber => (settings.loss == Some(Loss::Huber), "--loss huber"),
            Self::Newton => (
                method == Method::Newton,
                "--optimizer newton, which is the default for a table that is not mostly text",
            ),
            Self::Quantile => (settings.loss == Some(Loss::Quantile), "--loss quantile"),
            Self::NewtonClassifier => (
                method == Method::Newton && is_classifier,
                "--optimizer newton, and labels that are classes",
            ),
            Self::CrossEntropy => {
                (settings.net_loss == NetLoss::CrossEntropy, "--loss cross-entropy")
            }
            Self::Cached => (!settings.is_one_pass(), "several --passes or a batch --optimizer"),
            Self::Restart => (settings.restart_after > 0, "--restart-after"),
        };
        (!is_met).then_some(need)
    }
}
