//! A row as the weights see it, and its scores.
//!
//! The weights lie in two tables. The sparse one has a row for each feature, with a weight for each
//! output. The dense one has a row for each output, so that it is vectorised along the features.
//! Two classes have one output: the score of the first, while the second scores 0.

use crate::kernels::{self, LANES, Simd, padded};
use crate::params::{Feature, Params, RowId};
use crate::tape::Tape;
use crate::train;

pub(super) const SPARSE: usize = 0;
pub(super) const DENSE: usize = 1;

/// The sparse row of the intercept.
pub(super) const INTERCEPT: RowId = 0;

#[derive(Default)]
pub(super) struct Example {
    /// Scaled, and with the intercept's feature.
    pub sparse: Vec<Feature>,
    /// What all of those are still to be multiplied by.
    pub factor: f32,
    /// Scaled, and padded with zeros.
    pub dense: Vec<f32>,
    /// The squared length of each of the two.
    pub norms: [f32; 2],
    /// In training: the class's number or the centred label, and the classes known so far.
    pub target: f32,
    pub classes: usize,
    pub weight: f32,
}

impl train::Example for Example {
    /// With the parsers there are more threads than cores, so each must last through a wait.
    const BATCHES_IN_FLIGHT: usize = 32;

    fn size(&self) -> usize {
        self.sparse.len() + self.dense.len() / 2
    }
}

/// The outputs of a model with this many classes, which is 0 in regression.
pub(super) fn outputs(classes: usize) -> usize {
    if classes > 2 { classes } else { 1 }
}

/// The width of the sparse table's rows.
pub(super) fn row_width(classes: usize) -> usize {
    if classes > 2 { padded(classes) } else { 1 }
}

impl Example {
    /// Makes both lists about as large as they will need to be.
    #[inline(always)]
    pub fn make_room(&mut self, sparse: usize, dense: usize) {
        if !(sparse + 1..=2 * sparse + 3).contains(&self.sparse.capacity()) {
            self.sparse = Vec::with_capacity(sparse + 1 + sparse / 8);
        }
        self.dense.reserve_exact(dense.next_multiple_of(LANES) - self.dense.len());
    }

    /// What it has while it waits in the shuffle buffer.
    pub fn keep(&mut self, tape: &mut Tape) {
        tape.list(&mut self.sparse);
        tape.list(&mut self.dense);
        tape.value(&mut self.norms);
        [&mut self.factor, &mut self.target, &mut self.weight]
            .into_iter()
            .for_each(|own| tape.value(own));
    }

    /// Starts to load its features. The hardware follows a long list by itself.
    #[inline(always)]
    pub fn prefetch(&self) {
        self.sparse.as_chunks::<8>().0.iter().take(32).for_each(kernels::prefetch_far);
        self.dense.as_chunks::<LANES>().0.iter().take(8).for_each(kernels::prefetch_far);
    }

    /// What it counts for in the shuffle buffer. Short rows are mostly overhead, and so that enough
    /// of them fit, they may take up to 7/4 of what they count for. It goes by lengths, since
    /// capacities depend on which thread has used the lists before.
    pub fn bytes(&self) -> usize {
        let values = 12 * self.sparse.len() + 4 * self.dense.len();
        (values * 5 / 4).max((size_of::<Self>() + values + 56) * 4 / 7)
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
        let sparse = &tables[SPARSE];
        out.resize(sparse.width(), 0.0);
        match sparse.cells() {
            Some(_) if AVERAGED => {
                out[0] = self.sparse.iter().map(|f| f.value * sparse.averaged_row(f.row)[0]).sum();
            }
            Some(cells) => {
                let mut sums = [0.0; 2];
                for feature in &self.sparse {
                    let weight = cells.get(feature.row as usize).map_or(0.0, |cell| cell.weight);
                    sums = [sums[1], sums[0] + weight * feature.value];
                }
                out[0] = sums[0] + sums[1];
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
        out.iter_mut().for_each(|score| *score *= self.factor);
        if let Some(dense) = tables.get(DENSE).filter(|_| !self.dense.is_empty()) {
            for (row, score) in (0..).zip(&mut out[..outputs(self.classes)]) {
                let weights = if AVERAGED { dense.averaged_row(row) } else { dense.row(row) };
                *score += kernels::dot::<_, false>(simd, weights, &self.dense);
            }
        }
    }
}
