//! Grows one tree: the leaf whose best split gains most is split next.

use std::ops::Range;

use rayon::prelude::*;

use super::split::{Histogram, Search, Shape, Split, Sums, Test};
use crate::learn::linear::newton::sampling::draw;
use crate::model::linear::trees::bins::BINS;
use crate::model::linear::trees::tree::{BinnedRows, MAX_DEPTH, NODES, Node, Tree};

pub(super) const MAX_LEAVES: usize = NODES / 2 - 1;

/// A node tries about this many times the root of the number of columns.
const TRIED_COLUMNS: f64 = 2.0;

/// A thread takes columns with at least this many values in all.
const THREAD_WORK: usize = 8192;

/// A leaf that may yet be split.
struct Leaf {
    node: usize,
    depth: usize,
    /// Where its rows lie in the list of all.
    rows: Range<usize>,
    sums: Sums,
    histograms: Vec<Histogram>,
    /// The best split, with its place among the columns.
    best: Option<(usize, Split)>,
}

/// What a tree is grown on.
pub(super) struct Grower<'a> {
    pub bins: BinnedRows<'a>,
    /// The derivatives of each row.
    pub sums: &'a [Sums],
    /// The columns that the tree may use.
    pub columns: &'a [(usize, Shape)],
    pub least_rows: f32,
    pub seed: u64,
}

/// A tree whose nodes have no values yet, with the sums of each node's rows and its split's gain.
pub(super) struct Grown {
    pub tree: Tree,
    pub sums: Vec<Sums>,
    pub gains: Vec<f32>,
}

