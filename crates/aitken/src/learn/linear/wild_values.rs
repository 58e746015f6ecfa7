//! Infers from the first rows how to screen all rows for sentinels and totals.

use std::ops::RangeInclusive;

use crate::model::records::numbers::{MAX_VALUE, exact};
use crate::model::records::rows::Row;
use crate::model::records::schema::Screen;
use crate::model::records::sentinels::{Fence, customary, rounding};
use crate::model::records::total_rows::{Summand, TotalRows};

/// A fence stands this many times as far from the median as the last value on its side. For a
/// normal column that is about 28 deviations.
const GAP: f64 = 10.0;

/// A side has a heavy tail if its last value is more than this many times as far from the median
/// as its middle one. The fence then moves out in proportion. An exponential tail has about 8.
const LIGHT_TAIL: f64 = 8.0;

/// With fewer values off the median than this, a column's range is unknown. Its fence then stands
/// at these multiples of its largest size. The lower is nearer, since amounts are seldom negative.
const FEW_VALUES: usize = 8;
const UNKNOWN_RANGE: [f64; 2] = [-500.0, 5000.0];

/// A column drifts if the row's position explains this share of its variance, and is sorted if it
/// explains that. Its later values may then be of any size up to `TREND_LIMIT`, as a counter's are.
const DRIFTING: f64 = 0.25;
const SORTED: f64 = 0.8;
const TREND_LIMIT: f32 = 1e9;

/// At most this many distinct values at each end of a column are tried as wild ones.
const MAX_WILD: usize = 3;

/// A far value that is no customary code is a sentinel if it repeats, and the column has this many
/// distinct values otherwise. With fewer, it is just one more level.
const MANY_LEVELS: usize = 20;

/// Zeros in more than this share of the rows are amounts, unless the rest are as large as times.
const COMMON_ZEROS: f64 = 0.1;
const TIME_SIZE: f64 = 1e8;

/// A constant column is taken to hold a sentinel if its value is a customary code of these sizes.
/// A larger column may only look constant, in 32 bits.
const LONE_CODES: RangeInclusive<f64> = 999.0..=999_999.0;

/// This many features are tested for totals, besides the label. More would add little evidence.
const MAX_SUMMANDS: usize = 4;

/// The mean of all rows may be this many standard errors from that of the first rows, and this
/// share of it besides, since the first rows need not be typical.
const MEAN_ERRORS: f64 = 4.0;
const MEAN_SLACK: f64 = 0.33;

/// The screen for data that starts with these rows, which were read with origins of zero.
pub(super) fn infer_screen(rows: &[Row], width: usize, is_regression: bool) -> Screen {
    let feature = |at: usize| ColumnSample::new(rows.iter().map(|row| row.dense[at].into()));
    let features: Vec<_> = (0..width).map(feature).collect();
    let labels = rows.iter().map(|row| exact(row.label.as_bytes()).unwrap_or(f64::NAN));
    let label = ColumnSample::new(labels.map(|label| f64::from(label as f32)));

    // The columns whose means are known best say most about the number of rows in a sum.
    let summand = |(at, own): (usize, &ColumnSample)| own.summand(Some(at), rows.len());
    let mut summands: Vec<_> = features.iter().enumerate().filter_map(summand).collect();
    let precision = |own: &Summand| own.mean.map_or(-1.0, |[a, b]| ((a + b) / (b - a)).abs());
    summands.sort_by(|a, b| precision(b).total_cmp(&precision(a)));
    summands.truncate(MAX_SUMMANDS);
    summands.extend(label.summand(None, rows.len()).filter(|_| width > 0));

    Screen {
        fences: features.into_iter().map(|own| own.fence).collect(),
        label: is_regression.then_some(label.fence),
        totals: TotalRows { rows: rows.len() as u32, summands },
    }
}

/// The first values of one column.
struct ColumnSample {
    /// The values that are neither missing nor wild, in the order of their rows.
    ordinary: Vec<f64>,
    median: f64,
    fence: Fence,
    has_sentinels: bool,
    drifts: bool,
}

impl ColumnSample {
    fn new(values: impl Iterator<Item = f64>) -> Self {
        let mut ordinary: Vec<_> = values.filter(|value| value.abs() <= 2.0 * MAX_VALUE).collect();
        let mut sorted = ordinary.clone();
        sorted.sort_by(f64::total_cmp);
        let (core, codes) = split_off_wild(&sorted);
        let (least, most) = core.first().zip(core.last()).map_or((0.0, 0.0), |(&a, &b)| (a, b));
        ordinary.retain(|value| !core.is_empty() && (least..=most).contains(value));

        let trend = correlation_with_position(&ordinary);
        // Chance alone explains about 1/n of the variance.
        let explained = trend * trend - 4.0 / ordinary.len().max(1) as f64;
        let has_fractions =
            2 * core.iter().filter(|value| value.fract() != 0.0).count() > core.len();
        let known = has_known_range(core);
        let [low, high] = if known { near_bounds(core) } else { wide_bounds(core) };
        let held = |bound: f64| bound.clamp(f32::MIN.into(), f32::MAX.into()) as f32;
        let fractions = has_fractions && known && explained < DRIFTING;
        let mut fence = Fence { low: held(low), high: held(high), fractions, codes: Vec::new() };
        // Fractions that merely drift will not hit a code exactly.
        if explained > if has_fractions { SORTED } else { DRIFTING } {
            match trend > 0.0 {
                true => fence.high = fence.high.max(TREND_LIMIT),
                false => fence.low = fence.low.min(-TREND_LIMIT),
            }
        }
        for &code in &codes {
            fence.exclude(code, code.clamp(least, most));
            if customary(code, rounding(code, 0.0)).is_none() {
                fence.codes.push(code);
            }
        }
        let median = core.get(core.len() / 2).copied().unwrap_or_default();
        Self {
            ordinary,
            median,
            fence,
            has_sentinels: !codes.is_empty(),
            drifts: explained > DRIFTING,
        }
    }

