//! How large the parts of Newton's method may grow.

use super::curvature::Layout;
use crate::model::options::{Settings, Share};

/// The memory of a block, which with the work on it stays under the 64 MB that the docs promise.
const BLOCK_BYTES: usize = 44 << 20;

/// The memory of the sample that trees can be grown anew on, and of the work of growing them.
const SAMPLE_BYTES: usize = 12 << 20;
const TREE_BYTES: usize = 64 << 20;

/// The most dense features. Their Hessian then takes 17 MB of the model's file.
const MAX_DENSE: usize = 2048;

/// The most sparse features in the head, which keeps their part of the file to about 1 MB.
const MAX_SPARSE_HEAD: usize = 512;

/// The room that a head must have for sparse features, and the most where classes share a covariance.
const LEAST_SPARSE_HEAD: usize = 4;
const MAX_SHARED_SPARSE_HEAD: usize = 64;

/// The most weights and classes for which every pair of classes has a matrix of its own.
const MAX_COUPLED_WEIGHTS: usize = 640;
const MAX_COUPLED_CLASSES: usize = 32;

/// The matrices of all classes together are at most as large as one of this size, which is 4 MB.
const MAX_CLASS_MATRICES: usize = 1024;

/// The factor by which a merged model's head may be larger.
const MERGED_GROWTH: usize = 3;

/// A solve has this many matrices at once: the summary's, a copy with the block, and its factor.
/// Saving takes as much.
const MATRIX_COPIES: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub block_bytes: usize,
    /// The memory for all that is kept for each feature.
    pub feature_bytes: usize,
    /// With `--nonlinear`, the memory for the sample of rows, and for the trees and their growing.
    pub sample_bytes: usize,
    pub tree_bytes: usize,
    /// The most rows that a matrix may have within `--max-memory`.
    matrix_size: usize,
}

impl Limits {
    /// The block, the matrices and the features each get a quarter of the model's memory. With
    /// `--nonlinear` it is a tenth, since the sample, the trees and their code need room too.
    pub fn of(settings: &Settings) -> Self {
        let part = settings.memory_for(Share::Model) / if settings.nonlinear { 10 } else { 4 };
        let cache = if settings.is_cached() { (settings.cache as usize) << 20 } else { 0 };
        Self {
            block_bytes: BLOCK_BYTES.max(cache).min(part),
            feature_bytes: part,
            sample_bytes: SAMPLE_BYTES.min(part / 2),
            tree_bytes: TREE_BYTES.min(part / 2 * 3),
            matrix_size: (part / (MATRIX_COPIES * size_of::<f64>())).isqrt(),
        }
    }

    /// The most columns of numbers.
    pub fn columns(self) -> usize {
        MAX_DENSE.min(self.matrix_size - 1)
    }

    /// The most exact layout that has room for the dense features and a few sparse ones.
    pub fn layout(self, dense: usize, outputs: usize) -> Layout {
        let fits = |layout| self.room(dense, outputs, layout) >= dense + LEAST_SPARSE_HEAD;
        match outputs {
            1 => Layout::Pairs,
            ..=MAX_COUPLED_CLASSES if fits(Layout::Pairs) => Layout::Pairs,
            _ if fits(Layout::Classes) => Layout::Classes,
            _ => Layout::Shared,
        }
    }

    fn room(self, dense: usize, outputs: usize, layout: Layout) -> usize {
        match layout {
            Layout::Pairs if outputs == 1 => (dense + MAX_SPARSE_HEAD).min(self.matrix_size),
            Layout::Pairs => MAX_COUPLED_WEIGHTS.min(self.matrix_size) / outputs,
            Layout::Classes => (MAX_CLASS_MATRICES.min(self.matrix_size).pow(2) / outputs).isqrt(),
            Layout::Shared => (dense + MAX_SHARED_SPARSE_HEAD).min(self.matrix_size),
        }
    }

    /// The most features in the head.
    pub fn head(self, dense: usize, outputs: usize, layout: Layout) -> usize {
        self.room(dense, outputs, layout).max(dense)
    }

    /// The same for a merged model. It gets more, since each shard may have brought a feature that
    /// only the head can tell from the intercept.
    pub fn merged_head(self, dense: usize, outputs: usize, layout: Layout) -> usize {
        dense
            .max(MERGED_GROWTH * self.room(dense, outputs, layout))
            .min(self.matrix_size.max(dense))
    }
}
