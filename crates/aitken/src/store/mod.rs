//! Model files. `docs/model-format.md` gives the layout.

mod compact;
mod container;
mod file;
mod rows;
mod state;

pub(crate) use compact::{compress, expanded, shortened};
pub(crate) use container::{
    damaged, is_own_model, kind, open, open_with_state, pack, pack_as, settings, unpack,
};
pub use file::ModelFile;
pub(crate) use rows::{PackedRows, Precision, put as put_varint};
pub(crate) use state::{State, is_checkpoint_trailer};