    /// The column's part in the test for totals, if it can have one. The sample has `rows` rows.
    fn summand(&self, feature: Option<usize>, rows: usize) -> Option<Summand> {
        let varied = self.ordinary.iter().filter(|&&value| value != self.median).count();
        // A sum may or may not include the sentinels.
        if varied < FEW_VALUES || self.has_sentinels {
            return None;
        }
        let count = rows as f64;
        let mean = self.ordinary.iter().sum::<f64>() / count;
        let squares: f64 = self.ordinary.iter().map(|value| (value - mean).powi(2)).sum();
        let error = MEAN_ERRORS * squares.sqrt() / count + MEAN_SLACK * mean.abs();
        let largest = self.ordinary.iter().fold(0.0, |most, value| value.abs().max(most));
        let mean = (!self.drifts).then_some([(mean - error) as f32, (mean + error) as f32]);
        Some(Summand { feature, mean, largest: largest as f32, wild: self.fence.size() as f32 })
    }
}

/// Splits sorted values into the ordinary ones and the sentinels. One other wild value, which may
/// be a total, is dropped too. As many values are split off as lie outside the fence of the rest.
fn split_off_wild(sorted: &[f64]) -> (&[f64], Vec<f64>) {
    let levels: Vec<_> = sorted.chunk_by(|a, b| a == b).collect();
    let is_customary = |value: f64| customary(value, rounding(value, 0.0)).is_some();
    if let [level] = levels[..]
        && is_customary(level[0])
        && LONE_CODES.contains(&level[0].abs())
    {
        return (&[], vec![level[0]]);
    }
    let attempt = |(below, above): (usize, usize)| {
        let kept = levels.len().checked_sub(below + above).filter(|&kept| kept > 0)?;
        let (lower, upper) = (&levels[..below], &levels[below + kept..]);
        let count = |levels: &[&[f64]]| levels.iter().map(|level| level.len()).sum::<usize>();
        let core = &sorted[count(lower)..sorted.len() - count(upper)];
        let (known, [low, high]) = (has_known_range(core), near_bounds(core));
        let (mut codes, mut outliers) = (Vec::new(), 0);
        for level in lower.iter().chain(upper) {
            let (value, repeats) = (level[0], level.len() > 1);
            let is_code = if value == 0.0 {
                let is_rare = level.len() as f64 <= COMMON_ZEROS * sorted.len() as f64;
                known && (is_rare || core[0].abs() >= TIME_SIZE)
            } else if is_customary(value) {
                known || repeats && kept > 1
            } else {
                repeats && kept >= MANY_LEVELS
            };
            outliers += if is_code { 0 } else { level.len() };
            if (low..=high).contains(&value) || outliers > usize::from(known) {
                return None;
            }
            codes.extend(is_code.then_some(value));
        }
        Some((core, codes))
    };
    let ends = (0..=MAX_WILD).flat_map(|below| (0..=MAX_WILD).map(move |above| (below, above)));
    ends.filter_map(attempt).min_by_key(|(core, _)| core.len()).unwrap_or_default()
}

/// The sorted values below the median, the median, and the values above it. There must be some.
fn sides(sorted: &[f64]) -> (&[f64], f64, &[f64]) {
    let median = sorted[sorted.len() / 2];
    let below = &sorted[..sorted.partition_point(|&value| value < median)];
    (below, median, &sorted[sorted.partition_point(|&value| value <= median)..])
}

/// Whether sorted values show the range of their column. In 32 bits, close times look constant.
fn has_known_range(sorted: &[f64]) -> bool {
    sorted.len() >= FEW_VALUES && {
        let (below, median, above) = sides(sorted);
        below.len() + above.len() >= FEW_VALUES || median.abs() >= TIME_SIZE
    }
}

/// The fence of sorted values that show their column's range.
fn near_bounds(sorted: &[f64]) -> [f64; 2] {
    let (below, median, above) = sides(sorted);
    let reaches = [median - sorted[0], sorted[sorted.len() - 1] - median];
    let distance = |side: &[f64], reach: f64, other_reach: f64| {
        let middle = side.get(side.len() / 2).map_or(f64::MAX, |value| (value - median).abs());
        let heaviness = (reach / middle / LIGHT_TAIL).max(1.0);
        // A side with no values of its own gets the room that the other side takes.
        (GAP * (reach * heaviness).max(rounding(median, 0.0))).max(other_reach)
    };
    [
        median - distance(below, reaches[0], reaches[1]),
        median + distance(above, reaches[1], reaches[0]),
    ]
}

/// The fence of values that do not show their column's range.
fn wide_bounds(values: &[f64]) -> [f64; 2] {
    let largest = values.iter().fold(1.0, |most, value| value.abs().max(most));
    UNKNOWN_RANGE.map(|factor| factor * largest)
}

fn correlation_with_position(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let (mean, middle) = (values.iter().sum::<f64>() / count, (count - 1.0) / 2.0);
    let (mut product, mut squares) = (0.0, 0.0);
    for (position, value) in values.iter().enumerate() {
        product += (position as f64 - middle) * (value - mean);
        squares += (value - mean).powi(2);
    }
    let position_squares = count * (count * count - 1.0) / 12.0;
    if squares > 0.0 { product / (squares * position_squares).sqrt() } else { 0.0 }
}
