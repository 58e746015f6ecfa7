//! Adds one row at a time to the summary, so that no row is held and an answer is always at hand.
//!
//! A row's parabola is taken at the present weights. Its features in the tail then take their own
//! Newton steps at once, and the head gets what is left of the row's evidence, as in a Kalman filter
//! with a block-diagonal covariance. The head moves when the summary is solved.

use bytemuck::{Pod, Zeroable};

use super::block::{Row, score_row};
use super::curvature::HeadRow;
use super::hessian::Inverse;
use super::loss::{RowLoss, own_bends};
use super::penalty::{Charge, Penalty};
use super::sampling::{Sampling, draw, leverage};
use super::summary::{IN_TAIL, Summary};
use crate::model::kernels::double::add_scaled;
use crate::model::params::Feature;

/// What a solve costs besides its matrices, in multiply-adds.
const SOLVE_COST: f64 = 6e4;

/// What it costs to look at a feature for a place in the head.
const SCAN_COST: f64 = 32.0;

/// The multiply-adds that solves may take for each row in the long run, and while there are few.
const BUDGETS: (f64, f64) = (2e3, 2e4);

/// A learner starts again for each of its first rows, so solves must be few until there are this
/// many. They may then wait for a row for every `COSTLY` multiply-adds.
const EARLY_ROWS: f64 = 256.0;
const COSTLY: f64 = 1e6;

/// After that, the summary is solved before the rows have grown by this share.
const GROWTH: f64 = 1.0 / 12.0;

/// See [`FirstRun`]: the share of their greatest curvature that the earlier rows get, and how far
/// below its log odds they want the class.
const REPULSION: f64 = 0.3;
const REPELLED_GAP: f64 = 1.0;

/// The rows since the summary was last solved, and how many there will be at the next solve.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Schedule {
    pub rows: f64,
    /// Their weight in average rows, which is what `due` counts.
    weight: f64,
    due: f64,
    /// The most sparse features that one of those rows has had.
    pub longest: u64,
}

impl Schedule {
    pub fn after_solve(summary: &Summary) -> Self {
        let cost = SOLVE_COST + Inverse::cost(&summary.curvature, summary.outputs);
        let (cost, rows) = (cost + SCAN_COST * summary.features() as f64, summary.sums.rows);
        let affordable =
            if rows < EARLY_ROWS { rows.max(cost / COSTLY).min(cost / BUDGETS.1) } else { 0.0 };
        let due = (cost / BUDGETS.0).min((GROWTH * rows).max(affordable.min(EARLY_ROWS - rows)));
        Self { due, ..Self::default() }
    }

    /// Counts a row, and returns whether to solve now. `weight` is over the mean weight.
    #[inline(always)]
    pub fn count(&mut self, sparse: usize, weight: f64) -> bool {
        self.longest = self.longest.max(sparse as u64);
        self.rows += 1.0;
        self.weight += weight.max(1.0);
        self.weight >= self.due
    }
}

/// The run of rows with which a third or later class has begun.
///
/// Nothing in such a run speaks against the class, and the summary of the earlier rows has almost
/// no curvature for it. So those rows are made to repel the class as its share grows.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct FirstRun {
    /// The class, or 0 if there is no such run.
    class: u64,
    /// The curvature that has been added for it.
    added: f64,
}

impl FirstRun {
    /// Notes the class of a row that has been counted. `is_new` says whether it is the class's first.
    #[inline(always)]
    pub fn see(&mut self, summary: &mut Summary, class: u64, is_new: bool) {
        if self.class != 0 && self.class != class {
            self.catch_up(summary);
            *self = Self::default();
        }
        if is_new && class >= 2 {
            *self = Self { class, added: 2.0 * summary.mean_weight() };
        }
    }

    pub fn catch_up(&mut self, summary: &mut Summary) {
        let class = self.class as usize;
        if !(2..summary.outputs).contains(&class) {
            return;
        }
        let (own, all) = (summary.class_totals[class], summary.sums.weight);
        let total = REPULSION * own * (1.0 - own / all).powi(2);
        if total > self.added {
            let rival = summary.commonest_class(0..class);
            summary.repel(
                (class, rival),
                total - self.added,
                (own / (all - own)).ln() - REPELLED_GAP,
            );
            self.added = total;
        }
    }
}

impl Summary {
    /// Moves one weight of the tail to its minimum, and returns the change in the loss.
    #[inline(always)]
    fn solve_weight(&mut self, at: usize, Charge { ridge, l1, .. }: Charge) -> f64 {
        let (diagonal, old, gradient) = (self.diagonal[at], self.weights[at], self.gradient[at]);
        let pull = diagonal * old - gradient;
        let new = (pull - pull.clamp(-l1, l1)) / (diagonal + ridge);
        (self.weights[at], self.gradient[at]) = (new, diagonal * new - pull);
        (new - old) * (gradient + self.gradient[at]) / 2.0
    }

    /// Moves all weights of the tail to their minima.
    pub fn solve_tail(&mut self, penalty: &Penalty) {
        for feature in 0..self.features() as u32 {
            if self.places[feature as usize] == IN_TAIL {
                let charge = penalty.charge(self, feature);
                self.span(feature).for_each(|at| self.sums.loss += self.solve_weight(at, charge));
            }
        }
    }
}

