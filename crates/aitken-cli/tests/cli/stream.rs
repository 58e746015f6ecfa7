//! Checkpoints, live pipes, bounded memory, drift and merging.

mod bounds;
mod checkpoints;
mod data;
#[cfg(unix)]
mod live;
mod merge;
