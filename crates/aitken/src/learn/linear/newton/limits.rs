//! How large the parts of Newton's method may grow.

use crate::model::options::{Settings, Share};

/// The memory of a block, which with the work on it stays under the 64 MB that the docs promise.
const BLOCK_BYTES: usize = 44 << 20;

/// The most dense features. Their Hessian then takes 17 MB of the model's file.
const MAX_DENSE: usize = 2048;

/// The most sparse features in the head, which keeps their part of the file to about 1 MB.
const MAX_SPARSE_HEAD: usize = 512;

/// The most weights and classes for which every pair of classes has a matrix of its own.
const MAX_COUPLED_WEIGHTS: usize = 640;
const MAX_COUPLED_CLASSES: usize = 32;

/// A solve has this many matrices at once: the summary's, a copy with the block, and its factor.
/// Saving takes as much.
const MATRIX_COPIES: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub block_bytes: usize,
    /// The memory for all that is kept for each feature.
    pub feature_bytes: usize,
    /// The most rows that a matrix may have within `--max-memory`.
    matrix_size: usize,
}

impl Limits {
    /// The block, the matrices and the features each get a quarter of the model's memory.
    pub fn of(settings: &Settings) -> Self {
        let quarter = settings.memory_for(Share::Model) / 4;
        let cache = if settings.is_cached() { (settings.cache as usize) << 20 } else { 0 };
        Self {
            block_bytes: BLOCK_BYTES.max(cache).min(quarter),
            feature_bytes: quarter,
            matrix_size: (quarter / (MATRIX_COPIES * size_of::<f64>())).isqrt(),
        }
    }

    /// The most columns of numbers.
    pub fn columns(self) -> usize {
        MAX_DENSE.min(self.matrix_size - 1)
    }

    /// The most features in the head, or `None` if the classes must share a covariance.
    pub fn head(self, dense: usize, outputs: usize) -> Option<usize> {
        if outputs == 1 {
            return Some((dense + MAX_SPARSE_HEAD).min(self.matrix_size).max(dense));
        }
        let most = MAX_COUPLED_WEIGHTS.min(self.matrix_size) / outputs;
        (most >= dense && outputs <= MAX_COUPLED_CLASSES).then_some(most)
    }
}
