//! Linear-chain conditional random fields.

pub(crate) mod beam;
pub(crate) mod crfsuite;
pub(crate) mod decoder;
pub(crate) mod encoder;
pub(crate) mod inspect;
pub(crate) mod lattice;
mod live_rows;
pub(crate) mod log_lattice;
pub(crate) mod model;
pub(crate) mod parts;
pub(crate) mod potentials;
pub(crate) mod resource_features;
pub(crate) mod sequence;
pub(crate) mod span_mistakes;
pub(crate) mod spans;
pub(crate) mod states;
mod text_model;
pub(crate) mod viterbi;
mod weights;