impl Grower<'_> {
    /// Grows a tree on some rows, whose order it changes.
    pub fn grow(&self, rows: &mut [u16]) -> Grown {
        let total =
            rows.iter().fold(Sums::default(), |all, &row| all + self.sums[usize::from(row)]);
        let tree = Tree { nodes: vec![Node::default()], ..Tree::default() };
        let mut grown = Grown { tree, sums: vec![total], gains: vec![0.0] };
        let mut root = Leaf {
            node: 0,
            depth: 0,
            rows: 0..rows.len(),
            sums: total,
            histograms: Vec::new(),
            best: None,
        };
        self.count(&mut root, None, rows);
        let (mut leaves, mut spare) = (vec![root], vec![0; rows.len()]);
        for count in 2..=MAX_LEAVES {
            leaves.retain(|leaf| leaf.best.is_some());
            let gain = |at: &usize| leaves[*at].best.map_or(0.0, |best| best.1.gain);
            let Some(best) = (0..leaves.len()).max_by(|a, b| gain(a).total_cmp(&gain(b))) else {
                break;
            };
            let mut parent = leaves.swap_remove(best);
            let mut children = self.divide(&parent, &mut grown, (rows, &mut spare));
            if count < MAX_LEAVES && parent.depth + 1 < MAX_DEPTH {
                children.sort_by_key(|child| child.rows.len());
                let [mut small, mut large] = children;
                large.histograms = std::mem::take(&mut parent.histograms);
                self.count(&mut small, Some(&mut large), rows);
                leaves.extend([small, large]);
            }
        }
        grown
    }

    /// Adds a leaf's best split to the tree, and moves the rows that pass it behind the others.
    fn divide(
        &self,
        leaf: &Leaf,
        grown: &mut Grown,
        (rows, spare): (&mut [u16], &mut [u16]),
    ) -> [Leaf; 2] {
        let (place, split) = leaf.best.expect("only a leaf with a split is divided");
        let (tree, column) = (&mut grown.tree, self.columns[place].0);
        let child = tree.nodes.len();
        let mut node = Node { column: column as u16, child: child as u16, ..Node::default() };
        match split.test {
            Test::Range(low, high) => (node.low, node.high) = (low, high),
            Test::Set(set) => {
                tree.sets.push(set);
                node.set = tree.sets.len() as u16;
            }
        }
        tree.nodes[leaf.node] = node;
        tree.nodes.extend([Node::default(); 2]);
        grown.gains[leaf.node] = split.gain;
        grown.gains.extend([0.0; 2]);
        grown.sums.extend([leaf.sums - split.passed, split.passed]);

        let (own, bins) = (&mut rows[leaf.rows.clone()], self.bins.column(column));
        let passes: [bool; BINS] = std::array::from_fn(|bin| tree.passes(&node, bin as u8));
        let mut passed = 0;
        for at in 0..own.len() {
            let row = own[at];
            (own[at - passed], spare[passed]) = (row, row);
            passed += usize::from(passes[usize::from(bins[usize::from(row)])]);
        }
        let middle = leaf.rows.end - passed;
        rows[middle..leaf.rows.end].copy_from_slice(&spare[..passed]);
        [(child, leaf.rows.start..middle), (child + 1, middle..leaf.rows.end)].map(
            |(node, rows)| Leaf {
                node,
                depth: leaf.depth + 1,
                rows,
                sums: grown.sums[node],
                histograms: Vec::new(),
                best: None,
            },
        )
    }

    /// Makes a leaf's histograms and finds its best split. Its `sibling` comes with their parent's
    /// histograms, from which the leaf's are subtracted.
    fn count(&self, leaf: &mut Leaf, mut sibling: Option<&mut Leaf>, rows: &[u16]) {
        let rows = &rows[leaf.rows.clone()];
        let sums = Vec::from_iter(rows.iter().map(|&row| self.sums[usize::from(row)]));
        leaf.histograms = vec![[Sums::default(); BINS]; self.columns.len()];
        let nodes =
            [Some(&*leaf), sibling.as_deref()].map(|own| own.map(|own| (own.node, own.sums)));
        let mut rests = sibling.as_mut().map(|own| own.histograms.chunks_mut(2));
        let jobs =
            leaf.histograms.chunks_mut(2).map(|own| (own, rests.as_mut().and_then(Iterator::next)));
        let jobs = Vec::from_iter(jobs.enumerate());
        let least_jobs = THREAD_WORK / (2 * (rows.len() + 4 * BINS)) + 1;
        let found = jobs.into_par_iter().with_min_len(least_jobs).map(|(job, (own, mut rest))| {
            let columns = &self.columns[2 * job..][..own.len()];
            self.fill(own, columns, (rows, &sums));
            let mut best = [None; 2];
            for (at, &(_, shape)) in columns.iter().enumerate() {
                let rest = rest.as_mut().map(|rest| {
                    let bins = rest[at][..shape.bins].iter_mut().zip(&own[at]);
                    bins.for_each(|(rest, &own)| *rest = *rest - own);
                    &rest[at]
                });
                for ((best, node), histogram) in
                    best.iter_mut().zip(nodes).zip([Some(&own[at]), rest])
                {
                    let split = node
                        .zip(histogram)
                        .and_then(|(node, own)| self.split(node, 2 * job + at, own));
                    *best = better(*best, split);
                }
            }
            best
        });
        let [own, other] =
            found.reduce(|| [None; 2], |a, b| [better(a[0], b[0]), better(a[1], b[1])]);
        leaf.best = own;
        if let Some(sibling) = sibling {
            sibling.best = other;
        }
    }

    /// Adds rows to the histograms of one or two columns. With two, the waits for memory overlap.
    fn fill(
        &self,
        histograms: &mut [Histogram],
        columns: &[(usize, Shape)],
        (rows, sums): (&[u16], &[Sums]),
    ) {
        let add = |histogram: &mut Histogram, bin: u8, own: Sums| {
            histogram[usize::from(bin)] = histogram[usize::from(bin)] + own;
        };
        let rows = rows.iter().map(|&row| usize::from(row)).zip(sums);
        let [first_bins, last_bins] =
            [0, columns.len() - 1].map(|at| self.bins.column(columns[at].0));
        match histograms {
            [first, last] => rows.for_each(|(row, &own)| {
                add(first, first_bins[row], own);
                add(last, last_bins[row], own);
            }),
            _ => rows.for_each(|(row, &own)| add(&mut histograms[0], first_bins[row], own)),
        }
    }

    /// The best split of a node by a column, if that is among the random ones that the node tries.
    fn split(
        &self,
        (node, total): (usize, Sums),
        place: usize,
        histogram: &Histogram,
    ) -> Option<(usize, Split)> {
        let chance = TRIED_COLUMNS / (self.columns.len() as f64).sqrt();
        let is_tried = draw(self.seed ^ ((node * BINS + place) as u64) << 48) < chance;
        let search = Search { total, least_rows: self.least_rows };
        Some((place, is_tried.then(|| search.split(histogram, self.columns[place].1))??))
    }
}

/// Of two splits that gain alike, the first is taken, however the work was shared.
fn better(first: Option<(usize, Split)>, second: Option<(usize, Split)>) -> Option<(usize, Split)> {
    let gain = |split: Option<(usize, Split)>| split.map_or(0.0, |own| own.1.gain);
    if gain(second) > gain(first) { second } else { first }
}
