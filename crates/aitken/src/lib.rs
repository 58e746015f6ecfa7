//! Learning in one pass over a stream, with Periodic Step-Size Adaptation (PSA).
//!
//! Each example is read once, learned from and dropped. Labels and attributes are discovered as
//! they come.
//!
//! | Cargo feature | What it adds |
//! |---|---|
//! | none | A [`Model`] gives an [`Answer`] for each [`Record`]. It needs no threads and no C |
//! | `train` | A [`Learner`] learns from records in memory, and can answer at any moment |
//! | `io`, a default | A [`Trainer`] turns files and pipes into a [`ModelFile`], and a model labels and scores them |
//! | `parquet`, a default | Those files may be Parquet |
//!
//! # Records in memory
//!
#![doc = concat!("```\n", include_str!("../examples/records.rs"), "```")]
//!
//! # A CRF
//!
#![doc = concat!("```\n", include_str!("../examples/crf.rs"), "```")]
//!
//! # A linear model
//!
#![doc = concat!("```\n", include_str!("../examples/linear.rs"), "```")]
//!
//! # A convolutional net
//!
#![doc = concat!("```\n", include_str!("../examples/cnn.rs"), "```")]
// The parts that are built hold some functions that only the other parts call.
#![cfg_attr(not(feature = "io"), allow(dead_code, unused_imports))]

// Each part imports only from the parts above it, and `tests/layers.rs` checks that.
mod model;

#[cfg(feature = "train")]
mod learn;

#[cfg(feature = "io")]
mod io;

#[cfg(feature = "io")]
mod run;

#[cfg(feature = "io")]
#[doc(hidden)]
pub mod binding;
#[cfg(test)]
mod testing;

pub use model::any::Model;
pub use model::crf::spans::TextSpan;
pub use model::cut_off::CutOff;
pub use model::error::{Error, ErrorKind, Result};
pub use model::exchange::ExportFormat;
pub use model::explainer::Explainer;
pub use model::explanation::{Explanation, Share};
pub use model::features::Template;
pub use model::file::ModelFile;
pub use model::inspection::{
    Coefficient, ColumnCross, ColumnRole, Curve, CurvePoint, Equation, FeatureWeight, Inspection,
    Link, RowLength, Term, Transition,
};
pub use model::json::predictor::JsonPredictor;
pub use model::kind::Kind;
pub use model::metrics::{
    ColumnScores, CrossValidation, Diagnostics, Evaluation, Mistake, ProbabilityBin, Scores,
};
pub use model::options::{OptionSpec, Options, Stop};
pub use model::predictor::{Answer, Predictor, Record};
pub use model::records::block::Value;
pub use model::resources::{Lexicon, Vectors};
#[cfg(feature = "io")]
pub use {
    io::evaluate_options::EvaluateOptions,
    io::input::Input,
    io::output::{Output, OutputKind, check_output},
    io::print::PredictOptions,
    run::held_out::{HeldOut, HoldOutOptions},
    run::schedule::Interval,
    run::trainer::Trainer,
};
#[cfg(feature = "train")]
pub use {
    learn::learner::{Learner, Target},
    learn::merge::merge,
    learn::report::{Event, Iteration, Nonlinear, Progress, Report, Snapshot},
};
