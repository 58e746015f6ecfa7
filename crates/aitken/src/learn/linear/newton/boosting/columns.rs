//! Chooses the columns that trees may split on, and cuts each into bins.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::examples::Examples;
use crate::learn::linear::newton::block::is_missing;
use crate::model::linear::trees::bins::{BINS, Column, MAX_COLUMNS};
use crate::model::records::crosses::is_cross;
use crate::model::records::schema::{Role, Schema};

/// The edges are taken from at most this many rows.
const EDGE_ROWS: usize = 1 << 15;

/// A column's curve is shown at this many quantiles, or at all values if they are few.
const QUANTILES: usize = 11;
const FEW_VALUES: usize = 31;

/// Words and other lone features are columns if this many rows have them, the commonest first.
const LEAST_ROWS_OF_FEATURE: u32 = 10;
const MAX_LONE_FEATURES: usize = 256;

/// A level has a bin of its own if it has this many rows and is among the commonest. The other
/// levels share bins by their counts, since how common a level is often says something about it.
const LEAST_ROWS_OF_LEVEL: u32 = 8;
const MAX_OWN_BINS: usize = 192;
const BINS_PER_DOUBLING: f64 = 4.0;

/// The levels that are listed, over all columns. The rest count as unknown.
const MAX_LEVELS: usize = 1 << 16;

/// The categories with most levels are crossed with each other. One of two must have many.
const MAX_CROSSED: usize = 12;
const LEAST_LEVELS: usize = 3;
pub(super) const MANY_LEVELS: usize = 32;

/// A sparse feature of the examples.
struct Counted<'a> {
    number: u32,
    name: &'a str,
    rows: u32,
}

/// The columns of some examples, whose edges come from the rows in `order`.
pub(super) fn choose(examples: Examples, order: &[u32]) -> Vec<Column> {
    let (block, schema) = (examples.block, examples.schema);
    let mut counts = vec![0; examples.features()];
    block.sparse.iter().for_each(|feature| counts[feature.row as usize] += 1);
    let found = block.features.iter().filter_map(|&number| {
        let name = str::from_utf8(examples.name(number)).ok()?;
        // The trees make their own crosses.
        let name = Some(name).filter(|name| !is_cross(schema, name.as_bytes()))?;
        Some(Counted { number, name, rows: counts[number as usize] }).filter(|own| own.rows > 1)
    });
    let mut found = Vec::from_iter(found);
    found.sort_unstable_by(|a, b| b.rows.cmp(&a.rows).then(a.name.cmp(b.name)));
    found.truncate(MAX_LEVELS);
    let (groups, lone) = group(examples, found);

    let order = &Vec::from_iter(order.iter().copied().step_by(order.len().div_ceil(EDGE_ROWS)));
    let dense = (0..schema.width()).into_par_iter().map(|at| {
        let values = order.iter().map(|&row| block.dense(row as usize)[at]);
        let values = Vec::from_iter(values.filter(|&value| !is_missing(value)));
        number(schema.dense_name(at), values, order.len(), schema.origins[at])
    });
    let mut columns: Vec<_> = dense.flatten().collect();
    columns.extend(groups.into_iter().filter_map(|(name, levels)| category(name, &levels)));

    let mut values = vec![Vec::new(); lone.len()];
    let mut places = vec![None; examples.features()];
    lone.iter().enumerate().for_each(|(place, own)| places[own.number as usize] = Some(place));
    for feature in order.iter().flat_map(|&row| &block.sparse[block.span(row as usize)]) {
        places[feature.row as usize]
            .into_iter()
            .for_each(|place| values[place].push(feature.value));
    }
    for (feature, mut values) in lone.iter().zip(values) {
        values.resize(order.len(), 0.0);
        columns.extend(number(feature.name.to_owned(), values, order.len(), 0.0));
    }
    columns.truncate(MAX_COLUMNS);
    // The order of a table's columns must not change the model.
    columns.sort_by(|a, b| a.name().cmp(b.name()));
    columns
}

pub(super) fn levels(column: &Column) -> usize {
    if let Column::Category { levels, .. } = column { levels.len() } else { 0 }
}

/// The columns that may be crossed.
pub(super) fn crossed(columns: &[Column], outputs: usize) -> Vec<usize> {
    let mut crossed =
        Vec::from_iter((0..columns.len()).filter(|&at| levels(&columns[at]) >= LEAST_LEVELS));
    crossed.sort_by_key(|&at| std::cmp::Reverse(levels(&columns[at])));
    let is_wanted = outputs == 1 && crossed.len() > 1 && levels(&columns[crossed[0]]) > MANY_LEVELS;
    crossed.truncate(if is_wanted { MAX_CROSSED } else { 0 });
    crossed
}

