//! Sentinels: numbers such as −9999 that stand for "unknown", and would spoil a model as amounts.
//!
//! A value is a sentinel if it lies far outside its column's range and also looks like a code.
//! Distance alone would take heavy tails for sentinels, and looks alone would take a price of 999.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// In a column of fractions, a round or a negative whole number is a sentinel if it lies this many
/// times beyond the fence. Other whole numbers would occur by chance if the column's scale grew.
pub(crate) const FAR_FACTOR: f64 = 10.0;

/// A round number has two significant digits, and at least this size.
pub(crate) const LEAST_ROUND: f64 = 1000.0;

/// No code lies in this range, besides 0, −1 and those that a fence lists.
pub(crate) const NO_CODES: [f32; 2] = [-8.0, 98.0];

/// From this size on, 32 bits no longer show whether a value is whole.
pub(crate) const ALL_WHOLE: f64 = 1e6;

/// The sizes of the customary codes, in rising order.
pub(crate) static CUSTOMARY: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let nines = |digits: i32| 10_f64.powi(digits) - 1.0;
    let mut sizes = vec![99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 99999.9];
    sizes.extend((2..=14).map(nines));
    // Surveys keep several reasons apart, as 997, 998 and 999, or as 7777, 8888 and 9999.
    sizes.extend((3..=6).flat_map(|digits| [nines(digits) - 1.0, nines(digits) - 2.0]));
    sizes.extend((4..=9).flat_map(|digits| [7.0, 8.0].map(|digit| nines(digits) / 9.0 * digit)));
    // These are the limits of the integer types, and runs of digits.
    sizes.extend([15, 16, 31, 32, 63, 64].map(|bits| 2_f64.powi(bits) - 1.0));
    sizes.extend([32768.0, 12345.0, 123_456.0, 1_234_567.0, 12_345_678.0, 123_456_789.0]);
    sizes.extend((15..=30).filter_map(|power| format!("1e{power}").parse::<f64>().ok()));
    sizes.sort_by(f64::total_cmp);
    sizes
});

/// How far a value may be from what was written, once it has been held in 32 bits as its distance
/// from `origin`.
pub(crate) fn rounding(value: f64, origin: f64) -> f64 {
    f64::from(f32::EPSILON) * value.abs().max((value - origin).abs())
}

/// The customary code, such as −999 or 2147483647, that is within `rounding` of a value.
pub(crate) fn customary(value: f64, rounding: f64) -> Option<f64> {
    let above = CUSTOMARY.partition_point(|&size| size <= value.abs() + rounding);
    let size = CUSTOMARY[..above].last().filter(|&&size| size >= value.abs() - rounding)?;
    Some(size.copysign(value))
}

/// The nearest number that a person might choose as a code: a negative whole one, or a round one.
fn nearest_plain_number(value: f64) -> Option<f64> {
    if (-ALL_WHOLE..NO_CODES[0].into()).contains(&value) {
        return Some(value.round());
    }
    let unit = 10_f64.powi(value.abs().log10() as i32 - 1);
    Some((value / unit).round() * unit).filter(|round| round.abs() >= LEAST_ROUND)
}

/// A sentinel as it is written in messages, and in the name of its indicator feature.
pub(crate) fn spell(code: f64) -> String {
    if code.abs() < 1e15 { code.to_string() } else { format!("{code:e}") }
}

/// What tells the sentinels of one column from its amounts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fence {
    /// No value from `low` to `high` is a sentinel.
    pub low: f32,
    pub high: f32,
    /// Whether the column holds fractions in a steady range, so that a far, round number is a code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fractions: bool,
    /// The sentinels that the first rows showed by repeating them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub codes: Vec<f64>,
}

impl Fence {
    /// The fence of a column that has no sentinels.
    pub fn open() -> Self {
        Self { low: f32::MIN, high: f32::MAX, fractions: false, codes: Vec::new() }
    }

    /// The largest size of a value inside the fence.
    pub fn size(&self) -> f64 {
        self.low.abs().max(self.high.abs()).into()
    }

    /// Whether 0 and −1 are codes, as they are among years or Unix times.
    fn is_far_from_zero(&self) -> bool {
        self.low > NO_CODES[1] || self.high < -NO_CODES[1]
    }

    /// The codes that come before the customary ones: those that are listed, and perhaps 0 and −1.
    pub fn own_codes(&self) -> impl Iterator<Item = f64> {
        let small = [0.0, -1.0].into_iter().filter(|_| self.is_far_from_zero());
        self.codes.iter().copied().chain(small)
    }

    /// A range that has no sentinel, and takes in the fence. It spares small values a closer look.
    pub fn clear_range(&self) -> [f64; 2] {
        let (low, high) = match self.codes.is_empty() && !self.is_far_from_zero() {
            true => (self.low.min(NO_CODES[0]), self.high.max(NO_CODES[1])),
            false => (self.low, self.high),
        };
        [low.into(), high.into()]
    }

    /// The sentinel that a value is, if any. It has been held as its distance from `origin`.
    #[inline(always)]
    pub fn sentinel(&self, value: f64, origin: f64) -> Option<f64> {
        let is_outside = value < self.low.into() || value > self.high.into();
        if is_outside { self.code_near(value, origin) } else { None }
    }

    fn code_near(&self, value: f64, origin: f64) -> Option<f64> {
        let rounding = rounding(value, origin);
        let is_near = |code: &f64| (value - code).abs() <= rounding;
        let listed = self.own_codes().find(is_near);
        let is_far = self.fractions && value.abs() > FAR_FACTOR * self.size();
        let far = || is_far.then(|| nearest_plain_number(value)).flatten().filter(is_near);
        listed.or_else(|| customary(value, rounding)).or_else(far)
    }

    /// Widens the fence to take in the range of another, and adopts its codes.
    pub fn include(&mut self, other: &Self) {
        (self.low, self.high) = (self.low.min(other.low), self.high.max(other.high));
        self.fractions &= other.fractions;
        self.codes.extend(&other.codes);
        self.codes.sort_by(f64::total_cmp);
        self.codes.dedup();
    }

    /// Moves the nearer side of the fence in, if need be, so that it has a sentinel outside.
    /// `inside` is a value that stays within.
    pub fn exclude(&mut self, code: f64, inside: f64) {
        let halfway = f64::midpoint(code, inside) as f32;
        if (f64::from(self.low)..=f64::from(self.high)).contains(&code) {
            *(if code < inside { &mut self.low } else { &mut self.high }) = halfway;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_recognised_after_rounding_to_32_bits_about_any_origin() {
        let fence = Fence { low: -50.0, high: 50.0, ..Fence::open() };
        for code in [-9999.0, 999.9, 9998.0, 99_999_999.0, 2_147_483_647.0, -1e30] {
            for origin in [0.0, 0.031_25, -17.3] {
                let held = f64::from((code - origin) as f32) + origin;
                assert_eq!(fence.sentinel(held, origin), Some(code));
            }
        }
        for amount in [0.0, 49.0, 9990.0, -9999.5, 1e6, f64::NAN] {
            assert_eq!(fence.sentinel(amount, 0.0), None);
        }
    }
}
