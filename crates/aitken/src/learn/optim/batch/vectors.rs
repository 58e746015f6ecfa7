//! Long vectors, in 32 bits with their sums in 64.

use crate::model::kernels::{self, vectorised};

/// This many values are summed in 32 bits, and stay in the L1 cache between two operations.
const PIECE: usize = 2048;

pub(super) fn dot(a: &[f32], b: &[f32]) -> f64 {
    let mut sum = 0.0;
    vectorised!(simd => for (a, b) in a.chunks(PIECE).zip(b.chunks(PIECE)) {
        sum += f64::from(kernels::dot::<_, false>(simd, a, b));
    });
    sum
}

pub(super) fn norm(a: &[f32]) -> f64 {
    dot(a, a).sqrt()
}

/// a += factor · b. Returns the new a · c.
pub(super) fn add_and_dot(a: &mut [f32], factor: f64, b: &[f32], c: &[f32]) -> f64 {
    let (pieces, mut sum) = (a.chunks_mut(PIECE).zip(b.chunks(PIECE)).zip(c.chunks(PIECE)), 0.0);
    vectorised!(simd => for ((a, b), c) in pieces {
        kernels::blend(simd, a, 1.0, b, factor as f32);
        sum += f64::from(kernels::dot::<_, false>(simd, a, c));
    });
    sum
}

/// out = combine(a, b).
#[inline(always)]
pub(super) fn set(out: &mut [f32], a: &[f32], b: &[f32], combine: impl Fn(f32, f32) -> f32) {
    out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = combine(a, b));
}
