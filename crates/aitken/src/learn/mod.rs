//! Training: objectives, optimisers, and an engine that batches of examples are pushed to. This
//! part reads no data and writes no output.
//!
//! An example goes from a `batch` through the `encoder` of its kind of model, and then through the
//! `queue` to the `stepper`, which asks the `objective` for its gradient and hands that to `optim`.

pub(crate) mod batch;
pub(crate) mod blend;
pub(crate) mod cache;
pub(crate) mod cache_record;
pub(crate) mod channel;
pub(crate) mod cnn;
pub(crate) mod copies;
pub(crate) mod crf;
pub(crate) mod drift;
pub(crate) mod encoder;
pub(crate) mod engine;
pub(crate) mod eviction;
pub(crate) mod full_batch;
mod input_sizes;
pub(crate) mod journal;
pub(crate) mod learner;
pub(crate) mod lineage;
pub(crate) mod linear;
pub(crate) mod merge;
pub(crate) mod objective;
pub(crate) mod optim;
pub(crate) mod order;
pub(crate) mod packed;
pub(crate) mod passes;
pub(crate) mod previews;
pub(crate) mod queue;
pub(crate) mod replay;
pub(crate) mod report;
pub(crate) mod saved_state;
pub(crate) mod setup;
pub(crate) mod shuffle;
pub(crate) mod small_data;
pub(crate) mod stepper;
pub(crate) mod sums;
pub(crate) mod tally;
pub(crate) mod threads;
pub(crate) mod trace;
pub(crate) mod training;
#[cfg(feature = "io")]
pub(crate) mod vectors;
