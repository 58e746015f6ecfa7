//! Finds on held-out rows whether trees help, and how many, and grows those.

use rayon::ThreadPool;
use rayon::prelude::*;

use super::columns;
use super::examples::{Examples, Part, ScoredRow, scored_rows};
use super::grow::MAX_LEAVES;
use super::knob;
use super::rounds::{Gain, Run, Task};
use super::slopes::Scored;
use super::split::{Histogram, RIDGE, Shape};
use crate::learn::linear::newton::held_out::FOLDS;
use crate::learn::shuffle::shuffled;
use crate::model::error::Result;
use crate::model::linear::trees::bins::{Binner, Column};
use crate::model::linear::trees::tree::Tree;
use crate::model::linear::trees::Ensemble;

/// Fewer rows than this get no trees.
pub(super) const LEAST_ROWS: usize = 100;

/// A row of a part has a number of 16 bits.
const PART_ROWS: usize = 1 << 16;

/// Trees are kept if their gain is this many standard errors. At the second, no more folds are tried.
const SURE: f64 = 3.0;
const CERTAIN: f64 = 6.0;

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

/// Trees that help.
pub(super) struct Found {
    pub ensemble: Ensemble,
    pub linear_share: f64,
}

/// The mean loss of held-out rows.
#[derive(Clone, Copy)]
pub(super) struct Losses {
    pub before: f64,
    pub after: f64,
}

/// Bins the rows, as many as the memory allows. `earlier` is as in [`Part::new`].
fn prepare(examples: Examples, order: &[u32], earlier: (f64, &[Ensemble]), means: &Means) -> (Task, Vec<Column>) {
    let columns = means.pool.install(|| columns::choose(examples, order));
    let (binner, outputs) = (Binner::new(&columns, examples.schema), examples.outputs);
    // Half of the memory is for the parts, a quarter for the work on one, and a quarter for histograms.
    let rows = order.len().min(means.bytes / 2 / (columns.len() + 12 * outputs + 8)).max(order.len().min(LEAST_ROWS));
    let part_rows = (means.bytes / 4 / (16 * outputs + 48)).clamp(LEAST_ROWS, PART_ROWS.min(knob!("PART", 65536.0) as usize));
    let part_rows = rows.div_ceil(rows.div_ceil(part_rows));
    let part = |rows| Part::new(examples, rows, &binner, earlier);
    let parts: Vec<_> = means.pool.install(|| order[..rows].par_chunks(part_rows).map(part).collect());
    let histograms = means.bytes / 4 / (MAX_LEAVES * size_of::<Histogram>());
    let task = Task {
        units: units(&parts[0], examples),
        shapes: columns.iter().map(Shape::of).collect(),
        outputs,
        loss: examples.loss,
        rate: (knob!("RATE", 0.1) as f64 * (rows as f64 / knob!("RATEROWS", 50000.0) as f64).sqrt().max(1.0)).min(knob!("TOPRATE", 0.3).into()),
        most_columns: histograms.clamp(8, MAX_TREE_COLUMNS),
        seed: means.seed,
        parts,
    };
    (task, columns)
}

