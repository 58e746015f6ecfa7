//! The kernels of a net's layers.
//!
//! Their rows have any width and lie side by side. A kernel may read up to [`LANES`] values past the
//! end of a row, and write them back unchanged, so every buffer has that much slack at its end.
//! Each is compiled once for each instruction set, and may be called from anywhere.

mod dots;
mod grid;
mod maps;
mod norm;
#[cfg(test)]
mod plain;
mod planes;
mod product;
mod sparse;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tile_tests;
mod winners;
pub(crate) mod winograd;

pub(crate) use dots::{Rows, dots};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
pub(crate) use maps::{Activation, TANH_HEIGHT, TANH_SLOPE, add_rows, pool, transpose, unpool};
pub(crate) use norm::{Channels, GELU_SLOPE, Gate, moments, normalise, normalise_back};
pub(crate) use planes::{PLANES, ROW_BLOCK, Strides, plane_products};
pub(crate) use product::{Gathered, Offsets, Onto, Scattered, Span, matrix_product};
pub(crate) use sparse::{Lists, sparse_product};
pub(crate) use winners::{FILTER, Pooled, add_winners_filters, add_winners_patches};

use super::{LANES, Simd};

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[at..at + LANES])
}

#[inline(always)]
fn store<S: Simd>(vector: f32x16<S>, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..at + LANES]);
}

/// The first `count` lanes of `new`, and the others of `old`.
#[inline(always)]
fn merge<S: Simd>(simd: S, count: usize, new: f32x16<S>, old: f32x16<S>) -> f32x16<S> {
    const NUMBERS: [f32; LANES] =
        [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
    f32x16::load_array(simd, NUMBERS).simd_lt(count.min(LANES) as f32).select(new, old)
}

/// Whether 32 registers each hold a whole vector. Otherwise there is room for about 8 vectors.
#[inline(always)]
fn has_wide_registers<S: Simd>() -> bool {
    S::f32s::LEN == LANES
}

/// Evaluates a block with the features of an instruction set switched on.
macro_rules! compiled_for {
    ($simd:ident, $body:block) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
use compiled_for;
