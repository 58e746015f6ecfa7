//! Rows with their linear scores, and the binned form in which trees are grown and refined on them.

use crate::learn::linear::newton::block::{Block, is_missing};
use crate::learn::linear::newton::loss::RowLoss;
use crate::model::features::Vocabulary;
use crate::model::linear::trees::bins::Binner;
use crate::model::linear::trees::tree::BinnedRows;
use crate::model::linear::trees::Ensemble;
use crate::model::records::schema::Schema;

/// Rows, with all that it takes to read them and to compute their loss.
#[derive(Clone, Copy)]
pub(super) struct Examples<'a> {
    pub block: &'a Block,
    /// For each row, the score of each output under the best linear weights.
    pub scores: &'a [f32],
    pub outputs: usize,
    pub loss: RowLoss,
    /// Empty for a regressor.
    pub class_weights: &'a [f32],
    pub schema: &'a Schema,
    pub vocabulary: &'a Vocabulary,
    /// The hash of each name in the vocabulary.
    pub hashes: &'a [u64],
}

impl<'a> Examples<'a> {
    pub fn features(self) -> usize {
        self.schema.width() + self.vocabulary.len()
    }

    /// The name of one of the block's sparse features.
    pub fn name(self, feature: u32) -> &'a [u8] {
        self.vocabulary.name(feature - self.schema.width() as u32)
    }

    pub fn weight(self, row: usize) -> f32 {
        let class_weight = self.class_weights.get(self.block.targets[row] as usize);
        self.block.weights[row] * class_weight.unwrap_or(&1.0)
    }

    /// The bins of some rows, one column after another.
    pub fn bin(self, binner: &Binner, rows: &[u32]) -> Vec<u8> {
        let (mut bins, width) = (Vec::new(), self.schema.width());
        binner.clear(rows.len(), &mut bins);
        for (place, &row) in rows.iter().enumerate().filter(|_| !binner.is_empty()) {
            let dense = self.block.dense(row as usize);
            let dense = |at: usize| if is_missing(dense[at]) { f32::NAN } else { dense[at] };
            let sparse = self.block.sparse[self.block.span(row as usize)].iter();
            let sparse = sparse.map(|own| (self.hashes[own.row as usize - width], own.value));
            binner.fill(dense, sparse, (&mut bins[place..], rows.len()));
        }
        bins
    }

    /// A share of some rows' linear scores, one output after another.
    pub fn linear_scores(self, rows: &[u32], share: f64) -> Vec<f32> {
        let of = |output| rows.iter().map(move |&row| self.scores[row as usize * self.outputs + output]);
        (0..self.outputs).flat_map(of).map(|score| share as f32 * score).collect()
    }
}

/// Some rows in random order. A tree is grown on one part, which is small enough for the cache.
pub(super) struct Part {
    bins: Vec<u8>,
    pub targets: Vec<f32>,
    pub weights: Vec<f32>,
    /// The scores that new trees add to, one output after another.
    pub scores: Vec<f32>,
}

impl Part {
    /// The scores are those of a share of the linear weights, and of the `earlier` trees.
    pub fn new(
        examples: Examples,
        rows: &[u32],
        binner: &Binner,
        (share, earlier): (f64, &[Ensemble]),
    ) -> Self {
        let mut scores = examples.linear_scores(rows, share);
        for ensemble in earlier {
            let bins = examples.bin(&ensemble.binner, rows);
            ensemble.add_scores(BinnedRows::new(&bins, rows.len()), &mut scores);
        }
        Self {
            bins: examples.bin(binner, rows),
            targets: rows.iter().map(|&row| examples.block.targets[row as usize]).collect(),
            weights: rows.iter().map(|&row| examples.weight(row as usize)).collect(),
            scores,
        }
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    pub fn bins(&self) -> BinnedRows<'_> {
        BinnedRows::new(&self.bins, self.len())
    }
}
