//! Model files. `docs/model-format.md` gives the layout.

mod claim;
mod compact;
mod container;
mod file;
mod output;
mod rows;
mod state;

pub(crate) use claim::Claim;
pub use claim::check_output;
pub(crate) use compact::{compress, expanded, shortened};
pub(crate) use container::{damaged, kind, open, open_with_state, pack, pack_as, settings, unpack};
pub use file::ModelFile;

pub(crate) use output::write_atomically;
pub(crate) use rows::{PackedRows, Precision, put as put_varint};
pub(crate) use state::State;
