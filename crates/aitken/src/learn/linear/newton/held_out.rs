//! Scores for a block's rows that are no better than those of new rows would be.

use super::block::{Block, score_row};
use super::folds::{FOLDS, Folding, fold};
use super::limits::Limits;
use super::penalty::Penalty;
use super::problem::Problem;
use super::solver::{Effort, Point, Solver};
use super::summary::Summary;
use crate::model::error::Result;
use crate::model::kernels::double::add_scaled;
use crate::model::options::{Settings, Stop};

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

#[derive(Default)]
pub(super) struct HeldOut {
    /// The score of each output, a row after another.
    pub scores: Vec<f32>,
    /// Empty, or for each fold, how leaving it out as well would change the other folds' scores.
    ///
    /// What is trained on those scores must have this change before it is tested on the fold. It
    /// would otherwise have learned the reverse of the fold's labels.
    pub shifts: Vec<Vec<f32>>,
}

impl HeldOut {
    /// `summary` has yet to get the block, and `point` is the optimum of both.
    ///
    /// Weights that cannot overfit serve as they are. Otherwise a minor block is scored by the
    /// weights before it, and each fold of a major one by weights that are solved without that fold.
    pub fn of_block(
        (summary, penalty): (&Summary, &Penalty),
        (problem, block, folding): (&mut Problem, &Block, Folding),
        point: &Point,
        (settings, stop): (&Settings, &Stop),
    ) -> Result<Self> {
        let (rows, outputs) = (problem.rows.len(), summary.outputs);
        let mut own = Self { scores: vec![0.0; rows * outputs], shifts: Vec::new() };
        if !can_overfit(summary, point.loss) {
            problem.write_scores(&problem.rows, &point.weights, &mut own.scores);
            return Ok(own);
        } else if 2.0 * (rows as f64) < summary.sums.rows || rows < FOLDS {
            let earlier = summary.gather(&summary.weights, &problem.features);
            problem.write_scores(&problem.rows, &earlier, &mut own.scores);
            return Ok(own);
        }
        let has_shifts = settings.nonlinear
            && FOLDS * size_of_val(&own.scores[..]) <= Limits::of(settings).tree_bytes / 4;
        let all = std::mem::take(&mut problem.rows);
        let order =
            Vec::from_iter(folding.order(block, summary, 0).iter().map(|&row| all[row as usize]));
        let charges =
            Vec::from_iter(problem.features.iter().map(|&own| penalty.charge(summary, own)));
        for held in (0..FOLDS).map(|number| fold(rows, number)) {
            problem.rows = [&order[..held.start], &order[held.end..]].concat();
            problem.rows.sort_unstable_by_key(|row| row.0);
            let mut solver = Solver { summary, problem, charges: &charges, stop, parts: &[] };
            let mut weights =
                solver.minimise(point.weights.clone(), FOLD_EFFORT, &mut drop)?.0.weights;
            problem.write_scores(&order[held], &weights, &mut own.scores);
            if has_shifts {
                // To first order, the effects of leaving out two folds add up.
                let mut shifts = vec![0.0; own.scores.len()];
                add_scaled(&mut weights, -1.0, &point.weights);
                problem.write_scores(&problem.rows, &weights, &mut shifts);
                own.shifts.push(shifts);
            }
        }
        // The summary takes its curvature from the last evaluation.
        problem.rows = all;
        problem.evaluate(&point.weights, &mut vec![0.0; point.weights.len()]);
        Ok(own)
    }
}
