//! Grows the trees and the pairs that the trials on held-out rows support.

use xxhash_rust::xxh3::Xxh3;

use super::examples::{Examples, Part, ScoredRows};
use super::pairs::{self, Fitter};
use super::rounds::{Gain, Run};
use super::task::{Budget, MAX_TREE_COLUMNS, Task, prepare};
use super::trial::{Fold, SURE, try_pairs, try_trees};
use crate::learn::linear::newton::folds::FOLDS;
use crate::learn::linear::newton::loss::RowLoss;
use crate::learn::linear::sample::weighted_quantile;
use crate::model::error::Result;
use crate::model::linear::trees::bins::Binner;
use crate::model::linear::trees::tree::Tree;
use crate::model::linear::trees::{CELLS_PER_TREE, Ensemble};
use crate::model::params::numbered;
use crate::model::records::schema::Schema;

/// With this many rows, a gain needs one more standard error. Few rows may lack the rare mistake
/// that makes sure scores costly.
const FEW_ROWS: f64 = 300.0;

/// A gain below this share of the loss is not worth a tree.
const NEGLIGIBLE: f64 = 1e-4;

/// Trees that help.
pub(super) struct Found {
    pub ensemble: Ensemble,
    /// The share of the linear scores that they add to.
    pub linear_share: f64,
    /// The rows that the pairs have not learned from, or that the memory had no room for.
    pub rest: Vec<u32>,
}

/// The mean loss of held-out rows.
#[derive(Clone, Copy)]
pub(super) struct Losses {
    pub before: f64,
    pub after: f64,
}

/// Trees and pairs on the residuals of the linear scores and of some `earlier` ensembles,
/// if they help. The folds are stretches of the `order`. Any `scored` gets rows that were held out.
pub(super) fn search(
    (examples, order): (Examples, &[u32]),
    earlier: &[Ensemble],
    budget: &mut Budget,
    scored: Option<&mut ScoredRows>,
) -> Result<(Option<Found>, Losses)> {
    let (task, mut ensemble) = prepare(examples, order, earlier, budget);
    let is_by_time = examples.is_by_time && task.parts.len() == 1;
    let (mut run, (mut rounds, gain), mut folds) =
        try_trees(&task, (earlier.is_empty(), scored.is_some() || is_by_time), budget)?;
    let is_sure = gain.sureness() > SURE + FEW_ROWS / order.len() as f64
        && (!is_by_time || is_steady(&task, &folds));
    if !is_sure || gain.sum <= NEGLIGIBLE * run.first_loss() {
        (run, rounds) = (Run::new(&task, None, 1.0), 0);
        let without_trees = |run: Run| Fold { scores: run.scores_after(0), held_out: run.held_out };
        folds =
            (0..FOLDS).map(|number| without_trees(Run::new(&task, Some(number), 1.0))).collect();
    } else if task.parts.len() == 1 || run.history.len() < rounds {
        // The rows that were held out matter, and with them a few more rounds pay.
        rounds = (rounds + rounds / FOLDS).min(budget.trees / task.outputs - 1);
        run = Run::new(&task, None, run.linear_share);
        for _ in 0..rounds {
            (budget.tick)()?;
            budget.pool.install(|| run.round());
        }
    }
    budget.trees = budget.trees.saturating_sub(run.trees.len());
    let candidates =
        budget.pool.install(|| pairs::candidates(&task, &ensemble.columns, &ensemble.crossed));
    if let Some(share) = try_pairs(&task, &candidates, &mut folds, budget)? {
        let (fitter, mut scores, most_cells) =
            (Fitter::new(&task, 0..0), run.scores_after(rounds), budget.trees * CELLS_PER_TREE);
        let chosen = budget.pool.install(|| fitter.choose(&candidates, &scores, most_cells));
        ensemble.pairs = fitter.pairs(&chosen, share, &mut scores);
    }
    if let Some(scored) = scored {
        for Fold { held_out, scores } in &folds {
            scored.extend(&order[..task.parts[0].len()], scores, held_out.clone());
        }
    }
    run.trees.truncate(run.history[..rounds].last().map_or(0, |own| own.0));
    if let (RowLoss::Quantile(loss), 1..) = (task.loss, rounds) {
        run.trees.push(Tree::constant(0, quantile_shift(&task.parts[0], &folds, loss.quantile)));
    }
    let linear_share = run.linear_share;
    let ensemble = assemble(Ensemble { trees: run.trees, ..ensemble }, examples.schema);
    let is_found = ensemble.trees.len() + ensemble.pairs.len() > 0;
    let parts = if ensemble.pairs.is_empty() { &task.parts[..] } else { &task.parts[..1] };
    let rest = order[parts.iter().map(Part::len).sum()..].to_vec();
    Ok((is_found.then_some(Found { ensemble, linear_share, rest }), mean_losses(&task, &folds)))
}

