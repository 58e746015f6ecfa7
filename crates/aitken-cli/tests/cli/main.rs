//! Tests of the command, as a user runs it.

mod errors;
mod formats;
mod predict;
mod stored;
mod support;
mod train;
