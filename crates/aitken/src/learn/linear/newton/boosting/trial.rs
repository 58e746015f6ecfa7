//! Finds on held-out rows whether trees and pairs help, and how much of them.

use std::ops::Range;

use rayon::prelude::*;

use super::pairs::{Candidate, Fitter, VARIANCE_SHARES};
use super::rounds::{Gain, Run};
use super::task::{Budget, Task};
use crate::learn::linear::newton::folds::FOLDS;
use crate::model::error::Result;
use crate::model::linear::trees::CELLS_PER_TREE;

/// Trees are kept if their gain is this many standard errors. At the second, no more folds are tried.
pub(super) const SURE: f64 = 3.0;
const CERTAIN: f64 = 6.0;

/// This many held-out rows that show no gain need no further fold.
const PLENTY: usize = 8000;

/// The linear scores are far off if trees take this share off their loss.
const FAR: f64 = 0.2;

// Lengths of runs are in whole Newton steps, which are rounds times the rate.

/// The longest run, and how long runs from different starts are before they are compared.
const MAX_STEPS: f64 = 60.0;
const RACE_STEPS: f64 = 4.0;

/// A run has stalled if so many steps have taken less than this share off the loss.
const PATIENCE: f64 = 3.0;
const STALLED: f64 = 0.002;

/// The rounds so far that have gained most, and their gain.
fn best(gains: impl Iterator<Item = Gain>) -> (usize, Gain) {
    let mut best = (0, Gain { sum: f64::MIN, variance: 0.0 });
    for (rounds, gain) in (1..).zip(gains) {
        if gain.sum > best.1.sum {
            best = (rounds, gain);
        }
    }
    best
}

impl Run<'_> {
    pub fn best(&self) -> (usize, Gain) {
        best(self.history.iter().map(|own| own.1))
    }

    /// Whether the last rounds have gained next to nothing on those before them.
    fn has_stalled(&self, rate: f64) -> bool {
        let patience = (PATIENCE / rate) as usize;
        let Some(earlier @ 1..) = self.history.len().checked_sub(patience) else { return false };
        let earlier = &self.history[..earlier];
        let (before, now) = (best(earlier.iter().map(|own| own.1)).1.sum, self.best().1.sum);
        now - before <= STALLED * (self.first_loss() - now)
    }

    /// Goes on until it stalls or has made so many rounds.
    fn advance(&mut self, (rounds, rate): (usize, f64), budget: &mut Budget) -> Result<()> {
        while self.history.len() < rounds && !self.has_stalled(rate) {
            (budget.tick)()?;
            budget.pool.install(|| self.round());
        }
        Ok(())
    }
}

/// The first rounds of the run that starts best, on the first fold.
///
/// Where the linear scores are far off, trees do better if they need not undo all of them. So less
/// and less of those scores is tried, for as long as that helps.
fn race<'a>(task: &'a Task, most: usize, may_shrink: bool, budget: &mut Budget) -> Result<Run<'a>> {
    let rounds = most.min((RACE_STEPS / task.rate) as usize);
    let mut run = Run::new(task, Some(0), 1.0);
    run.advance((rounds, task.rate), budget)?;
    if may_shrink && run.best().1.sum > FAR * run.first_loss() {
        for linear_share in [0.5, 0.0] {
            let mut rival = Run::new(task, Some(0), linear_share);
            rival.advance((rounds, task.rate), budget)?;
            if rival.best().1.sum <= run.best().1.sum {
                break;
            }
            run = rival;
        }
    }
    Ok(run)
}

/// The first part's scores in a trial that held out some of its rows.
pub(super) struct Fold {
    pub held_out: Range<usize>,
    pub scores: Vec<f32>,
}

/// Boosts on one fold after another, until it is clear whether that helps, or on all if `is_thorough`.
/// Returns the last run, the best number of rounds and their gain, and the folds.
pub(super) fn try_trees<'a>(
    task: &'a Task,
    (may_shrink, is_thorough): (bool, bool),
    budget: &mut Budget,
) -> Result<(Run<'a>, (usize, Gain), Vec<Fold>)> {
    let most = (MAX_STEPS / task.rate) as usize;
    let most = most.min((budget.trees / task.outputs).saturating_sub(1));
    let mut run = race(task, most, may_shrink, budget)?;
    let (mut gains, mut folds) = (vec![Gain::default(); most], Vec::new());
    loop {
        run.advance((most, task.rate), budget)?;
        let own = run.history.iter().chain(run.history.last().into_iter().cycle());
        gains.iter_mut().zip(own).for_each(|(all, own)| all.add(own.1));
        let (rounds, gain) = best(gains.iter().copied());
        folds.push(Fold { held_out: run.held_out.clone(), scores: run.scores_after(rounds) });
        let is_large =
            gain.sum > FAR * run.first_loss() * folds.len() as f64 && run.held_out.end >= PLENTY;
        let enough = if is_large || task.parts.len() > 1 { SURE } else { CERTAIN };
        let is_clear =
            gain.sureness() > enough || run.held_out.end >= PLENTY && gain.sureness() < 1.0;
        if folds.len() == FOLDS || is_clear && !is_thorough {
            return Ok((run, (rounds, gain), folds));
        }
        run = Run::new(task, Some(folds.len()), run.linear_share);
    }
}

/// The share of their variances with which crosses of categories gain most, if they surely gain.
/// They are then added to the folds' scores.
pub(super) fn try_pairs(
    task: &Task,
    candidates: &[Candidate],
    folds: &mut [Fold],
    budget: &mut Budget,
) -> Result<Option<f64>> {
    let mut trials = VARIANCE_SHARES.map(|share| (share, Gain::default(), Vec::new()));
    for Fold { held_out, scores } in folds.iter().filter(|_| !candidates.is_empty()) {
        (budget.tick)()?;
        let (fitter, before) =
            (Fitter::new(task, held_out.clone()), task.losses(scores, held_out.clone()));
        let most_cells = budget.trees * CELLS_PER_TREE;
        budget.pool.install(|| {
            let chosen = fitter.choose(candidates, scores, most_cells);
            trials.par_iter_mut().for_each(|(share, gain, all)| {
                let mut scores = scores.clone();
                fitter.fit(&chosen, *share, &mut scores);
                gain.add(Gain::between(&before, &task.losses(&scores, held_out.clone())));
                all.push(scores);
            });
        });
    }
    let sure = trials.into_iter().filter(|own| own.1.sureness() > SURE);
    let Some((share, _, scores)) = sure.max_by(|a, b| a.1.sum.total_cmp(&b.1.sum)) else {
        return Ok(None);
    };
    folds.iter_mut().zip(scores).for_each(|(fold, scores)| fold.scores = scores);
    Ok(Some(share))
}
