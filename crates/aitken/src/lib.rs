//! Learning in one pass over a stream, with Periodic Step-Size Adaptation (PSA).
//!
//! Each example is read once, learned from and dropped. Labels and attributes are discovered as
//! they come. A [`Trainer`] turns [`Input`]s into a [`ModelFile`], which opens as a [`Model`].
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

#[doc(hidden)]
pub mod binding;
mod classes;
mod cnn;
mod crf;
mod data;
mod error;
mod exchange;
mod features;
mod inspection;
mod kernels;
mod linear;
mod merge;
mod metrics;
mod model;
mod optim;
mod options;
mod output;
mod parallel;
mod params;
mod run;
mod store;
mod tape;
#[cfg(test)]
mod testing;
mod train;

pub use data::Input;
pub use error::{Error, ErrorKind, Result};
pub use exchange::ExportFormat;
pub use features::Template;
pub use inspection::{FeatureWeight, Inspection, Transition};
pub use merge::merge;
pub use metrics::{Evaluation, Scores};
pub use model::{Kind, Model, PredictOptions};
pub use options::{OptionSpec, Options, Stop};
pub use output::{Output, OutputKind, check_output};
pub use run::{Interval, Trainer};
pub use store::ModelFile;
pub use train::{Event, Iteration, Progress, Report, Snapshot};
