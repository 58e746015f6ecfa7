//! An encoded and scaled example, and its scores.
//!
//! The weights lie in two tables. The sparse one has a row for each feature, with a weight for each
//! output. The dense one has a row for each output, so that it is vectorised along the features.
//! Two classes have one output: the score of the first, while the second scores 0.

use crate::model::kernels::{self, LANES, Simd, padded};
use crate::model::params::{Feature, Params, RowId};
use crate::model::state_stream::StateStream;

pub(crate) const SPARSE: usize = 0;
pub(crate) const DENSE: usize = 1;

/// The sparse row of the intercept.
pub(crate) const INTERCEPT: RowId = 0;

/// About the bytes of an example besides its values. This decides how many examples the shuffle
/// buffer holds, so a change would change models.
const OVERHEAD_BYTES: usize = 136;

#[derive(Clone, Default)]
pub(crate) struct Example {
    /// The scaled sparse features, including the intercept's.
    pub sparse: Vec<Feature>,
    /// A factor that has yet to be applied to all sparse features.
    pub factor: f32,
    /// The scaled dense features, padded with zeros.
    pub dense: Vec<f32>,
    /// The squared norms of the sparse features and of the dense features.
    pub norms: [f32; 2],
    /// In training: the class's number or the centred label, and the classes known so far.
    pub target: f32,
    pub classes: usize,
    pub weight: f32,
    /// The row's own weight, without that of its class.
    pub row_weight: f32,
    /// The class whose prediction is to be counted toward a cut-off, if any.
    pub watched_class: Option<u16>,
    /// The class that a cut-off applies to, if the row's prediction is printed in training.
    pub cut_off_class: Option<u16>,
    /// Whether this is a copy of a heavy row that is counted with another copy.
    pub is_repeat: bool,
    /// Whether the row itself has the weight 0. It then has features only if it is to be previewed.
    pub is_weightless: bool,
}

/// The number of outputs of a model with this many classes. `classes` is 0 in regression.
pub(crate) fn outputs(classes: usize) -> usize {
    if classes > 2 { classes } else { 1 }
}

/// The width of the sparse table's rows.
pub(crate) fn row_width(classes: usize) -> usize {
    if classes > 2 { padded(classes) } else { 1 }
}

impl Example {
    /// Saves or loads the fields that an example has while it is in the shuffle buffer.
    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        stream.list(&mut self.sparse);
        stream.list(&mut self.dense);
        stream.value(&mut self.norms);
        [&mut self.factor, &mut self.target, &mut self.weight]
            .into_iter()
            .for_each(|own| stream.value(own));
    }

    /// Prefetches the start of the features. The hardware prefetches the rest of a long list.
    #[inline(always)]
    pub fn prefetch(&self) {
        self.sparse.iter().step_by(8).take(32).for_each(kernels::prefetch_far);
        self.sparse.last().into_iter().for_each(kernels::prefetch_far);
        self.dense.as_chunks::<LANES>().0.iter().take(8).for_each(kernels::prefetch_far);
    }

    /// The bytes that the example counts for in the shuffle buffer. Short rows are mostly overhead,
    /// so to fit enough of them, they may take up to 7/4 of this. The count uses lengths, since
    /// capacities depend on which thread has used the lists before.
    pub fn bytes(&self) -> usize {
        let values = 12 * self.sparse.len() + 4 * self.dense.len();
        (values * 5 / 4).max((OVERHEAD_BYTES + values) * 4 / 7)
    }

    /// Overwrites `out` with each output's score, padded as the sparse rows are. `AVERAGED` takes
    /// the weights that would be saved if training ended now.
    #[inline(always)]
    pub fn score<S: Simd, const AVERAGED: bool>(
        &self,
        simd: S,
        tables: &[Params],
        out: &mut Vec<f32>,
    ) {
        self.sum_sparse::<_, AVERAGED>(simd, &tables[SPARSE], out);
        self.complete_scores::<_, AVERAGED>(simd, tables.get(DENSE), out);
    }

    /// Σ weight · value over the sparse features, for a model of one output.
    #[inline(always)]
    pub fn sum_scalars(&self, weight_of: impl Fn(usize) -> f32) -> f32 {
        let mut sums = [0.0; 2];
        for feature in &self.sparse {
            sums = [sums[1], sums[0] + weight_of(feature.row as usize) * feature.value];
        }
        sums[0] + sums[1]
    }

    /// Overwrites `out` with Σ row · value over the sparse features.
    #[inline(always)]
    pub fn sum_sparse<S: Simd, const AVERAGED: bool>(
        &self,
        simd: S,
        sparse: &Params,
        out: &mut Vec<f32>,
    ) {
        out.resize(sparse.width(), 0.0);
        match sparse.cells() {
            Some(_) if AVERAGED => {
                out[0] = self.sparse.iter().map(|f| f.value * sparse.averaged_row(f.row)[0]).sum();
            }
            Some(cells) => {
                out[0] = self.sum_scalars(|row| cells.get(row).map_or(0.0, |cell| cell.weight))
            }
            None => {
                let mut rows = Vec::with_capacity(self.sparse.len());
                match AVERAGED {
                    true => rows
                        .extend(self.sparse.iter().map(|f| (sparse.averaged_row(f.row), f.value))),
                    false => sparse.fetch(&self.sparse, &mut rows),
                }
                kernels::weighted_sum(simd, rows.iter().copied(), out);
            }
        }
    }

    /// Turns the sums of the sparse features into scores.
    #[inline(always)]
    pub fn complete_scores<S: Simd, const AVERAGED: bool>(
        &self,
        simd: S,
        dense: Option<&Params>,
        out: &mut [f32],
    ) {
        out.iter_mut().for_each(|score| *score *= self.factor);
        if let Some(dense) = dense.filter(|_| !self.dense.is_empty()) {
            for (row, score) in (0..).zip(&mut out[..outputs(self.classes)]) {
                let weights = if AVERAGED { dense.averaged_row(row) } else { dense.row(row) };
                *score += kernels::dot::<_, false>(simd, weights, &self.dense);
            }
        }
    }
}
