//! Crosses of a table's columns. Each combination of their values is a category, such as
//! `hour=8 & temp in (0.3, 0.5]`.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::rows::Rows;
use super::schema::{Column, Role, Schema};
use crate::model::key::Key;

/// What stands between the parts of a cross's name.
pub(crate) const JOINT: &str = " & ";

/// What can follow the name of a column in its part of a cross's name.
const PART_MARKS: [&str; 6] = ["=", ":", " ≤ ", " in (", " > ", " is "];

/// The most features that crosses may add to a row. Every pair of 23 columns stays within it.
pub(crate) const MAX_FEATURES: usize = 256;

/// The most columns in one cross. With more, hardly two rows would share a category.
pub(crate) const MAX_COLUMNS: usize = 8;

/// A time crosses by its month, its weekday and its hour.
const CALENDAR_PARTS: usize = 3;

/// The crosses of a schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Crosses {
    /// The names of each cross's columns.
    pub sets: Vec<Vec<String>>,
    /// The rising edges between the bins of each crossed column of amounts. A bin includes its
    /// upper edge.
    pub edges: BTreeMap<String, Vec<f64>>,
}

impl Role {
    pub(crate) fn can_be_crossed(self) -> bool {
        self.is_feature() && self != Self::Text
    }

    /// Whether a cross takes the column's bin, and not its categories.
    pub(crate) fn is_binned(self) -> bool {
        matches!(self, Self::Number | Self::Mixed)
    }
}

impl Schema {
    /// The column of a cross that has this name, and its index.
    pub(crate) fn crossed_column(&self, name: &str) -> Option<(usize, &Column)> {
        let mut columns = self.columns.iter().enumerate();
        columns.find(|(_, column)| column.role.can_be_crossed() && column.name == name)
    }
}

impl Crosses {
    pub fn is_empty(&self) -> bool {
        self.sets.is_empty()
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.sets.iter().flatten().any(|own| own == name)
    }

    /// The index of the cross that has made a feature. A category such as `trade=Arts & crafts` has
    /// none, since no crossed column follows its `&`. Of several that fit, it is the fullest.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        let fitting = self.sets.iter().enumerate().filter(|(_, set)| has_parts(name, set));
        let fullness = |set: &[String]| (set.len(), set.iter().map(String::len).sum::<usize>());
        fitting.max_by_key(|(_, set)| fullness(set)).map(|(at, _)| at)
    }

    /// The index of the cross that has made a feature, and the part of its name for each column.
    #[cfg(feature = "io")]
    pub fn split<'a>(&self, name: &'a str) -> Option<(usize, Vec<&'a str>)> {
        let cross = self.find(name.as_bytes())?;
        let (mut parts, mut start) = (Vec::new(), 0);
        find_joints(name.as_bytes(), &self.sets[cross], &mut |joint| {
            parts.push(&name[start..joint]);
            start = joint + JOINT.len();
        });
        parts.push(&name[start..]);
        Some((cross, parts))
    }

    /// The most features that the crosses add to a row.
    pub fn features(&self, schema: &Schema) -> usize {
        let parts = |name: &String| match schema.crossed_column(name) {
            Some((_, column)) if column.role == Role::Time => CALENDAR_PARTS,
            _ => 1,
        };
        self.sets.iter().map(|set| set.iter().map(parts).product::<usize>()).sum()
    }

    pub fn is_valid(&self, schema: &Schema) -> bool {
        let is_column = |name: &String| {
            let is_binned = self.edges.contains_key(name);
            schema.crossed_column(name).is_some_and(|(_, column)| match is_binned {
                true => column.role.is_dense(),
                false => !column.role.is_binned(),
            })
        };
        let is_set =
            |set: &Vec<String>| (2..=MAX_COLUMNS).contains(&set.len()) && set.iter().all(is_column);
        self.sets.len() <= MAX_FEATURES
            && self.sets.iter().all(is_set)
            && self.features(schema) <= MAX_FEATURES
            && self.edges.values().all(|edges| edges.is_sorted_by(|a, b| a < b))
    }
}

