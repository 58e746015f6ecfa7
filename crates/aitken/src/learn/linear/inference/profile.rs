//! The cells of one column, sorted into numbers, times, words and missing values.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::dates::short_years;
use crate::model::records::block::Value;
use crate::model::records::missing::is_missing;
use crate::model::records::notation::{Notation, NotationTally};
use crate::model::records::numbers::{exact, truth};
use crate::model::records::times::{self, Readings, Style};
use crate::model::records::units;

/// A cell in a column of another kind is a mistake if it is one in this many.
pub(super) const MISTAKES: usize = 20;

/// The first cells of one column.
#[derive(Clone, Default)]
pub(crate) struct ColumnSample<'a> {
    pub values: Vec<Value<'a>>,
    /// Whether the user's program has declared the column categorical.
    pub is_categorical: bool,
    /// The decimal mark and the order of day and month, where the file or the user has given them.
    pub notation: Option<Notation>,
    pub day_first: Option<bool>,
}

/// What one cell holds.
#[derive(Clone, PartialEq)]
pub(super) enum Cell<'a> {
    Missing,
    Number(f64),
    /// A number with a unit.
    Amount(f64, Cow<'a, str>),
    Time(Readings),
    Word(&'a str),
}

impl<'a> Cell<'a> {
    fn new(value: Value<'a>, notation: Notation, style: Style) -> Self {
        let text = match value {
            Value::Number(number) | Value::Time(number) if number.is_nan() => return Self::Missing,
            Value::Number(number) => return Self::Number(number),
            Value::Time(seconds) => return Self::Time(Readings::certain(seconds)),
            Value::Text(text) => text.trim(),
        };
        // A number whose decimal mark is in doubt still counts as one, and is reported when it is read.
        let number =
            |text: &str| notation.plain(text).map_or(Some(1.0), |own| exact(own.as_bytes()));
        let amount = || {
            let quantity = units::split(text)?;
            let value = quantity.factor * number(quantity.digits)?;
            let has_unit = !quantity.unit.is_empty();
            Some(if has_unit { Self::Amount(value, quantity.unit) } else { Self::Number(value) })
        };
        if is_missing(text) {
            Self::Missing
        } else if let Some(number) = number(text).or_else(|| truth(text)) {
            Self::Number(number)
        } else if !text.contains(|c: char| c.is_ascii_digit()) {
            Self::Word(text)
        } else {
            times::parse(text, style)
                .map(Self::Time)
                .or_else(|| times::duration(text).map(Self::Number))
                .or_else(amount)
                .unwrap_or(Self::Word(text))
        }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Number(value) | Self::Amount(value, _) => Some(value),
            Self::Missing | Self::Time(_) | Self::Word(_) => None,
        }
    }
}

pub(super) struct Profile<'a> {
    pub sample: ColumnSample<'a>,
    pub cells: Vec<Cell<'a>>,
    pub notation: Notation,
    pub time_style: Style,
    /// The number of cells that are not missing.
    pub present: usize,
    /// The numbers, with or without a unit, in ascending order.
    pub sorted: Vec<f64>,
}

impl<'a> Profile<'a> {
    pub fn new(sample: ColumnSample<'a>) -> Self {
        let notation = sample.notation.unwrap_or_else(|| {
            let mut tally = NotationTally::default();
            texts(&sample).for_each(|text| tally.add(text));
            tally.found().unwrap_or_default()
        });
        let time_style = short_years(texts(&sample));
        let cells: Vec<_> =
            sample.values.iter().map(|&value| Cell::new(value, notation, time_style)).collect();
        let present = cells.iter().filter(|&cell| *cell != Cell::Missing).count();
        let mut sorted: Vec<_> = cells.iter().filter_map(Cell::number).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        Self { sample, cells, notation, time_style, present, sorted }
    }

    /// The cells that were given as text.
    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        texts(&self.sample)
    }

    /// The text of the cells that meet a condition.
    pub fn spelled(&self, keep: impl Fn(&Cell) -> bool) -> impl Iterator<Item = Cow<'a, str>> {
        let pairs = self.cells.iter().zip(&self.sample.values);
        pairs.filter(move |pair| keep(pair.0)).map(|pair| pair.1.spell())
    }

    /// How often each value occurs that is not missing.
    pub fn counts(&self) -> HashMap<Cow<'a, str>, usize> {
        let mut counts = HashMap::new();
        for text in self.spelled(|cell| *cell != Cell::Missing) {
            *counts.entry(text).or_default() += 1;
        }
        counts
    }

    /// Each distinct number with its count, in ascending order.
    pub fn levels(&self) -> impl Iterator<Item = (f64, usize)> {
        self.sorted.chunk_by(|a, b| a == b).map(|same| (same[0], same.len()))
    }

    /// Whether the cells are whole numbers with no unit, apart from gaps and a few words such as `Total`.
    pub fn is_whole_numbers(&self) -> bool {
        let are_numbers = !self.sorted.is_empty() && self.units().next().is_none();
        are_numbers
            && MISTAKES * (self.present - self.sorted.len()) <= self.present
            && self.sorted.iter().all(|value| value.fract() == 0.0)
    }

    pub fn times(&self) -> impl Iterator<Item = Readings> {
        self.cells.iter().filter_map(|cell| match cell {
            Cell::Time(readings) => Some(*readings),
            _ => None,
        })
    }

    /// The units of the numbers, one for each number that has a unit.
    pub fn units(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().filter_map(|cell| match cell {
            Cell::Amount(_, unit) => Some(&**unit),
            _ => None,
        })
    }
}

fn texts<'a>(sample: &ColumnSample<'a>) -> impl Iterator<Item = &'a str> {
    sample.values.iter().filter_map(|value| match value {
        Value::Text(text) => Some(text.trim()),
        Value::Number(_) | Value::Time(_) => None,
    })
}
