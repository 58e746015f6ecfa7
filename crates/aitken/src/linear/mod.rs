//! Linear classifiers and regressors: SVMs, logistic regression, least squares and Huber's loss.
//!
//! ```
//! use aitken::linear::{Linear, Trainer};
//! use aitken::{Input, Options};
//!
//! let table = "size,colour,fruit\n".to_owned() + &"8,red,apple\n2,red,cherry\n7,green,apple\n".repeat(20);
//! let (file, report) = Trainer::new(Options::default()).train(&[Input::memory("fruit", table)], |_| {})?;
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
mod model;
mod names;
mod objective;
mod onnx;
mod predict;
mod scaling;
mod targets;
#[cfg(test)]
mod tests;
mod trainer;
mod unscaled;

pub use model::Linear;
pub use trainer::Trainer;
#[doc(hidden)]
pub use trainer::count_rows;
