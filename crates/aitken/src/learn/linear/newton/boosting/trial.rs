//! Finds on held-out rows whether trees help, and how many, and grows those.

use std::ops::Range;

use rayon::ThreadPool;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use super::columns;
use super::examples::{Examples, Part, ScoredRow, scored_rows};
use super::grow::MAX_LEAVES;
use super::pairs::{self, Candidate, Fitter, VARIANCE_SHARES};
use super::rounds::{Gain, Run, Task};
use super::slopes::Scored;
use super::split::{Histogram, RIDGE, Shape};
use super::{CELLS_PER_TREE, knob};
use crate::learn::linear::newton::held_out::FOLDS;
use crate::learn::shuffle::shuffled;
use crate::model::error::Result;
use crate::model::linear::trees::Ensemble;
use crate::model::linear::trees::bins::Binner;
use crate::model::params::numbered;
use crate::model::records::schema::Schema;

/// Fewer rows than this get no trees.
pub(super) const LEAST_ROWS: usize = 100;

/// A row of a part has a number of 16 bits.
const PART_ROWS: usize = 1 << 16;

/// Trees are kept if their gain is this many standard errors. At the second, no more folds are tried.
const SURE: f64 = 3.0;
const CERTAIN: f64 = 6.0;

/// This many held-out rows that show no gain need no further fold.
const PLENTY: usize = 8000;

/// A gain below this share of the loss is not worth a tree.
const NEGLIGIBLE: f64 = 1e-4;

/// A leaf is shrunk as if it had this many more rows, with nothing to learn.
const RIDGE_ROWS: f64 = 2.0;

/// The least and the most ridge of a classifier's leaves. Where nearly all rows are classified
/// well, the few others must be able to move a leaf.
const LOGISTIC_RIDGES: (f64, f64) = (0.1, 2.0);

/// The most columns that one tree tries.
const MAX_TREE_COLUMNS: usize = 64;

/// Called between rounds. An error ends the search.
pub(in super::super) type Tick<'a> = &'a mut dyn FnMut() -> Result<()>;

/// What a search may use.
pub(super) struct Means<'a> {
    pub bytes: usize,
    pub trees: usize,
    pub seed: u64,
    pub pool: &'a ThreadPool,
    pub tick: Tick<'a>,
}

impl Means<'_> {
    fn cells(&self) -> usize {
        self.trees * CELLS_PER_TREE
    }
}

/// Trees that help.
pub(super) struct Found {
    pub ensemble: Ensemble,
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

/// Bins the rows, as many as the memory allows, for an ensemble that is yet empty. `earlier` is as in [`Part::new`].
fn prepare(
    examples: Examples,
    order: &[u32],
    earlier: (f64, &[Ensemble]),
    means: &Means,
) -> (Task, Ensemble) {
    let columns = means.pool.install(|| columns::choose(examples, order));
    let (crossed, outputs) = (pairs::crossed(&columns, examples.outputs), examples.outputs);
    let binner = Binner::new(&columns, &crossed, examples.schema);
    // Half of the memory is for the parts, a quarter for the work on one, and a quarter for histograms.
    let rows = order
        .len()
        .min(means.bytes / 2 / (binner.width() + 12 * outputs + 8))
        .max(order.len().min(LEAST_ROWS));
    let part_rows = (means.bytes / 4 / (16 * outputs + 48))
        .clamp(LEAST_ROWS, PART_ROWS.min(knob!("PART", 65536.0) as usize));
    let part_rows = rows.div_ceil(rows.div_ceil(part_rows));
    let part = |rows| Part::new(examples, rows, &binner, earlier);
    let parts: Vec<_> =
        means.pool.install(|| order[..rows].par_chunks(part_rows).map(part).collect());
    let histograms = means.bytes / 4 / (MAX_LEAVES * size_of::<Histogram>());
    let task = Task {
        units: units(&parts[0], examples),
        shapes: columns.iter().map(Shape::of).collect(),
        outputs,
        loss: examples.loss,
        rate: (knob!("RATE", 0.065) as f64
            * (rows as f64 / knob!("RATEROWS", 40000.0) as f64).sqrt().max(1.0))
        .min(knob!("TOPRATE", 0.3).into()),
        most_columns: histograms.clamp(8, MAX_TREE_COLUMNS),
        seed: means.seed,
        parts,
    };
    let (rate, ridge) = (task.rate * knob!("LATER", 1.0) as f64, f64::from(RIDGE) * task.units[1]);
    (task, Ensemble { columns, crossed, rate, ridge, ..Ensemble::default() })
}

/// See [`Task::units`].
fn units(part: &Part, examples: Examples) -> [f64; 2] {
    let mut slopes = Vec::new();
    Scored { scores: &part.scores, targets: &part.targets, loss: examples.loss }
        .slopes(&mut slopes);
    let mean = |values: Vec<f64>| {
        Some(values.iter().sum::<f64>() / values.len() as f64)
            .filter(|own| own.is_normal())
            .unwrap_or(1.0)
    };
    let weight = mean(part.weights.iter().map(|&own| own.into()).collect());
    let slope = mean(slopes.iter().map(|own| f64::from(own[0]).powi(2)).collect()).sqrt();
    let bend = mean(slopes.iter().map(|own| own[1].into()).collect());
    let ridge = match examples.loss.is_logistic() {
        true => (knob!("RIDGEC", 50.0) as f64 * bend).clamp(LOGISTIC_RIDGES.0, LOGISTIC_RIDGES.1),
        false => RIDGE_ROWS * bend,
    };
    [weight * slope, weight * ridge]
}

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
    fn best(&self) -> (usize, Gain) {
        best(self.history.iter().map(|own| own.1))
    }

