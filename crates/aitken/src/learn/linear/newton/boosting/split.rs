//! Finds the best split of a column in a histogram of the rows' derivatives.

use std::ops::{Add, Sub};

use super::columns::MANY_LEVELS;
use crate::model::linear::trees::bins::{BINS, Column};
use crate::model::linear::trees::tree::BinSet;

/// What is added to a curvature before dividing by it, in the unit that `Task::units` gives.
pub(super) const RIDGE: f32 = 1.0;

/// The same when levels are put in order, which keeps the rare ones from its ends.
const ORDER_RIDGE: f32 = 2.0 * RIDGE;

/// In pure noise, the best set of levels gains 2/π of a random split's gain for each level.
const NOISE_PER_LEVEL: f32 = 0.7;

/// A smaller gain is rounding.
const LEAST_GAIN: f32 = 1e-4;

/// Sums over some rows.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(super) struct Sums {
    pub slope: f32,
    pub bend: f32,
    pub rows: f32,
    /// The squared slopes.
    pub squares: f32,
}

impl Sums {
    #[inline(always)]
    fn zip(self, other: Self, of: impl Fn(f32, f32) -> f32) -> Self {
        Self {
            slope: of(self.slope, other.slope),
            bend: of(self.bend, other.bend),
            rows: of(self.rows, other.rows),
            squares: of(self.squares, other.squares),
        }
    }

    /// The Newton step that these rows ask for.
    #[inline(always)]
    pub fn step(self) -> f32 {
        -self.slope / (self.bend.max(0.0) + RIDGE)
    }

    /// Twice the fall in the loss that the step predicts.
    #[inline(always)]
    fn gain(self) -> f32 {
        -self.slope * self.step()
    }
}

impl Add for Sums {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
}

impl Sub for Sums {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a - b)
    }
}

/// The sums of the rows in each bin.
pub(super) type Histogram = [Sums; BINS];

/// What a search needs to know of a column.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub bins: usize,
    pub is_category: bool,
}

impl Shape {
    pub fn of(column: &Column) -> Self {
        match column {
            Column::Number { edges, .. } => Self { bins: edges.len() + 2, is_category: false },
            Column::Category { levels, .. } => {
                let last = levels.first().map_or(0, |level| level.1);
                Self { bins: usize::from(last) + 1, is_category: true }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Test {
    Range(u8, u8),
    Set(BinSet),
}

#[derive(Clone, Copy)]
pub(super) struct Split {
    pub test: Test,
    /// The sums of the rows that pass.
    pub passed: Sums,
    /// The gain, less what a search of this kind would find in noise.
    pub gain: f32,
}

/// The search among the splits of one node's rows.
#[derive(Clone, Copy)]
pub(super) struct Search {
    pub total: Sums,
    /// The fewest rows on either side.
    pub least_rows: f32,
}

impl Search {
    #[inline(always)]
    fn gain(self, passed: Sums) -> f32 {
        let failed = self.total - passed;
        let is_allowed = passed.rows.min(failed.rows) >= self.least_rows;
        if is_allowed { passed.gain() + failed.gain() } else { f32::MIN }
    }

    /// The number, sums and gain of the best candidate.
    #[inline(always)]
    fn best(self, candidates: impl Iterator<Item = Sums>) -> (usize, Sums, f32) {
        let mut best = (0, Sums::default(), f32::MIN);
        for (at, passed) in candidates.enumerate() {
            let gain = self.gain(passed);
            if gain > best.2 {
                best = (at, passed, gain);
            }
        }
        best
    }

    /// The best of the first so many of some sums.
    #[inline(always)]
    fn best_prefix(self, sums: impl Iterator<Item = Sums>) -> (usize, Sums, f32) {
        self.best(sums.scan(Sums::default(), |passed, own| {
            *passed = *passed + own;
            Some(*passed)
        }))
    }

    /// The best range that starts at `low`. It ends midway between the rows on either side.
    fn range(self, bins: &[Sums], low: usize) -> Split {
        let (last, passed, gain) = self.best_prefix(bins[low..].iter().copied());
        let empty = bins[low + last + 1..].iter().take_while(|own| own.rows == 0.0).count();
        Split { test: Test::Range(low as u8, (low + last + empty / 2) as u8), passed, gain }
    }

    /// The best set of levels, among those that sorting by their steps gives. The set is the
    /// smaller side, so that levels which these rows lack go with the larger one.
    fn set(self, bins: &[Sums], noise: f32) -> Split {
        let mut order = Vec::from_iter((0..bins.len()).filter(|&bin| bins[bin].rows > 0.0));
        let mean = self.total.step();
        let lead = |own: Sums| (own.slope + mean * own.bend) / (own.bend + ORDER_RIDGE);
        let leads = Vec::from_iter(bins.iter().copied().map(lead));
        order.sort_unstable_by(|&a, &b| leads[a].total_cmp(&leads[b]));
        let (last, first, gain) = self.best_prefix(order.iter().map(|&bin| bins[bin]));
        let (members, passed) = match 2.0 * first.rows <= self.total.rows {
            true => (&order[..=last], first),
            false => (&order[last + 1..], self.total - first),
        };
        let test = Test::Set(members.iter().map(|&bin| bin as u8).collect());
        Split { test, passed, gain: gain - NOISE_PER_LEVEL * noise * order.len() as f32 }
    }

    /// The best split of a column, if one gains anything.
    pub fn split(self, histogram: &Histogram, shape: Shape) -> Option<Split> {
        if self.total.rows < 2.0 * self.least_rows {
            return None;
        }
        let bins = &histogram[..shape.bins];
        // What a split at random gains.
        let noise = self.total.squares.max(0.0) / (self.total.bend.max(0.0) + RIDGE);
        // Many levels are also split by how common they are.
        let is_ordered = !shape.is_category || shape.bins > MANY_LEVELS;
        let has_missing = !shape.is_category && bins[0].rows > 0.0;
        let splits = [
            is_ordered.then(|| self.range(bins, 0)),
            has_missing.then(|| self.range(bins, 1)),
            shape.is_category.then(|| {
                let (bin, passed, gain) = self.best(bins.iter().copied());
                Split { test: Test::Range(bin as u8, bin as u8), passed, gain }
            }),
            (shape.is_category && shape.bins > 4).then(|| self.set(bins, noise)),
        ];
        let best = splits.into_iter().flatten().max_by(|a, b| a.gain.total_cmp(&b.gain))?;
        let gain = best.gain - self.total.gain();
        (gain > LEAST_GAIN).then_some(Split { gain, ..best })
    }
}
