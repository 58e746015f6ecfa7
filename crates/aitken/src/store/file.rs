//! A trained model as the bytes of its file.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::output::{Output, OutputKind};

/// The contents of a model file.
pub struct ModelFile {
    pub(crate) bytes: Vec<u8>,
    pub(crate) weights: u64,
    /// The file that its training went on from.
    pub(crate) resumed: Option<PathBuf>,
}

impl ModelFile {
    pub(crate) fn new(bytes: Vec<u8>, weights: u64) -> Self {
        Self { bytes, weights, resumed: None }
    }

    /// Writes the file atomically: after any failure, what was at `path` is still there. It replaces
    /// only another model, and a checkpoint only if its training went on from that.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let output = Output::new(path, OutputKind::of_model(&self.bytes));
        output.resumed_from(self.resumed.as_deref()).write(&self.bytes)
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
