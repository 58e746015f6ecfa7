//! A trained model as the bytes of its file.

use std::path::PathBuf;

/// The contents of a model file.
pub struct ModelFile {
    pub(crate) bytes: Vec<u8>,
    pub(crate) weights: u64,
    /// The file that training resumed from, if any.
    pub(crate) resumed: Option<PathBuf>,
}

impl ModelFile {
    pub(crate) fn new(bytes: Vec<u8>, weights: u64) -> Self {
        Self { bytes, weights, resumed: None }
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
