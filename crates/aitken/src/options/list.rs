//! Every training option, declared once with its default, range and help.

use super::OptionSpec;
use super::declare::options;
use super::value::{Value, choices};
use crate::Kind;
use crate::error::Result;

choices! {
    Method { Psa = "psa", Sgd = "sgd" }
    Preset { Default = "default", Paper = "paper" }
    Shuffle { Auto = "auto", Off = "off" }
    Format { Columns = "columns", Conllu = "conllu", Crfsuite = "crfsuite" }
}

options! {
    common [Crf Linear Cnn] optimizer: Method = "psa", "optimizer" "psa|sgd",
        "How to step: PSA, or SGD with one step size";
    common [Crf Linear Cnn] preset: Preset = "default", "preset" "default|paper",
        "`paper` is the published algorithm and settings, in file order, with none of our additions";
    common [Crf Linear Cnn] passes: u32 = "1", "passes" "N", in 1..=1_000_000, "a whole number from 1 to 1000000",
        "How many times to read the data";
    common [Crf Linear Cnn] l2: f64 = "0", "l2" "X", in 0.0..=1e12, "a number from 0 to 1e12",
        "L2 penalty on the summed loss, as CRFsuite's c2";
    common [Crf Linear Cnn] lambda: f64 = "0", "lambda" "X", in 0.0..=1e6, "a number from 0 to 1e6",
        "L2 penalty per example instead, as in SvmSgd";
    common [Crf Linear Cnn] shuffle: Shuffle = "auto", "shuffle" "auto|off",
        "`auto` mixes examples in a bounded buffer; `off` learns from each as it arrives";
    common [Crf Linear Cnn] seed: u64 = "0", "seed" "N", in 0..=u64::MAX, "a whole number",
        "Seed of the shuffle";
    #[serde(skip)]
    common [Crf] format: Option<Format> = "auto", "format" "auto|columns|conllu|crfsuite",
        "Format of the data; `auto` tells it from the content";
    #[serde(skip)]
    common [Crf] label: Option<String> = "auto", "label" "COL",
        "Column of the labels, by number from 1 or by CoNLL-U name; `auto` is the last, or UPOS";
    #[serde(skip)]
    common [Crf Linear Cnn] skip_bad_lines: bool = "off", "skip-bad-lines" "",
        "Count and report bad records, and go on";
    #[serde(skip)]
    common [Crf Linear Cnn] threads: usize = "0", "threads" "N", in 0..=1024, "a whole number up to 1024",
        "Threads to use; 0 is one for each core. The model does not depend on it";
    expert [Crf Linear Cnn] eta0: f64 = "0.3", "eta0" "X", in 1e-12..=1e3, "a number from 1e-12 to 1000",
        "First step size. Outside the paper preset it holds for 20 attributes a token, and is scaled for more or fewer";
    expert [Crf Linear Cnn] alpha: f64 = "1", "alpha" "X", in 1e-3..=2.0, "a number from 0.001 to 2",
        "PSA's factor for the step of a weight that keeps its direction";
    expert [Crf Linear Cnn] beta: f64 = "0.5", "beta" "X", in 1e-3..=2.0, "a number from 0.001 to 2",
        "PSA's factor for the step of a weight that swings back";
    expert [Crf Linear Cnn] kappa: f64 = "0.9", "kappa" "X", in 1e-3..=1e3, "a number from 0.001 to 1000",
        "PSA's bound on Aitken's ratio";
    expert [Crf Linear Cnn] period: u32 = "4", "period" "N", in 1..=1_000_000_000, "a whole number from 1 to 1e9",
        "PSA's b, half a period: a row's first, in its own updates; in the paper preset, in steps";
    expert [Crf Linear Cnn] batch_size: u32 = "1", "batch-size" "N", in 1..=4096, "a whole number from 1 to 4096",
        "Examples whose gradients are summed into one step";
    expert [Crf] margin: f64 = "2.25", "margin" "X", in 0.0..=20.0, "a number from 0 to 20",
        "Taken off the score of each right label in training";
    expert [Crf Linear Cnn] average: bool = "on", "average" "on|off",
        "Save an average of the weights' recent values";
    expert [Crf] span_states: Option<bool> = "auto", "span-states" "auto|on|off",
        "Learn the start, middle and end of a span apart; `auto` is on but for CRFsuite data";
    expert [Crf] normalize: bool = "on", "normalize" "on|off",
        "Bring text to Unicode's composed form, NFC";
}

type Values = &'static [(&'static str, &'static str)];

/// Where a kind of model has other defaults than those above.
pub(super) fn defaults(kind: Kind) -> Values {
    match kind {
        Kind::Crf | Kind::Linear | Kind::Cnn => &[],
    }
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
            ("margin", "0"),
            ("average", "off"),
            ("span-states", "off"),
            ("normalize", "off"),
        ],
        Kind::Linear | Kind::Cnn => &[],
    }
}
