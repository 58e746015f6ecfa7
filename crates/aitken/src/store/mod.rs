//! Model files. `docs/model-format.md` gives the layout.

mod container;
mod file;
mod output;
mod rows;

pub(crate) use container::{damaged, kind, open, pack, settings, unpack};
pub use file::ModelFile;
pub use output::check_output;
use output::write_atomically;
pub(crate) use rows::PackedRows;
