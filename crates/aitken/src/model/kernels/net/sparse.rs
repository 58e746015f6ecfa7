//! The product of a sparse matrix and a dense one.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::{LANES, Scattered, Simd, compiled_for};

/// A sparse matrix, as a list of entries for each row. An entry is the offset of a row of the
/// dense matrix, and the value that multiplies it.
#[derive(Default)]
pub(crate) struct Lists {
    entries: Vec<(u32, f32)>,
    lengths: Vec<usize>,
    room: usize,
}

impl Lists {
    /// Makes `count` empty lists, each with capacity for `room` entries.
    pub fn reset(&mut self, count: usize, room: usize) {
        self.entries.resize(self.entries.len().max(count * room), (0, 0.0));
        self.lengths.clear();
        self.lengths.resize(count, 0);
        self.room = room;
    }

    #[inline(always)]
    pub fn push(&mut self, list: usize, start: usize, value: f32) {
        self.entries[list * self.room + self.lengths[list]] = (start as u32, value);
        self.lengths[list] += 1;
    }

    #[inline(always)]
    pub(super) fn get(&self, list: usize) -> &[(u32, f32)] {
        &self.entries[list * self.room..][..self.lengths[list]]
    }
}

/// Adds Σ value · `b[start..][..width]` over each list to its row of `c`. The width is a multiple
/// of [`LANES`].
#[inline(never)]
pub(crate) fn sparse_product<S: Simd>(simd: S, a: &Lists, b: &[f32], width: usize, c: Scattered) {
    compiled_for!(simd, {
        let (mut column, lanes) = (0, S::f32s::LEN);
        while column < width {
            let (b, c) = (&b[column..], (&mut c.values[column..], c.rows.offsets()));
            column += match (width - column) / LANES {
                9.. if lanes >= 16 => panel::<S, 9>(simd, a, b, c),
                6.. if lanes >= 8 => panel::<S, 6>(simd, a, b, c),
                3.. => panel::<S, 3>(simd, a, b, c),
                _ => panel::<S, 1>(simd, a, b, c),
            };
        }
    });
}

/// Computes the first `N` vectors of every row, and returns their width.
#[inline(always)]
fn panel<S: Simd, const N: usize>(
    simd: S,
    a: &Lists,
    b: &[f32],
    (c, targets): (&mut [f32], &[usize]),
) -> usize {
    for (list, &target) in targets.iter().enumerate() {
        let mut sums = [f32x16::splat(simd, 0.0); N];
        for &(start, value) in a.get(list) {
            let row = b[start as usize..][..N * LANES].as_chunks().0;
            for j in 0..N {
                sums[j] = f32x16::load_array_ref(simd, &row[j]).mul_add(value, sums[j]);
            }
        }
        let out = c[target..][..N * LANES].as_chunks_mut().0;
        for j in 0..N {
            (f32x16::load_array_ref(simd, &out[j]) + sums[j]).store_array(&mut out[j]);
        }
    }
    N * LANES
}
