//! Batch normalisation, with the activation that follows it.
//!
//! ```text
//! x̂ = (x − mean) · factor        y = f(x̂ + bias)
//! g = ∂y · f′(x̂ + bias)          ∂x = factor · (g − mean of g − x̂ · mean of g x̂)
//! ```
//!
//! With fixed statistics, ∂x = factor · g. Each row of `x` is a pixel, and each column a channel.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::{LANES, Rows, Simd, compiled_for, load, merge, store};
use crate::model::kernels::vector::exp;

/// x · sigmoid(1.702 x) is the usual approximation of the GELU (Hendrycks and Gimpel 2016).
pub(crate) const GELU_SLOPE: f32 = 1.702;

/// The sigmoid is cut off here, which keeps its tail clear of the slow subnormal range.
const SIGMOID_BOUND: f32 = 20.0;

/// The activation that a normalisation applies in the same sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Gate {
    Open,
    Relu,
    Gelu,
}

impl Gate {
    /// The activation's value and its slope.
    #[inline(always)]
    fn at<S: Simd>(self, simd: S, z: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        match self {
            Self::Open => (z, one),
            Self::Relu => (z.simd_lt(0.0).select(zero, z), z.simd_gt(0.0).select(one, zero)),
            Self::Gelu => {
                let e = exp(simd, (z.abs() * -GELU_SLOPE).max(-SIGMOID_BOUND));
                let above = one / (e + 1.0);
                let below = e * above;
                let sigmoid = z.simd_lt(0.0).select(below, above);
                (z * sigmoid, (z * GELU_SLOPE).mul_add(above * below, sigmoid))
            }
        }
    }
}

/// The numbers of each channel, padded to whole vectors.
#[derive(Clone, Copy)]
pub(crate) struct Channels<'a> {
    pub means: &'a [f32],
    pub factors: &'a [f32],
    pub biases: &'a [f32],
    pub gate: Gate,
}

/// Stores the lanes of a vector that belong to a row with so many `lanes` left.
#[inline(always)]
fn store_lanes<S: Simd>(simd: S, vector: f32x16<S>, lanes: usize, out: &mut [f32], at: usize) {
    let whole =
        if lanes < LANES { merge(simd, lanes, vector, load(simd, out, at)) } else { vector };
    store(whole, out, at);
}

/// The mean and the variance of each column.
#[inline(never)]
pub(crate) fn moments<S: Simd>(simd: S, x: Rows, means: &mut [f32], variances: &mut [f32]) {
    compiled_for!(simd, {
        let (zero, share) = (f32x16::splat(simd, 0.0), 1.0 / x.count as f32);
        for column in (0..x.width).step_by(LANES) {
            // Distances from the first row keep the squares small.
            let (origin, mut sums, mut squares) = (load(simd, x.values, column), zero, [zero; 2]);
            for row in 0..x.count {
                let value = load(simd, x.values, row * x.stride + column) - origin;
                sums += value;
                squares = [squares[1], value.mul_add(value, squares[0])];
            }
            let mean = sums * share;
            store(origin + mean, means, column);
            store(((squares[0] + squares[1]) * share - mean * mean).max(0.0), variances, column);
        }
    });
}

/// Writes y to `out`, which lies as `x` does.
#[inline(never)]
pub(crate) fn normalise<S: Simd>(simd: S, x: Rows, channels: Channels, out: &mut [f32]) {
    compiled_for!(simd, {
        for column in (0..x.width).step_by(LANES) {
            let mean = load(simd, channels.means, column);
            let factor = load(simd, channels.factors, column);
            let bias = load(simd, channels.biases, column);
            for at in (0..x.count).map(|row| row * x.stride + column) {
                let z = (load(simd, x.values, at) - mean).mul_add(factor, bias);
                store_lanes(simd, channels.gate.at(simd, z).0, x.width - column, out, at);
            }
        }
    });
}

/// Writes ∂x to `out`, and adds to the gradient of the biases. The means and the factors are those
/// of `x` itself, unless they `are_fixed`.
#[inline(never)]
pub(crate) fn normalise_back<S: Simd>(
    simd: S,
    (x, channels): (Rows, Channels),
    are_fixed: bool,
    errors: &[f32],
    gradient: &mut [f32],
    out: &mut [f32],
) {
    compiled_for!(simd, {
        let zero = f32x16::splat(simd, 0.0);
        let share = if are_fixed { 0.0 } else { 1.0 / x.count as f32 };
        for column in (0..x.width).step_by(LANES) {
            let (mean, lanes) = (load(simd, channels.means, column), x.width - column);
            let factor = load(simd, channels.factors, column);
            let bias = load(simd, channels.biases, column);
            let (mut sum, mut products) = (zero, [zero; 2]);
            for at in (0..x.count).map(|row| row * x.stride + column) {
                let centred = load(simd, x.values, at) - mean;
                let slope = channels.gate.at(simd, centred.mul_add(factor, bias)).1;
                let g = load(simd, errors, at) * slope;
                sum += g;
                products = [products[1], g.mul_add(centred, products[0])];
                store_lanes(simd, g, lanes, out, at);
            }
            store_lanes(simd, load(simd, gradient, column) + sum, lanes, gradient, column);
            let (offset, tilt) =
                (sum * share, (products[0] + products[1]) * share * factor * factor);
            for at in (0..x.count).map(|row| row * x.stride + column) {
                let centred = load(simd, x.values, at) - mean;
                let error = (load(simd, out, at) - centred.mul_add(tilt, offset)) * factor;
                store_lanes(simd, error, lanes, out, at);
            }
        }
    });
}
