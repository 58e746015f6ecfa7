//! A schema with the tables that make it quick to apply to each row.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::crosses::Crosser;
use super::indicators::positions;
use super::label_sets::{is_set, set_in_cell};
use super::numbers::{self, MAX_VALUE, shown};
use super::rows::{DIRECT, NamePart, Rows, joined_hash};
use super::schema::Schema;
use super::screen::Screener;
use crate::model::error::{Error, Result, quoted};
use crate::model::key::Key;
use crate::model::options::RowFormat;
use crate::model::params::Feature;
use crate::model::unicode::{UnicodeNormalization, is_nfc};

/// A schema, ready for parsing.
pub(crate) struct Syntax {
    pub schema: Schema,
    /// Whether every row must have its label.
    pub labelled: bool,
    /// Whether the screen may leave rows out. That needs their labels.
    pub leaves_rows_out: bool,
    pub normalize: bool,
    pub screener: Screener,
    pub crosser: Option<Crosser>,
    /// The place of each dense feature, by the hash of its name, and by its index in LIBSVM.
    pub dense_names: HashMap<u64, usize>,
    pub dense_indices: Vec<Option<u32>>,
    /// The dense values of a row that gives no dense feature.
    pub absent: Vec<f32>,
    /// What is added to the indices of a LIBSVM file, to give those of the model.
    pub index_shift: u32,
    /// The model's classes, in prediction. They show whether data without a header has labels.
    pub classes: Vec<String>,
}

impl Syntax {
    pub fn new(schema: Schema, labelled: bool, normalize: bool) -> Self {
        let names = || schema.dense.iter().enumerate();
        let dense_names = names().map(|(at, name)| (Key::of(name.as_bytes()).hash, at)).collect();
        let mut dense_indices = Vec::new();
        for (at, name) in names().filter(|_| schema.format == RowFormat::Libsvm) {
            if let Some(index) = name.parse::<usize>().ok().filter(|&index| index < DIRECT as usize)
            {
                dense_indices.resize(dense_indices.len().max(index + 1), None);
                dense_indices[index] = Some(at as u32);
            }
        }
        let absent = schema.origins.iter().map(|origin| -origin as f32).collect();
        let screener = Screener::new(&schema);
        Self {
            crosser: Crosser::new(&schema),
            schema,
            labelled,
            leaves_rows_out: labelled,
            normalize,
            screener,
            dense_names,
            dense_indices,
            absent,
            index_shift: 0,
            classes: Vec::new(),
        }
    }

    /// Text in Unicode's composed form, if the model asks for that.
    #[inline]
    pub fn composed<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let is_composed = !self.normalize || text.is_ascii() || is_nfc(text);
        if is_composed { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().collect()) }
    }

    /// Checks a row's label, and gives it to the row.
    #[inline]
    pub fn label(&self, label: &str, rows: &mut Rows) -> Result<()> {
        if !self.labelled {
            return Ok(());
        } else if self.schema.multi_label {
            return self.label_set(label, rows);
        }
        let number = match *label.as_bytes() {
            [digit @ b'0'..=b'9'] => Some(f64::from(digit - b'0')),
            _ => numbers::exact(label.as_bytes()),
        };
        rows.label_number = number.unwrap_or(f64::NAN);
        match number {
            Some(..0.0) if self.schema.labels_are_counts => {
                return Err(Error::data(format!("the label {} is negative", quoted(label)))
                    .remedy(
                        "--loss poisson needs labels of 0 or more: fix the row, or leave it out",
                    ));
            }
            Some(value) if value.abs() <= MAX_VALUE => {}
            Some(_)
                if self.schema.numeric_labels || !label.contains(|c: char| c.is_ascii_digit()) =>
            {
                return Err(Error::data(format!("the label {} is not finite", quoted(label)))
                    .remedy("give the row a label, or leave it out"));
            }
            None if label.is_empty() => {
                return Err(Error::data("this row has no label")
                    .remedy("give every row a label, or leave this one out"));
            }
            None if self.schema.numeric_labels => {
                if let Some(number) = numbers::truth(label) {
                    return self.label(&number.to_string(), rows);
                }
                return Err(Error::data(format!("the label {} is not a number", quoted(label)))
                    .remedy("give each row one number as its label"));
            }
            _ => {}
        }
        rows.head.label = rows.word(label);
        Ok(())
    }

    /// Gives the row a set of labels, from a list or from a text with commas.
    #[inline(never)]
    fn label_set(&self, labels: &str, rows: &mut Rows) -> Result<()> {
        rows.label_number = f64::NAN;
        let set = if is_set(labels) { Cow::Borrowed(labels) } else { set_in_cell(labels).into() };
        rows.head.label = match self.schema.indicators {
            width @ 1.. if self.schema.is_table() => rows.word(&positions(&set, width)?),
            _ => rows.word(&set),
        };
        Ok(())
    }

    /// Screens the row being written, and ends it. `rows_before` estimates its position in the data.
    #[inline(always)]
    pub fn end_row(&self, rows: &mut Rows, error: Option<Error>, rows_before: impl Fn() -> u64) {
        let screener = &self.screener;
        let is_ordinary = screener.are_ordinary(rows.row_dense()) && !screener.has_wild_label(rows);
        if error.is_some() {
            rows.end(error)
        } else if is_ordinary {
            self.end_good_row(rows)
        } else {
            self.screen(rows, &rows_before)
        }
    }

    #[inline(never)]
    fn screen(&self, rows: &mut Rows, rows_before: &dyn Fn() -> u64) {
        let Some(screen) = &self.schema.screen else { return self.end_good_row(rows) };
        if !self.leaves_rows_out {
            screen.replace_sentinels(&self.schema, rows);
        } else if let Some(reason) = screen.check_labelled(&self.schema, rows, rows_before) {
            return rows.leave_out(reason);
        }
        self.end_good_row(rows);
    }

    #[inline(always)]
    fn end_good_row(&self, rows: &mut Rows) {
        if let Some(crosser) = &self.crosser {
            crosser.add(rows);
        }
        rows.end(None);
    }
}

