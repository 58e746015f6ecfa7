//! Model files. `docs/model-format.md` gives the layout.

mod compact;
mod container;
mod file;
mod output;
mod rows;

pub(crate) use compact::{compress, expanded, shortened};
pub(crate) use container::{damaged, kind, open, pack, pack_as, settings, unpack};
pub use file::ModelFile;
pub use output::check_output;
pub(crate) use output::write_atomically;
pub(crate) use rows::{PackedRows, Precision, put as put_varint};
