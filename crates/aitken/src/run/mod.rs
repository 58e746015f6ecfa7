//! A run of training from files and pipes: take a batch, learn it, and save if it is time.
//!
//! `trainer` is what the user sets up, `driver` takes it from its start to its end, and `feed` is
//! the loop. When a run saves or prints never changes its model.

mod assignment;
pub(crate) mod checkpoint;
pub(crate) mod checkpoint_header;
pub(crate) mod driver;
pub(crate) mod feed;
pub(crate) mod first_data;
pub(crate) mod held_out;
pub(crate) mod log;
pub(crate) mod mixing;
#[cfg(test)]
mod optimiser_tests;
mod parquet_mixing;
pub(crate) mod predictions;
pub(crate) mod row_order;
pub(crate) mod schedule;
pub(crate) mod source;
#[cfg(test)]
mod tests;
pub(crate) mod trainer;