/// Whether the folds agree on a gain. In a stretch of time the rows err together, so they count as one.
fn is_steady(task: &Task, folds: &[Fold]) -> bool {
    let loss =
        |fold: &Fold, scores: &[f32]| task.losses(scores, fold.held_out.clone()).iter().sum();
    let before = Vec::from_iter(folds.iter().map(|fold| loss(fold, &task.parts[0].scores)));
    let after = Vec::from_iter(folds.iter().map(|fold| loss(fold, &fold.scores)));
    Gain::between(&before, &after).sureness() > SURE
}

/// Trees draw a quantile toward the rows that they were grown on. This is how far it must move to
/// have the right share of held-out rows below it.
fn quantile_shift(part: &Part, folds: &[Fold], quantile: f64) -> f32 {
    let residuals = folds.iter().flat_map(|fold| {
        let residual = |row: usize| {
            (f64::from(part.targets[row] - fold.scores[row]), f64::from(part.weights[row]))
        };
        fold.held_out.clone().map(residual)
    });
    weighted_quantile(&mut Vec::from_iter(residuals), quantile) as f32
}

fn mean_losses(task: &Task, folds: &[Fold]) -> Losses {
    let (first, rows) = (&task.parts[0], 0..folds[folds.len() - 1].held_out.end);
    let weight = first.weights[rows.clone()].iter().copied().map(f64::from).sum::<f64>();
    let after = folds.iter().flat_map(|fold| task.losses(&fold.scores, fold.held_out.clone()));
    Losses {
        before: task.losses(&first.scores, rows).iter().sum::<f64>() / weight,
        after: after.sum::<f64>() / weight,
    }
}

/// Gives an ensemble its ID. Of many columns, it keeps only those that are used. A few cost little,
/// and `inspect` then has the curves of all.
fn assemble(mut ensemble: Ensemble, schema: &Schema) -> Ensemble {
    let Ensemble { columns, trees, crossed, pairs, .. } = &mut ensemble;
    crossed.truncate(pairs.iter().flat_map(|pair| pair.places).max().map_or(0, |last| last + 1));
    let mut stays = vec![columns.len() <= MAX_TREE_COLUMNS; columns.len()];
    let splits = trees.iter().flat_map(|tree| &tree.nodes).filter(|node| node.child > 0);
    splits
        .map(|node| node.column.into())
        .chain(crossed.iter().copied())
        .for_each(|at: usize| stays[at] = true);
    let (numbers, mut id) = (numbered(&stays), Xxh3::new());
    for node in trees.iter_mut().flat_map(|tree| &mut tree.nodes).filter(|node| node.child > 0) {
        node.column = numbers[usize::from(node.column)] as u16;
        id.update(bytemuck::bytes_of(node));
    }
    pairs.iter().for_each(|pair| id.update(&pair.ridge.to_le_bytes()));
    crossed.iter_mut().for_each(|at| *at = numbers[*at] as usize);
    let mut stays = stays.into_iter();
    columns.retain(|_| stays.next() == Some(true));
    Ensemble { id: id.digest(), binner: Binner::new(columns, crossed, schema), ..ensemble }
}
