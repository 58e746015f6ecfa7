//! The training of convolutional nets.

pub(crate) mod augment;
pub(crate) mod course;
pub(crate) mod encoder;
pub(crate) mod held;
pub(crate) mod hits;
pub(crate) mod initial;
pub(crate) mod mini_batch;
pub(crate) mod mirror_test;
pub(crate) mod named;
pub(crate) mod objective;
pub(crate) mod recent;
pub(crate) mod sample;
pub(crate) mod shards;
pub(crate) mod steps;
#[cfg(test)]
mod tests;
pub(crate) mod whitening;
