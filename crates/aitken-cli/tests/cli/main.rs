//! Tests of the command, as a user runs it.

mod as_saved;
mod bad_records;
mod cnn;
mod errors;
mod export;
mod formats;
mod linear;
mod methods;
mod outputs;
mod predict;
mod records;
mod resuming;
mod roles;
mod scales;
mod series;
mod small_data;
mod sorted_streams;
mod stored;
mod stream;
mod support;
mod train;
mod weights;
mod wild_values;
