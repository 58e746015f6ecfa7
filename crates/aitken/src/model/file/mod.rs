//! Model files. `docs/reference/model-format.md` gives their structure.

mod compact;
mod container;
mod leads;
mod model_file;
mod rows;
mod trailer;

#[cfg(feature = "io")]
pub(crate) use compact::compress;
pub(crate) use compact::{expanded, shortened};
pub(crate) use container::{
    Version, is_own_model, kind, open, optional_section, pack_as, settings, unpack,
};
pub(crate) use leads::{LEADS_SECTION, Leads};
pub use model_file::ModelFile;
pub(crate) use rows::{
    Division, PackedPart, PackedRows, Packer, Precision, StoredRows, put_varint, round_as_stored,
    stored_order, take_varint, undivided,
};
#[cfg(feature = "io")]
pub(crate) use trailer::is_checkpoint_trailer;
#[cfg(feature = "train")]
pub(crate) use trailer::{CHECKPOINT_MAGIC, StateSource, TRAILER};
