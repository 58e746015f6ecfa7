//! The part of a model that `--nonlinear` adds: small trees, whose leaves add to the linear scores.
//!
//! Each column is cut into `bins`. A leaf of a `tree` holds the rows that lie in certain bins of a
//! few columns, so it is a cross of those columns. `crosses` lists the leaves in that form, to
//! explain a row and to describe the model. Categories with many levels are crossed in `pairs`.
//!
//! The section `trees` has the number of rows learned from, and a list of ensembles. Numbers are
//! `u64` and `f64` unless a type is given, and a list is its length and then its items. An ensemble
//! has, in order:
//!
//! - Its ID, rate and ridge.
//! - Its columns, as a list of bytes that are JSON. The bin of a `number` is 1 plus the number of
//!   `edges` below it, or `missing`. A `category` lists its features with their bins, and any other
//!   level has the bin 0.
//! - Its trees. Each has its output, a list of nodes, and a list of sets of 256 bits. A node has an
//!   `f32` value, curvature and share, a `u16` column and child, a `u8` low and high, and a `u16`
//!   set.
//! - The indices of its crossed columns.
//! - Its pairs. Each has its output, two places among the crossed columns, a ridge, a list of `u32`
//!   keys, and a list of cells with an `f32` value and curvature each. A key is the two levels'
//!   numbers from 1, with the first in the high 16 bits.

pub(crate) mod bins;
pub(crate) mod crosses;
pub(crate) mod pairs;
pub(crate) mod tree;

use std::ops::Range;

use self::bins::{Binner, Column};
use self::pairs::Pair;
use self::tree::{BinnedRows, Tree};
use crate::model::error::{Result, damaged};
use crate::model::records::rows::Rows;
use crate::model::records::schema::Schema;
use crate::model::state_stream::{STATE_VERSION, StateStream};

/// Rows are scored in tiles of this many, so that their bins stay in the cache for all trees.
pub(crate) const TILE: usize = 1024;

/// With fewer rows than this, each walks down the trees by itself.
const LEAST_TILE: usize = 16;

/// This many cells of crossed categories take about the memory of a tree.
pub(crate) const CELLS_PER_TREE: usize = 64;

/// Trees that were grown together, with the bins of their columns.
#[derive(Clone, Default)]
pub(crate) struct Ensemble {
    /// Tells copies of this ensemble from other ensembles, when models are merged.
    pub id: u64,
    pub columns: Vec<Column>,
    pub trees: Vec<Tree>,
    /// The columns that the pairs may cross.
    pub crossed: Vec<usize>,
    pub pairs: Vec<Pair>,
    /// The share of a Newton step that a leaf takes on later rows.
    pub rate: f64,
    /// What is added to a leaf's curvature in such a step.
    pub ridge: f64,
    pub binner: Binner,
}

/// A model has an ensemble for each run or shard that found something to add.
#[derive(Clone, Default)]
pub(crate) struct Trees {
    pub ensembles: Vec<Ensemble>,
    /// The number of rows that the leaves have learned from.
    pub rows: f64,
}

impl Ensemble {
    /// Adds the leaves' values to the scores, which have a run of `rows.len()` for each output.
    pub fn add_scores(&self, rows: BinnedRows, scores: &mut [f32]) {
        let length = rows.len();
        for tree in &self.trees {
            let scores = &mut scores[tree.output * length..][..length];
            if length >= LEAST_TILE {
                tree.add_values(rows, scores);
            } else {
                for (row, score) in scores.iter_mut().enumerate() {
                    *score += tree.nodes[tree.leaf(rows, row)].value;
                }
            }
        }
        for pair in &self.pairs {
            scores[pair.output * length..]
                .iter_mut()
                .zip(pair.values(rows, self.columns.len()))
                .for_each(|(score, own)| *score += own);
        }
    }

    /// The columns that a pair crosses.
    pub fn columns_of(&self, pair: &Pair) -> [&Column; 2] {
        pair.places.map(|place| &self.columns[self.crossed[place]])
    }

    pub fn cells(&self) -> usize {
        self.pairs.iter().map(|pair| pair.cells.len()).sum()
    }

    /// The number of trees that take as much memory.
    pub fn size(&self) -> usize {
        self.trees.len() + self.cells() / CELLS_PER_TREE
    }

    /// Changes the value and the curvature of every leaf and cell.
    pub fn change(&mut self, change: impl Fn(&mut f32, &mut f32)) {
        let nodes = self.trees.iter_mut().flat_map(|tree| &mut tree.nodes);
        nodes.for_each(|node| change(&mut node.value, &mut node.curvature));
        let cells = self.pairs.iter_mut().flat_map(|pair| pair.cells.values_mut());
        cells.for_each(|[value, curvature]| change(value, curvature));
    }

