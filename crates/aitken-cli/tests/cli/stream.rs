//! Checkpoints, live pipes, bounded memory, drift and merging.

mod bounds;
mod checkpoints;
pub mod data;
#[cfg(unix)]
mod live;
mod merge;
