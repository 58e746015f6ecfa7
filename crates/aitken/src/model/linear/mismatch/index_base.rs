//! Notices LIBSVM rows whose indices start at 0 where the model's start at 1, or the reverse.

use super::LEAST_SAMPLE;
use crate::model::error::Error;
use crate::model::linear::model::Linear;
use crate::model::options::RowFormat;
use crate::model::params::NO_ROW;
use crate::model::records::rows::{DIRECT, Row, Rows};

/// Training on files may have missed a rare index 0, but not one that this share of the rows have.
const COMMON: f64 = 0.1;

/// The indices are shifted if their neighbours were more common in training, by this mean logarithm
/// over at least so many features.
const CLEARLY_COMMONER: f64 = 0.5;
const LEAST_FEATURES: usize = 100;

pub(super) struct IndexBase<'a> {
    model: &'a Linear,
    first_index: u32,
    /// All the rows, and those that have the index 0.
    rows: u64,
    zeros: u64,
    /// The index after the last dense one, the sampled rows, and those that have that index.
    beyond: Option<u32>,
    sampled: usize,
    sampled_beyond: usize,
    /// The sampled features, and the sum of the logarithms of their counts in training: as their
    /// indices are, and as they would be with the model's first index.
    features: usize,
    log_counts: [f64; 2],
}

impl<'a> IndexBase<'a> {
    pub fn new(model: &'a Linear) -> Option<Self> {
        (model.schema.format == RowFormat::Libsvm).then(|| {
            let last = model.schema.dense.iter().filter_map(|name| name.parse::<u32>().ok()).max();
            let beyond = last.and_then(|last| last.checked_add(1));
            Self {
                model,
                first_index: model.first_index(),
                rows: 0,
                zeros: 0,
                beyond: beyond.filter(|&index| model.names.row_of_index(index) == NO_ROW),
                sampled: 0,
                sampled_beyond: 0,
                features: 0,
                log_counts: [0.0; 2],
            }
        })
    }

    /// Looks at every row, since one index 0 can be proof. It would come first in its row.
    pub fn count_zeros(&mut self, rows: &Rows) {
        let starts_at_zero = |&index: &usize| {
            rows.features[rows.sparse_range(index)].first().is_some_and(|first| first.row == 0)
        };
        if self.first_index == 1 {
            self.rows += rows.len() as u64;
            self.zeros += (0..rows.len()).filter(starts_at_zero).count() as u64;
        }
    }

    pub fn add(&mut self, row: &Row) {
        let Linear { names, scaling, .. } = self.model;
        self.sampled += 1;
        for index in row.sparse.iter().map(|feature| feature.row).filter(|&row| row < DIRECT) {
            self.features += 1;
            self.sampled_beyond += usize::from(Some(index) == self.beyond);
            let shifted = if self.first_index == 1 { index + 1 } else { index.wrapping_sub(1) };
            for (sum, index) in self.log_counts.iter_mut().zip([index, shifted]) {
                *sum += f64::from(scaling.sparse.count(names.row_of_index(index))).ln_1p();
            }
        }
    }

    pub fn warning(&self) -> Option<Error> {
        let is_proved = self.zeros > 0 && self.model.schema.first_index == Some(1);
        let gain = (self.log_counts[1] - self.log_counts[0]) / self.features as f64;
        let is_likely = self.zeros as f64 > COMMON * self.rows as f64
            || (self.first_index == 0 && 2 * self.sampled_beyond > self.sampled)
            || (self.features >= LEAST_FEATURES && gain > CLEARLY_COMMONER);
        let (own, other) = (self.first_index, 1 - self.first_index);
        let option = if own == 0 { "True" } else { "False" };
        (is_proved || (is_likely && self.sampled >= LEAST_SAMPLE)).then(|| {
            Error::data(format!(
                "the indices of this data seem to start at {other}, but the model's start at {own}, \
                 so each feature is taken for its neighbour"
            ))
            .remedy(format!(
                "number them from {own}, as scikit-learn's dump_svmlight_file does with zero_based={option}"
            ))
        })
    }
}
