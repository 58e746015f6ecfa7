//! Numbers in text. The short decimals that fill data files are read eight digits at a time.

use crate::model::error::{Error, Result, quoted};

/// Larger values would overflow the 32 bits that they are held in, once they are summed. This is
/// 10³⁰ as 32 bits have it, a little above the decimal, since arrays use that value as a sentinel.
pub(crate) const MAX_VALUE: f64 = 1e30_f32 as f64;

const POWERS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
const INVERSES: [f64; 9] = [1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8];

/// The bytes that [`decimal`] may look at.
pub(crate) const WINDOW: usize = 32;

/// The nearest number that has so many significant digits.
pub(crate) fn with_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// Zero or a rounding of `value`, whichever `fits` with the fewest digits, or else `value` itself.
pub(crate) fn shortest(value: f64, fits: impl Fn(f64) -> bool) -> f64 {
    let roundings = (1..=f64::DIGITS as usize).map(|digits| with_digits(value, digits));
    [0.0].into_iter().chain(roundings).find(|&number| fits(number)).unwrap_or(value)
}

/// The value and the count of the digits at the start of these bytes, reading at most 8.
#[inline(always)]
pub(crate) fn digits(bytes: &[u8]) -> (u64, usize) {
    let word = u64::from_le_bytes(*bytes.first_chunk().expect("a window holds the word"));
    let word = word ^ 0x3030_3030_3030_3030;
    let others = (word | word.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0;
    let count = others.trailing_zeros() / 8;
    // Shifting the digits to the top gives them leading zeros. Then neighbours join, three times.
    let word = (word << (32 - 4 * count)) << (32 - 4 * count);
    let word = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let word = (word.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (word.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
}

/// The number in the first `length` bytes, if it is plain: up to 8 digits before any point and 16
/// after it. It may be off by a part in 10¹⁵.
#[inline(always)]
pub(crate) fn decimal(bytes: &[u8; WINDOW], length: usize) -> Option<f64> {
    leading_decimal(bytes, length).filter(|&(_, end)| end == length).map(|(value, _)| value)
}

/// Like [`decimal`], for a plain number that may end sooner. Returns it with its end.
#[inline(always)]
pub(crate) fn leading_decimal(bytes: &[u8; WINDOW], length: usize) -> Option<(f64, usize)> {
    let negative = bytes[0] == b'-';
    let start = usize::from(negative);
    let (whole, count) = match bytes[start + 1] {
        b'.' if bytes[start].is_ascii_digit() => (u64::from(bytes[start] - b'0'), 1),
        _ => digits(&bytes[start..]),
    };
    let (mut value, mut end) = (whole as i64 as f64, start + count);
    if bytes[end] == b'.' && end < length {
        let (fraction, places) = digits(&bytes[end + 1..]);
        value = (whole * POWERS[places] + fraction) as i64 as f64 * INVERSES[places];
        end += 1 + places;
        if places == 8 && end < length {
            let (rest, places) = digits(&bytes[end..]);
            value += rest as i64 as f64 * INVERSES[places] * 1e-8;
            end += places;
        }
    }
    let signed = f64::from_bits(value.to_bits() | u64::from(negative) << 63);
    (count > 0).then_some((signed, end))
}

/// Parses the first `length` bytes as any number, including NaN and infinity.
#[inline(always)]
pub(crate) fn any_number(bytes: &[u8], length: usize) -> Option<f64> {
    let quick = bytes.first_chunk().and_then(|window| decimal(window, length));
    quick.or_else(|| exact(&bytes[..length]))
}

#[inline(never)]
pub(crate) fn exact(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok()
}

/// The number that a table's cell of `true` or `false` stands for.
pub(crate) fn truth(cell: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)).map(|at| at as f64)
}

/// The user's bytes for a message.
pub(crate) fn shown(text: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(text))
}

/// Refuses NaN, infinity and huge values. `what` is the text that holds the value.
#[inline(always)]
pub(crate) fn checked(value: f64, what: impl FnOnce() -> String) -> Result<f64> {
    if value.abs() <= MAX_VALUE { Ok(value) } else { Err(out_of_range(&what())) }
}

#[cold]
pub(crate) fn out_of_range(what: &str) -> Error {
    Error::data(format!("{what} is not a finite number between -1e30 and 1e30"))
        .remedy("put a number in its place; in text, a value that is missing can be left out")
}

/// Parses the weight of an example.
pub(crate) fn weight(text: &[u8]) -> Result<f32> {
    checked_weight(exact(text).unwrap_or(f64::NAN), || shown(text))
}

/// Checks the weight of an example. `what` is the text that holds it, for the error.
pub(crate) fn checked_weight(weight: f64, what: impl FnOnce() -> String) -> Result<f32> {
    (0.0..=1e12).contains(&weight).then_some(weight as f32).ok_or_else(|| {
        Error::data(format!("{} is not a weight", what())).remedy("give a number from 0 to 1e12")
    })
}

/// Whether a cell of a table is a number, or stands for one.
pub(crate) fn is_number(cell: &str) -> bool {
    exact(cell.as_bytes()).or_else(|| truth(cell)).is_some()
}

/// Whether a text is digits with a leading zero, as only codes are written.
pub(crate) fn is_padded(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}