/// The memory that the steps reuse.
#[derive(Default)]
pub(super) struct Online {
    /// The row's score for each output. A step replaces them with the slopes of its loss.
    pub scores: Vec<f64>,
    bends: Vec<f32>,
    own_bends: Vec<f64>,
    /// For each output, the variance that the tail's weights give its score.
    variances: Vec<f64>,
    /// The row's sparse features in the head, by their places, and those in the tail with their
    /// penalties.
    head: Vec<Feature>,
    tail: Vec<(Feature, Charge)>,
}

impl Online {
    #[inline(always)]
    pub fn score(&mut self, summary: &Summary, row: Row) {
        score_row(row.dense, row.sparse, (&summary.weights, summary.outputs), &mut self.scores);
    }

    /// Adds the row that has just been scored, and returns its loss without its weight. `number`
    /// counts the rows.
    #[inline(always)]
    pub fn step(
        &mut self,
        summary: &mut Summary,
        (row, number): (Row, u64),
        loss: RowLoss,
        penalty: &Penalty,
    ) -> f64 {
        self.bends.resize(summary.outputs, 0.0);
        let value = loss.of_scores(&mut self.scores, row.target, &mut self.bends);
        loss.raise_bend(value, row.target, &self.scores, &mut self.bends);
        self.head.clear();
        self.tail.clear();
        for &feature in row.sparse {
            match summary.places[feature.row as usize] {
                IN_TAIL => self.tail.push((feature, penalty.charge(summary, feature.row))),
                place => self.head.push(Feature { row: place, ..feature }),
            }
        }
        let weight = f64::from(row.weight);
        let weight = if self.tail.is_empty() { weight } else { self.step_tail(summary, weight) };
        let weight =
            if summary.curvature.is_shared() { self.damped(summary, row, weight) } else { weight };
        self.add_to_head(summary, (row, number), weight, loss);
        summary.sums.loss += weight * value;
        value
    }

    /// After a classifier's step: 1 if it had the row wrong, less the chance that it gave that.
    pub fn surprise(&self) -> f64 {
        let of_gold = match self.scores[..] {
            [slope] => 1.0 - slope.abs(),
            _ => 1.0 + self.scores.iter().copied().fold(0.0, f64::min),
        };
        let of_rival = match self.scores[..] {
            [slope] => slope.abs(),
            _ => self.scores.iter().copied().fold(0.0, f64::max),
        };
        if of_gold >= of_rival { of_gold - 1.0 } else { of_rival }
    }

    /// A shared covariance lacks the curvature that a row gives its own class in its own direction,
    /// so the step would overshoot while the class has few rows. This weight makes up for that.
    fn damped(&self, summary: &Summary, row: Row, weight: f64) -> f64 {
        let (class, ridge) = (row.target as usize, summary.strengths[0]);
        let variance = summary.dense() as f64 / (summary.curvature.totals[class] + ridge);
        weight / (1.0 + weight * f64::from(self.bends[class]) * -self.scores[class] * variance)
    }

    /// Moves the row's weights in the tail, and returns the weight that is left for the head.
    #[inline(always)]
    fn step_tail(&mut self, summary: &mut Summary, weight: f64) -> f64 {
        own_bends(&self.bends, &mut self.own_bends);
        self.variances.clear();
        self.variances.resize(summary.outputs, 0.0);
        for &(feature, Charge { ridge, .. }) in &self.tail {
            let diagonal = &summary.diagonal[summary.span(feature.row)];
            for (variance, diagonal) in self.variances.iter_mut().zip(diagonal) {
                *variance += f64::from(feature.value).powi(2) / (diagonal + ridge);
            }
        }
        for &(feature, charge @ Charge { ridge, .. }) in &self.tail {
            let value = f64::from(feature.value);
            for (output, at) in summary.span(feature.row).enumerate() {
                let bend = self.own_bends[output];
                let others =
                    self.variances[output] - value * value / (summary.diagonal[at] + ridge);
                let share = weight / (1.0 + weight * bend * others.max(0.0));
                summary.diagonal[at] += share * bend * value * value;
                summary.gradient[at] += share * self.scores[output] * value;
                summary.solve_weight(at, charge);
            }
        }
        let freedom =
            self.variances.iter().zip(&self.own_bends).map(|(variance, bend)| variance * bend);
        weight / (1.0 + weight * freedom.fold(0.0, f64::max))
    }

    #[inline(always)]
    fn add_to_head(
        &mut self,
        summary: &mut Summary,
        (row, number): (Row, u64),
        weight: f64,
        loss: RowLoss,
    ) {
        let (outputs, slopes) = (summary.outputs, &self.scores);
        match slopes[..] {
            [slope] => add_scaled(&mut summary.gradient, weight * slope, row.dense),
            _ => {
                for (&value, gradient) in row.dense.iter().zip(summary.gradient.chunks_mut(outputs))
                {
                    add_scaled(gradient, weight * f64::from(value), slopes);
                }
            }
        }
        for feature in &self.head {
            let span = summary.span(summary.head[feature.row as usize]);
            add_scaled(&mut summary.gradient[span], weight * f64::from(feature.value), slopes);
        }
        let (dense, sparse, bends) = (row.dense, &self.head[..], &self.bends[..]);
        let sampling = Sampling::for_summary(summary, sparse.len() as f64, loss);
        let inverse = |place: usize| summary.moments.inverse_squares(summary.head[place]);
        let chance = sampling.chance(weight, || leverage(dense, sparse, inverse));
        summary.curvature.add_row(HeadRow {
            dense,
            sparse,
            weight,
            bends,
            chance,
            draw: draw(number),
        });
    }
}
