//! One tree, and the leaves that rows reach in it.

use bytemuck::{Pod, Zeroable};

use super::bins::BINS;
use crate::model::kernels::vectorised;
use crate::model::state_stream::StateStream;

/// The most nodes of a tree, rounded up to a power of two.
pub(crate) const NODES: usize = 64;

/// The most splits above a leaf.
pub(crate) const MAX_DEPTH: usize = 12;

/// Leaves are found for this many rows at a time.
const RUN: usize = 1024;

/// The bins of some rows, one column after another.
#[derive(Clone, Copy)]
pub(crate) struct BinnedRows<'a> {
    bins: &'a [u8],
    stride: usize,
    length: usize,
}

impl<'a> BinnedRows<'a> {
    pub fn new(bins: &'a [u8], length: usize) -> Self {
        Self { bins, stride: length, length }
    }

    pub fn len(self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn column(self, column: usize) -> &'a [u8] {
        &self.bins[column * self.stride..][..self.length]
    }

    /// At most `length` rows, from `first` on.
    pub fn part(self, first: usize, length: usize) -> Self {
        let bins = self.bins.get(first..).unwrap_or_default();
        Self { bins, stride: self.stride, length: length.min(self.length - first) }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BinSet(pub [u64; BINS / 64]);

impl BinSet {
    pub const ALL: Self = Self([u64::MAX; BINS / 64]);

    #[inline(always)]
    pub fn contains(&self, bin: u8) -> bool {
        self.0[usize::from(bin / 64)] >> (bin % 64) & 1 == 1
    }

    #[inline(always)]
    fn bins(self) -> impl Iterator<Item = usize> {
        (0..).step_by(64).zip(self.0).flat_map(|(first, word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| first + rest.trailing_zeros() as usize)
        })
    }
}

impl FromIterator<u8> for BinSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bins: I) -> Self {
        let mut set = Self::default();
        bins.into_iter().for_each(|bin| set.0[usize::from(bin / 64)] |= 1 << (bin % 64));
        set
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Node {
    /// What a leaf adds to the score, and the curvature of the loss of all its rows.
    pub value: f32,
    pub curvature: f32,
    /// The share of the first rows that reached the node.
    pub share: f32,
    pub column: u16,
    /// The child for rows that fail the test, or 0 in a leaf. The other child follows it.
    pub child: u16,
    /// Rows pass if their bin lies from `low` to `high`, or else, if `set` is not 0, in the tree's
    /// set of that number from 1.
    pub low: u8,
    pub high: u8,
    pub set: u16,
}

#[derive(Clone, Default)]
pub(crate) struct Tree {
    /// The score that the leaves add to.
    pub output: usize,
    /// The root is first, and children follow their parents.
    pub nodes: Vec<Node>,
    pub sets: Vec<BinSet>,
}

impl Tree {
    /// A tree of one leaf. Its curvature is infinite, so no later row moves it.
    pub fn constant(output: usize, value: f32) -> Self {
        let root = Node { value, curvature: f32::INFINITY, share: 1.0, ..Node::default() };
        Self { output, nodes: vec![root], sets: Vec::new() }
    }

    #[inline(always)]
    pub fn passes(&self, node: &Node, bin: u8) -> bool {
        match node.set.checked_sub(1) {
            None => bin.wrapping_sub(node.low) <= node.high - node.low,
            Some(set) => self.sets[usize::from(set)].contains(bin),
        }
    }

    /// The leaf of one row.
    #[inline]
    pub fn leaf(&self, rows: BinnedRows, row: usize) -> usize {
        let mut at = 0;
        while let node @ Node { child: 1.., .. } = &self.nodes[at] {
            let bin = rows.column(node.column.into())[row];
            at = usize::from(node.child) + usize::from(self.passes(node, bin));
        }
        at
    }

    /// Writes the leaf of each row. Every split looks at all the rows, which with vectors of bytes
    /// is several times faster than a walk down the tree for each.
    #[inline(never)]
    pub fn find_leaves(&self, rows: BinnedRows, leaves: &mut [u8]) {
        let (mut children, mut by_bin) = ([0; RUN], [0; BINS]);
        for (first, leaves) in (0..).step_by(RUN).zip(leaves.chunks_mut(RUN)) {
            leaves.fill(0);
            vectorised!(_simd => for (at, node) in (0..).zip(&self.nodes) {
                if node.child == 0 {
                    continue;
                }
                let (bins, child) = (rows.part(first, RUN).column(node.column.into()), node.child as u8);
                let each = children.iter_mut().zip(bins);
                if let Some(set) = node.set.checked_sub(1) {
                    by_bin.fill(child);
                    self.sets[usize::from(set)].bins().for_each(|bin| by_bin[bin] = child + 1);
                    each.for_each(|(out, &bin)| *out = by_bin[usize::from(bin)]);
                } else {
                    let (low, width) = (node.low, node.high - node.low);
                    each.for_each(|(out, &bin)| *out = child.wrapping_add(u8::from(bin.wrapping_sub(low) <= width)));
                }
                for (leaf, &next) in leaves.iter_mut().zip(&children) {
                    *leaf = if *leaf == at { next } else { *leaf };
                }
            });
        }
    }

    /// Something of each node, in an array that any leaf's number can index without a check.
    #[inline(always)]
    pub fn table<T: Default>(&self, of: impl Fn(&Node) -> T) -> [T; NODES] {
        std::array::from_fn(|at| self.nodes.get(at).map(&of).unwrap_or_default())
    }

    /// Adds the value of each row's leaf to its score.
    pub fn add_values(&self, rows: BinnedRows, scores: &mut [f32]) {
        let (values, mut leaves) = (self.table(|node| node.value), [0; RUN]);
        for (first, scores) in (0..).step_by(RUN).zip(scores.chunks_mut(RUN)) {
            let leaves = &mut leaves[..scores.len()];
            self.find_leaves(rows.part(first, RUN), leaves);
            for (score, &leaf) in scores.iter_mut().zip(&*leaves) {
                *score += values[usize::from(leaf) % NODES];
            }
        }
    }

    pub(super) fn save_or_load(
        &mut self,
        columns: usize,
        outputs: usize,
        stream: &mut StateStream,
    ) {
        stream.number(&mut self.output);
        stream.list(&mut self.nodes);
        stream.list(&mut self.sets);
        stream.require(self.output < outputs && self.is_valid(columns));
    }

    fn is_valid(&self, columns: usize) -> bool {
        let mut depths = vec![None; self.nodes.len()];
        let Some(root) = depths.first_mut().filter(|_| self.nodes.len() <= NODES) else {
            return false;
        };
        *root = Some(0);
        self.nodes.iter().enumerate().all(|(at, node)| {
            let Some(depth) = depths[at] else { return false };
            let child = usize::from(node.child);
            let has_new_children = child > 0 && depths.get(child..child + 2) == Some(&[None; 2]);
            if has_new_children {
                depths[child..child + 2].fill(Some(depth + 1));
            }
            let is_sound_split = has_new_children
                && depth < MAX_DEPTH
                && usize::from(node.column) < columns
                && node.low <= node.high
                && usize::from(node.set) <= self.sets.len();
            (child == 0 || is_sound_split)
                && (node.value.is_finite() && node.curvature >= 0.0)
                && (0.0..=1.0).contains(&node.share)
        })
    }
}
