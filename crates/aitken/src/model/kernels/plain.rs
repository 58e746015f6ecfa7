//! Scalar twins of the kernels, in 64 bits and with no tricks.

use super::EXP_FLOOR;

fn each(len: usize, value: impl Fn(usize) -> f64) -> Vec<f64> {
    (0..len).map(value).collect()
}

pub fn weighted_sum(rows: &[Vec<f64>], xs: &[f64], width: usize) -> Vec<f64> {
    each(width, |j| rows.iter().zip(xs).map(|(row, x)| row[j] * x).sum())
}

pub fn max_plus(rows: &[Vec<f64>], xs: &[f64], width: usize) -> Vec<f64> {
    each(width, |j| max(&each(rows.len(), |i| rows[i][j] + xs[i])))
}

pub fn max(row: &[f64]) -> f64 {
    row.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

pub fn add_clipped(row: &[f64], a: &[f64], b: &[f64], factor: f64, limit: f64) -> Vec<f64> {
    each(row.len(), |j| row[j] + (factor * a[j] * b[j]).clamp(-limit, limit))
}

pub fn max_abs(row: &[f64]) -> f64 {
    max(&each(row.len(), |j| row[j].abs()))
}

pub fn argmax_of_sum(a: &[f64], b: &[f64]) -> usize {
    let sums = each(a.len(), |j| a[j] + b[j]);
    sums.iter().position(|&sum| sum == max(&sums)).unwrap()
}

pub fn above(row: &[f64], floor: f64) -> Vec<(usize, f64)> {
    row.iter().copied().enumerate().filter(|(_, value)| value.abs() > floor).collect()
}

fn exp(x: f64) -> f64 {
    if x < f64::from(EXP_FLOOR) { 0.0 } else { x.exp() }
}

pub fn exp_shifted(row: &[f64]) -> Vec<f64> {
    each(row.len(), |j| exp(row[j] - max(row)))
}

pub fn multiply(row: &[f64], other: &[f64], factor: f64) -> Vec<f64> {
    each(row.len(), |j| factor * row[j] * other[j])
}

pub fn blend(row: &[f64], keep: f64, other: &[f64], add: f64) -> Vec<f64> {
    each(row.len(), |j| keep * row[j] + add * other[j])
}

pub fn add_product(row: &[f64], a: &[f64], b: &[f64], factor: f64) -> Vec<f64> {
    each(row.len(), |j| row[j] + factor * a[j] * b[j])
}

pub fn decay(row: &[f64], rates: &[f64], amount: f64) -> Vec<f64> {
    each(row.len(), |j| row[j] * exp(-amount * rates[j]))
}

pub fn scale_by_ratio(
    row: &[f64],
    ratio: (&[f64], &[f64]),
    bound: f64,
    line: (f64, f64),
) -> Vec<f64> {
    let u = |j: usize| {
        if ratio.1[j] == 0.0 { bound } else { (ratio.0[j] / ratio.1[j]).clamp(-bound, bound) }
    };
    each(row.len(), |j| row[j] * (line.0 + line.1 * u(j)))
}

pub fn transpose(rows: &[Vec<f64>]) -> Vec<f64> {
    each(rows.len() * rows.len(), |at| rows[at % rows.len()][at / rows.len()])
}

pub fn dot(a: &[f64], b: &[f64], power: i32) -> f64 {
    each(a.len(), |j| a[j] * b[j].powi(power)).iter().sum()
}

pub fn blanks(bytes: &[u8; 64]) -> u64 {
    (0..64).filter(|&at| bytes[at] <= b' ').map(|at| 1 << at).sum()
}

pub fn fields(line: &[u8], separator: u8) -> Vec<&[u8]> {
    line.split(|&byte| byte == separator).collect()
}

pub fn pair(word: &str) -> Option<(u64, f64)> {
    let digits = |text: &str, most| text.len() <= most && text.bytes().all(|b| b.is_ascii_digit());
    let (index, value) = word.split_once(':')?;
    let (mantissa, exponent) = value.split_once(['e', 'E']).unwrap_or((value, "+00"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let unsigned = whole.strip_prefix('-').unwrap_or(whole);
    let size = exponent.strip_prefix(['+', '-'])?;
    let is_plain = digits(index, 7)
        && (whole.len() <= 7 && mantissa.len() <= 24)
        && (digits(unsigned, 7) && !unsigned.is_empty() && digits(fraction, 24))
        && (digits(size, 2) && size.len() == 2 && size <= "14");
    index.parse().ok().zip(value.parse().ok()).filter(|_| is_plain)
}
