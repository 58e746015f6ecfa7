//! Scores for a block's rows that are no better than those of new rows would be.

use super::block::{Block, score_row};
use super::problem::{Chosen, Problem};
use super::solver::{Effort, Point, Solver};
use super::summary::Summary;
use super::penalty::Penalty;
use crate::learn::shuffle::shuffled;
use crate::model::error::Result;
use crate::model::options::Stop;

/// The folds of a block, and the fewest rows that leave something to solve without one.
const FOLDS: usize = 5;
const LEAST_ROWS: usize = 2;

/// A fold's solve starts from the weights of all rows, and must get far enough to forget its own.
const FOLD_EFFORT: Effort = Effort { tolerance: 3e-3, iterations: 40 };

/// With this many rows for each weight, or this much log loss, the rows that the weights were fitted
/// to score within a few percent of new ones.
const ROWS_PER_WEIGHT: f64 = 30.0;
const LOSS_PER_WEIGHT: f64 = 10.0;

/// Whether weights that leave the summary's rows this `loss` may fit those much better than others.
pub(super) fn can_overfit(summary: &Summary, loss: f64) -> bool {
    let weights = (summary.features() * summary.outputs) as f64;
    let is_classifier = !summary.class_totals.is_empty();
    summary.sums.rows < ROWS_PER_WEIGHT * weights
        || is_classifier && loss / summary.mean_weight() < LOSS_PER_WEIGHT * weights
}

/// The scores that a summary's weights give a block, a row after another.
pub(super) fn scores_of(summary: &Summary, block: &Block) -> Vec<f32> {
    let (mut own, mut scores) = (Vec::new(), Vec::with_capacity(block.len() * summary.outputs));
    for row in (0..block.len()).map(|row| block.row(row)) {
        score_row(row.dense, row.sparse, (&summary.weights, summary.outputs), &mut own);
        scores.extend(own.iter().map(|&score| score as f32));
    }
    scores
}

/// The scores of a block's rows, a row after another. `summary` has yet to get the block, and
/// `point` is the optimum of both.
///
/// Weights that cannot overfit serve as they are. Otherwise a minor block is scored by the weights
/// before it, and each fold of a major one by weights that are solved without that fold.
pub(super) fn held_out_scores(
    (summary, penalty): (&Summary, &Penalty),
    problem: &mut Problem,
    point: &Point,
    (seed, stop): (u64, &Stop),
) -> Result<Vec<f32>> {
    let mut scores = vec![0.0; problem.rows.len() * summary.outputs];
    let earlier = || summary.gather(&summary.weights, &problem.features);
    if !can_overfit(summary, point.loss) {
        problem.write_scores(&problem.rows, &point.weights, &mut scores);
    } else if 2.0 * (problem.rows.len() as f64) < summary.sums.rows || problem.rows.len() < LEAST_ROWS {
        problem.write_scores(&problem.rows, &earlier(), &mut scores);
    } else {
        let all = std::mem::take(&mut problem.rows);
        let charges = Vec::from_iter(problem.features.iter().map(|&own| penalty.charge(summary, own)));
        let mut folds = shuffled(all.iter().copied(), seed);
        for held in folds.chunks_mut(all.len().div_ceil(FOLDS)) {
            held.sort_unstable_by_key(|row| row.0);
            let is_used = |row: &Chosen| held.binary_search_by_key(&row.0, |own| own.0).is_err();
            problem.rows = all.iter().copied().filter(is_used).collect();
            let mut solver = Solver { summary, problem, charges: &charges, stop, parts: &[] };
            let weights = solver.minimise(point.weights.clone(), FOLD_EFFORT, &mut drop)?.0.weights;
            problem.write_scores(held, &weights, &mut scores);
        }
        // The summary takes its curvature from the last evaluation.
        problem.rows = all;
        problem.evaluate(&point.weights, &mut vec![0.0; point.weights.len()]);
    }
    Ok(scores)
}
