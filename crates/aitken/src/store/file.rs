//! A trained model as the bytes of its file.

use std::path::Path;

use super::write_atomically;
use crate::error::Result;

/// The contents of a model file.
pub struct ModelFile {
    pub(crate) bytes: Vec<u8>,
    pub(crate) weights: u64,
}

impl ModelFile {
    /// Writes the file atomically: after any failure, what was at `path` is still there.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &self.bytes)
    }

    /// The bytes of the file, for [`Model::from_bytes`](crate::Model::from_bytes) unless they are ONNX.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The number of weights, zeros included.
    pub fn weights(&self) -> u64 {
        self.weights
    }
}
