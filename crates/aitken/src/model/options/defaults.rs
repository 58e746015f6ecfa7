//! The defaults that a kind of model, a preset or an optimiser overrides.
//! The overrides apply in that order.
//!
//! The defaults were chosen on held-out parts of training files. A CRF's low β helps only together
//! with `--least-move`, and without the two PSA is about 0.5 F1 behind AdaGrad on biomedical text.
//! For a linear model, a β of 0.5 lost 1 to 2 points on large generated sets. Its margin gained 0.7
//! points with 105 classes, and little with two.
//!
//! The defaults of nets were chosen on the last 10,000 training images of MNIST and of
//! Fashion-MNIST. Muon's also used the last 4,000 training images of half of CIFAR-10, and those of
//! plain nets colour images of two digits in 100 classes, made from MNIST's training images. The
//! paper's initial step size for its net is not known, so it was chosen on held-out images too.

use super::list::{Method, Settings};
use crate::model::kind::Kind;

type Values = &'static [(&'static str, &'static str)];

/// These options give the weights their meaning, so a model keeps them when its optimiser changes.
pub(super) const PART_OF_MODEL: [&str; 3] = ["loss", "scaling", "span-states"];

pub(super) fn defaults(kind: Kind) -> Values {
    match kind {
        Kind::Linear => &[("eta0", "30"), ("beta", "0.7"), ("average-power", "1")],
        Kind::Crf => &[("beta", "0.3"), ("period", "2"), ("least-move", "1")],
        Kind::Cnn => &[
            ("optimizer", "muon"),
            ("eta0", "0.075"),
            ("batch-size", "64"),
            ("average-power", "8"),
            ("centre", "off"),
            ("beta", "0.8"),
            ("period", "16"),
        ],
    }
}

/// A normalisation needs the statistics of at least this many images.
const LEAST_NORMALISED_BATCH: u32 = 8;

/// Whoever gives one of these options for a net means PSA.
const PSA_OPTIONS: [&str; 6] = ["alpha", "beta", "kappa", "period", "gamma", "layer-trick"];

/// A new net's optimiser, if the user has named none. Muon needs a net that normalises.
pub(super) fn net_optimizer(asked: &Settings, gives: impl Fn(&str) -> bool) -> Method {
    let mut words = asked.net.as_deref().unwrap_or("auto").split(|c: char| !c.is_alphabetic());
    let suits_muon = words.any(|word| ["auto", "small", "norm"].contains(&word))
        && !asked.is_paper()
        && asked.restart_after == 0
        && !PSA_OPTIONS.into_iter().any(&gives)
        && !(gives("batch-size") && asked.batch_size < LEAST_NORMALISED_BATCH);
    if suits_muon { Method::Muon } else { Method::Psa }
}

/// The published settings, over the defaults.
pub(super) fn paper(kind: Kind) -> Values {
    match kind {
        Kind::Crf => &[
            ("shuffle", "off"),
            ("eta0", "0.1"),
            ("alpha", "0.9999"),
            ("beta", "0.99"),
            ("kappa", "0.9"),
            ("period", "10"),
            ("least-move", "0"),
            ("margin", "0"),
            ("average", "off"),
            ("span-states", "off"),
            ("normalize", "off"),
        ],
        Kind::Linear => &[
            ("shuffle", "off"),
            ("loss", "hinge"),
            ("lambda", "1e-5"),
            ("scaling", "off"),
            ("eta0", "0.1"),
            ("alpha", "0.9999"),
            ("beta", "0.99"),
            ("kappa", "0.95"),
            ("period", "1250"),
            ("average", "off"),
            ("normalize", "off"),
        ],
        Kind::Cnn => &[
            ("shuffle", "off"),
            ("net", "paper"),
            ("average-power", "4"),
            ("loss", "squared"),
            ("smoothing", "0"),
            ("centre", "off"),
            ("layer-trick", "on"),
            ("eta0", "0.005"),
            ("alpha", "0.99999"),
            ("beta", "0.999"),
            ("kappa", "0.9"),
            ("period", "10"),
            ("batch-size", "1"),
            ("average", "off"),
        ],
    }
}

/// The defaults that are tuned for an optimiser.
pub(super) fn tuned(
    kind: Kind,
    method: Method,
    paper: bool,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    // The penalty is CRF++'s and LIBLINEAR's at C = 1.
    let batch: Values = if method.is_batch() {
        &[("passes", "auto"), ("l2", "0.5"), ("average", "off"), ("iterations", "10000")]
    } else {
        &[]
    };
    let plain_net: Values = match kind == Kind::Cnn && method != Method::Muon && !paper {
        true => &[("eta0", "0.25"), ("batch-size", "16"), ("average-power", "4"), ("centre", "on")],
        false => &[],
    };
    let own: Values = match (kind, method) {
        (Kind::Crf, Method::Gd | Method::Lbfgs) => {
            &[("margin", "0"), ("span-states", "off"), ("tolerance", "1e-4")]
        }
        (Kind::Linear, Method::Gd | Method::Lbfgs) => {
            &[("loss", "auto"), ("lambda", "0"), ("scaling", "off"), ("precondition", "on")]
        }
        (Kind::Cnn, Method::Gd | Method::Lbfgs) => {
            &[("smoothing", "0"), ("centre", "off"), ("batch-size", "64"), ("iterations", "100")]
        }
        (Kind::Crf, Method::Smd) if paper => &[("batch-size", "8")],
        (Kind::Crf, Method::Smd) => &[("eta0", "0.1")],
        (Kind::Crf, Method::Adagrad) => &[("eta0", "0.5"), ("ridge", "3")],
        (Kind::Cnn, Method::Adagrad) if !paper => &[("eta0", "1"), ("ridge", "10")],
        (Kind::Linear, Method::Smd) if paper => &[("loss", "auto")],
        (Kind::Linear, Method::Smd) => &[("eta0", "5")],
        (Kind::Linear, Method::SecondOrder) => {
            &[("loss", "auto"), ("eta0", "1"), ("average", "off")]
        }
        (Kind::Cnn, Method::Tonga) if paper => {
            &[("eta0", "0.01"), ("ridge", "300"), ("batch-size", "16"), ("layer-trick", "off")]
        }
        (Kind::Cnn, Method::Tonga) => &[("eta0", "0.1"), ("ridge", "30")],
        _ => &[],
    };
    batch.iter().chain(plain_net).chain(own).copied()
}
