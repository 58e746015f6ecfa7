//! The trees and pairs of `--nonlinear`, in a graph.
//!
//! The graph finds each row's bins, and `TreeEnsembleRegressor` walks the trees on those. That operator
//! compares with a threshold, and has a branch for NaN, which stands for bin 0. A split on any other
//! set of bins gets a column of its own, which says whether a row's bin is in the set.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::known::tree_features;
use super::lookup::{FIRST, OneHot, count_below, find_pairs, gather, held_edges};
use crate::io::export::onnx::Attribute::{Floats, List, Number, Texts};
use crate::io::export::onnx::{Element, Graph, Value};
use crate::model::linear::trees::Ensemble;
use crate::model::linear::trees::bins::{BINS, Column};
use crate::model::linear::trees::pairs::Pair;
use crate::model::linear::trees::tree::{Node, Tree};
use crate::model::records::schema::Schema;

/// The key of a pair's cell has 16 bits for the number of each level.
const LEVELS: usize = 1 << 16;

/// The features of a batch of rows, after its sentinels have been replaced.
#[derive(Clone, Copy)]
pub(super) struct Features<'a> {
    pub numbers: Option<&'a Value>,
    pub groups: &'a [&'a OneHot],
    /// A vector with the integer 0 for each row.
    pub zeros: &'a Value,
}

/// What an ensemble adds to the scores, as matrices of floats.
pub(super) fn scores(
    graph: &mut Graph,
    ensemble: &Ensemble,
    schema: &Schema,
    outputs: usize,
    features: Features,
) -> Vec<Value> {
    let dense: HashMap<_, _> = (0..schema.width()).map(|at| (schema.dense_name(at), at)).collect();
    let mut places = HashMap::new();
    for (at, group) in features.groups.iter().enumerate() {
        places.extend(group.features().map(|(name, index)| (name, (at, index))));
    }
    // The matrix of bins has the columns of named features first, and then the dense ones.
    let (mut blocks, mut order) = (Vec::new(), Vec::new());
    let mut dense_columns = Vec::new();
    let mut levels = vec![features.zeros.clone(); ensemble.columns.len()];
    for (at, column) in ensemble.columns.iter().enumerate() {
        if let Column::Number { feature, edges, missing, .. } = column
            && let Some(&place) = dense.get(feature)
        {
            let edges = held_edges(edges, schema.origins[place]);
            dense_columns.push(DenseColumn { at, place, edges, missing: *missing });
        } else {
            levels[at] = level_numbers(graph, column, features, &places);
            let bins = gather(graph, &bins_of_levels(column), &levels[at]);
            blocks.push(graph.as_column(&bins));
            order.push(at);
        }
    }
    if let Some(numbers) = features.numbers.filter(|_| !dense_columns.is_empty()) {
        blocks.push(dense_bins(graph, numbers, &dense_columns));
        order.extend(dense_columns.iter().map(|own| own.at));
    }
    let mut terms = Vec::new();
    if !ensemble.trees.is_empty() {
        if blocks.is_empty() {
            // Trees of one leaf read no column, but the operator needs one.
            blocks.push(graph.as_column(features.zeros));
        }
        let bins = graph.join(&blocks);
        let mut forest = Forest::new(&order);
        ensemble.trees.iter().enumerate().for_each(|(number, tree)| forest.add(number, tree));
        terms.push(forest.scores(graph, &bins, outputs));
    }
    for pair in &ensemble.pairs {
        let levels = pair.places.map(|place| &levels[ensemble.crossed[place]]);
        terms.extend(pair_scores(graph, pair, levels, outputs));
    }
    terms
}

/// A column of the trees that is a dense feature.
struct DenseColumn {
    /// Its index among the ensemble's columns, and among the dense features.
    at: usize,
    place: usize,
    edges: Vec<f64>,
    missing: u8,
}

