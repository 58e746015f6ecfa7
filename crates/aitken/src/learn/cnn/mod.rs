//! The training of convolutional nets.

pub(crate) mod encoder;
pub(crate) mod held;
pub(crate) mod hits;
pub(crate) mod initial;
pub(crate) mod named;
pub(crate) mod objective;
pub(crate) mod steps;
#[cfg(test)]
mod tests;
