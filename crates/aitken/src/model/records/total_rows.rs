//! Rows of totals, such as a spreadsheet has under its last row.
//!
//! A sum of n rows is about n times the mean, with the same n in every column. That can be checked
//! in the row alone, so it works wherever the row stands and in whatever order a file is read.
//! Data that grows, or has a heavy tail, passes that check too. So a row that no word marks as a
//! total must also stand far above every earlier row.

use serde::{Deserialize, Serialize};

/// A value is large from this many times the largest in the first rows.
const LARGE: f64 = 3.0;

/// A total must account for this share of the rows before it, whose number may be an estimate.
const LEAST_SHARE: f64 = 0.8;

/// An unmarked total must be this many times as large as any earlier row.
const OVER_PEAK: f64 = 10.0;

/// An input has at most this many unmarked totals. More are rows of another scale.
const MAX_UNMARKED: u32 = 2;

const WORDS: [&str; 7] = ["total", "totals", "grand total", "subtotal", "sum", "summe", "totaal"];

/// Whether a cell is a word that marks a row of totals.
pub(crate) fn is_total_word(cell: &[u8]) -> bool {
    let cell = cell.strip_suffix(b":").unwrap_or(cell);
    WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// What the first rows show about a column that a row of totals would add up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summand {
    /// The index of the dense feature, or `None` for the label.
    pub feature: Option<usize>,
    /// The bounds on the column's mean, unless its values drift.
    pub mean: Option<[f32; 2]>,
    /// The largest size of a value, and the size that no ordinary value is expected to reach.
    pub largest: f32,
    pub wild: f32,
}

impl Summand {
    /// A row is not tested unless one of its values is larger than this.
    pub fn large(&self) -> f64 {
        LARGE * f64::from(self.largest)
    }
}

/// The test for a row of totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TotalRows {
    /// The number of rows that the summands describe.
    pub rows: u32,
    pub summands: Vec<Summand>,
}

impl TotalRows {
    /// How many times a row exceeds the first rows, if it is large. `value` gives its value in a
    /// column, or NaN.
    pub fn excess(&self, value: impl Fn(&Summand) -> f64) -> Option<f64> {
        let ratios = self.summands.iter().map(|own| value(own).abs() / f64::from(own.largest));
        Some(ratios.fold(0.0, f64::max)).filter(|&excess| excess > LARGE)
    }

    /// The size above which a column's value can bear on a total that no word marks.
    pub fn least_unmarked(&self, summand: &Summand) -> f64 {
        let mean = summand.mean.map_or(0.0, |[low, high]| f64::from(low.max(-high)));
        let least_sum = LEAST_SHARE * f64::from(self.rows) * mean;
        if mean > 0.0 { summand.large().max(least_sum / OVER_PEAK) } else { f64::MAX }
    }

    /// Whether a row's values could be the sums of at least the `rows_before` it.
    pub fn could_be_sums(
        &self,
        value: impl Fn(&Summand) -> f64,
        rows_before: impl FnOnce() -> u64,
    ) -> bool {
        let all = || self.summands.iter().map(|own| (own, value(own)));
        let present = || all().filter(|(own, value)| own.mean.is_some() && !value.is_nan());
        let is_wild = present().any(|(own, value)| value.abs() > own.wild.into());
        // One wild value among ordinary ones is an outlier. Alone in its row, it can be a total.
        let beyond = present().filter(|(own, value)| value.abs() > own.largest.into()).count();
        let is_alone = all().filter(|(_, value)| !value.is_nan()).count() == 1;
        if !is_wild || !(beyond > 1 || is_alone && self.summands.len() > 1) {
            return false;
        }
        let (mut fewest, mut most) = (LEAST_SHARE * f64::from(self.rows), f64::MAX);
        for (value, mean) in present().filter_map(|(own, value)| Some((value, own.mean?))) {
            // The sum of n rows lies between n times each bound, which limits n from both sides.
            let [low, high] = if value < 0.0 { [-mean[1], -mean[0]] } else { mean };
            if high <= 0.0 {
                return false;
            } else if low > 0.0 {
                most = most.min(value.abs() / f64::from(low));
            }
            fewest = fewest.max(value.abs() / f64::from(high));
        }
        // Without a mean that is clear of zero, any wild values would fit some n.
        let is_bounded = most < f64::MAX;
        let before = || LEAST_SHARE * rows_before() as f64;
        is_bounded && fewest <= most && before() <= most
    }
}

/// A row that is much larger than the first rows.
#[derive(Clone, Copy)]
pub(crate) struct LargeRow {
    /// The row's index in its batch.
    pub index: usize,
    pub excess: f64,
    pub could_be_sums: bool,
}

/// Decides which large rows of one input are totals, by those that came before.
#[derive(Default)]
pub(crate) struct TotalsJudge {
    /// The largest excess of a row that was kept.
    peak: f64,
    found: u32,
}

impl TotalsJudge {
    /// Whether the next large row holds totals.
    pub fn is_total(&mut self, row: LargeRow) -> bool {
        let is_total =
            row.could_be_sums && row.excess > OVER_PEAK * self.peak && self.found < MAX_UNMARKED;
        if is_total {
            self.found += 1;
        } else {
            self.peak = self.peak.max(row.excess);
        }
        is_total
    }
}
