//! Linear classifiers and regressors: SVMs, logistic regression, least squares and Huber's loss.

pub(crate) mod calibration;
mod curves;
mod cut_off;
mod equation;
pub(crate) mod example;
mod feature_columns;
pub(crate) mod indicators;
pub(crate) mod inspect;
pub(crate) mod label_curve;
pub(crate) mod liblinear;
pub(crate) mod mismatch;
pub(crate) mod model;
pub(crate) mod names;
pub(crate) mod regression_losses;
mod respelling;
pub(crate) mod scaling;
pub(crate) mod score_histogram;
pub(crate) mod scorer;
pub(crate) mod shares;
pub(crate) mod sparsemax;
pub(crate) mod targets;
pub(crate) mod tracked;
pub(crate) mod trees;
pub(crate) mod unscaled;