    /// Whether the last rounds have gained next to nothing on those before them.
    fn has_stalled(&self, rate: f64) -> bool {
        let patience = (knob!("PATIENCE", 3.0) as f64 / rate) as usize;
        let Some(earlier @ 1..) = self.history.len().checked_sub(patience) else { return false };
        let earlier = &self.history[..earlier];
        let (before, now) = (best(earlier.iter().map(|own| own.1)).1.sum, self.best().1.sum);
        now - before <= knob!("STALL", 0.002) as f64 * (self.first_loss() - now)
    }

    /// Goes on until it stalls or has made so many rounds.
    fn advance(&mut self, (rounds, rate): (usize, f64), means: &mut Means) -> Result<()> {
        while self.history.len() < rounds && !self.has_stalled(rate) {
            (means.tick)()?;
            means.pool.install(|| self.round());
        }
        Ok(())
    }
}

/// The first rounds of the run that starts best, on the first fold.
///
/// Where the linear scores are far off, trees do better if they need not undo all of them. So less
/// and less of those scores is tried, for as long as that helps.
fn race<'a>(task: &'a Task, most: usize, may_shrink: bool, means: &mut Means) -> Result<Run<'a>> {
    let rounds = most.min((knob!("RACE", 4.0) as f64 / task.rate) as usize);
    let mut run = Run::new(task, Some(0), 1.0);
    run.advance((rounds, task.rate), means)?;
    if may_shrink && run.best().1.sum > knob!("FAR", 0.2) as f64 * run.first_loss() {
        for linear_share in [0.5, 0.0] {
            let mut rival = Run::new(task, Some(0), linear_share);
            rival.advance((rounds, task.rate), means)?;
            if rival.best().1.sum <= run.best().1.sum {
                break;
            }
            run = rival;
        }
    }
    Ok(run)
}

/// The first part's scores in a trial that held out some of its rows.
struct Fold {
    held_out: Range<usize>,
    scores: Vec<f32>,
}

/// Boosts on one fold after another, until it is clear whether that helps, or on all if `is_thorough`.
/// Returns the last run, the best number of rounds and their gain, and the folds.
fn try_trees<'a>(
    task: &'a Task,
    (may_shrink, is_thorough): (bool, bool),
    means: &mut Means,
) -> Result<(Run<'a>, (usize, Gain), Vec<Fold>)> {
    let most = (knob!("ROUNDS", 60.0) as f64 / task.rate) as usize;
    let most = most.min((means.trees / task.outputs).saturating_sub(1));
    let mut run = race(task, most, may_shrink, means)?;
    let (mut gains, mut folds) = (vec![Gain::default(); most], Vec::new());
    loop {
        run.advance((most, task.rate), means)?;
        let own = run.history.iter().chain(run.history.last().into_iter().cycle());
        gains.iter_mut().zip(own).for_each(|(all, own)| all.add(own.1));
        let (rounds, gain) = best(gains.iter().copied());
        folds.push(Fold { held_out: run.held_out.clone(), scores: run.scores_after(rounds) });
        let is_clear = gain.sureness() > if task.parts.len() > 1 { SURE } else { CERTAIN }
            || run.held_out.end >= PLENTY && gain.sureness() < 1.0;
        if folds.len() == FOLDS || is_clear && !is_thorough {
            return Ok((run, (rounds, gain), folds));
        }
        run = Run::new(task, Some(folds.len()), run.linear_share);
    }
}

/// The share of their variances with which crosses of categories gain most, if they surely gain.
/// They are then added to the folds' scores.
fn try_pairs(
    task: &Task,
    candidates: &[Candidate],
    folds: &mut [Fold],
    means: &mut Means,
) -> Result<Option<f64>> {
    let mut trials = VARIANCE_SHARES.map(|share| (share, Gain::default(), Vec::new()));
    for Fold { held_out, scores } in folds.iter().filter(|_| !candidates.is_empty()) {
        (means.tick)()?;
        let (fitter, before) =
            (Fitter::new(task, held_out.clone()), task.losses(scores, held_out.clone()));
        let most_cells = means.cells();
        means.pool.install(|| {
            let chosen = fitter.choose(candidates, scores, most_cells);
            trials.par_iter_mut().for_each(|(share, gain, all)| {
                let mut scores = scores.clone();
                fitter.fit(&chosen, *share, &mut scores);
                gain.add(Gain::between(&before, &task.losses(&scores, held_out.clone())));
                all.push(scores);
            });
        });
    }
    if std::env::var_os("KV").is_some() {
        eprintln!(
            "pairs {:?}",
            trials
                .iter()
                .map(|own| (own.1.sum as f32, own.1.sureness() as f32))
                .collect::<Vec<_>>()
        );
    }
    let sure = trials.into_iter().filter(|own| own.1.sureness() > SURE);
    let Some((share, _, scores)) = sure.max_by(|a, b| a.1.sum.total_cmp(&b.1.sum)) else {
        return Ok(None);
    };
    folds.iter_mut().zip(scores).for_each(|(fold, scores)| fold.scores = scores);
    Ok(Some(share))
}

