//! Reads `--cross` for a table, and bins its columns of amounts by their first rows.

use std::collections::BTreeSet;

use super::roles::named;
use crate::model::error::{Error, Result, quoted};
use crate::model::options::{Settings, Share};
use crate::model::records::crosses::{Crosses, MAX_COLUMNS, MAX_FEATURES};
use crate::model::records::names::same_name;
use crate::model::records::numbers::shortest;
use crate::model::records::rows::Row;
use crate::model::records::schema::{Column, Role, Schema};

/// A column has at most this many bins, and fewer in a small sample: two crossed columns then have
/// about this many of the sample's rows in each pair of bins.
const MAX_BINS: usize = 16;
const ROWS_PER_CELL: usize = 4;

/// A column with at most this many values, each of them repeated, has a bin for each. That covers
/// the hours of a day and the days of a month.
const FEW_VALUES: usize = 32;

/// A chunk of text has at most this many cells, each of one character and a delimiter.
const CHUNK_CELLS: usize = 1 << 16;

/// What a crossed feature takes in a chunk, and what each distinct name takes there.
const FEATURE_BYTES: usize = 12;
const NAME_BYTES: usize = 128;

/// Two chunks are held at once. Under `--max-memory` their crosses may take these bytes, and one
/// part in so many of the model's share, which the other shares leave free.
const FREE_BYTES: usize = 1 << 20;
const MEMORY_PARTS: usize = 8;

/// The names of the columns of each cross that the value of `--cross` asks for.
pub(super) fn parse_sets(schema: &Schema, list: &str) -> Result<Vec<Vec<String>>> {
    let columns = &schema.columns;
    let mut sets = if list.trim() == "all" { all_pairs(columns)? } else { listed(columns, list)? };
    let mut seen = BTreeSet::new();
    sets.retain(|set| seen.insert(BTreeSet::from_iter(set.clone())));
    let names = |set: Vec<usize>| set.into_iter().map(|at| columns[at].name.clone()).collect();
    let crosses = Crosses { sets: sets.into_iter().map(names).collect(), ..Crosses::default() };
    check_count(crosses.features(schema)).map(|()| crosses.sets)
}

/// Whether two lists have the same crosses, in any order.
pub(super) fn are_same(one: &[Vec<String>], other: &[Vec<String>]) -> bool {
    let [one, other] =
        [one, other].map(|sets| BTreeSet::from_iter(sets.iter().map(BTreeSet::from_iter)));
    one == other
}

fn check_count(features: usize) -> Result<()> {
    if features <= MAX_FEATURES {
        return Ok(());
    }
    let cause =
        format!("--cross would add {features} features to a row, and the limit is {MAX_FEATURES}");
    Err(Error::usage(cause).remedy("name the crosses that matter, as in --cross A:B,C:D"))
}

fn all_pairs(columns: &[Column]) -> Result<Vec<Vec<usize>>> {
    let usable = Vec::from_iter((0..columns.len()).filter(|&at| columns[at].role.can_be_crossed()));
    if usable.len() < 2 {
        return Err(Error::usage("--cross all needs two columns of numbers, categories or times")
            .remedy("leave it out"));
    }
    check_count(usable.len() * (usable.len() - 1) / 2)?;
    let pairs = |(at, &first): (usize, &usize)| {
        usable[at + 1..].iter().map(move |&second| vec![first, second])
    };
    Ok(usable.iter().enumerate().flat_map(pairs).collect())
}

/// The longest text that is a column's name is taken for it, so a name may hold colons and commas.
fn listed(columns: &[Column], mut list: &str) -> Result<Vec<Vec<usize>>> {
    let longest_name = columns.iter().map(|own| own.name.matches([':', ',']).count()).max();
    let (mut sets, mut set) = (Vec::new(), Vec::new());
    loop {
        let ends = list.match_indices([':', ',']).map(|found| found.0).chain([list.len()]);
        let ends: Vec<_> = ends.take(longest_name.unwrap_or(0) + 1).collect();
        let is_name = |&&end: &&usize| columns.iter().any(|own| same_name(&own.name, &list[..end]));
        let end = *ends.iter().rfind(is_name).unwrap_or(&ends[0]);
        set.push(column(columns, list[..end].trim())?);
        if !list[end..].starts_with(':') {
            check_set(columns, &set)?;
            sets.push(std::mem::take(&mut set));
        }
        let Some(rest) = list.get(end + 1..) else { return Ok(sets) };
        list = rest;
    }
}