/// Whether a feature of a model with this schema is a cross.
pub(crate) fn is_cross(schema: &Schema, name: &[u8]) -> bool {
    schema.column_crosses.find(name).is_some()
}

/// Whether a name has a part for each of these columns, in their order.
fn has_parts(name: &[u8], columns: &[String]) -> bool {
    find_joints(name, columns, &mut |_| {})
}

/// Like [`has_parts`], and calls `found` with the offset of each joint between two parts.
fn find_joints(name: &[u8], columns: &[String], found: &mut dyn FnMut(usize)) -> bool {
    let after_column = |text: &[u8], column: &String| {
        let rest = text.strip_prefix(column.as_bytes())?;
        PART_MARKS.iter().any(|mark| rest.starts_with(mark.as_bytes())).then_some(column.len())
    };
    let Some(first) = after_column(name, &columns[0]) else { return false };
    let next_part = |from: usize, column: &String| {
        (from..name.len()).find_map(|at| {
            let length = after_column(name[at..].strip_prefix(JOINT.as_bytes())?, column)?;
            found(at);
            Some(at + JOINT.len() + length)
        })
    };
    columns[1..].iter().try_fold(first, next_part).is_some()
}

/// A part of a cross's name, with its hash.
struct Part(String, Key);

impl Part {
    fn new(text: String) -> Self {
        let key = Key::of(text.as_bytes());
        Self(text, key)
    }
}

/// Where a crossed column's values come from.
enum Source {
    /// A dense feature, the edges less its origin, and the name of each bin.
    Bins { place: usize, edges: Vec<f32>, names: Vec<Part> },
    /// The named features that the column with this index has given the row. A code's name has a
    /// second `=`, which a cross leaves out.
    Categories { column: usize, doubled_mark: Option<usize> },
}

/// The crosses of a schema, ready to be added to each row.
pub(crate) struct Crosser {
    /// Each crossed column, and its name for a missing value.
    sources: Vec<(Source, Part)>,
    /// The indices in `sources` of each cross's columns.
    sets: Vec<Vec<usize>>,
    joint: Key,
}

/// The memory that crossing reuses from row to row.
#[derive(Default)]
pub(crate) struct CrossScratch {
    /// The parts that the row has, each with its place in `text`, and those of each source.
    text: Vec<u8>,
    parts: Vec<(Range<usize>, Key)>,
    spans: Vec<Range<usize>>,
}

impl CrossScratch {
    fn push(&mut self, text: &[&[u8]], key: Option<Key>) {
        let start = self.text.len();
        text.iter().for_each(|piece| self.text.extend_from_slice(piece));
        let key = key.unwrap_or_else(|| Key::of(&self.text[start..]));
        self.parts.push((start..self.text.len(), key));
    }
}

/// The part of a cross's name for each bin of a column.
pub(crate) fn bin_names(column: &str, edges: &[f64]) -> Vec<String> {
    let (Some(first), Some(last)) = (edges.first(), edges.last()) else {
        return vec![format!("{column} is present")];
    };
    let spell = |edge: &f64| format!("{edge:?}").trim_end_matches(".0").to_owned();
    let inner = |pair: &[f64]| format!("{column} in ({}, {}]", spell(&pair[0]), spell(&pair[1]));
    let names = [format!("{column} ≤ {}", spell(first))]
        .into_iter()
        .chain(edges.windows(2).map(inner))
        .chain([format!("{column} > {}", spell(last))]);
    names.collect()
}

/// The part of a cross's name for a column that has given a row no bin and no category.
pub(crate) fn missing_name(column: &str) -> String {
    format!("{column} is missing")
}

