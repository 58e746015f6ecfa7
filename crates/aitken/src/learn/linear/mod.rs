//! The training of linear models.

pub(crate) mod class_weights;
pub(crate) mod curvature;
pub(crate) mod encoder;
pub(crate) mod inference;
pub(crate) mod label_runs;
mod loss;
pub(crate) mod merge;
pub(crate) mod newton;
pub(crate) mod objective;
pub(crate) mod record_schema;
pub(crate) mod roles;
pub(crate) mod sample;
pub(crate) mod setup;
mod spare_lists;
mod sparsemax;
pub(crate) mod table_crosses;
#[cfg(test)]
mod tests;
pub(crate) mod warnings;
mod wild_values;
