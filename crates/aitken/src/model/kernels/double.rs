//! Kernels in 64 bits, for Newton's method. Their slices may have any length.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::vectorised;

/// The rows and columns of the part of a product that is held in registers.
const TILE_ROWS: usize = 6;
const TILE_COLUMNS: usize = 8;

/// This many steps of one tile's inputs fit the first-level cache.
const MAX_DEPTH: usize = 128;

/// Σ a · b, where `a` may be in 32 bits.
#[inline(always)]
pub(crate) fn dot<T: Copy + Into<f64>>(a: &[T], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += a[lane].into() * b[lane];
        }
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(&a, b)| a.into() * b).sum();
    let halves: [f64; 4] = std::array::from_fn(|lane| sums[lane] + sums[lane + 4]);
    (halves[0] + halves[2]) + (halves[1] + halves[3]) + rest
}

/// row += factor · other.
#[inline(always)]
pub(crate) fn add_scaled<T: Copy + Into<f64>>(row: &mut [f64], factor: f64, other: &[T]) {
    row.iter_mut().zip(other).for_each(|(value, &other)| *value += factor * other.into());
}

/// A matrix whose entry (i, j) is `values[i * row_step + j * column_step]`.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a> {
    values: &'a [f64],
    row_step: usize,
    column_step: usize,
}

impl<'a> Strided<'a> {
    /// A matrix whose rows start `stride` values apart.
    pub fn rows(values: &'a [f64], stride: usize) -> Self {
        Self { values, row_step: stride, column_step: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { row_step: self.column_step, column_step: self.row_step, ..self }
    }

    /// Copies some rows, in panels of `N` columns that are padded with zeros.
    #[inline(always)]
    fn pack<const N: usize>(
        self,
        rows: std::ops::Range<usize>,
        columns: usize,
        factor: f64,
        out: &mut Vec<[f64; N]>,
    ) {
        out.clear();
        for first in (0..columns).step_by(N) {
            let start = |row: usize| row * self.row_step + first * self.column_step;
            if self.column_step == 1 && first + N <= columns {
                out.extend(rows.clone().map(|row| {
                    let values = &self.values[start(row)..][..N];
                    std::array::from_fn(|lane| factor * values[lane])
                }));
                continue;
            }
            let panel = out.len();
            out.resize(panel + rows.len(), [0.0; N]);
            for lane in 0..N.min(columns - first) {
                for (out, row) in out[panel..].iter_mut().zip(rows.clone()) {
                    out[lane] = factor * self.values[start(row) + lane * self.column_step];
                }
            }
        }
    }
}

/// The shape of a product: `rows` × `depth` times `depth` × `columns`.
#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// Whether only the upper triangle is wanted. Entries just below it may change too.
    pub is_upper: bool,
}

impl Product {
    pub fn new(rows: usize, depth: usize, columns: usize) -> Self {
        Self { rows, depth, columns, is_upper: false }
    }

