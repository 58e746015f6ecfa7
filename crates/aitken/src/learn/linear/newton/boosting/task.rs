//! The binned rows that trees are grown on, and the step sizes that suit them.

use std::ops::Range;

use rayon::ThreadPool;
use rayon::prelude::*;

use super::columns;
use super::examples::{Examples, Part};
use super::grow::MAX_LEAVES;
use super::slopes::Scored;
use super::split::{Histogram, RIDGE, Shape};
use crate::learn::linear::newton::loss::RowLoss;
use crate::model::error::Result;
use crate::model::linear::trees::Ensemble;
use crate::model::linear::trees::bins::Binner;

/// Fewer rows than this get no trees.
pub(super) const LEAST_ROWS: usize = 100;

/// A row of a part has a number of 16 bits.
const PART_ROWS: usize = 1 << 16;

/// The least and the most rate. It rises with the root of the rows beyond this many, since more
/// rows leave less noise to average away.
const RATES: (f64, f64) = (0.065, 0.3);
const RATE_ROWS: f64 = 40_000.0;

/// Where scores are logarithms, a Newton step is cut to this size.
pub(super) const MAX_STEP: f32 = 4.0;

/// A leaf is shrunk as if it had this many more rows with nothing to learn, or a classifier's this many.
const RIDGE_ROWS: f64 = 2.0;
const LOGISTIC_RIDGE_ROWS: f64 = 50.0;

/// The least and the most ridge of a classifier's leaves. Where nearly all rows are classified
/// well, the few others must be able to move a leaf.
const LOGISTIC_RIDGES: (f64, f64) = (0.1, 2.0);

/// The most columns that one tree tries.
pub(super) const MAX_TREE_COLUMNS: usize = 64;

/// Called between rounds. An error ends the search.
pub(in super::super) type Tick<'a> = &'a mut dyn FnMut() -> Result<()>;

/// What a search may use.
pub(super) struct Budget<'a> {
    pub bytes: usize,
    /// The memory for the result, in trees.
    pub trees: usize,
    pub seed: u64,
    pub pool: &'a ThreadPool,
    pub tick: Tick<'a>,
}

/// All that the runs on one set of rows share.
pub(super) struct Task {
    pub parts: Vec<Part>,
    pub shapes: Vec<Shape>,
    pub outputs: usize,
    pub loss: RowLoss,
    /// The share of a Newton step that a leaf takes.
    pub rate: f64,
    /// The most columns that one tree tries.
    pub most_columns: usize,
    /// The most trees that the memory allows to grow side by side.
    pub trees_at_once: usize,
    /// The units of a histogram's sums: a typical weighted slope, and the ridge of a leaf.
    pub units: [f64; 2],
    pub seed: u64,
}

impl Task {
    pub fn longest_step(&self) -> f64 {
        if self.loss.has_log_scores() { MAX_STEP.into() } else { f64::MAX }
    }

    /// The losses of some rows of the first part, under its `scores`.
    pub fn losses(&self, scores: &[f32], rows: Range<usize>) -> Vec<f64> {
        self.parts[0].losses(self.loss, scores, rows)
    }
}

/// Bins the rows, as many as the memory allows, for an ensemble that is yet empty.
/// It is to add to the `earlier` ones.
pub(super) fn prepare(
    examples: Examples,
    order: &[u32],
    earlier: &[Ensemble],
    budget: &Budget,
) -> (Task, Ensemble) {
    let columns = budget.pool.install(|| columns::choose(examples, order));
    let (crossed, outputs) = (columns::crossed(&columns, examples.outputs), examples.outputs);
    let binner = Binner::new(&columns, &crossed, examples.schema);
    // Half of the memory is for the parts, a quarter for the work on one, and a quarter for histograms.
    let rows = order
        .len()
        .min(budget.bytes / 2 / (binner.width() + 12 * outputs + 8))
        .max(order.len().min(LEAST_ROWS));
    let part_rows = (budget.bytes / 4 / (16 * outputs + 48)).clamp(LEAST_ROWS, PART_ROWS);
    let part_rows = rows.div_ceil(rows.div_ceil(part_rows));
    let part = |rows| Part::new(examples, rows, &binner, earlier);
    let parts: Vec<_> =
        budget.pool.install(|| order[..rows].par_chunks(part_rows).map(part).collect());
    let histograms = budget.bytes / 4 / (MAX_LEAVES * size_of::<Histogram>());
    let task = Task {
        units: units(&parts[0], examples),
        shapes: columns.iter().map(Shape::of).collect(),
        outputs,
        loss: examples.loss,
        rate: (RATES.0 * (rows as f64 / RATE_ROWS).sqrt()).clamp(RATES.0, RATES.1),
        most_columns: histograms.clamp(8, MAX_TREE_COLUMNS),
        trees_at_once: (histograms / columns.len().clamp(1, MAX_TREE_COLUMNS)).max(1),
        seed: budget.seed,
        parts,
    };
    let (rate, ridge) = (task.rate, f64::from(RIDGE) * task.units[1]);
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
        true => (LOGISTIC_RIDGE_ROWS * bend).clamp(LOGISTIC_RIDGES.0, LOGISTIC_RIDGES.1),
        false => RIDGE_ROWS * bend,
    };
    [weight * slope, weight * ridge]
}
