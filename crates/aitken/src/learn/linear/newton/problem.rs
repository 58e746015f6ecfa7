//! The loss of a block's rows, with its gradient and its curvature.
//!
//! Only the head and the features that the block has can change, so these get numbers of their own,
//! the head first. A vector of this module has a value for each of them and each output.

use rayon::ThreadPool;
use rayon::prelude::*;

use super::block::{Block, score_row};
use super::curvature::{Curvature, HeadRow};
use super::loss::{RowLoss, own_bends};
use super::moments::Moments;
use super::sampling::{Sampling, draw, leverage};
use super::summary::{IN_TAIL, Summary};
use crate::learn::threads::{pool, thread_count};
use crate::model::error::Result;
use crate::model::kernels::double::{Product, Strided, add_scaled, dot};
use crate::model::kernels::vectorised;
use crate::model::params::Feature;

/// A gradient is summed in parts of at least this many multiply-adds, which threads share. The
/// parts do not depend on the number of threads.
const PART_COST: f64 = 5e5;
const MAX_PARTS: usize = 8;

/// What an output's loss costs, in multiply-adds.
const LOSS_COST: f64 = 40.0;

/// With several outputs, this many rows are scored in one product.
const TILE: usize = 96;

/// Up to this many dense weights stay in the first-level cache, and need no product.
const FEW_WEIGHTS: usize = 1024;

/// Several outputs are padded to a multiple of this.
const LANES: usize = 8;
type Lanes = [f64; LANES];

/// A bend below this adds nothing.
const NO_BEND: f32 = 1e-9;

/// A row of the block, and its weight.
pub(super) type Chosen = (u32, f32);

pub(super) struct Problem<'a> {
    block: &'a Block,
    /// The summary's number of each feature, and the block's sparse features by their own numbers.
    pub features: Vec<u32>,
    sparse: Vec<Feature>,
    /// Whether each row of the block has a feature in the tail.
    has_tail: Vec<bool>,
    head: usize,
    outputs: usize,
    pub loss: RowLoss,
    /// The rows that count, and the bends of each at the weights of the last evaluation.
    pub rows: Vec<Chosen>,
    bends: Vec<f32>,
    /// The mean number of sparse values that a row has in the head.
    pub head_length: f64,
    pool: Option<ThreadPool>,
}