    /// c += factor · a · b, where the rows of `c` start `stride` values apart.
    ///
    /// Each entry takes its terms one at a time and in order, so a product that is split along its
    /// depth gives the same bits.
    pub fn add(self, (c, stride): (&mut [f64], usize), factor: f64, a: Strided, b: Strided) {
        let (mut left, mut right) = (Vec::new(), Vec::new());
        vectorised!(simd => for start in (0..self.depth).step_by(MAX_DEPTH) {
            let steps = start..self.depth.min(start + MAX_DEPTH);
            a.transposed().pack::<TILE_ROWS>(steps.clone(), self.rows, 1.0, &mut left);
            b.pack::<TILE_COLUMNS>(steps.clone(), self.columns, factor, &mut right);
            for (top, left) in (0..).step_by(TILE_ROWS).zip(left.chunks(steps.len())) {
                let panels = (0..).step_by(TILE_COLUMNS).zip(right.chunks(steps.len()));
                for (first, right) in panels.skip(if self.is_upper { top / TILE_COLUMNS } else { 0 }) {
                    let shape = (TILE_ROWS.min(self.rows - top), TILE_COLUMNS.min(self.columns - first));
                    add_tile(simd, (&mut c[top * stride + first..], stride), shape, left, right);
                }
            }
        });
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn add_tile<S: Simd>(
    simd: S,
    (c, stride): (&mut [f64], usize),
    (rows, columns): (usize, usize),
    left: &[[f64; TILE_ROWS]],
    right: &[[f64; TILE_COLUMNS]],
) {
    let mut tile = [[0.0; TILE_COLUMNS]; TILE_ROWS];
    for row in 0..rows {
        copy_start(&mut tile[row], &c[row * stride..], columns);
    }
    let mut sums = [f64x8::splat(simd, 0.0); TILE_ROWS];
    for row in 0..TILE_ROWS {
        sums[row] = f64x8::load_array(simd, tile[row]);
    }
    for (left, right) in left.iter().zip(right) {
        let right = f64x8::load_array(simd, *right);
        for row in 0..TILE_ROWS {
            sums[row] = right.mul_add(f64x8::splat(simd, left[row]), sums[row]);
        }
    }
    for row in 0..TILE_ROWS {
        tile[row] = sums[row].to_array();
    }
    for row in 0..rows {
        copy_start(&mut c[row * stride..], &tile[row], columns);
    }
}

/// Copies `count` values. A whole row of a tile has a length that the compiler knows.
#[inline(always)]
fn copy_start(to: &mut [f64], from: &[f64], count: usize) {
    match count {
        TILE_COLUMNS => to[..TILE_COLUMNS].copy_from_slice(&from[..TILE_COLUMNS]),
        _ => to[..count].copy_from_slice(&from[..count]),
    }
}

/// eˣ for x ≤ 0, to a relative error of 1e-14, with no branch so that a loop over it is vectorised.
/// x = n ln 2 + r, with a Taylor series for eʳ.
#[inline(always)]
pub(crate) fn exp_of_negative(x: f64) -> f64 {
    // Adding this leaves a rounded whole number in a float's lowest bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    // A smaller result would be subnormal, and slow, once it is rounded to 32 bits.
    let x = if x < -70.0 { -70.0 } else { x };
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let r = x - (shifted - ROUNDER) * std::f64::consts::LN_2;
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let cubic = |c: [f64; 4]| (c[0] + c[1] * r) + r2 * (c[2] + c[3] * r);
    let low = cubic([1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0]);
    let middle = cubic([1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0]);
    let high = cubic([1.0 / 40320.0, 1.0 / 362880.0, 1.0 / 3628800.0, 1.0 / 39916800.0]);
    (low + r4 * (middle + r4 * high)) * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// ln(1 + x) for x from 0 to 1, to a relative error of 1e-14, with no branch. It is
/// 2 artanh(x / (2 + x)), whose series falls by a factor of 9 or more with each term.
#[inline(always)]
pub(crate) fn ln_of_one_plus(x: f64) -> f64 {
    let z = x / (2.0 + x);
    let (z2, z4) = (z * z, (z * z) * (z * z));
    let cubic = |n: f64| {
        (1.0 / n + z2 * (1.0 / (n + 2.0))) + z4 * (1.0 / (n + 4.0) + z2 * (1.0 / (n + 6.0)))
    };
    let z8 = z4 * z4;
    2.0 * z * (cubic(1.0) + z8 * (cubic(9.0) + z8 * (cubic(17.0) + z8 * cubic(25.0))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    #[test]
    fn a_product_equals_the_naive_one_and_does_not_depend_on_how_its_depth_is_split() {
        let mut random = Random::new(1);
        for (rows, depth, columns) in [(1, 1, 1), (7, 300, 19), (13, 5, 8)] {
            let mut values = |count| Vec::from_iter((0..count).map(|_| f64::from(random.signed())));
            let (a, b) = (values(rows * depth), values(depth * columns));
            let (mut whole, mut parts) = (vec![1.0; rows * columns], vec![1.0; rows * columns]);
            let add = |c: &mut [f64], start: usize, count| {
                let (a, b) = (Strided::rows(&a[start..], depth), &b[start * columns..]);
                let product = Product::new(rows, count, columns);
                product.add((c, columns), -1.0, a, Strided::rows(b, columns));
            };
            add(&mut whole, 0, depth);
            (0..depth).for_each(|start| add(&mut parts, start, 1));
            assert_eq!(whole, parts);
            for (at, found) in whole.iter().enumerate() {
                let term = |k: usize| a[at / columns * depth + k] * b[k * columns + at % columns];
                assert!((1.0 - (0..depth).map(term).sum::<f64>() - found).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn the_logarithm_agrees_with_the_standard_one() {
        for x in (0..7000).map(|step| (f64::from(step) / -100.0).exp()) {
            assert!((ln_of_one_plus(x) / x.ln_1p() - 1.0).abs() < 1e-14, "{x}");
        }
    }

    #[test]
    fn the_exponential_agrees_with_the_standard_one() {
        for x in (0..7000).map(|step| f64::from(step) / -100.0) {
            assert!((exp_of_negative(x) / x.exp() - 1.0).abs() < 2e-14, "{x}");
        }
    }
}