/// The part of a feature's name that names its category, such as `colour` or `time:hour`.
fn category_of<'a>(name: &'a str, schema: &Schema) -> Option<&'a str> {
    let is_prefix = |own: &&str| name.strip_prefix(*own).is_some_and(|rest| rest.starts_with('='));
    let columns = schema.columns.iter().filter(|column| column.role != Role::Text);
    let column = columns.map(|column| column.name.as_str()).filter(is_prefix).map(str::len).max();
    column.or(name.find('=')).map(|end| &name[..end])
}

/// Divides features into the levels of categories, and lone features. No row has two levels of one
/// category, and a level's value is 1.
fn group<'a>(
    examples: Examples,
    found: Vec<Counted<'a>>,
) -> (BTreeMap<&'a str, Vec<Counted<'a>>>, Vec<Counted<'a>>) {
    let names = Vec::from_iter(found.iter().map(|own| category_of(own.name, examples.schema)));
    let mut numbers = BTreeMap::new();
    let mut categories = vec![None; examples.features()];
    for (feature, name) in found.iter().zip(&names) {
        let next = numbers.len();
        categories[feature.number as usize] = name.map(|own| *numbers.entry(own).or_insert(next));
    }
    let (mut last_rows, mut is_category) = (vec![None; numbers.len()], vec![true; numbers.len()]);
    let block = examples.block;
    for row in 0..block.len() {
        for feature in &block.sparse[block.span(row)] {
            if let Some(at) = categories[feature.row as usize] {
                is_category[at] &= last_rows[at].replace(row) != Some(row) && feature.value == 1.0;
            }
        }
    }
    let (mut groups, mut lone) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (feature, name) in found.into_iter().zip(names) {
        match name.filter(|name| is_category[numbers[name]]) {
            Some(name) => groups.entry(name).or_default().push(feature),
            None if feature.rows >= LEAST_ROWS_OF_FEATURE => lone.push(feature),
            None => {}
        }
    }
    lone.truncate(MAX_LONE_FEATURES);
    (groups, lone)
}

/// A column whose bins rise from its rarest level to its commonest. `levels` starts with that one.
fn category(name: &str, levels: &[Counted]) -> Option<Column> {
    let own = levels.iter().take(MAX_OWN_BINS).take_while(|own| own.rows >= LEAST_ROWS_OF_LEVEL);
    let (own, mut bin, mut last) = (own.count(), 0_u8, None);
    let mut binned = Vec::new();
    for (rank, level) in levels.iter().enumerate().rev() {
        let size = Some((f64::from(level.rows).log2() * BINS_PER_DOUBLING) as u32);
        if rank < own || std::mem::replace(&mut last, size) != size {
            bin = bin.saturating_add(1);
        }
        binned.push((level.name[name.len() + 1..].to_owned(), bin));
    }
    binned.reverse();
    // A lone empty level marks a missing number, which the column of numbers has a bin for.
    let is_mark = matches!(&binned[..], [(level, _)] if level.is_empty());
    (!is_mark).then(|| Column::Category { name: name.to_owned(), levels: binned })
}

/// A column of numbers, unless it is constant. Of so many `rows`, those that have a value have
/// `origin` plus one of `values`.
fn number(feature: String, mut values: Vec<f32>, rows: usize, origin: f64) -> Option<Column> {
    values.sort_unstable_by(f32::total_cmp);
    let runs = Vec::from_iter(values.chunk_by(|a, b| a == b));
    let has_missing = values.len() < rows;
    if runs.is_empty() || runs.len() == 1 && !has_missing {
        return None;
    }
    // By the root of its count, a very common value leaves bins for the others.
    let size = |run: &[f32]| (run.len() as f64).sqrt();
    let (mut left, mut taken) = (runs.iter().copied().map(size).sum::<f64>(), 0.0);
    let mut edges = Vec::new();
    for (at, pair) in runs.windows(2).enumerate() {
        let free = BINS - 1 - edges.len();
        taken += size(pair[0]);
        if free > 1
            && (runs.len() - at <= free || taken + size(pair[1]) / 2.0 >= left / free as f64)
        {
            let (low, high) = (pair[0][0], pair[1][0]);
            let middle = low / 2.0 + high / 2.0;
            edges.push(origin + f64::from(if middle < high { middle } else { low }));
            left -= std::mem::take(&mut taken);
        }
    }
    let quantile = |at| origin + f64::from(values[(values.len() - 1) * at / (QUANTILES - 1)]);
    let median_bin = 1 + edges.partition_point(|&edge| edge < quantile(QUANTILES / 2));
    let points = match runs.len() {
        ..=FEW_VALUES => runs.iter().map(|run| origin + f64::from(run[0])).collect(),
        _ => (0..QUANTILES).map(quantile).collect(),
    };
    let missing = if has_missing { 0 } else { median_bin as u8 };
    Some(Column::Number { feature, edges, missing, points })
}
