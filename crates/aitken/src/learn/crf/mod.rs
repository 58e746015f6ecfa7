//! The training of CRFs.

pub(crate) mod calibration;
pub(crate) mod counts;
pub(crate) mod curvature;
mod dropout;
pub(crate) mod encoder;
pub(crate) mod merge;
pub(crate) mod objective;
mod partial;
pub(crate) mod previews;
pub(crate) mod pruned;
mod ranges;
pub(crate) mod record;
pub(crate) mod roles;
pub(crate) mod sample;
pub(crate) mod setup;
mod sparse_error;
#[cfg(test)]
mod tests;
pub(crate) mod warnings;