/// The index of a column that can be crossed.
fn column(columns: &[Column], name: &str) -> Result<usize> {
    let [at] = named(columns, "--cross", name)?[..] else {
        return Err(Error::usage(format!("--cross {} is several columns", quoted(name)))
            .remedy("name each of them, as in --cross A:B,A:C"));
    };
    let (what, remedy) = match columns[at].role {
        Role::Text => ("holds text", "if its cells are categories, give it to --categories too"),
        Role::Label => ("holds the labels", "cross other columns, or give --label"),
        Role::Weight => ("holds the weights", "cross other columns"),
        Role::Ignored => ("is ignored", "leave it out of --cross or of --ignore"),
        Role::Identifier => {
            ("only tells the rows apart", "give it to --categories or --numbers too")
        }
        _ => return Ok(at),
    };
    let name = quoted(&columns[at].name);
    Err(Error::usage(format!("--cross cannot take column {name}, which {what}")).remedy(remedy))
}

fn check_set(columns: &[Column], set: &[usize]) -> Result<()> {
    let fault = match set.len() {
        1 => "has only one column".to_owned(),
        count if count > MAX_COLUMNS => format!("has more than {MAX_COLUMNS} columns"),
        count if count > BTreeSet::from_iter(set).len() => "has a column twice".to_owned(),
        _ => return Ok(()),
    };
    let names: Vec<_> = set.iter().map(|&at| &*columns[at].name).collect();
    Err(Error::usage(format!("the cross {} {fault}", quoted(&names.join(":"))))
        .remedy("put colons within a cross and commas between crosses, as in --cross A:B,C:D"))
}

/// The crosses of these columns, with bins from some rows that were read by the schema.
pub(super) fn binned(sets: Vec<Vec<String>>, schema: &Schema, rows: &[Row]) -> Crosses {
    let mut crosses = Crosses { sets, ..Crosses::default() };
    let dense = schema.columns.iter().filter(|column| column.role.is_dense());
    for (place, column) in dense.enumerate() {
        if column.role.is_binned() && crosses.has_column(&column.name) {
            let values = rows.iter().map(|row| row.dense[place]).filter(|value| !value.is_nan());
            let edges = edges(values.collect(), schema.origins[place]);
            crosses.edges.insert(column.name.clone(), edges);
        }
    }
    crosses
}

/// The edges for values that have had `origin` subtracted.
fn edges(mut values: Vec<f32>, origin: f64) -> Vec<f64> {
    values.sort_by(f32::total_cmp);
    let mut levels = values.clone();
    levels.dedup();
    let bins = (values.len() / ROWS_PER_CELL).isqrt().clamp(2, MAX_BINS);
    let has_few = levels.len() <= FEW_VALUES.min(values.len() / ROWS_PER_CELL).max(2);
    let mut cuts = BTreeSet::new();
    if has_few {
        // The last level has an edge too, since later rows may go beyond it.
        cuts.extend(0..levels.len());
    }
    for bin in (1..bins).filter(|_| !has_few) {
        let [start, end] = [bin - 1, bin].map(|bin| values[bin * (values.len() - 1) / bins]);
        let level = levels.partition_point(|&level| level < end);
        cuts.insert(level);
        // A value that fills a bin, or is the largest, is parted from those below it as well.
        cuts.extend(level.checked_sub(1).filter(|_| start == end || level + 1 == levels.len()));
    }
    let edge = |level: usize| {
        let next = levels.get(level + 1).filter(|_| !has_few);
        short_number(origin, levels[level], next.copied().unwrap_or(levels[level].next_up()))
    };
    let mut edges: Vec<_> = cuts.into_iter().map(edge).collect();
    edges.dedup_by(|later, earlier| later <= earlier);
    edges
}

/// A number with few digits that is held as at least `low`, and as less than `high`.
fn short_number(origin: f64, low: f32, high: f32) -> f64 {
    // An origin has 32 bits, so the value may differ from the user's in its last digits.
    shortest(origin + f64::from(low), |number| (low..high).contains(&((number - origin) as f32)))
}

/// About the most memory that crosses take in one chunk of rows.
pub(crate) fn chunk_bytes(schema: &Schema) -> usize {
    let crosses = &schema.column_crosses;
    let rows = CHUNK_CELLS / schema.columns.len().max(1);
    let values = |name: &String| match (crosses.edges.get(name), schema.crossed_column(name)) {
        (Some(edges), _) => edges.len() + 2,
        (None, column) => column.map_or(0, |own| own.1.levels.len()).max(FEW_VALUES),
    };
    let names = |set: &Vec<String>| set.iter().map(values).fold(1, usize::saturating_mul).min(rows);
    FEATURE_BYTES * rows * crosses.features(schema)
        + NAME_BYTES * crosses.sets.iter().map(names).sum::<usize>()
}

/// Refuses crosses that would not fit in `--max-memory`, and names a bound that is large enough.
pub(super) fn check_memory(schema: &Schema, settings: &Settings) -> Result<()> {
    let needed = MEMORY_PARTS * (2 * chunk_bytes(schema)).saturating_sub(FREE_BYTES);
    if needed <= settings.memory_for(Share::Model) {
        return Ok(());
    }
    let bound = Settings::bound_for_model(needed).div_ceil(1 << 20);
    Err(Error::usage("--max-memory is too small for the features that --cross adds")
        .remedy(format!("give {bound}M or more, or fewer crosses")))
}