fn dense_bins(graph: &mut Graph, numbers: &Value, columns: &[DenseColumn]) -> Value {
    let floats =
        graph.columns(numbers, &Vec::from_iter(columns.iter().map(|own| own.place as i64)));
    let values = graph.cast(&floats, Element::Double);
    let edges = Vec::from_iter(columns.iter().map(|own| own.edges.clone()));
    let below = count_below(graph, &values, &edges);
    let bins = graph.combine_integer("Add", &below, 1);
    let is_missing = graph.apply("IsNaN", &[&floats]);
    let missing = graph.integers(&Vec::from_iter(columns.iter().map(|own| i64::from(own.missing))));
    graph.apply("Where", &[&is_missing, &missing, &bins])
}

/// The number of each row's level in a column, from 1, or 0 if it has none. `places` has the group
/// and the index of each feature.
fn level_numbers(
    graph: &mut Graph,
    column: &Column,
    features: Features,
    places: &HashMap<&str, (usize, usize)>,
) -> Value {
    let mut tables = BTreeMap::new();
    for (number, name) in (1..LEVELS as i64).zip(tree_features(column)) {
        if let Some(&(group, index)) = places.get(name.as_str()) {
            let table =
                tables.entry(group).or_insert_with(|| vec![0; features.groups[group].size()]);
            table[index] = number;
        }
    }
    // A row may have a code and a sentinel in one column. The later one counts, as in prediction.
    tables.iter().fold(features.zeros.clone(), |earlier, (&group, table)| {
        let own = gather(graph, table, &features.groups[group].index);
        let has_none = graph.combine_integer("Equal", &own, 0);
        graph.apply("Where", &[&has_none, &earlier, &own])
    })
}

/// The bin for each number of a level. A lone feature is a number whose values are 0 and 1.
fn bins_of_levels(column: &Column) -> Vec<i64> {
    match column {
        Column::Number { edges, .. } => {
            let bin = |value: f32| 1 + edges.partition_point(|&edge| (edge as f32) < value) as i64;
            vec![bin(0.0), bin(1.0)]
        }
        Column::Category { levels, .. } => {
            [0].into_iter().chain(levels.iter().map(|level| i64::from(level.1))).collect()
        }
    }
}

fn pair_scores(
    graph: &mut Graph,
    pair: &Pair,
    levels: [&Value; 2],
    outputs: usize,
) -> Option<Value> {
    let mut indices = BTreeMap::new();
    let mut values = vec![0.0; FIRST as usize * outputs];
    for (key, [value, _]) in pair.sorted() {
        indices.insert([key as usize / LEVELS, key as usize % LEVELS], values.len() / outputs);
        values.extend((0..outputs).map(|output| if output == pair.output { value } else { 0.0 }));
    }
    if indices.is_empty() {
        return None;
    }
    let index = find_pairs(graph, levels, LEVELS, &indices);
    let values = graph.floats(&[values.len() / outputs, outputs], values);
    Some(graph.apply("Gather", &[&values, &index]))
}

/// The test of a node, as the operator has it. All fields of a leaf's are zero.
#[derive(Default)]
struct Branch {
    column: usize,
    threshold: f32,
    /// The children for values up to the threshold, and for those above it.
    low_child: usize,
    high_child: usize,
    nan_is_low: bool,
}

struct ForestNode {
    /// The number of its tree, and its own number there.
    tree: usize,
    number: usize,
    branch: Branch,
    /// The output that a leaf adds to, and what it adds.
    output: usize,
    value: f32,
}

/// The trees of an ensemble, as the attributes of the operator.
struct Forest {
    /// The place of each of the ensemble's columns in the matrix of bins.
    places: HashMap<usize, usize>,
    nodes: Vec<ForestNode>,
    /// Each set of bins that is no threshold, by the place of its column. The sets are numbered.
    sets: BTreeMap<(usize, [bool; BINS]), usize>,
}

impl Forest {
    /// `order` lists the ensemble's columns as the matrix of bins has them.
    fn new(order: &[usize]) -> Self {
        let places = order.iter().copied().zip(0..).collect();
        Self { places, nodes: Vec::new(), sets: BTreeMap::new() }
    }

    fn add(&mut self, number: usize, tree: &Tree) {
        for (at, node) in tree.nodes.iter().enumerate() {
            let branch = if node.child == 0 { Branch::default() } else { self.branch(tree, node) };
            self.nodes.push(ForestNode {
                tree: number,
                number: at,
                branch,
                output: tree.output,
                value: node.value,
            });
        }
    }

