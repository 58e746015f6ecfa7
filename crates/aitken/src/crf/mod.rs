//! Linear-chain conditional random fields.

mod calibration;
mod counts;
mod crfsuite;
mod curvature;
pub(crate) mod decoder;
mod encoder;
mod feed;
mod forecast;
mod inspect;
pub(crate) mod labeller;
mod lattice;
mod log_lattice;
mod merge;
mod model;
mod objective;
mod output;
mod potentials;
mod predict;
mod record;
mod sequence;
mod states;
#[cfg(test)]
mod tests;
mod training;
mod viterbi;

pub use model::Crf;
pub(crate) use training::Training;
