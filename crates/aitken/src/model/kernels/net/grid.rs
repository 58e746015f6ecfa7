//! Small square grids of vectors, which are read and written with one bounds check.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::{LANES, Simd};

pub(super) type Grid<S, const N: usize> = [[f32x16<S>; N]; N];

/// The place of a grid in a buffer: its start, and the distances between its rows and its columns.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub start: usize,
    pub down: u32,
    pub across: u32,
}

impl Place {
    /// A grid of `side` rows whose vectors follow each other at one distance.
    #[inline(always)]
    pub fn planes(start: usize, side: u32, distance: usize) -> Self {
        Self { start, down: side.wrapping_mul(distance as u32), across: distance as u32 }
    }

    /// The distance from the start to the end of the last vector.
    #[inline(always)]
    fn reach(self, side: usize) -> usize {
        let reach = (side as u64 - 1) * (u64::from(self.down) + u64::from(self.across));
        usize::try_from(reach + LANES as u64).unwrap_or(usize::MAX)
    }
}

#[inline(always)]
#[allow(unsafe_code, clippy::needless_range_loop)]
pub(super) fn read<S: Simd, const N: usize>(simd: S, values: &[f32], place: Place) -> Grid<S, N> {
    let start = values[place.start..][..place.reach(N)].as_ptr();
    let mut grid = [[f32x16::splat(simd, 0.0); N]; N];
    for i in 0..N {
        for j in 0..N {
            // SAFETY: the slice above reaches to the end of the last vector.
            let block = unsafe {
                let at = start.add(i * place.down as usize).add(j * place.across as usize);
                at.cast::<[f32; LANES]>().read()
            };
            grid[i][j] = f32x16::load_array(simd, block);
        }
    }
    grid
}

/// Overwrites the place with the grid, or with `ADD` adds the grid to it.
#[inline(always)]
#[allow(unsafe_code, clippy::needless_range_loop)]
pub(super) fn write<S: Simd, const N: usize, const ADD: bool>(
    simd: S,
    grid: Grid<S, N>,
    values: &mut [f32],
    place: Place,
) {
    let start = values[place.start..][..place.reach(N)].as_mut_ptr();
    for i in 0..N {
        for j in 0..N {
            // SAFETY: the slice above reaches to the end of the last vector.
            unsafe {
                let at = start.add(i * place.down as usize).add(j * place.across as usize);
                let (at, mut vector) = (at.cast::<[f32; LANES]>(), grid[i][j]);
                if ADD {
                    vector += f32x16::load_array(simd, at.read());
                }
                at.write(vector.to_array());
            }
        }
    }
}
