//! Linear classifiers and regressors: SVMs, logistic regression, least squares and Huber's loss.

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

pub(crate) use model::Linear;
pub(crate) use training::Training;
