//! The rows that are held until they are solved together.

use crate::model::kernels::double::{add_scaled, dot};
use crate::model::params::Feature;
use crate::model::state_stream::StateStream;

/// The solver has about this many vectors, each with a value for every weight that a block uses.
const SOLVER_VECTORS: usize = 28;

/// A missing value is held as a negative zero, which a linear score cannot tell from 0 and a tree can.
#[inline(always)]
pub(super) fn held(value: f32) -> f32 {
    if value.is_nan() { -0.0 } else { value + 0.0 }
}

#[inline(always)]
pub(super) fn is_missing(held: f32) -> bool {
    held == 0.0 && held.is_sign_negative()
}

/// Overwrites `scores` with those of a row. Each feature has a weight for each output.
#[inline(always)]
pub(super) fn score_row(
    dense: &[f32],
    sparse: &[Feature],
    (weights, outputs): (&[f64], usize),
    scores: &mut Vec<f64>,
) {
    scores.clear();
    scores.resize(outputs, 0.0);
    if outputs == 1 {
        scores[0] = dot(dense, weights);
    } else {
        for (&value, weights) in dense.iter().zip(weights.chunks(outputs)) {
            add_scaled(scores, value.into(), weights);
        }
    }
    for feature in sparse {
        add_scaled(
            scores,
            feature.value.into(),
            &weights[feature.row as usize * outputs..][..outputs],
        );
    }
}

/// A row, with its sparse features by their numbers in the summary.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    /// The dense values, as [`held`] gives them, and the intercept's.
    pub dense: &'a [f32],
    pub sparse: &'a [Feature],
    /// The class's number, or the centred label.
    pub target: f32,
    pub weight: f32,
}

#[derive(Default)]
pub(super) struct Block {
    /// The number of dense values in a row.
    width: usize,
    dense: Vec<f32>,
    pub sparse: Vec<Feature>,
    ends: Vec<u32>,
    pub targets: Vec<f32>,
    pub weights: Vec<f32>,
    /// The distinct sparse features, and for each feature whether it is one of them.
    pub features: Vec<u32>,
    is_used: Vec<bool>,
}

impl Block {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The memory that the rows take while they are solved.
    #[inline(always)]
    pub fn bytes(&self, outputs: usize) -> usize {
        let rows = self.len() * (4 * self.width + 4 * outputs + 20);
        rows + 16 * self.sparse.len() + 8 * SOLVER_VECTORS * outputs * self.features.len()
    }

    /// The mean number of values in a row.
    pub fn mean_length(&self) -> f64 {
        self.width as f64 + self.sparse.len() as f64 / self.len().max(1) as f64
    }

    #[inline(always)]
    pub fn push(&mut self, row: Row) {
        self.dense.extend_from_slice(row.dense);
        self.sparse.extend_from_slice(row.sparse);
        self.ends.push(self.sparse.len() as u32);
        self.targets.push(row.target);
        self.weights.push(row.weight);
        let is_used = |own: &Feature| self.is_used.get(own.row as usize) == Some(&true);
        if !row.sparse.iter().all(is_used) {
            row.sparse.iter().for_each(|feature| self.note(feature.row));
        }
    }

    #[inline(always)]
    fn note(&mut self, feature: u32) {
        if self.is_used.len() <= feature as usize {
            self.is_used.resize(feature as usize + 1, false);
        }
        if !std::mem::replace(&mut self.is_used[feature as usize], true) {
            self.features.push(feature);
        }
    }

    #[inline(always)]
    pub fn dense(&self, row: usize) -> &[f32] {
        &self.dense[row * self.width..][..self.width]
    }

    /// Where a row's features lie in `sparse`.
    #[inline(always)]
    pub fn span(&self, row: usize) -> std::ops::Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[row] as usize
    }

    pub fn row(&self, row: usize) -> Row<'_> {
        let (target, weight) = (self.targets[row], self.weights[row]);
        Row { dense: self.dense(row), sparse: &self.sparse[self.span(row)], target, weight }
    }

    /// Keeps, in place, the rows that `stays` is true of, and their features that get a new number.
    pub fn retain(&mut self, stays: impl Fn(usize) -> bool, number: impl Fn(u32) -> Option<u32>) {
        self.features.drain(..).for_each(|feature| self.is_used[feature as usize] = false);
        let (mut rows, mut start, mut end) = (0, 0, 0);
        for row in 0..self.len() {
            let span = std::mem::replace(&mut start, self.ends[row] as usize)..start;
            if !stays(row) {
                continue;
            }
            for at in span {
                let Some(new) = number(self.sparse[at].row) else { continue };
                self.sparse[end] = Feature { row: new, ..self.sparse[at] };
                self.note(new);
                end += 1;
            }
            self.dense.copy_within(row * self.width..(row + 1) * self.width, rows * self.width);
            (self.targets[rows], self.weights[rows]) = (self.targets[row], self.weights[row]);
            self.ends[rows] = end as u32;
            rows += 1;
        }
        self.dense.truncate(rows * self.width);
        self.sparse.truncate(end);
        self.ends.truncate(rows);
        self.targets.truncate(rows);
        self.weights.truncate(rows);
    }

    pub fn clear(&mut self) {
        self.features.drain(..).for_each(|feature| self.is_used[feature as usize] = false);
        self.sparse.clear();
        self.ends.clear();
        [&mut self.dense, &mut self.targets, &mut self.weights].into_iter().for_each(Vec::clear);
    }

    pub fn save_or_load(&mut self, features: usize, classes: usize, stream: &mut StateStream) {
        if stream.is_reading() {
            self.clear();
        }
        stream.list(&mut self.sparse);
        stream.list(&mut self.ends);
        for list in [&mut self.dense, &mut self.targets, &mut self.weights] {
            stream.list(list);
        }
        if !stream.is_reading() {
            return;
        }
        let (rows, known) = (self.len(), self.width..features);
        let is_class = |target: &f32| classes == 0 || (0.0..classes as f32).contains(target);
        let is_sound = [self.targets.len(), self.weights.len()] == [rows; 2]
            && self.dense.len() == rows * self.width
            && self.ends.is_sorted()
            && self.ends.last().map_or(0, |&end| end as usize) == self.sparse.len()
            && self.sparse.iter().all(|feature| known.contains(&(feature.row as usize)))
            && self.targets.iter().all(is_class);
        if stream.require(is_sound) {
            (0..self.sparse.len()).for_each(|at| self.note(self.sparse[at].row));
        }
    }
}
