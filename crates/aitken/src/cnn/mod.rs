//! Convolutional nets, which put each image in a class.

mod conv;
mod dense;
mod feed;
mod loss;
mod model;
mod named;
mod objective;
mod onnx;
mod plan;
mod pool;
mod predict;
mod scaling;
mod source;
mod spec;
mod steps;
#[cfg(test)]
mod tests;
mod training;
mod weights;
mod workspace;

pub(crate) use model::Cnn;
pub(crate) use training::Training;
