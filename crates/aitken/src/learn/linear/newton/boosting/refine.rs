//! Moves the leaves of grown trees on further rows.
//!
//! Each leaf takes a share of a Newton step on the slope of the whole model's loss. Its curvature
//! adds up over all rows, so the steps shrink as 1/n.

use rayon::ThreadPool;
use rayon::prelude::*;

use super::examples::{Examples, ScoredRows};
use super::slopes::{Scored, Slope};
use super::task::MAX_STEP;
use crate::model::linear::trees::pairs::{Pair, cell_keys};
use crate::model::linear::trees::tree::{BinnedRows, NODES, Node, Tree};
use crate::model::linear::trees::{CELLS_PER_TREE, Ensemble, TILE, Trees};

/// The trees all step on the same slopes, so together they would overshoot if a batch were more
/// than this share of the earlier rows, over the sum of their rates.
const BATCH_SHARE: f64 = 0.5;
const MAX_TILES: usize = 8;

/// Some rows of a batch, scored by the model as it was before the batch.
struct Tile {
    length: usize,
    /// For each tree, the leaf of each row.
    leaves: Vec<u8>,
    /// The rows' weighted slopes, one output after another.
    slopes: Vec<Slope>,
    /// For each pair, the key of each row's cell.
    keys: Vec<Option<u32>>,
    scores: Vec<f32>,
}

impl Tile {
    fn new(examples: Examples, rows: &[u32], trees: &Trees) -> Self {
        let length = rows.len();
        // For each score, its value and how far a slope of 1 would move it.
        let scores = examples.linear_scores(rows);
        let mut both = Vec::from_iter(scores.into_iter().map(|score| [score, 0.0]));
        let mut leaves = vec![0; trees.all().count() * length];
        let mut keys = Vec::new();
        let mut runs = leaves.chunks_mut(length);
        for ensemble in &trees.ensembles {
            let bins = examples.bin(&ensemble.binner, rows);
            let (bins, rate, ridge) =
                (BinnedRows::new(&bins, length), ensemble.rate as f32, ensemble.ridge as f32);
            for (tree, leaves) in ensemble.trees.iter().zip(&mut runs) {
                tree.find_leaves(bins, leaves);
                let own = |node: &Node| [node.value, rate / (node.curvature + ridge)];
                let both = both[tree.output * length..].iter_mut().zip(&*leaves);
                let add = |to: &mut [f32; 2], own: [f32; 2]| *to = [to[0] + own[0], to[1] + own[1]];
                if length < NODES {
                    both.for_each(|(to, &leaf)| add(to, own(&tree.nodes[usize::from(leaf)])));
                } else {
                    let table = tree.table(own);
                    both.for_each(|(to, &leaf)| add(to, table[usize::from(leaf) % NODES]));
                }
            }
            for pair in &ensemble.pairs {
                for (to, key) in both[pair.output * length..].iter_mut().zip(cell_keys(
                    bins,
                    ensemble.columns.len(),
                    pair.places,
                )) {
                    keys.push(key);
                    let Some(key) = key else { continue };
                    let [value, curvature] = pair.cells.get(&key).copied().unwrap_or_default();
                    *to = [
                        to[0] + value,
                        to[1] + cell_step(pair.ridge, curvature, ensemble.pairs.len()),
                    ];
                }
            }
        }
        let scores = Vec::from_iter(both.iter().map(|own| own[0]));
        let targets = Vec::from_iter(rows.iter().map(|&row| examples.block.targets[row as usize]));
        let weights = Vec::from_iter(rows.iter().map(|&row| examples.weight(row as usize)));
        let scored = Scored { scores: &scores, targets: &targets, loss: examples.loss };
        let mut slopes = Vec::new();
        scored.slopes(&mut slopes);
        // As in an implicit step, a row never moves its own score past its target.
        let per_step = if examples.loss.has_log_scores() { MAX_STEP.recip() } else { 0.0 };
        for (([slope, bend], [_, movement]), weight) in
            slopes.iter_mut().zip(both).zip(weights.iter().cycle())
        {
            let damping = 1.0 + weight * movement * bend.max(slope.abs() * per_step);
            (*slope, *bend) = (weight * *slope / damping, weight * *bend);
        }
        Self { length, leaves, slopes, keys, scores }
    }
}

