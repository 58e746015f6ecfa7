//! An even sample of a run's rows, in bounded memory, on which its trees can be grown anew.

use crate::learn::linear::newton::block::{Block, Row};
use crate::learn::linear::newton::sampling::draw;
use crate::model::state_stream::StateStream;

/// A full sample keeps this share of its rows.
const KEPT: f64 = 0.75;

pub(super) struct Sample {
    pub block: Block,
    /// The linear scores that each row had when it came. Empty once they are out of date.
    pub scores: Vec<f32>,
    /// The number of rows that have been offered, and the chance that one of them is here.
    pub offered: u64,
    pub chance: f64,
}

impl Sample {
    pub fn new(width: usize) -> Self {
        Self { block: Block::new(width), scores: Vec::new(), offered: 0, chance: 1.0 }
    }

    pub fn has_scores(&self, outputs: usize) -> bool {
        self.scores.len() == self.block.len() * outputs
    }

    pub fn offer(&mut self, row: Row, scores: &[f32], bytes: usize) {
        self.offered += 1;
        if draw(self.offered) >= self.chance {
            return;
        }
        match self.has_scores(scores.len()) {
            true => self.scores.extend(scores),
            false => self.scores.clear(),
        }
        self.block.push(row);
        if self.block.len() * (4 * (row.dense.len() + scores.len()) + 12)
            + 8 * self.block.sparse.len()
            > bytes
        {
            let stays = |row: usize| draw((self.offered << 32) + row as u64) < KEPT;
            let mut places = 0..;
            self.scores.retain(|_| places.next().is_some_and(|at| stays(at / scores.len())));
            self.block.retain(stays, Some);
            self.chance *= KEPT;
        }
    }

    pub fn save_or_load(&mut self, features: usize, classes: usize, stream: &mut StateStream) {
        self.block.save_or_load(features, classes, stream);
        stream.list(&mut self.scores);
        stream.counter(&mut self.offered);
        stream.finite(std::slice::from_mut(&mut self.chance));
    }
}
