//! Tells from a few trees on a few rows whether `--nonlinear` would help.

use super::examples::{Examples, Learned, extend_hashes};
use super::rounds::Run;
use super::task::{Budget, LEAST_ROWS, Task, prepare};
use super::trial::SURE;
use crate::learn::linear::newton::block::Block;
use crate::learn::linear::newton::folds::Folding;
use crate::learn::linear::newton::held_out::{HeldOut, can_overfit, scores_of};
use crate::learn::linear::newton::limits::Limits;
use crate::learn::linear::newton::summary::Summary;
use crate::learn::threads::pool;
use crate::model::error::Result;
use crate::model::linear::model::Linear;

/// The rows, the rounds, their rate and the columns of a tree, which together take milliseconds.
const ROWS: usize = 3000;
const ROUNDS: usize = 5;
const RATE: f64 = 0.5;
const COLUMNS: usize = 16;

/// There is no hint with more outputs than this, or if a block may not take this much memory.
const MAX_OUTPUTS: usize = 10;
const BYTES: usize = 16 << 20;

/// A smaller share of the loss is not worth a hint.
const WORTH_A_HINT: f64 = 0.05;

/// A share of the loss that trees would surely take off, if that can be told cheaply. The summary
/// has just learned from the block.
pub(in super::super) fn hint(
    model: &Linear,
    block: &Block,
    summary: &Summary,
    class_weights: &[f32],
) -> Result<Option<f64>> {
    let is_cheap =
        summary.outputs <= MAX_OUTPUTS && Limits::of(&model.settings).block_bytes >= BYTES;
    if !is_cheap || block.len() < LEAST_ROWS || can_overfit(summary, summary.sums.loss) {
        return Ok(None);
    }
    let (mut sample, mut hashes) = (Block::new(summary.dense()), Vec::new());
    (0..block.len())
        .step_by(block.len().div_ceil(ROWS))
        .for_each(|row| sample.push(block.row(row)));
    extend_hashes(&mut hashes, model);
    let held_out = &HeldOut { scores: scores_of(summary, &sample), shifts: Vec::new() };
    let examples = Examples::new(
        model,
        (&hashes, &[]),
        Learned { block: &sample, held_out, summary, class_weights },
    );
    let budget = Budget { bytes: BYTES, trees: 0, seed: 0, pool: &pool(1)?, tick: &mut || Ok(()) };
    let task = prepare(examples, &Folding::of(model).order(&sample, summary, 0), &[], &budget).0;
    let task = Task { rate: RATE, most_columns: COLUMNS, ..task };
    let mut run = Run::new(&task, Some(0), 1.0);
    budget.pool.install(|| (0..ROUNDS).for_each(|_| run.round()));
    let gain = run.best().1;
    Ok(Some(gain.sum / run.first_loss())
        .filter(|&share| share >= WORTH_A_HINT && gain.sureness() > SURE))
}