/// Moves the leaves of the tree of this `number`.
fn step(tree: &mut Tree, number: usize, (rate, ridge): (f64, f64), tiles: &[Tile]) {
    let mut apply = |leaf: usize, [slope, bend]: Slope| {
        let node = &mut tree.nodes[leaf];
        node.curvature += bend;
        node.value -= (rate * f64::from(slope) / (f64::from(node.curvature) + ridge)) as f32;
    };
    if let [Tile { length: 1, leaves, slopes, .. }] = tiles {
        return apply(leaves[number].into(), slopes[tree.output]);
    }
    let mut sums = [Slope::default(); NODES];
    for Tile { length, leaves, slopes, .. } in tiles {
        for (&leaf, own) in
            leaves[number * length..][..*length].iter().zip(&slopes[tree.output * length..])
        {
            let sum = &mut sums[usize::from(leaf) % NODES];
            *sum = [sum[0] + own[0], sum[1] + own[1]];
        }
    }
    sums.into_iter()
        .enumerate()
        .filter(|own| own.1 != [0.0; 2])
        .for_each(|(leaf, sum)| apply(leaf, sum));
}

/// The step of a cell. Its curvature counts once for each pair, since all step on the same slopes.
fn cell_step(ridge: f64, curvature: f32, pairs: usize) -> f32 {
    (ridge as f32 + pairs as f32 * curvature).recip()
}

/// Moves the cells of the pair of this `number`, and adds new ones while there is `room` for them.
fn step_pair(pair: &mut Pair, (number, pairs): (usize, usize), tiles: &[Tile], room: &mut usize) {
    for Tile { length, keys, slopes, .. } in tiles {
        for (key, [slope, bend]) in
            keys[number * length..][..*length].iter().zip(&slopes[pair.output * length..])
        {
            let Some(key) = key.filter(|key| *room > 0 || pair.cells.contains_key(key)) else {
                continue;
            };
            let [value, curvature] = pair.cells.entry(key).or_insert_with(|| {
                *room -= 1;
                [0.0; 2]
            });
            *curvature += bend;
            *value -= slope * cell_step(pair.ridge, *curvature, pairs);
        }
    }
}

/// What refining may use.
pub(super) struct Room<'a> {
    /// The memory for a batch.
    pub bytes: usize,
    /// The size that the model may grow to, in trees.
    pub trees: usize,
    pub pool: Option<&'a ThreadPool>,
}

/// Learns from rows in the given order, and appends the scores that they had before to any `scored`.
pub(super) fn refine(
    trees: &mut Trees,
    (examples, mut rows): (Examples, &[u32]),
    Room { bytes, trees: most_trees, pool }: Room,
    mut scored: Option<&mut ScoredRows>,
) {
    let rates = trees.ensembles.iter().map(|own| own.rate * own.trees.len() as f64).sum::<f64>();
    let pairs = trees.ensembles.iter().map(|own| own.pairs.len()).sum::<usize>();
    let mut room = CELLS_PER_TREE
        * most_trees.saturating_sub(trees.ensembles.iter().map(Ensemble::size).sum());
    let most = (bytes / (trees.all().count() + 8 * pairs + 24 * examples.outputs))
        .clamp(1, MAX_TILES * TILE);
    while !rows.is_empty() {
        let safe = BATCH_SHARE * (trees.rows + 1.0) * examples.outputs as f64 / rates.max(1.0);
        let batch;
        (batch, rows) = rows.split_at(
            if trees.is_empty() { most } else { safe as usize }.clamp(1, most).min(rows.len()),
        );
        let pool = pool.filter(|_| batch.len() > TILE);
        let tile = |rows| Tile::new(examples, rows, trees);
        let tiles: Vec<_> = match pool {
            Some(pool) => pool.install(|| batch.par_chunks(TILE).map(tile).collect()),
            None => batch.chunks(TILE).map(tile).collect(),
        };
        for (tile, rows) in tiles.iter().zip(batch.chunks(TILE)) {
            scored.iter_mut().for_each(|all| all.extend(rows, &tile.scores, 0..rows.len()));
        }
        let (mut first, mut numbers) = (0, 0..);
        for ensemble in &mut trees.ensembles {
            let sizes = (ensemble.rate, ensemble.ridge);
            let step = |(at, tree): (usize, &mut Tree)| step(tree, first + at, sizes, &tiles);
            match pool {
                Some(pool) => {
                    pool.install(|| ensemble.trees.par_iter_mut().enumerate().for_each(step))
                }
                None => ensemble.trees.iter_mut().enumerate().for_each(step),
            }
            first += ensemble.trees.len();
            for (pair, number) in ensemble.pairs.iter_mut().zip(&mut numbers) {
                step_pair(pair, (number, pairs), &tiles, &mut room);
            }
        }
        trees.rows += if trees.is_empty() { 0.0 } else { batch.len() as f64 };
    }
}
