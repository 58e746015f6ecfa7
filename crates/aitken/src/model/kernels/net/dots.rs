//! Dot products of each row of one matrix with each row of another.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::{LANES, Simd, compiled_for, has_wide_registers};

/// `count` rows of `width` values, whose starts are `stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub values: &'a [f32],
    pub count: usize,
    pub width: usize,
    pub stride: usize,
}

impl<'a> Rows<'a> {
    /// Rows with no gaps between them.
    pub fn packed(values: &'a [f32], count: usize, width: usize) -> Self {
        Self { values, count, width, stride: width }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [f32] {
        &self.values[row * self.stride..][..self.width]
    }
}

/// `out[i * stride + j]` = aᵢ · bⱼ. The rows have one width, a multiple of [`LANES`].
#[inline(never)]
pub(crate) fn dots<S: Simd>(simd: S, a: Rows, b: Rows, out: &mut [f32], stride: usize) {
    compiled_for!(simd, {
        let mut i = 0;
        while has_wide_registers::<S>() && i + 4 <= a.count {
            band::<S, 4>(simd, (a, i), b, out, stride);
            i += 4;
        }
        for i in i..a.count {
            band::<S, 1>(simd, (a, i), b, out, stride);
        }
    });
}

/// The dot products of `M` rows of `a`, from `i` on, with all rows of `b`.
#[inline(always)]
fn band<S: Simd, const M: usize>(
    simd: S,
    (a, i): (Rows, usize),
    b: Rows,
    out: &mut [f32],
    stride: usize,
) {
    let whole = b.count / 4 * 4;
    for j in (0..whole).step_by(4) {
        tile::<S, M, 4>(simd, (a, i), (b, j), &mut out[i * stride + j..], stride);
    }
    for j in whole..b.count {
        tile::<S, M, 1>(simd, (a, i), (b, j), &mut out[i * stride + j..], stride);
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn tile<S: Simd, const M: usize, const N: usize>(
    simd: S,
    (a, i): (Rows, usize),
    (b, j): (Rows, usize),
    out: &mut [f32],
    stride: usize,
) {
    let blocks = a.width / LANES;
    let none: &[[f32; LANES]] = &[];
    let (mut left, mut right) = ([none; M], [none; N]);
    for m in 0..M {
        left[m] = &a.row(i + m).as_chunks().0[..blocks];
    }
    for n in 0..N {
        right[n] = &b.row(j + n).as_chunks().0[..blocks];
    }
    let mut sums = [[f32x16::splat(simd, 0.0); N]; M];
    for k in 0..blocks {
        for m in 0..M {
            let x = f32x16::load_array_ref(simd, &left[m][k]);
            for n in 0..N {
                sums[m][n] = x.mul_add(f32x16::load_array_ref(simd, &right[n][k]), sums[m][n]);
            }
        }
    }
    for m in 0..M {
        for n in 0..N {
            out[m * stride + n] = sums[m][n].reduce_sum();
        }
    }
}