    /// Overwrites `bins` with those of some parsed rows. A malformed row gets any bins.
    pub fn bin<'a>(
        &self,
        rows: &Rows,
        range: Range<usize>,
        bins: &'a mut Vec<u8>,
    ) -> BinnedRows<'a> {
        let length = range.len();
        self.binner.clear(length, bins);
        for (place, row) in range.map(|index| rows.row(index)).enumerate() {
            let sparse = row.sparse.iter().map(|feature| (rows.hash(feature), feature.value));
            self.binner.fill(|at| row.dense[at], sparse, (&mut bins[place..], length));
        }
        BinnedRows::new(bins, length)
    }

    fn save_or_load(&mut self, schema: &Schema, outputs: usize, stream: &mut StateStream) {
        stream.value(&mut self.id);
        for number in [&mut self.rate, &mut self.ridge] {
            stream.finite(std::slice::from_mut(number));
        }
        stream.json(&mut self.columns);
        let columns = self.columns.len();
        stream.require(columns <= bins::MAX_COLUMNS && self.columns.iter().all(Column::is_valid));
        stream.each(&mut self.trees, |tree, stream| tree.save_or_load(columns, outputs, stream));
        stream.each(&mut self.crossed, |column, stream| stream.number(column));
        let crossed = self.crossed.len();
        stream.require(crossed <= columns && self.crossed.iter().all(|&at| at < columns));
        stream.each(&mut self.pairs, |pair, stream| pair.save_or_load(crossed, outputs, stream));
        if stream.require((0.0..=1.0).contains(&self.rate) && self.ridge > 0.0) {
            self.binner = Binner::new(&self.columns, &self.crossed, schema);
        }
    }
}

impl Trees {
    /// The trees in a model's file.
    pub fn from_bytes(mut bytes: &[u8], schema: &Schema, outputs: usize) -> Result<Self> {
        let (mut trees, length) = (Self::default(), bytes.len() as u64);
        let mut stream = StateStream::reading(&mut bytes, length, STATE_VERSION);
        trees.save_or_load(schema, outputs, &mut stream);
        stream.finish().map(|()| trees).map_err(|_| damaged("its trees are malformed"))
    }

    pub fn to_bytes(&self, schema: &Schema, outputs: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.clone().save_or_load(schema, outputs, &mut StateStream::writing(&mut bytes));
        bytes
    }

    pub fn is_empty(&self) -> bool {
        self.ensembles.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &Tree> {
        self.ensembles.iter().flat_map(|ensemble| &ensemble.trees)
    }

    pub fn leaves(&self) -> usize {
        self.all().map(|tree| tree.nodes.len().div_ceil(2)).sum()
    }

    pub fn cells(&self) -> usize {
        self.ensembles.iter().map(Ensemble::cells).sum()
    }

    pub fn save_or_load(&mut self, schema: &Schema, outputs: usize, stream: &mut StateStream) {
        stream.finite(std::slice::from_mut(&mut self.rows));
        stream.require(self.rows >= 0.0);
        stream.each(&mut self.ensembles, |own, stream| own.save_or_load(schema, outputs, stream));
    }
}

/// Scores the rows of a batch a tile at a time, as they are asked for in order.
#[derive(Default)]
pub(crate) struct TreeScorer {
    tile: Range<usize>,
    bins: Vec<u8>,
    scores: Vec<f32>,
}

impl TreeScorer {
    /// Forgets the last batch.
    pub fn reset(&mut self) {
        self.tile = 0..0;
    }

    /// Adds what the trees give a row to its score for each output. The rows up to `end` may be
    /// asked for next.
    pub fn add(
        &mut self,
        trees: &Trees,
        (rows, end): (&Rows, usize),
        index: usize,
        out: &mut [f32],
    ) {
        if !self.tile.contains(&index) {
            self.tile = index..end.min(index + TILE);
            self.scores.clear();
            self.scores.resize(out.len() * self.tile.len(), 0.0);
            for ensemble in &trees.ensembles {
                let binned = ensemble.bin(rows, self.tile.clone(), &mut self.bins);
                ensemble.add_scores(binned, &mut self.scores);
            }
        }
        let own = self.scores[index - self.tile.start..].iter().step_by(self.tile.len());
        out.iter_mut().zip(own).for_each(|(score, own)| *score += own);
    }
}