impl<'a> Problem<'a> {
    pub fn new(
        summary: &mut Summary,
        (block, rows): (&'a Block, Vec<Chosen>),
        loss: RowLoss,
        threads: usize,
    ) -> Result<Self> {
        let (mut features, head) = (summary.head.clone(), summary.head.len());
        let places = &mut summary.places;
        features.extend(block.features.iter().filter(|&&own| places[own as usize] == IN_TAIL));
        // The table of places is borrowed to renumber the tail, and then restored.
        (0..).zip(&features).for_each(|(place, &own)| places[own as usize] = place);
        let local = |feature: &Feature| Feature { row: places[feature.row as usize], ..*feature };
        let (mut sparse, mut in_head) = (Vec::with_capacity(block.sparse.len()), 0);
        let mut has_tail = vec![false; block.len()];
        vectorised!(_simd => for (row, has_tail) in has_tail.iter_mut().enumerate() {
            let (span, mut own) = (block.span(row), 0);
            sparse.extend(block.sparse[span.clone()].iter().map(local));
            for feature in &sparse[span.clone()] {
                own += u32::from(feature.row < head as u32);
            }
            (*has_tail, in_head) = ((own as usize) < span.len(), in_head + own as usize);
        });
        features[head..].iter().for_each(|&own| places[own as usize] = IN_TAIL);
        let (outputs, head_length) = (summary.outputs, in_head as f64 / block.len().max(1) as f64);
        let mut problem = Self {
            block,
            features,
            sparse,
            has_tail,
            head,
            outputs,
            loss,
            rows,
            bends: Vec::new(),
            head_length,
            pool: None,
        };
        let threads = if problem.parts() > 1 { thread_count(threads) } else { 1 };
        problem.pool = (threads > 1).then(|| pool(threads.min(MAX_PARTS))).transpose()?;
        Ok(problem)
    }

    /// The multiply-adds that one row's gradient takes.
    pub fn row_cost(&self) -> f64 {
        (2.0 * self.block.mean_length() + LOSS_COST) * self.outputs as f64
    }

    fn parts(&self) -> usize {
        // Each part has a gradient of its own, which must not cost more than its rows do.
        let least = PART_COST.max((64 * self.features.len() * self.outputs) as f64);
        let parts = (self.rows.len() as f64 * self.row_cost() / least) as usize;
        1 << parts.clamp(1, MAX_PARTS).ilog2()
    }

    #[inline(always)]
    fn sparse(&self, row: u32) -> &[Feature] {
        &self.sparse[self.block.span(row as usize)]
    }

    /// Adds the rows' gradient to `gradient`, and returns their loss.
    pub fn evaluate(&mut self, weights: &[f64], gradient: &mut [f64]) -> f64 {
        let mut bends = std::mem::take(&mut self.bends);
        bends.resize(self.rows.len() * self.outputs, 0.0);
        let each = self.rows.len().div_ceil(self.parts()).max(1);
        let parts = self.rows.chunks(each).zip(bends.chunks_mut(each * self.outputs));
        let evaluate = |(rows, bends): (&[Chosen], &mut [f32])| {
            let mut own = vec![0.0; weights.len()];
            let loss = match self.outputs {
                1 => self.evaluate_one_output(rows, weights, &mut own, bends),
                _ => self.evaluate_outputs(rows, weights, &mut own, bends),
            };
            (loss, own)
        };
        let results: Vec<_> = match &self.pool {
            Some(pool) => {
                pool.install(|| Vec::from_iter(parts).into_par_iter().map(evaluate).collect())
            }
            None => parts.map(evaluate).collect(),
        };
        self.bends = bends;
        results.iter().for_each(|(_, own)| add_scaled(gradient, 1.0, own));
        results.iter().map(|(loss, _)| loss).sum()
    }

    /// One output's score of a row.
    #[inline(always)]
    fn score(&self, row: u32, weights: &[f64]) -> f64 {
        let mut sums = [dot(self.block.dense(row as usize), weights), 0.0];
        for feature in self.sparse(row) {
            sums = [sums[1], sums[0] + weights[feature.row as usize] * f64::from(feature.value)];
        }
        sums[0] + sums[1]
    }

    fn evaluate_one_output(
        &self,
        rows: &[Chosen],
        weights: &[f64],
        gradient: &mut [f64],
        bends: &mut [f32],
    ) -> f64 {
        // The three steps of a few rows are taken apart, so that their waits overlap.
        const GROUP: usize = 8;
        let (mut total, mut scores, mut targets) = (0.0, [0.0; GROUP], [0.0; GROUP]);
        vectorised!(_simd => for (rows, bends) in rows.chunks(GROUP).zip(bends.chunks_mut(GROUP)) {
            for ((score, target), &(row, _)) in scores.iter_mut().zip(&mut targets).zip(rows) {
                (*score, *target) = (self.score(row, weights), self.block.targets[row as usize]);
            }
            let [losses, slopes, own_bends] = self.loss.of_each(&scores, &targets);
            for (at, (&(row, weight), bend)) in rows.iter().zip(bends).enumerate() {
                total += f64::from(weight) * losses[at];
                *bend = own_bends[at] as f32;
                let slope = f64::from(weight) * slopes[at];
                add_scaled(gradient, slope, self.block.dense(row as usize));
                for feature in self.sparse(row) {
                    gradient[feature.row as usize] += slope * f64::from(feature.value);
                }
            }
        });
        total
    }

    fn evaluate_outputs(
        &self,
        rows: &[Chosen],
        weights: &[f64],
        gradient: &mut [f64],
        bends: &mut [f32],
    ) -> f64 {
        let (outputs, vectors) = (self.outputs, self.outputs.div_ceil(LANES));
        let (padded, width) = (vectors * LANES, self.block.dense(0).len());
        let mut wide_weights = vec![[0.0; LANES]; self.features.len() * vectors];
        let mut wide_gradient = wide_weights.clone();
        for (wide, own) in
            wide_weights.as_flattened_mut().chunks_mut(padded).zip(weights.chunks(outputs))
        {
            wide[..outputs].copy_from_slice(own);
        }
        let (mut dense, mut scores, mut total) = (Vec::new(), Vec::<Lanes>::new(), 0.0);
        let has_product = width * padded > FEW_WEIGHTS;
        for (rows, bends) in rows.chunks(TILE).zip(bends.chunks_mut(TILE * outputs)) {
            scores.clear();
            scores.resize(rows.len() * vectors, [0.0; LANES]);
            dense.clear();
            for &(row, _) in rows.iter().filter(|_| has_product) {
                dense.extend(self.block.dense(row as usize).iter().copied().map(f64::from));
            }
            let inputs = Strided::rows(&dense, width);
            if has_product {
                let (out, weights) = (scores.as_flattened_mut(), wide_weights.as_flattened());
                let product = Product::new(rows.len(), width, padded);
                product.add((out, padded), 1.0, inputs, Strided::rows(weights, padded));
            }
            let others = |row: u32| {
                let dense = if has_product { &[] } else { self.block.dense(row as usize) };
                (dense, self.sparse(row))
            };
            vectorised!(_simd => {
                for (&(row, _), scores) in rows.iter().zip(scores.chunks_mut(vectors)) {
                    add_scores(others(row), &wide_weights, scores);
                }
                let each = scores.as_flattened_mut().chunks_mut(padded).zip(bends.chunks_mut(outputs));
                for (&(row, weight), (scores, bends)) in rows.iter().zip(each) {
                    let (weight, target) = (f64::from(weight), self.block.targets[row as usize]);
                    scores[outputs..].fill(f64::MIN);
                    total += weight * self.loss.of_scores(scores, target, bends);
                    scores.iter_mut().for_each(|slope| *slope *= weight);
                }
                for (&(row, _), slopes) in rows.iter().zip(scores.chunks(vectors)) {
                    add_slopes(others(row), slopes, &mut wide_gradient);
                }
            });
            if has_product {
                let (out, slopes) = (wide_gradient.as_flattened_mut(), scores.as_flattened());
                let product = Product::new(width, rows.len(), padded);
                product.add((out, padded), 1.0, inputs.transposed(), Strided::rows(slopes, padded));
            }
        }
        for (own, wide) in
            gradient.chunks_mut(outputs).zip(wide_gradient.as_flattened().chunks(padded))
        {
            own.copy_from_slice(&wide[..outputs]);
        }
        total
    }

    /// Writes the scores of some rows to their places in `out`, which has all outputs of each row.
    pub fn write_scores(&self, rows: &[Chosen], weights: &[f64], out: &mut [f32]) {
        let (outputs, mut scores) = (self.outputs, Vec::new());
        for &(row, _) in rows {
            score_row(
                self.block.dense(row as usize),
                self.sparse(row),
                (weights, outputs),
                &mut scores,
            );
            out[row as usize * outputs..]
                .iter_mut()
                .zip(&scores)
                .for_each(|(to, &own)| *to = own as f32);
        }
    }

    /// An even sample of at most `most` rows of a model with one output: the score, the target and the weight of each.
    pub fn sample_scores(&self, weights: &[f64], most: usize) -> Vec<(f64, f32, f64)> {
        let mut sample = Vec::new();
        let rows = self.rows.iter().step_by(self.rows.len().div_ceil(most).max(1));
        vectorised!(_simd => for &(row, weight) in rows {
            sample.push((self.score(row, weights), self.block.targets[row as usize], weight.into()));
        });
        sample
    }

    /// Adds the tail's diagonal at the weights of the last evaluation.
    pub fn add_diagonal(&self, diagonal: &mut [f64]) {
        let (outputs, mut own) = (self.outputs, Vec::new());
        let rows = self.rows.iter().zip(self.bends.chunks(outputs));
        for (&(row, weight), bends) in rows.filter(|own| self.has_tail[own.0.0 as usize]) {
            own_bends(bends, &mut own);
            for feature in self.sparse(row).iter().filter(|own| own.row as usize >= self.head) {
                let factor = f64::from(weight) * f64::from(feature.value).powi(2);
                add_scaled(&mut diagonal[feature.row as usize * outputs..], factor, &own);
            }
        }
    }

    /// Adds the head's curvature at the weights of the last evaluation. `seed` chooses the sample.
    pub fn add_curvature(
        &self,
        curvature: &mut Curvature,
        moments: &Moments,
        (sampling, seed): (Sampling, u64),
    ) {
        let head = self.features[..self.head].iter();
        let mut inverses = Vec::from_iter(head.map(|&feature| moments.inverse_squares(feature)));
        inverses.resize(self.features.len(), 0.0);
        let (rows, inverses) =
            (self.rows.iter().zip(self.bends.chunks(self.outputs)), &inverses[..]);
        vectorised!(_simd => for (&(row, weight), bends) in rows {
            let (dense, sparse) = (self.block.dense(row as usize), self.sparse(row));
            let (weight, draw) = (f64::from(weight), draw(seed + u64::from(row)));
            let chance = sampling.chance(weight, #[inline(always)] || match bends {
                // The values of a row that has no curvature need no look.
                [bend] if *bend < NO_BEND => 0.0,
                _ => leverage(dense, sparse, move |feature| inverses[feature]),
            });
            curvature.add_row(HeadRow { dense, sparse, weight, bends, chance, draw });
        });
        curvature.flush();
    }
}

