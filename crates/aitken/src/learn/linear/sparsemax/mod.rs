//! The training of a model with sparse weights: the sparsemax loss, and AdaGrad with one step size
//! for each feature. The modules `loss` and `step` give the method.

mod choice;
mod engine;
mod eviction;
mod example;
mod loss;
mod merge;
mod step;

pub(crate) use choice::{check, is_asked, is_suited, usual_ngrams};
pub(crate) use engine::Sparsemax;