/// See [`Task::units`]. Under the logistic loss they are those of a row that is all wrong.
fn units(part: &Part, examples: Examples) -> [f64; 2] {
    let mean = |values: &mut dyn Iterator<Item = f64>| {
        Some(values.sum::<f64>() / part.len() as f64).filter(|own| own.is_normal()).unwrap_or(1.0)
    };
    let weight = mean(&mut part.weights.iter().map(|&own| own.into()));
    if examples.loss.is_logistic() {
        return [weight; 2];
    }
    let mut slopes = Vec::new();
    Scored { scores: &part.scores, targets: &part.targets, loss: examples.loss }.slopes(&mut slopes);
    let slope = mean(&mut slopes.iter().map(|own| f64::from(own[0]).powi(2))).sqrt();
    [weight * slope, weight * mean(&mut slopes.iter().map(|own| own[1].into()))]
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

/// Trees on the residuals of a share of the linear scores and of some `earlier` trees, if they help.
/// The examples before the `first` are left out. Any `scored` gets rows that were held out.
pub(super) fn search(
    (examples, first): (Examples, usize),
    earlier: (f64, &[Ensemble]),
    means: &mut Means,
    mut scored: Option<&mut Vec<ScoredRow>>,
) -> Result<(Option<Found>, Losses)> {
    let order = shuffled(first as u32..examples.block.len() as u32, means.seed);
    let (task, columns) = prepare(examples, &order, earlier, means);
    let (first, is_long) = (&task.parts[0], task.parts.len() > 1);
    let most = (knob!("ROUNDS", 60.0) as f64 / task.rate) as usize;
    let most = most.min((means.trees / task.outputs).saturating_sub(1));
    let mut run = race(&task, most, earlier.1.is_empty(), means)?;

    let (linear_share, mut gains) = (run.linear_share, vec![Gain::default(); most]);
    let (mut loss, mut weight, rows) = (0.0, 0.0, &order[..first.len()]);
    for number in 0..FOLDS {
        if number > 0 {
            run = Run::new(&task, Some(number), linear_share);
        }
        run.advance((most, task.rate), means)?;
        (loss, weight) = (loss + run.first_loss(), weight + run.held_out_weight());
        let own = run.history.iter().chain(run.history.last().into_iter().cycle());
        for (all, (_, own)) in gains.iter_mut().zip(own) {
            *all = Gain { sum: all.sum + own.sum, variance: all.variance + own.variance };
        }
        let (rounds, gain) = best(gains.iter().copied());
        if let Some(scored) = &mut scored {
            let scores = run.scores_after(rounds);
            scored.extend(scored_rows(rows, &scores).take(run.held_out.end).skip(run.held_out.start));
        } else if gain.sum > CERTAIN * gain.variance.sqrt() || is_long && gain.sum > SURE * gain.variance.sqrt()
            || run.held_out.end >= knob!("PLENTY", 8000.0) as usize && gain.sum < gain.variance.sqrt() {
            break;
        }
    }
    let (rounds, gain) = best(gains.into_iter());
    if std::env::var_os("KV").is_some() { eprintln!("rows {} cols {} share {linear_share} rounds {rounds} z {:.1} gain {:.3} val {}", order.len(), columns.len(), gain.sum / gain.variance.sqrt(), gain.sum / loss, run.held_out.end); }
    if gain.sum <= (SURE * gain.variance.sqrt()).max(1e-4 * loss) {
        scored.into_iter().for_each(|all| *all = scored_rows(rows, &first.scores).collect());
        return Ok((None, Losses { before: loss / weight, after: loss / weight }));
    }

    // Of many rows, those that were held out would add little.
    if !is_long || run.history.len() < rounds {
        run = Run::new(&task, None, linear_share);
        for _ in 0..rounds {
            (means.tick)()?;
            means.pool.install(|| run.round());
        }
    }
    run.trees.truncate(run.history[rounds - 1].0);
    let ensemble = assemble(run.trees, columns, &task, examples);
    let losses = Losses { before: loss / weight, after: (loss - gain.sum) / weight };
    Ok((Some(Found { ensemble, linear_share }), losses))
}

/// The ensemble of some trees. Of many columns, it keeps only those that they use.
fn assemble(mut trees: Vec<Tree>, all: Vec<Column>, task: &Task, examples: Examples) -> Ensemble {
    let (mut places, mut columns) = (vec![None; all.len()], Vec::new());
    if all.len() <= MAX_TREE_COLUMNS {
        // Unused columns cost little here, and `inspect` then has the curves of all.
        (places, columns) = ((0..all.len() as u16).map(Some).collect(), all.clone());
    }
    let mut id = xxhash_rust::xxh3::Xxh3::new();
    for node in trees.iter_mut().flat_map(|tree| &mut tree.nodes) {
        if node.child > 0 {
            node.column = *places[usize::from(node.column)].get_or_insert_with(|| {
                columns.push(all[usize::from(node.column)].clone());
                columns.len() as u16 - 1
            });
        }
        id.update(bytemuck::bytes_of(node));
    }
    let (binner, ridge) = (Binner::new(&columns, examples.schema), f64::from(RIDGE) * task.units[1]);
    Ensemble { id: id.digest(), columns, trees, rate: task.rate * knob!("LATER", 1.0) as f64, ridge, binner }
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
    (gain.sum > SURE * gain.variance.sqrt()).then(|| gain.sum / run.first_loss())
}
