//! The features that the cells of a table give, whether they come from a file or from memory.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::block::Value;
use super::notation::Notation;
use super::numbers::{self, is_missing};
use super::rows::{NamePart, Rows};
use super::schema::{Role, Schema};
use super::syntax::Syntax;
use crate::model::error::{Error, Result, quoted};
use crate::model::key::Key;

/// What to do with the cells of one of a file's columns.
#[derive(Clone)]
pub(crate) struct ColumnUse {
    pub role: Role,
    pub name: String,
    /// The prefix of the names of the column's features.
    prefix: (Vec<u8>, Key),
    /// The column's index among the dense features.
    place: usize,
    pub notation: Notation,
}

impl ColumnUse {
    pub fn new(name: &str, role: Role, place: usize) -> Self {
        let prefix = format!("{name}{}", if role == Role::Text { ':' } else { '=' }).into_bytes();
        let key = Key::of(&prefix);
        Self {
            role,
            name: name.to_owned(),
            prefix: (prefix, key),
            place,
            notation: Notation::Point,
        }
    }

    /// A `ColumnUse` for each column of a table's schema.
    pub fn all(schema: &Schema) -> Vec<Self> {
        let mut dense = 0;
        let uses = schema.columns.iter().map(|column| {
            dense += usize::from(column.role.is_dense());
            Self::new(&column.name, column.role, dense.saturating_sub(1))
        });
        uses.collect()
    }

    /// The column's index among the dense features, if it holds numbers with decimal points.
    #[inline(always)]
    pub fn place_of_plain_number(&self) -> Option<usize> {
        (self.role.is_dense() && matches!(self.notation, Notation::Point)).then_some(self.place)
    }

    /// Adds the features of a cell that is given in memory as a typed value.
    #[inline]
    pub fn take(&self, syntax: &Syntax, value: Value, rows: &mut Rows) -> Result<()> {
        let word = match value {
            Value::Number(value) if self.role.is_dense() && value.abs() <= numbers::MAX_VALUE => {
                rows.dense_mut()[self.place] = (value - syntax.schema.origins[self.place]) as f32;
                return Ok(());
            }
            Value::Number(_) | Value::Time(_) => value.spell(),
            Value::Text(word) => syntax.composed(word.trim_ascii()),
        };
        take_cell(syntax, self, &word, &word, rows)
    }
}

pub(crate) fn same_name(a: &str, b: &str) -> bool {
    match a.is_ascii() && b.is_ascii() {
        true => a.eq_ignore_ascii_case(b),
        false => a.nfd().flat_map(char::to_uppercase).eq(b.nfd().flat_map(char::to_uppercase)),
    }
}

/// Matches a header's names to the schema's columns. `None` if the line is not a header.
pub(crate) fn match_by_name(
    uses: &[ColumnUse],
    names: &[String],
    needed: impl Fn(&ColumnUse) -> bool,
) -> Result<Option<Vec<ColumnUse>>> {
    let mut left: Vec<Option<&ColumnUse>> = uses.iter().map(Some).collect();
    let mut found: Vec<Option<ColumnUse>> = vec![None; names.len()];
    // Names that differ only in letter case must not take each other's places.
    for same in [|a: &str, b: &str| a == b, same_name] {
        for (at, found) in found.iter_mut().enumerate().filter(|pair| pair.1.is_none()) {
            // Most files keep the order, so the search starts at the column's own place.
            let mut places = (at..left.len()).chain(0..at.min(left.len()));
            let place = places.find(|&p| left[p].is_some_and(|used| same(&used.name, &names[at])));
            *found = place.and_then(|place| left[place].take()).cloned();
        }
    }
    let named = found.iter().flatten().filter(|used| !used.name.is_empty()).count();
    match left.iter().flatten().find(|used| needed(used)) {
        None => Ok(Some(
            found.into_iter().map(|u| u.unwrap_or(ColumnUse::new("", Role::Ignored, 0))).collect(),
        )),
        Some(_) if 2 * named < names.len().min(uses.len()) => Ok(None),
        Some(lacking) => {
            Err(Error::data(format!("the header has no column {}", quoted(&lacking.name)))
                .remedy("give the columns that the model was trained on, under their names"))
        }
    }
}

/// Adds the features of one cell of a `record`.
#[inline(always)]
pub(crate) fn take_cell(
    syntax: &Syntax,
    used: &ColumnUse,
    cell: &str,
    record: &str,
    rows: &mut Rows,
) -> Result<()> {
    let prefix = NamePart(&used.prefix.0, used.prefix.1);
    let place = || format!("{} in column {}", quoted(cell), quoted(&used.name));
    match used.role {
        Role::Ignored => {}
        Role::Label | Role::Weight if !syntax.labelled => {}
        Role::Label => syntax.label(&used.notation.plain(cell)?, rows)?,
        Role::Weight => rows.head.weight = numbers::weight(used.notation.plain(cell)?.as_bytes())?,
        Role::Category if is_missing(cell) && cell != "None" => rows.push_named(&[prefix], 1.0),
        Role::Category => {
            // pandas writes integers with `.0` if their column has a missing value.
            let code = cell.strip_suffix(".0").filter(|code| code.parse::<i64>().is_ok());
            rows.push_named(&[prefix, NamePart::of(code.unwrap_or(cell).as_bytes())], 1.0)
        }
        Role::Text => {
            for word in cell.to_lowercase().unicode_words() {
                rows.add_named(&[prefix, NamePart::of(word.as_bytes())], 1.0);
            }
        }
        Role::Number | Role::Mixed => {
            // Passing the rest of the record lets the fast number parser read past the cell.
            let offset = cell.as_ptr().addr().wrapping_sub(record.as_ptr().addr());
            let rest = record.as_bytes().get(offset..).filter(|rest| rest.len() >= cell.len());
            let number = numbers::any_number(rest.unwrap_or(cell.as_bytes()), cell.len());
            let number = match number.filter(|_| used.notation.trusts(cell)) {
                None => numbers::exact(used.notation.plain(cell)?.as_bytes()),
                plain => plain,
            };
            let value = match number.or_else(|| numbers::truth(cell)) {
                Some(value) => numbers::checked(value, place)? - syntax.schema.origins[used.place],
                None if is_missing(cell) || used.role == Role::Mixed => {
                    let name = if is_missing(cell) { "" } else { cell };
                    rows.push_named(&[prefix, NamePart::of(name.as_bytes())], 1.0);
                    f64::NAN
                }
                None => {
                    let flag = format!("--categories {}", quoted(&used.name));
                    return Err(Error::data(format!(
                        "{} is not a number, as the others are",
                        place()
                    ))
                    .remedy(format!(
                        "fix it or leave the cell empty; for codes, train with {flag}"
                    )));
                }
            };
            rows.dense_mut()[used.place] = value as f32;
        }
    }
    Ok(())
}