#[inline(always)]
fn add_lanes(to: &mut Lanes, factor: f32, from: &Lanes) {
    *to = std::array::from_fn(|lane| to[lane] + f64::from(factor) * from[lane]);
}

/// Adds each feature's value times its padded weights to the scores.
#[inline(always)]
fn add_scores((dense, sparse): (&[f32], &[Feature]), weights: &[Lanes], scores: &mut [Lanes]) {
    let vectors = scores.len();
    for (vector, out) in scores.iter_mut().enumerate() {
        let mut sum = *out;
        for (feature, &value) in dense.iter().enumerate() {
            add_lanes(&mut sum, value, &weights[feature * vectors + vector]);
        }
        for feature in sparse {
            add_lanes(&mut sum, feature.value, &weights[feature.row as usize * vectors + vector]);
        }
        *out = sum;
    }
}

/// Adds each feature's value times the slopes to its padded gradient.
#[inline(always)]
fn add_slopes((dense, sparse): (&[f32], &[Feature]), slopes: &[Lanes], gradient: &mut [Lanes]) {
    let vectors = slopes.len();
    for (vector, slopes) in slopes.iter().copied().enumerate() {
        for (feature, &value) in dense.iter().enumerate() {
            add_lanes(&mut gradient[feature * vectors + vector], value, &slopes);
        }
        for feature in sparse {
            add_lanes(
                &mut gradient[feature.row as usize * vectors + vector],
                feature.value,
                &slopes,
            );
        }
    }
}
