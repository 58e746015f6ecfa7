//! Rows with their linear scores, and the binned form in which trees are grown and refined on them.

use std::ops::Range;

use super::slopes::Scored;
use crate::learn::linear::newton::block::{Block, is_missing, score_row};
use crate::learn::linear::newton::folds::Folding;
use crate::learn::linear::newton::held_out::HeldOut;
use crate::learn::linear::newton::loss::RowLoss;
use crate::learn::linear::newton::summary::Summary;
use crate::model::features::Vocabulary;
use crate::model::key::Key;
use crate::model::linear::model::Linear;
use crate::model::linear::trees::Ensemble;
use crate::model::linear::trees::bins::Binner;
use crate::model::linear::trees::tree::BinnedRows;
use crate::model::params::RowId;
use crate::model::records::schema::Schema;

/// Rows that the linear weights have just learned from.
#[derive(Clone, Copy)]
pub(super) struct Learned<'a> {
    pub block: &'a Block,
    pub held_out: &'a HeldOut,
    pub summary: &'a Summary,
    pub class_weights: &'a [f32],
}

/// Appends the hashes of the names that `hashes` lacks.
pub(super) fn extend_hashes(hashes: &mut Vec<u64>, model: &Linear) {
    let names = &model.names.vocabulary;
    hashes.extend((hashes.len()..names.len()).map(|row| Key::of(names.name(row as RowId)).hash));
}

/// Rows, with all that it takes to read them and to compute their loss.
#[derive(Clone, Copy)]
pub(super) struct Examples<'a> {
    pub block: &'a Block,
    /// The rows' scores under the best linear weights.
    pub held_out: &'a HeldOut,
    pub outputs: usize,
    /// Whether folds are stretches of time.
    pub is_by_time: bool,
    pub loss: RowLoss,
    /// Empty for a regressor.
    pub class_weights: &'a [f32],
    pub schema: &'a Schema,
    pub vocabulary: &'a Vocabulary,
    /// The hash of each name in the vocabulary.
    pub hashes: &'a [u64],
    /// See [`Summary::set_aside`].
    pub set_aside: &'a [f64],
}

impl<'a> Examples<'a> {
    pub fn new(
        model: &'a Linear,
        (hashes, set_aside): (&'a [u64], &'a [f64]),
        learned: Learned<'a>,
    ) -> Self {
        Self {
            block: learned.block,
            held_out: learned.held_out,
            outputs: learned.summary.outputs,
            loss: RowLoss::new(&model.settings, &model.tracked),
            class_weights: learned.class_weights,
            schema: &model.schema,
            vocabulary: &model.names.vocabulary,
            hashes,
            is_by_time: Folding::of(model).time.is_some(),
            set_aside,
        }
    }

    pub fn features(self) -> usize {
        self.schema.width() + self.vocabulary.len()
    }

    /// The name of one of the block's sparse features.
    pub fn name(self, feature: u32) -> &'a [u8] {
        self.vocabulary.name(feature - self.schema.width() as u32)
    }

    #[inline]
    pub fn weight(self, row: usize) -> f32 {
        let class_weight = self.class_weights.get(self.block.targets[row] as usize);
        self.block.weights[row] * class_weight.unwrap_or(&1.0)
    }

    /// The bins of some rows, one column after another.
    pub fn bin(self, binner: &Binner, rows: &[u32]) -> Vec<u8> {
        let (mut bins, width) = (Vec::new(), self.schema.width());
        binner.clear(rows.len(), &mut bins);
        for (place, &row) in rows.iter().enumerate().filter(|_| binner.width() > 0) {
            let dense = self.block.dense(row as usize);
            let dense = |at: usize| if is_missing(dense[at]) { f32::NAN } else { dense[at] };
            let sparse = self.block.sparse[self.block.span(row as usize)].iter();
            let sparse = sparse.map(|own| (self.hashes[own.row as usize - width], own.value));
            binner.fill(dense, sparse, (&mut bins[place..], rows.len()));
        }
        bins
    }

    /// Some rows' part of all `scores`, one output after another.
    fn gather(self, scores: &[f32], rows: &[u32]) -> Vec<f32> {
        let of = |output| rows.iter().map(move |&row| scores[row as usize * self.outputs + output]);
        (0..self.outputs).flat_map(of).collect()
    }

    /// What the model's linear weights give some rows, one output after another.
    pub fn linear_scores(self, rows: &[u32]) -> Vec<f32> {
        let (mut scores, mut set_aside) = (self.gather(&self.held_out.scores, rows), Vec::new());
        for (place, &row) in rows.iter().enumerate().filter(|_| !self.set_aside.is_empty()) {
            let row = self.block.row(row as usize);
            score_row(row.dense, row.sparse, (self.set_aside, self.outputs), &mut set_aside);
            let own = scores[place..].iter_mut().step_by(rows.len());
            own.zip(&set_aside).for_each(|(score, &part)| *score -= part as f32);
        }
        scores
    }
}

/// Rows of a block, with the scores that a model gave them without having learned from them.
#[derive(Default)]
pub(in super::super) struct ScoredRows {
    pub rows: Vec<u32>,
    /// The score of each output, a row after another.
    pub scores: Vec<f32>,
}

impl ScoredRows {
    /// Adds the rows at some `places`. The `scores` of all lie one output after another.
    pub(super) fn extend(&mut self, rows: &[u32], scores: &[f32], places: Range<usize>) {
        self.rows.extend(&rows[places.clone()]);
        self.scores.extend(places.flat_map(|at| scores[at..].iter().step_by(rows.len())));
    }
}

/// Some rows in random order. A tree is grown on one part, which is small enough for the cache.
pub(super) struct Part {
    bins: Vec<u8>,
    pub targets: Vec<f32>,
    pub weights: Vec<f32>,
    /// The scores that new trees add to, one output after another.
    pub scores: Vec<f32>,
    /// See [`HeldOut::shifts`].
    pub shifts: Vec<Vec<f32>>,
}

impl Part {
    /// The scores are those of the linear weights and of the `earlier` trees.
    pub fn new(examples: Examples, rows: &[u32], binner: &Binner, earlier: &[Ensemble]) -> Self {
        let mut scores = examples.linear_scores(rows);
        let shifts = examples.held_out.shifts.iter().map(|all| examples.gather(all, rows));
        for ensemble in earlier {
            let bins = examples.bin(&ensemble.binner, rows);
            ensemble.add_scores(BinnedRows::new(&bins, rows.len()), &mut scores);
        }
        Self {
            bins: examples.bin(binner, rows),
            targets: rows.iter().map(|&row| examples.block.targets[row as usize]).collect(),
            weights: rows.iter().map(|&row| examples.weight(row as usize)).collect(),
            scores,
            shifts: shifts.collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    /// The weighted losses of some rows, under the `scores` of all.
    pub fn losses(&self, loss: RowLoss, scores: &[f32], rows: Range<usize>) -> Vec<f64> {
        let losses = Scored { scores, targets: &self.targets, loss }.losses(rows.clone());
        losses
            .into_iter()
            .zip(&self.weights[rows])
            .map(|(loss, &weight)| loss * f64::from(weight))
            .collect()
    }

    pub fn bins(&self) -> BinnedRows<'_> {
        BinnedRows::new(&self.bins, self.len())
    }
}
