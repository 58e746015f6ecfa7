//! Activations, pooling, and other sweeps over feature maps.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::dots::Rows;
use super::merge;
use super::product::Span;
use super::{compiled_for, load, store};
use crate::model::kernels::vector::exp;
use crate::model::kernels::{LANES, Simd};

/// The unit of LeCun et al., 1.7159 tanh(2x/3), which is ±1 at ±1.
pub(crate) const TANH_HEIGHT: f32 = 1.7159;
pub(crate) const TANH_SLOPE: f32 = 2.0 / 3.0;

/// An activation function. Each is monotonic, so it can be applied before or after a max pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activation {
    Relu,
    Tanh,
}

impl Activation {
    /// Applies the activation in place to a multiple of [`LANES`] values.
    #[inline(never)]
    pub fn apply<S: Simd>(self, simd: S, values: &mut [f32]) {
        compiled_for!(simd, {
            for block in values.as_chunks_mut().0 {
                let x = f32x16::load_array_ref(simd, block);
                let y = match self {
                    Self::Relu => x.simd_lt(0.0).select(f32x16::splat(simd, 0.0), x),
                    Self::Tanh => {
                        let e = exp(simd, x.abs() * (-2.0 * TANH_SLOPE));
                        ((e - 1.0) * TANH_HEIGHT / (e + 1.0)).copysign(x)
                    }
                };
                y.store_array(block);
            }
        });
    }

    /// Multiplies each error by the slope at which the activation gave that output.
    #[inline(never)]
    pub fn back<S: Simd>(self, simd: S, outputs: &[f32], errors: &mut [f32]) {
        compiled_for!(simd, {
            for (y, block) in outputs.as_chunks().0.iter().zip(errors.as_chunks_mut().0) {
                let y = f32x16::load_array_ref(simd, y);
                let error = f32x16::load_array_ref(simd, block);
                let error = match self {
                    Self::Relu => y.simd_gt(0.0).select(error, f32x16::splat(simd, 0.0)),
                    Self::Tanh => {
                        error * (y + TANH_HEIGHT) * (y - TANH_HEIGHT) * (-TANH_SLOPE / TANH_HEIGHT)
                    }
                };
                error.store_array(block);
            }
        });
    }
}

/// For each window and channel: the largest value among the taps, and the number of the first tap
/// that has it. This overwrites the slack of `out` and `chosen`.
#[inline(never)]
pub(crate) fn pool<S: Simd>(
    simd: S,
    (windows, taps, channels): (Span, Span, usize),
    input: &[f32],
    out: &mut [f32],
    chosen: &mut [f32],
) {
    compiled_for!(simd, {
        for (index, window) in windows.offsets().iter().enumerate() {
            for channel in (0..channels.div_ceil(LANES)).map(|block| block * LANES) {
                let input = &input[window + channel..];
                let (mut best, zero) = (load(simd, input, 0), f32x16::splat(simd, 0.0));
                let (mut number, mut winner) = (zero, zero);
                for &tap in &taps.offsets()[1..] {
                    let value = load(simd, input, tap);
                    let wins = value.simd_gt(best);
                    number += 1.0;
                    (best, winner) = (wins.select(value, best), wins.select(number, winner));
                }
                store(best, out, index * channels + channel);
                store(winner, chosen, index * channels + channel);
            }
        }
    });
}

/// Adds each error to the tap of `out` that [`pool`] chose.
#[inline(never)]
pub(crate) fn unpool<S: Simd>(
    simd: S,
    (windows, taps, channels): (Span, Span, usize),
    errors: &[f32],
    chosen: &[f32],
    out: &mut [f32],
) {
    compiled_for!(simd, {
        let zero = f32x16::splat(simd, 0.0);
        for (index, window) in windows.offsets().iter().enumerate() {
            for channel in (0..channels.div_ceil(LANES)).map(|block| block * LANES) {
                let (at, out) = (index * channels + channel, &mut out[window + channel..]);
                let error = merge(simd, channels - channel, load(simd, errors, at), zero);
                let (winner, mut number) = (load(simd, chosen, at), zero);
                for &tap in taps.offsets() {
                    let share = winner.simd_eq(number).select(error, zero);
                    store(load(simd, out, tap) + share, out, tap);
                    number += 1.0;
                }
            }
        }
    });
}

/// out += the sum of the rows, taken in order.
#[inline(never)]
pub(crate) fn add_rows<S: Simd>(simd: S, rows: Rows, out: &mut [f32]) {
    compiled_for!(simd, {
        for column in (0..rows.width.div_ceil(LANES)).map(|block| block * LANES) {
            let old = load(simd, out, column);
            let mut sum = old;
            for row in 0..rows.count {
                sum += load(simd, rows.values, row * rows.stride + column);
            }
            store(merge(simd, rows.width - column, sum, old), out, column);
        }
    });
}

/// Writes the columns as rows of `out`, each padded to a multiple of [`LANES`] with arbitrary values.
#[inline(never)]
pub(crate) fn transpose<S: Simd>(simd: S, rows: Rows, out: &mut [f32]) {
    let stride = rows.count.next_multiple_of(LANES);
    compiled_for!(simd, {
        for top in (0..rows.count).step_by(LANES) {
            for left in (0..rows.width).step_by(LANES) {
                let mut tile = [f32x16::splat(simd, 0.0); LANES];
                for (i, row) in tile.iter_mut().enumerate() {
                    let start = (top + i).min(rows.count - 1) * rows.stride;
                    *row = load(simd, rows.values, start + left);
                }
                for (i, &row) in crate::model::kernels::vector::flip(tile).iter().enumerate() {
                    if left + i < rows.width {
                        store(row, out, (left + i) * stride + top);
                    }
                }
            }
        }
    });
}
