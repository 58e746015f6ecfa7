//! The trailer of a checkpoint, which records where its model ends and its training state starts.

use std::io::{Read, Seek};

/// A checkpoint ends with the state's length, its checksum, and these bytes.
pub(crate) const CHECKPOINT_MAGIC: [u8; 8] = *b"aitkenCP";
pub(crate) const TRAILER: usize = 24;

/// A file or a buffer that holds a training state.
pub(crate) trait StateSource: Read + Seek + Send {}
impl<T: Read + Seek + Send> StateSource for T {}

/// The length of the model, if a file of this size that ends in these bytes is a checkpoint.
pub(crate) fn model_length(end: &[u8], size: u64) -> Option<u64> {
    let [length, _, CHECKPOINT_MAGIC] = end.last_chunk::<TRAILER>()?.as_chunks().0 else {
        return None;
    };
    size.checked_sub(u64::from_le_bytes(*length))?.checked_sub(TRAILER as u64)
}

/// Whether a file that ends in these bytes is a checkpoint.
pub(crate) fn is_checkpoint_trailer(end: &[u8]) -> bool {
    end.ends_with(&CHECKPOINT_MAGIC)
}

/// The bytes of a model or a checkpoint, without any state.
pub(crate) fn without_state(bytes: &[u8]) -> &[u8] {
    &bytes[..model_length(bytes, bytes.len() as u64).map_or(bytes.len(), |length| length as usize)]
}