    fn branch(&mut self, tree: &Tree, node: &Node) -> Branch {
        let column = self.places[&usize::from(node.column)];
        let passes: [bool; BINS] = std::array::from_fn(|bin| tree.passes(node, bin as u8));
        let child = |passes: bool| usize::from(node.child) + usize::from(passes);
        let (missing, present) = (passes[0], &passes[1..]);
        let low_bins = present.iter().take_while(|&&own| own == present[0]).count();
        if !present[low_bins..].contains(&present[0]) {
            return Branch {
                column,
                threshold: low_bins as f32,
                low_child: child(present[0]),
                high_child: child(!present[0]),
                nan_is_low: missing == present[0],
            };
        }
        let next = self.sets.len();
        let column = self.places.len() + *self.sets.entry((column, passes)).or_insert(next);
        Branch {
            column,
            threshold: 0.0,
            low_child: child(false),
            high_child: child(true),
            nan_is_low: false,
        }
    }

    /// The operator's input: the bins as floats, and then 1 or 0 for each set.
    fn input(&self, graph: &mut Graph, bins: &Value) -> Value {
        let as_floats = graph
            .floats(&[BINS], (0..BINS).map(|bin| if bin == 0 { f32::NAN } else { bin as f32 }));
        let floats = graph.apply("Gather", &[&as_floats, bins]);
        if self.sets.is_empty() {
            return floats;
        }
        let mut sets = Vec::from_iter(&self.sets);
        sets.sort_by_key(|&(_, number)| number);
        let bins = graph.columns(bins, &Vec::from_iter(sets.iter().map(|(set, _)| set.0 as i64)));
        let starts = graph.integers(&Vec::from_iter((0..sets.len()).map(|at| (at * BINS) as i64)));
        let entries = graph.apply("Add", &[&bins, &starts]);
        let table = graph.booleans(&Vec::from_iter(sets.iter().flat_map(|(set, _)| set.1)));
        let passes = graph.apply("Gather", &[&table, &entries]);
        let passes = graph.cast(&passes, Element::Float);
        graph.join(&[floats, passes])
    }

    fn scores(&self, graph: &mut Graph, bins: &Value, outputs: usize) -> Value {
        let input = self.input(graph, bins);
        let branches = || self.nodes.iter().map(|node| &node.branch);
        let each = |of: fn(&Branch) -> usize| Vec::from_iter(branches().map(of));
        let is_leaf = |branch: &Branch| branch.low_child == 0;
        let mode = |branch| if is_leaf(branch) { "LEAF" } else { "BRANCH_LEQ" };
        let leaves = || self.nodes.iter().filter(|node| is_leaf(&node.branch));
        graph.apply_with(
            "TreeEnsembleRegressor",
            &[&input],
            &[
                ("n_targets", Number(outputs as i64)),
                ("nodes_treeids", List(&Vec::from_iter(self.nodes.iter().map(|node| node.tree)))),
                ("nodes_nodeids", List(&Vec::from_iter(self.nodes.iter().map(|node| node.number)))),
                ("nodes_modes", Texts(&Vec::from_iter(branches().map(mode)))),
                ("nodes_featureids", List(&each(|own| own.column))),
                ("nodes_values", Floats(&Vec::from_iter(branches().map(|own| own.threshold)))),
                ("nodes_truenodeids", List(&each(|own| own.low_child))),
                ("nodes_falsenodeids", List(&each(|own| own.high_child))),
                ("nodes_missing_value_tracks_true", List(&each(|own| own.nan_is_low.into()))),
                ("target_treeids", List(&Vec::from_iter(leaves().map(|node| node.tree)))),
                ("target_nodeids", List(&Vec::from_iter(leaves().map(|node| node.number)))),
                ("target_ids", List(&Vec::from_iter(leaves().map(|node| node.output)))),
                ("target_weights", Floats(&Vec::from_iter(leaves().map(|node| node.value)))),
            ],
        )
    }
}
