//! Linear classifiers and regressors: SVMs, logistic regression, least squares and Huber's loss.
//!
//! ```
//! use aitken::linear::Linear;
//! use aitken::{Input, Kind, Options, Trainer};
//!
//! let table = "size,colour,fruit\n".to_owned() + &"8,red,apple\n2,red,cherry\n7,green,apple\n".repeat(20);
//! let (file, report) = Trainer::new(Kind::Linear, Options::default()).train(&[Input::memory("fruit", table)], |_| {})?;
//! assert_eq!(report.examples, 60);
//!
//! let model = Linear::from_bytes(file.bytes())?;
//! let mut labels = Vec::new();
//! model.predict(&[Input::memory("new", "1.5,red\n9,green\n")], Default::default(), &mut labels)?;
//! assert_eq!(labels, b"cherry\napple\n");
//! # Ok::<(), aitken::Error>(())
//! ```

mod calibration;
mod curvature;
mod example;
mod feed;
mod inspect;
mod liblinear;
mod loss;
mod merge;
mod model;
mod names;
mod objective;
mod onnx;
mod predict;
mod scaling;
mod targets;
#[cfg(test)]
mod tests;
mod training;
mod unscaled;

pub use model::Linear;
pub(crate) use training::Training;
#[doc(hidden)]
pub use training::count_rows;
