//! Everything needed to load a model and predict with it: errors, options, kernels, tables of
//! weights, typed records and the model file. This part starts no thread and links no C.

pub(crate) mod any;
pub(crate) mod classes;
pub(crate) mod cnn;
pub(crate) mod converter;
pub(crate) mod crf;
pub(crate) mod cut_off;
pub(crate) mod decision;
pub(crate) mod error;
pub(crate) mod evaluator;
pub(crate) mod exchange;
pub(crate) mod explainer;
pub(crate) mod explanation;
pub(crate) mod features;
pub(crate) mod file;
pub(crate) mod inspection;
pub(crate) mod json;
pub(crate) mod kernels;
pub(crate) mod key;
pub(crate) mod kind;
pub(crate) mod linear;
pub(crate) mod live;
pub(crate) mod metrics;
pub(crate) mod options;
pub(crate) mod params;
pub(crate) mod predictor;
pub(crate) mod records;
pub(crate) mod resources;
pub(crate) mod shards;
pub(crate) mod state_stream;
pub(crate) mod totals;
mod unicode;
pub(crate) mod view;
pub(crate) mod warning_groups;
