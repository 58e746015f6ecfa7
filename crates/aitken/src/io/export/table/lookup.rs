//! Groups of features of which a row has at most one, and the ways to look values up in a graph.

use std::collections::BTreeMap;

use crate::io::export::onnx::{Attribute, Element, Graph, Value};

/// The index of a row that has no feature of a group, and of one whose feature the model lacks.
/// Neither has a weight, but a cross tells them apart.
pub(super) const ABSENT: i64 = 0;
pub(super) const UNKNOWN: i64 = 1;

/// The index of a group's first feature.
pub(super) const FIRST: i64 = 2;

/// Features with the value 1, of which a row has at most one.
#[derive(Clone)]
pub(super) struct OneHot {
    /// A vector with each row's index.
    pub index: Value,
    /// The name of the feature for each index from [`FIRST`] on.
    pub names: Vec<String>,
}

impl OneHot {
    /// The number of indices.
    pub fn size(&self) -> usize {
        FIRST as usize + self.names.len()
    }

    /// Each feature's name, with its index.
    pub fn features(&self) -> impl Iterator<Item = (&str, usize)> {
        self.names.iter().map(String::as_str).zip(FIRST as usize..)
    }

    /// Something for each index: `default` for those that stand for no feature.
    pub fn table<T: Copy>(&self, default: T, of: impl Fn(&str) -> T) -> Vec<T> {
        [default; FIRST as usize]
            .into_iter()
            .chain(self.names.iter().map(|name| of(name)))
            .collect()
    }

    /// A group whose features stand for numbers. `values` is a vector of doubles.
    pub fn of_numbers(graph: &mut Graph, values: &Value, mut features: Vec<(f64, String)>) -> Self {
        features.sort_by(|a, b| a.0.total_cmp(&b.0));
        features.dedup_by_key(|feature| feature.0);
        let (keys, names): (Vec<_>, Vec<_>) = features.into_iter().unzip();
        let below = count_below(graph, values, std::slice::from_ref(&keys));
        let keys = graph.doubles(&[keys.len() + 1], keys.iter().copied().chain([f64::NAN]));
        let next = graph.apply("Gather", &[&keys, &below]);
        let is_found = graph.apply("Equal", &[&next, values]);
        let is_unknown = graph.apply("Not", &[&is_found]);
        let index = graph.combine_integer("Add", &below, FIRST);
        Self { index: graph.replace_where(&is_unknown, UNKNOWN, &index), names }
    }

    /// Gives the rows where the condition holds their feature of another group, in place of their own.
    pub fn replace_where(&mut self, graph: &mut Graph, condition: &Value, other: Self) {
        let mut moved = vec![ABSENT, UNKNOWN];
        moved.extend((self.size() as i64..).take(other.names.len()));
        let moved = gather(graph, &moved, &other.index);
        self.index = graph.apply("Where", &[condition, &moved, &self.index]);
        self.names.extend(other.names);
    }

    /// A group in which every row has the one feature.
    pub fn constant(graph: &mut Graph, name: String) -> Self {
        Self { index: graph.integer(FIRST), names: vec![name] }
    }
}

/// The entries of a table at these indices.
pub(super) fn gather(graph: &mut Graph, table: &[i64], indices: &Value) -> Value {
    let table = graph.integers(table);
    graph.apply("Gather", &[&table, indices])
}

/// The number that a map has for each of some strings, or else [`UNKNOWN`].
pub(super) fn find_texts(graph: &mut Graph, texts: &Value, map: &BTreeMap<String, usize>) -> Value {
    let keys = Vec::from_iter(map.keys().map(String::as_str));
    encode(graph, texts, ("keys_strings", Attribute::Texts(&keys)), map.values().copied().collect())
}

/// The number that a map has for each pair of integers, or else [`UNKNOWN`]. The second of a pair is
/// below `size`. The map must not be empty.
pub(super) fn find_pairs(
    graph: &mut Graph,
    [first, second]: [&Value; 2],
    size: usize,
    map: &BTreeMap<[usize; 2], usize>,
) -> Value {
    let high = graph.combine_integer("Mul", first, size as i64);
    let joined = graph.apply("Add", &[&high, second]);
    let keys = Vec::from_iter(map.keys().map(|[first, second]| first * size + second));
    encode(graph, &joined, ("keys_int64s", Attribute::List(&keys)), map.values().copied().collect())
}

fn encode(graph: &mut Graph, input: &Value, keys: (&str, Attribute), values: Vec<usize>) -> Value {
    let default = ("default_int64", Attribute::Number(UNKNOWN));
    graph.apply_with(
        "LabelEncoder",
        &[input],
        &[keys, ("values_int64s", Attribute::List(&values)), default],
    )
}

/// How many entries of a sorted list are below each of some doubles, by binary search. There is one
/// list for all values, or one for each column. Nothing is below NaN.
pub(super) fn count_below(graph: &mut Graph, values: &Value, lists: &[Vec<f64>]) -> Value {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    let length = (longest.max(1) + 1).next_power_of_two();
    let padded = lists
        .iter()
        .flat_map(|list| list.iter().copied().chain(std::iter::repeat(f64::INFINITY)).take(length));
    let table = graph.doubles(&[lists.len() * length], padded);
    let starts = graph.integers(&Vec::from_iter((0..lists.len()).map(|at| (at * length) as i64)));
    let mut place = starts.clone();
    for step in (0..length.ilog2()).rev().map(|power| 1 << power) {
        let probe = graph.combine_integer("Add", &place, step - 1);
        let entry = graph.apply("Gather", &[&table, &probe]);
        let is_below = graph.apply("Less", &[&entry, values]);
        let is_below = graph.cast(&is_below, Element::Integer);
        let advance = graph.combine_integer("Mul", &is_below, step);
        place = graph.apply("Add", &[&place, &advance]);
    }
    graph.apply("Sub", &[&place, &starts])
}

/// Edges as prediction compares them with a column's numbers: less its origin, and in 32 bits.
pub(super) fn held_edges(edges: &[f64], origin: f64) -> Vec<f64> {
    edges.iter().map(|edge| f64::from((edge - origin) as f32)).collect()
}
