//! Takes the snapshots of a learning curve.

use super::report::Snapshot;
use crate::model::params::{Gradient, RowId};

/// The gap between snapshots is the examples so far over `GROWTH`, and at least `LEAST_GAP`.
const GROWTH: u64 = 4;
const LEAST_GAP: u64 = 8;

/// A snapshot has the step sizes of this many steps, with about so many rows and columns of each.
const STEPS: u32 = 4;
const ROWS: usize = 32;
const COLUMNS: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct Trace {
    /// The number of examples at which the next snapshot is taken.
    due: u64,
    /// The summed loss since the last snapshot, and the number of labels that it covers.
    pub loss: f64,
    pub labels: u64,
    sizes: Vec<f64>,
    sampled: u32,
    last_sizes: [f64; 5],
    pub taken: Vec<Snapshot>,
}

impl Trace {
    #[inline]
    pub fn is_due(&self, examples: u64) -> bool {
        examples >= self.due
    }

    /// Notes the step sizes of some of the weights that the gradient moves.
    pub fn sample(&mut self, gradient: &Gradient, size: impl Fn(RowId, usize) -> f64) {
        let places =
            gradient.products().flat_map(|(rows, error)| rows.iter().map(move |f| (f.row, error)));
        for (row, error) in places.step_by((gradient.inputs().len() / ROWS) | 1) {
            let moved = || (0..error.len()).filter(|&column| error[column] != 0.0);
            let columns = moved().step_by(moved().count() / COLUMNS + 1);
            self.sizes.extend(columns.map(|column| size(row, column)));
        }
    }

    /// Ends a step whose step sizes have been sampled.
    pub fn end_step(&mut self, examples: u64) {
        self.sampled += 1;
        if self.sampled >= STEPS {
            self.take(examples);
        }
    }

    pub fn take(&mut self, examples: u64) {
        if self.labels == 0 {
            return;
        }
        self.sizes.sort_unstable_by(f64::total_cmp);
        if !self.sizes.is_empty() {
            self.last_sizes =
                [5, 25, 50, 75, 95].map(|rank| self.sizes[self.sizes.len() * rank / 100]);
        }
        let loss = self.loss / self.labels as f64;
        self.taken.push(Snapshot { examples, loss, step_sizes: self.last_sizes });
        self.sizes.clear();
        (self.loss, self.labels, self.sampled) = (0.0, 0, 0);
        self.due = examples + (examples / GROWTH).max(LEAST_GAP);
    }
}
