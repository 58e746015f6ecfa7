//! Notices new data that cannot be what a linear model has learned from.
//!
//! A sample of the rows is compared with statistics that the model holds anyway. The sample thins
//! out as the data goes on, so its cost does not grow with the data. Each test looks for a
//! difference far beyond chance, and none judges a handful of rows.

mod index_base;
mod known_features;
mod units;

use index_base::IndexBase;
use known_features::KnownFeatures;
use units::Units;

use super::model::Linear;
use crate::model::error::Error;
use crate::model::records::rows::Rows;

/// A test needs this many rows or values.
pub(crate) const LEAST_SAMPLE: usize = 20;

/// After each run of this many sampled rows, the step between them doubles.
const ROWS_PER_STEP: u64 = 128;

/// Compares rows with those that a model has learned from.
pub(crate) struct MismatchCheck<'a> {
    units: Units<'a>,
    features: KnownFeatures<'a>,
    index_base: Option<IndexBase<'a>>,
    sampled: u64,
    /// How many rows a sampled one stands for. It is odd, so that it keeps step with fewer patterns.
    step: usize,
    /// The rows to pass over before the next one is sampled.
    gap: usize,
}

impl<'a> MismatchCheck<'a> {
    pub fn new(model: &'a Linear) -> Self {
        Self {
            units: Units::new(model),
            features: KnownFeatures::new(model),
            index_base: IndexBase::new(model),
            sampled: 0,
            step: 1,
            gap: 0,
        }
    }

    /// Takes the next rows of the data.
    pub fn add(&mut self, rows: &Rows) {
        self.index_base.iter_mut().for_each(|test| test.count_zeros(rows));
        let mut index = self.gap;
        while index < rows.len() {
            if rows.heads[index].error.is_none() {
                let (row, weight) = (rows.row(index), self.step as f64);
                self.units.add(&row, weight);
                self.features.add(rows, index, weight);
                self.index_base.iter_mut().for_each(|test| test.add(&row));
                self.sampled += 1;
                if self.sampled.is_multiple_of(ROWS_PER_STEP) {
                    self.step = 2 * self.step + 1;
                }
            }
            index += self.step;
        }
        self.gap = index - rows.len();
    }

    /// What the rows so far have shown. Shifted indices would explain everything else.
    pub fn warnings(&self) -> Vec<Error> {
        if let Some(shift) = self.index_base.as_ref().and_then(IndexBase::warning) {
            return vec![shift];
        }
        let mut warnings = self.units.warnings();
        if self.sampled >= LEAST_SAMPLE as u64 {
            warnings.extend(self.features.warnings());
        }
        warnings
    }
}