/// Trees and pairs on the residuals of a share of the linear scores and of some `earlier` ensembles,
/// if they help. The examples before the `first` are left out. Any `scored` gets rows that were held out.
pub(super) fn search(
    (examples, first): (Examples, usize),
    earlier: (f64, &[Ensemble]),
    means: &mut Means,
    scored: Option<&mut Vec<ScoredRow>>,
) -> Result<(Option<Found>, Losses)> {
    let order = shuffled(first as u32..examples.block.len() as u32, means.seed);
    let (task, mut ensemble) = prepare(examples, &order, earlier, means);
    let (mut run, (mut rounds, gain), mut folds) =
        try_trees(&task, (earlier.1.is_empty(), scored.is_some()), means)?;
    if std::env::var_os("KV").is_some() {
        eprintln!(
            "rows {} cols {} share {} rounds {rounds} z {:.1} val {}",
            order.len(),
            ensemble.columns.len(),
            run.linear_share,
            gain.sureness(),
            run.held_out.end
        );
    }
    if gain.sureness() <= SURE || gain.sum <= NEGLIGIBLE * run.first_loss() {
        (run, rounds) = (Run::new(&task, None, 1.0), 0);
        let without_trees = |run: Run| Fold { scores: run.scores_after(0), held_out: run.held_out };
        folds =
            (0..FOLDS).map(|number| without_trees(Run::new(&task, Some(number), 1.0))).collect();
    } else if task.parts.len() == 1 || run.history.len() < rounds {
        // The rows that were held out matter, and with them a few more rounds pay.
        rounds =
            (rounds + rounds / knob!("MORE", 5.0) as usize).min(means.trees / task.outputs - 1);
        run = Run::new(&task, None, run.linear_share);
        for _ in 0..rounds {
            (means.tick)()?;
            means.pool.install(|| run.round());
        }
    }
    let candidates =
        means.pool.install(|| pairs::candidates(&task, &ensemble.columns, &ensemble.crossed));
    if let Some(share) = try_pairs(&task, &candidates, &mut folds, means)? {
        let (fitter, mut scores, most_cells) =
            (Fitter::new(&task, 0..0), run.scores_after(rounds), means.cells());
        let chosen = means.pool.install(|| fitter.choose(&candidates, &scores, most_cells));
        ensemble.pairs = fitter.pairs(&chosen, share, &mut scores);
    }
    if let Some(scored) = scored {
        for Fold { held_out, scores } in &folds {
            let rows = scored_rows(&order[..task.parts[0].len()], scores);
            scored.extend(rows.take(held_out.end).skip(held_out.start));
        }
    }
    run.trees.truncate(run.history[..rounds].last().map_or(0, |own| own.0));
    let linear_share = run.linear_share;
    let ensemble = assemble(Ensemble { trees: run.trees, ..ensemble }, examples.schema);
    let is_found = ensemble.trees.len() + ensemble.pairs.len() > 0;
    let parts = if ensemble.pairs.is_empty() { &task.parts[..] } else { &task.parts[..1] };
    let rest = order[parts.iter().map(Part::len).sum()..].to_vec();
    Ok((is_found.then_some(Found { ensemble, linear_share, rest }), mean_losses(&task, &folds)))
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

/// A glance takes this many rows, and makes a few rounds of long steps.
pub(super) const GLANCE_ROWS: usize = 3000;
const GLANCE_ROUNDS: usize = 5;
const GLANCE_RATE: f64 = 0.5;
const GLANCE_COLUMNS: usize = 16;

/// The share of the loss that a few trees surely take off.
pub(super) fn glance(examples: Examples, means: &Means) -> Option<f64> {
    let order = shuffled(0..examples.block.len() as u32, means.seed);
    let task = prepare(examples, &order, (1.0, &[]), means).0;
    let task = Task { rate: GLANCE_RATE, most_columns: GLANCE_COLUMNS, ..task };
    let mut run = Run::new(&task, Some(0), 1.0);
    means.pool.install(|| (0..GLANCE_ROUNDS).for_each(|_| run.round()));
    let gain = run.best().1;
    (gain.sureness() > SURE).then(|| gain.sum / run.first_loss())
}
