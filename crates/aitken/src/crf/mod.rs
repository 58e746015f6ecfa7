//! Linear-chain conditional random fields.
//!
//! ```
//! use aitken::crf::Crf;
//! use aitken::{Input, Kind, Options, Trainer};
//!
//! let text = "Ada B-PER\nLovelace I-PER\nwrote O\n\nin O\nLondon B-LOC\n\n".repeat(20);
//! let data = [Input::memory("names", text)];
//! let (file, report) = Trainer::new(Kind::Crf, Options::default()).train(&data, |_| {})?;
//! assert_eq!(report.examples, 40);
//!
//! let crf = Crf::from_bytes(file.bytes())?;
//! let mut tagged = Vec::new();
//! crf.predict(&[Input::memory("new", "in\nLondon\n")], Default::default(), &mut tagged)?;
//! assert_eq!(tagged, b"in\tO\nLondon\tB-LOC\n");
//! # Ok::<(), aitken::Error>(())
//! ```

mod calibration;
mod counts;
mod crfsuite;
mod curvature;
pub(crate) mod decoder;
mod encoder;
mod feed;
mod forecast;
mod inspect;
pub(crate) mod labeller;
mod lattice;
mod log_lattice;
mod merge;
mod model;
mod objective;
mod output;
mod potentials;
mod predict;
mod record;
mod sequence;
mod states;
#[cfg(test)]
mod tests;
mod training;
mod viterbi;

pub use model::Crf;
pub(crate) use training::Training;

pub use crate::features::Template;