impl Crosser {
    /// `None` if the schema has no crosses.
    pub fn new(schema: &Schema) -> Option<Self> {
        let Crosses { sets, edges } = &schema.column_crosses;
        let mut names: Vec<_> = sets.iter().flatten().collect();
        names.sort_unstable();
        names.dedup();
        let source = |name: &&String| {
            let (column, Column { role, .. }) = schema.crossed_column(name)?;
            let source = match edges.get(*name) {
                Some(edges) => {
                    let before = schema.columns[..column].iter();
                    let place = before.filter(|own| own.role.is_dense()).count();
                    // An edge is rounded as a value is, so a value that equals it stays below it.
                    let held = |edge: &f64| (edge - schema.origins[place]) as f32;
                    let names = bin_names(name, edges).into_iter().map(Part::new).collect();
                    Source::Bins { place, edges: edges.iter().map(held).collect(), names }
                }
                None => {
                    let doubled_mark = (*role == Role::Coded).then_some(name.len() + 1);
                    Source::Categories { column, doubled_mark }
                }
            };
            Some((source, Part::new(missing_name(name))))
        };
        let sources = names.iter().map(source).collect::<Option<Vec<_>>>()?;
        let index = |name| names.partition_point(|&other| other < name);
        let sets: Vec<_> = sets.iter().map(|set| set.iter().map(index).collect()).collect();
        (!sets.is_empty()).then(|| Self { sources, sets, joint: Key::of(JOINT.as_bytes()) })
    }

    /// Adds the crosses to the row being written, whose cells have all been taken and screened.
    #[inline(never)]
    pub fn add(&self, rows: &mut Rows) {
        let mut scratch = std::mem::take(&mut rows.cross_scratch);
        self.find_parts(rows, &mut scratch);
        let CrossScratch { text, parts, spans } = &scratch;
        for set in &self.sets {
            let count = set.iter().map(|&source| spans[source].len()).product();
            for mut combination in 0..count {
                let (mut chosen, mut hash) = ([0; MAX_COLUMNS], 0);
                for (chosen, &source) in chosen.iter_mut().zip(set) {
                    let span = &spans[source];
                    *chosen = span.start;
                    if span.len() > 1 {
                        *chosen += combination % span.len();
                        combination /= span.len();
                    }
                }
                let chosen = || chosen[..set.len()].iter().map(|&at| &parts[at]).enumerate();
                for (place, (_, key)) in chosen() {
                    hash = key.after(if place > 0 { self.joint.after(hash) } else { 0 });
                }
                rows.push_shared(hash, |name| {
                    for (place, (span, _)) in chosen() {
                        name.extend_from_slice(if place > 0 { JOINT.as_bytes() } else { b"" });
                        name.extend_from_slice(&text[span.clone()]);
                    }
                });
            }
        }
        rows.cross_scratch = scratch;
    }

    /// Overwrites `out` with the row's parts. Every source has at least one.
    fn find_parts(&self, rows: &Rows, out: &mut CrossScratch) {
        out.text.clear();
        out.parts.clear();
        out.spans.clear();
        for (source, missing) in &self.sources {
            let first = out.parts.len();
            match source {
                Source::Bins { place, edges, names } => {
                    let value = rows.row_dense()[*place];
                    if !value.is_nan() {
                        let Part(name, key) = &names[edges.partition_point(|&edge| edge < value)];
                        out.push(&[name.as_bytes()], Some(*key));
                    }
                }
                Source::Categories { column, doubled_mark } => {
                    for name in rows.names_of_column(*column).map(|named| rows.name(named)) {
                        match doubled_mark.filter(|&at| name.get(at) == Some(&b'=')) {
                            Some(at) => out.push(&[&name[..at], &name[at + 1..]], None),
                            None => out.push(&[name], None),
                        }
                    }
                }
            }
            if out.parts.len() == first {
                out.push(&[missing.0.as_bytes()], Some(missing.1));
            }
            out.spans.push(first..out.parts.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_belongs_to_the_cross_whose_columns_it_names() {
        let sets = [&["a", "b"][..], &["a", "b", "c"], &["R & D", "c"]];
        let sets = sets.map(|set| set.iter().map(|&name| name.to_owned()).collect()).into();
        let crosses = Crosses { sets, ..Crosses::default() };
        for (name, expected) in [
            ("a=x & b in (1, 2]", Some(0)),
            ("a=Arts & crafts & b is missing", Some(0)),
            ("a ≤ 1 & b:hour=8 & c=", Some(1)),
            ("R & D > 3 & c=x", Some(2)),
            ("a=Arts & crafts", None),
            ("a=bed & breakfast", None),
            ("R & D=x", None),
        ] {
            assert_eq!(crosses.find(name.as_bytes()), expected, "{name}");
        }
    }
}
