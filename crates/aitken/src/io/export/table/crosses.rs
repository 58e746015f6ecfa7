//! The crosses of a table's columns, in a graph.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::known::{CrossFeature, KnownFeatures};
use super::lookup::{ABSENT, FIRST, OneHot, count_below, find_pairs, held_edges};
use crate::io::export::onnx::{Element, Graph, Value};
use crate::model::records::crosses::{bin_names, missing_name};
use crate::model::records::schema::{Role, Schema};

/// The groups of all crosses' features. A time has three groups, and each is crossed by itself.
pub(super) fn groups(
    graph: &mut Graph,
    schema: &Schema,
    known: &KnownFeatures,
    numbers: Option<&Value>,
    by_column: &[Vec<OneHot>],
) -> Vec<OneHot> {
    let sets = &schema.column_crosses.sets;
    let mut parts = HashMap::new();
    for name in sets.iter().flatten() {
        parts.entry(name).or_insert_with(|| column_parts(graph, schema, name, numbers, by_column));
    }
    let mut groups = Vec::new();
    for (set, features) in sets.iter().zip(&known.of_crosses) {
        let mut combinations = vec![Vec::new()];
        for name in set {
            let extended = combinations.iter().flat_map(|start: &Vec<&OneHot>| {
                parts[name].iter().map(move |group| [&start[..], &[group]].concat())
            });
            combinations = extended.collect();
        }
        groups.extend(combinations.iter().filter_map(|own| cross(graph, own, features)));
    }
    groups
}

/// The groups of the parts that a column gives to the names of its crosses.
fn column_parts(
    graph: &mut Graph,
    schema: &Schema,
    name: &str,
    numbers: Option<&Value>,
    by_column: &[Vec<OneHot>],
) -> Vec<OneHot> {
    let Some((at, column)) = schema.crossed_column(name) else { return Vec::new() };
    let (mut groups, is_missing) = match schema.column_crosses.edges.get(name).zip(numbers) {
        Some((edges, numbers)) => {
            let place = schema.columns[..at].iter().filter(|own| own.role.is_dense()).count();
            let floats = graph.column(numbers, place);
            let values = graph.cast(&floats, Element::Double);
            let bin = count_below(graph, &values, &[held_edges(edges, schema.origins[place])]);
            let index = graph.combine_integer("Add", &bin, FIRST);
            (
                vec![OneHot { index, names: bin_names(name, edges) }],
                graph.apply("IsNaN", &[&floats]),
            )
        }
        None => {
            let mut groups = by_column[at].clone();
            if column.role == Role::Coded {
                // A cross leaves out the second `=` of a code.
                let doubled = format!("{name}==");
                for part in groups[0].names.iter_mut().filter(|part| part.starts_with(&doubled)) {
                    part.remove(name.len());
                }
            }
            let largest = graph.apply("Max", &Vec::from_iter(groups.iter().map(|own| &own.index)));
            (groups, graph.combine_integer("Equal", &largest, ABSENT))
        }
    };
    let missing = OneHot::constant(graph, missing_name(name));
    groups[0].replace_where(graph, &is_missing, missing);
    groups
}

/// The group of those features whose parts are in these groups, if there are any. The parts are looked
/// up one after another, as in a trie, since one number for all of them could overflow.
fn cross(graph: &mut Graph, groups: &[&OneHot], features: &[CrossFeature]) -> Option<OneHot> {
    let indices: Vec<HashMap<_, _>> = groups.iter().map(|own| own.features().collect()).collect();
    let find = |feature: &CrossFeature| -> Option<Vec<usize>> {
        feature.parts.iter().zip(&indices).map(|(part, own)| own.get(*part).copied()).collect()
    };
    let (names, paths): (Vec<_>, Vec<_>) =
        features.iter().filter_map(|own| Some((own.name.to_owned(), find(own)?))).unzip();
    if names.is_empty() {
        return None;
    }
    let mut nodes = Vec::from_iter(paths.iter().map(|path| path[0]));
    let mut index = groups[0].index.clone();
    for (depth, group) in groups.iter().enumerate().skip(1) {
        // No two features have one path, so at the last depth a node has the index of its feature.
        let mut children = BTreeMap::new();
        for (node, path) in nodes.iter_mut().zip(&paths) {
            let next = FIRST as usize + children.len();
            *node = *children.entry([*node, path[depth]]).or_insert(next);
        }
        index = find_pairs(graph, [&index, &group.index], group.size(), &children);
    }
    Some(OneHot { index, names })
}
