//! Orders a block's rows so that a stretch of them can be held out as if they were new rows.

use std::ops::Range;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::block::Block;
use super::summary::Summary;
use crate::learn::shuffle::shuffled;
use crate::model::linear::model::Linear;
use crate::model::records::schema::Role;

pub(super) const FOLDS: usize = 5;

/// The fewest runs that a random order has, and their greatest length.
const LEAST_RUNS: usize = 1 << 14;
const MAX_RUN: usize = 16;

/// Up to this many rows, every fold is a stretch of time. Of more, only the first is, so that any
/// part of the others spans all earlier times.
const ROWS_BY_TIME: usize = 1 << 16;

/// Copies are looked for in up to this many rows. Among more, no leaf is small enough to learn one.
const ROWS_WITH_COPIES: usize = 1 << 17;

/// Rows are alike if their numbers agree to this share of a column's scale, or else exactly.
const TOLERANCES: [f64; 2] = [1.0 / 16.0, 0.0];

/// Rows that are alike are taken for copies if they are this share of the rows, there are still
/// this many distinct ones, and their labels differ less than this share as often as any two do.
const LEAST_COPIES: f64 = 0.005;
const LEAST_DISTINCT: usize = 50;
const MOST_DISAGREEMENT: f64 = 0.1;

/// Some rows in random order. Of many rows, short runs stay together, which spares waits for memory.
pub(super) fn random_order(rows: Range<usize>, seed: u64) -> Vec<u32> {
    if rows.len() == 1 {
        return vec![rows.start as u32];
    }
    let run = (rows.len() / LEAST_RUNS).clamp(1, MAX_RUN);
    let starts = shuffled(rows.clone().step_by(run), seed).into_iter();
    starts.flat_map(|start| start as u32..rows.end.min(start + run) as u32).collect()
}

/// The places of one fold in an order of so many rows.
pub(super) fn fold(rows: usize, number: usize) -> Range<usize> {
    rows * number / FOLDS..rows * (number + 1) / FOLDS
}

/// How a model's rows are dealt to folds.
#[derive(Clone, Copy)]
pub(super) struct Folding {
    seed: u64,
    /// The dense feature of the table's first time, if trees could learn what happened when.
    pub time: Option<usize>,
}

impl Folding {
    pub fn of(model: &Linear) -> Self {
        let mut dense = model.schema.columns.iter().filter(|column| column.role.is_dense());
        let time = dense.position(|column| column.role == Role::Time);
        Self { seed: model.settings.seed, time: time.filter(|_| model.settings.nonlinear) }
    }

    /// The block's rows from the `first` on. Copies of a row stay together, and the latest rows come first.
    pub fn order(self, block: &Block, summary: &Summary, first: usize) -> Vec<u32> {
        let mut order = random_order(first..block.len(), self.seed);
        if let Some(time) = self.time {
            let mut latest = order.clone();
            let time = |row: u32| block.dense(row as usize)[time];
            latest.sort_by(|&a, &b| time(b).total_cmp(&time(a)));
            if order.len() > ROWS_BY_TIME {
                latest.truncate(ROWS_BY_TIME / FOLDS);
            }
            let mut is_latest = vec![false; block.len()];
            latest.iter().for_each(|&row| is_latest[row as usize] = true);
            latest.extend(order.iter().filter(|&&row| !is_latest[row as usize]));
            return latest;
        }
        let tolerances = TOLERANCES.into_iter().filter(|_| order.len() <= ROWS_WITH_COPIES);
        let mut all_keys = tolerances.map(|tolerance| self.keys(block, summary, tolerance));
        if let Some(keys) = all_keys.find(|keys| are_copies(block, keys, &order)) {
            order.sort_by_key(|&row| keys[row as usize]);
        }
        order
    }

    /// For each row, a random number that the rows which are alike share.
    fn keys(self, block: &Block, summary: &Summary, tolerance: f64) -> Vec<u64> {
        let (moments, weight) = (&summary.moments, summary.sums.weight);
        let step = |at: usize| {
            let variance = moments.squares[at] / weight - (moments.sums[at] / weight).powi(2);
            (tolerance * variance.max(0.0).sqrt()) as f32
        };
        let (steps, mut words) = (Vec::from_iter((0..summary.dense()).map(step)), Vec::new());
        let rounded = |(&value, &step): (&f32, &f32)| match step > 0.0 {
            true => (value / step + 0.5 * value.signum()) as i32 as u32,
            false => value.to_bits(),
        };
        let key = |row: usize| {
            let row = block.row(row);
            words.clear();
            words.extend(row.dense.iter().zip(&steps).map(rounded));
            words.extend(row.sparse.iter().flat_map(|own| [own.row, own.value.to_bits()]));
            xxh3_64_with_seed(bytemuck::cast_slice(&words), self.seed)
        };
        (0..block.len()).map(key).collect()
    }
}

/// Whether rows with the same key are copies, as after oversampling or a join. In a table with few
/// distinct rows they are not, and their labels differ.
fn are_copies(block: &Block, keys: &[u64], order: &[u32]) -> bool {
    let target = |&row: &u32| block.targets[row as usize];
    let (mut labels, mut disagreements) = (HashMap::with_capacity(order.len()), 0.0);
    for row in order {
        disagreements +=
            f64::from(*labels.entry(keys[*row as usize]).or_insert(target(row)) != target(row));
    }
    let others = order.iter().zip(order.iter().rev());
    let by_chance =
        others.filter(|(a, b)| target(a) != target(b)).count() as f64 / order.len() as f64;
    let copies = (order.len() - labels.len()) as f64;
    copies >= LEAST_COPIES * order.len() as f64
        && labels.len() >= LEAST_DISTINCT
        && disagreements <= MOST_DISAGREEMENT * by_chance * copies
}