#[inline(never)]
fn put_large(index: u64, value: f64, syntax: &Syntax, rows: &mut Rows) {
    let name = index.to_string();
    let name = NamePart::of(name.as_bytes());
    match syntax.dense_names.get(&name.1.hash) {
        Some(&at) => rows.dense_mut()[at] = (value - syntax.schema.origins[at]) as f32,
        None if value as f32 != 0.0 => rows.push_named(&[name], value as f32),
        None => {}
    }
}

/// Gives the row a LIBSVM feature that it does not have yet.
#[inline(always)]
pub(crate) fn put_indexed(index: u64, value: f64, syntax: &Syntax, rows: &mut Rows) {
    if index >= u64::from(DIRECT) {
        put_large(index, value, syntax, rows);
    } else if let Some(&Some(at)) = syntax.dense_indices.get(index as usize) {
        rows.dense_mut()[at as usize] = (value - syntax.schema.origins[at as usize]) as f32;
    } else if value as f32 != 0.0 {
        rows.features.push(Feature { row: index as u32, value: value as f32 });
    }
}

/// Where the values of a name go, within one batch of rows.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Dense(u32),
    Named(u32),
}

impl Target {
    #[inline(always)]
    pub fn of(syntax: &Syntax, name: &[NamePart], rows: &mut Rows) -> Self {
        let hash = joined_hash(name);
        match syntax.dense_names.get(&hash) {
            Some(&at) => Self::Dense(at as u32),
            None => Self::Named(rows.add_name(name, hash)),
        }
    }

    /// Adds to the value that the row may have already. `value` must have been checked.
    #[inline(always)]
    pub fn add(self, value: f64, rows: &mut Rows) {
        match self {
            Self::Dense(at) => {
                // The dense value may still hold the negated origin, which is exact in 32 bits.
                let dense = &mut rows.dense_mut()[at as usize];
                *dense = (f64::from(*dense) + value) as f32;
            }
            Self::Named(named) if value as f32 != 0.0 => rows.add_again(named, value as f32),
            Self::Named(_) => {}
        }
    }
}

/// Adds to the value of a named feature, which the row may have already.
#[inline]
pub(crate) fn put_named(
    syntax: &Syntax,
    name: &[NamePart],
    value: f64,
    rows: &mut Rows,
) -> Result<()> {
    let whole = || shown(&name.iter().flat_map(|part| part.0).copied().collect::<Vec<_>>());
    let value = numbers::checked(value, || format!("the value of {}", whole()))?;
    match syntax.dense_names.get(&joined_hash(name)) {
        Some(&at) => Target::Dense(at as u32).add(value, rows),
        None if value as f32 != 0.0 => rows.add_named(name, value as f32),
        None => {}
    }
    Ok(())
}
