//! Model files. `docs/model-format.md` gives the layout.

mod container;
mod output;
mod rows;

pub(crate) use container::{damaged, pack, read, unpack};
pub use output::check_output;
pub(crate) use output::write_atomically;
pub(crate) use rows::PackedRows;
