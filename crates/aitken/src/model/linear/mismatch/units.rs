//! Notices a column of numbers whose values are many times larger or smaller than in training.

use std::f64::consts::SQRT_2;

use super::LEAST_SAMPLE;
use crate::model::error::{Error, quoted};
use crate::model::linear::model::Linear;
use crate::model::records::numbers::with_digits;
use crate::model::records::rows::Row;
use crate::model::records::schema::Role;
use crate::model::records::sentinels::rounding;

/// A value is large from this many times the column's root mean square on. By Markov's inequality,
/// at most one value in 25 was large in training, so most of the new ones cannot be by chance.
const LARGE: f64 = 5.0;

/// A value is small below this share of a size that many values reached in training. Columns do
/// shrink with the seasons, so this is further off than `LARGE`, and nearly all values must be small.
const SMALL: f64 = 0.05;
const MOSTLY_SMALL: f64 = 0.8;

/// A series that goes on from the training data starts with values like its last, however far it
/// then drifts. So a column is not judged if this many of its first values are ordinary.
const LEADING_VALUES: u32 = 3;

/// The statistics of training need this many values.
const LEAST_LEARNED: f64 = 50.0;

/// A screen's fence stands at least this many times as far out as the first rows reached.
const FENCE_GAP: f64 = 10.0;

/// A column whose extremes lie within this many root mean squares of zero has no heavy tail.
const LIGHT_TAIL: f64 = 5.0;

/// The sizes of one column in training, and the counts of its new values.
#[derive(Default)]
struct Column {
    /// Its place among the dense features.
    place: usize,
    root_mean_square: f64,
    small_below: f64,
    /// The weights of all values, of those that are not 0, and of the large and the small ones.
    all: f64,
    nonzero: f64,
    large: f64,
    small: f64,
    /// The number of values that are not 0, and whether one of the first is large or small.
    count: u32,
    starts_oddly: bool,
    /// The sum of the logarithms of the large and the small sizes, by their weights.
    logs: f64,
}

impl Column {
    fn new(model: &Linear, place: usize) -> Option<Self> {
        let origin = model.schema.origins[place];
        let fence = model.schema.screen.as_ref().map(|screen| &screen.fences[place]);
        let bounds = fence.map(|fence| [fence.low, fence.high].map(f64::from));
        let [count, _, squares, _] = model.scaling.dense.sums_about(place, -origin);
        let root_mean_square = match bounds {
            _ if count >= LEAST_LEARNED => (squares / count).sqrt(),
            // A model that does not scale has no sums, but its fence gives an upper bound.
            Some([low, high]) if count == 0.0 => {
                (low + high).abs() / 2.0 + (high - low) / 2.0 / FENCE_GAP
            }
            Some(_) | None => return None,
        };
        let is_near =
            |reach: f64| (1.0..=LIGHT_TAIL).contains(&(reach / FENCE_GAP / root_mean_square));
        let usual = match bounds {
            Some([low, high]) if count > 0.0 && is_near(-low) && is_near(high) => root_mean_square,
            // The origin is the median of the first rows. A true median is no larger than this.
            _ if origin.abs() <= SQRT_2 * root_mean_square => origin.abs(),
            _ => 0.0,
        };
        let small_below = SMALL * usual;
        (root_mean_square > 0.0).then(|| Self {
            place,
            root_mean_square,
            small_below,
            ..Self::default()
        })
    }

    #[inline]
    fn add(&mut self, size: f64, rounding: f64, weight: f64) {
        if size.is_nan() {
            return;
        }
        self.all += weight;
        if size <= rounding {
            return;
        }
        // A 1 may mark a rare event, and small whole numbers may be a count that has started anew.
        let is_large = size > LARGE * self.root_mean_square && (size - 1.0).abs() > rounding;
        let is_small = size < self.small_below && (size - size.round()).abs() > rounding;
        self.nonzero += weight;
        self.count += 1;
        if is_large || is_small {
            self.starts_oddly |= self.count <= LEADING_VALUES;
            *(if is_large { &mut self.large } else { &mut self.small }) += weight;
            self.logs += weight * size.ln();
        }
    }

    fn comparison(&self) -> Option<&'static str> {
        match () {
            _ if !self.starts_oddly || (self.count as usize) < LEAST_SAMPLE / 2 => None,
            _ if 2.0 * self.large > self.all => Some("larger"),
            _ if self.small >= MOSTLY_SMALL * self.nonzero => Some("smaller"),
            _ => None,
        }
    }
}

pub(super) struct Units<'a> {
    model: &'a Linear,
    columns: Vec<Column>,
    rows: usize,
}

impl<'a> Units<'a> {
    pub fn new(model: &'a Linear) -> Self {
        let schema = &model.schema;
        let roles = schema.columns.iter().map(|column| column.role).filter(|role| role.is_dense());
        // Times go on. Other formats than tables have only numbers.
        let roles = roles.chain(std::iter::repeat(Role::Number)).take(schema.width());
        let amounts = roles.enumerate().filter(|(_, role)| *role != Role::Time);
        Self {
            model,
            columns: amounts.filter_map(|(place, _)| Column::new(model, place)).collect(),
            rows: 0,
        }
    }

    pub fn add(&mut self, row: &Row, weight: f64) {
        self.rows += 1;
        for column in &mut self.columns {
            let origin = self.model.schema.origins[column.place];
            let value = origin + f64::from(row.dense[column.place]);
            column.add(value.abs(), rounding(value, origin), weight);
        }
    }

    pub fn warnings(&self) -> Vec<Error> {
        let warning = |column: &Column| {
            let comparison = column.comparison().filter(|_| self.rows >= LEAST_SAMPLE)?;
            let name = quoted(&self.model.schema.dense_name(column.place));
            let found = rounded((column.logs / (column.large + column.small)).exp());
            let learned = rounded(column.root_mean_square);
            let cause = format!(
                "the numbers in column {name} are far {comparison} than in training: their size is \
                 about {found}, and was about {learned}"
            );
            Some(
                Error::data(cause)
                    .remedy("check that they are in the same units, and in the same column"),
            )
        };
        self.columns.iter().filter_map(warning).collect()
    }
}

/// A number with two significant digits.
fn rounded(value: f64) -> f64 {
    with_digits(value, 2)
}
