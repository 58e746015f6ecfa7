//! The transforms of Winograd's convolution F(2×2, 3×3), and their adjoints for the gradient.
//!
//! ```text
//! Y = Aᵀ [(G g Gᵀ) ∘ (Bᵀ d B)] A
//! ```
//!
//! g is a 3×3 filter, d a 4×4 tile of the input, and Y its 2×2 outputs, which so take 16 products
//! in place of 36. A. Lavin and S. Gray, "Fast Algorithms for Convolutional Neural Networks", 2016.
//!
//! Channels and maps fill whole vectors. The padded input lies in slabs, one for each vector of its
//! channels, so that a pixel of a slab is one vector. The output has its maps side by side.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::grid::{Grid, Place, read, write};
use super::planes::{PLANES, Strides};
use super::{LANES, Simd, compiled_for, load, store};

/// One tile of one image.
#[derive(Clone, Copy)]
pub(crate) struct Tile {
    /// The offset of its first input in a slab, and that of its first output.
    pub input: usize,
    pub output: usize,
    /// Whether its second row and its second column of outputs lie within the map.
    pub is_whole: [bool; 2],
}

/// Some tiles, and the shape of the maps on one side of the convolution.
#[derive(Clone, Copy)]
pub(crate) struct Tiles<'a> {
    pub tiles: &'a [Tile],
    pub channels: usize,
    /// The distance between two lines of the maps.
    pub line: usize,
    /// For the input, the distance between two slabs.
    pub slab: usize,
}

impl Tiles<'_> {
    /// The layout of transformed tiles: a row for each, which holds all its planes. The spare
    /// vector keeps the rows out of each other's sets in the cache.
    #[inline(always)]
    pub fn strides(&self) -> Strides {
        Strides { plane: self.channels, row: PLANES * self.channels + LANES, column: 1 }
    }

    #[inline(always)]
    fn transformed(&self, index: usize, channel: usize) -> Place {
        Place::planes(index * self.strides().row + channel, 4, self.channels)
    }

    #[inline(always)]
    fn pixels(&self, tile: &Tile, channel: usize) -> Place {
        let start = channel / LANES * self.slab + tile.input;
        Place { start, down: self.line as u32, across: LANES as u32 }
    }
}

/// The first lane of each vector in a row of this width.
#[inline(always)]
pub(super) fn vectors(width: usize) -> impl Iterator<Item = usize> {
    (0..width / LANES).map(|vector| vector * LANES)
}

/// Applies a transform from `$from` vectors to `$to` along both axes of a grid.
macro_rules! both_axes {
    ($grid:expr, $from:literal => $to:literal, |$x:ident| $transform:expr) => {{
        let grid: Grid<S, $from> = $grid;
        let (mut columns, mut out) = ([[grid[0][0]; $from]; $to], [[grid[0][0]; $to]; $to]);
        for i in 0..$from {
            let $x = grid[i];
            let row: [_; $to] = $transform;
            for j in 0..$to {
                columns[j][i] = row[j];
            }
        }
        for j in 0..$to {
            let $x = columns[j];
            let column: [_; $to] = $transform;
            for i in 0..$to {
                out[i][j] = column[i];
            }
        }
        out
    }};
}

/// G g Gᵀ. `filters` has 9 planes of `size` values, and `out` 16 planes that are `plane` apart.
#[inline(never)]
pub(crate) fn transform_filters<S: Simd>(
    simd: S,
    filters: &[f32],
    [size, plane]: [usize; 2],
    out: &mut [f32],
) {
    compiled_for!(simd, {
        for at in vectors(size) {
            let grid = both_axes!(read(simd, filters, Place::planes(at, 3, size)), 3 => 4, |g| {
                [g[0], (g[0] + g[2] + g[1]) * 0.5, (g[0] + g[2] - g[1]) * 0.5, g[2]]
            });
            write::<S, 4, false>(simd, grid, out, Place::planes(at, 4, plane));
        }
    });
}

/// Adds the adjoint of [`transform_filters`] to `filters`.
#[inline(never)]
pub(crate) fn add_to_filters<S: Simd>(
    simd: S,
    errors: &[f32],
    [size, plane]: [usize; 2],
    filters: &mut [f32],
) {
    compiled_for!(simd, {
        for at in vectors(size) {
            let grid = both_axes!(read(simd, errors, Place::planes(at, 4, plane)), 4 => 3, |u| {
                [u[0] + (u[1] + u[2]) * 0.5, (u[1] - u[2]) * 0.5, (u[1] + u[2]) * 0.5 + u[3]]
            });
            write::<S, 3, true>(simd, grid, filters, Place::planes(at, 3, size));
        }
    });
}

/// Copies lines of `width` pixels into their slabs. Each line has its offset in `lines`.
#[inline(never)]
pub(crate) fn fill_slabs<S: Simd>(
    simd: S,
    (tiles, lines, width): (Tiles, &[usize], usize),
    input: &[f32],
    slabs: &mut [f32],
) {
    compiled_for!(simd, {
        for (line, &start) in lines.iter().enumerate() {
            let pixels = &input[line * width * tiles.channels..];
            for channel in vectors(tiles.channels) {
                let out =
                    &mut slabs[channel / LANES * tiles.slab + start..].as_chunks_mut().0[..width];
                let mut at = channel;
                for out in out {
                    load(simd, pixels, at).store_array(out);
                    at = at.wrapping_add(tiles.channels);
                }
            }
        }
    });
}

/// The reverse of [`fill_slabs`].
#[inline(never)]
pub(crate) fn read_slabs<S: Simd>(
    simd: S,
    (tiles, lines, width): (Tiles, &[usize], usize),
    slabs: &[f32],
    out: &mut [f32],
) {
    compiled_for!(simd, {
        for (line, &start) in lines.iter().enumerate() {
            let pixels = &mut out[line * width * tiles.channels..];
            for channel in vectors(tiles.channels) {
                let mut at = channel;
                for values in &slabs[channel / LANES * tiles.slab + start..].as_chunks().0[..width]
                {
                    store(f32x16::load_array_ref(simd, values), pixels, at);
                    at = at.wrapping_add(tiles.channels);
                }
            }
        }
    });
}

/// Bᵀ d B for each tile of the padded `input`.
#[inline(never)]
pub(crate) fn transform_inputs<S: Simd>(simd: S, tiles: Tiles, input: &[f32], out: &mut [f32]) {
    compiled_for!(simd, {
        for (index, tile) in tiles.tiles.iter().enumerate() {
            for channel in vectors(tiles.channels) {
                let pixels = read(simd, input, tiles.pixels(tile, channel));
                let grid = both_axes!(pixels, 4 => 4, |d| {
                    [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]]
                });
                write::<S, 4, false>(simd, grid, out, tiles.transformed(index, channel));
            }
        }
    });
}

/// Adds the adjoint of [`transform_inputs`] to `input`.
#[inline(never)]
pub(crate) fn add_to_inputs<S: Simd>(simd: S, tiles: Tiles, errors: &[f32], input: &mut [f32]) {
    compiled_for!(simd, {
        for (index, tile) in tiles.tiles.iter().enumerate() {
            for channel in vectors(tiles.channels) {
                let errors = read(simd, errors, tiles.transformed(index, channel));
                let grid = both_axes!(errors, 4 => 4, |v| {
                    [v[0], v[1] - v[2] + v[3], v[1] + v[2] - v[0], -v[3]]
                });
                write::<S, 4, true>(simd, grid, input, tiles.pixels(tile, channel));
            }
        }
    });
}

/// Aᵀ m A for each tile. With `winners`, only a tile's largest output is written, and which it was.
#[inline(never)]
pub(crate) fn transform_outputs<S: Simd>(
    simd: S,
    tiles: Tiles,
    products: &[f32],
    out: &mut [f32],
    mut winners: Option<&mut [f32]>,
) {
    compiled_for!(simd, {
        for (index, tile) in tiles.tiles.iter().enumerate() {
            for map in vectors(tiles.channels) {
                let products = read(simd, products, tiles.transformed(index, map));
                let y = both_axes!(products, 4 => 2, |m| [m[0] + m[1] + m[2], m[1] - m[2] - m[3]]);
                let at = tile.output + map;
                if let Some(winners) = &mut winners {
                    let (mut best, mut winner) = (y[0][0], f32x16::splat(simd, 0.0));
                    for number in 1..4 {
                        let value = y[number / 2][number % 2];
                        let wins = value.simd_gt(best);
                        let number = f32x16::splat(simd, number as f32);
                        (best, winner) = (wins.select(value, best), wins.select(number, winner));
                    }
                    store(best, out, at);
                    store(winner, winners, at);
                    continue;
                }
                for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    if (i == 0 || tile.is_whole[0]) && (j == 0 || tile.is_whole[1]) {
                        store(y[i][j], out, at + i * tiles.line + j * tiles.channels);
                    }
                }
            }
        }
    });
}

/// The adjoint of [`transform_outputs`] with no pool.
#[inline(never)]
pub(crate) fn transform_errors<S: Simd>(simd: S, tiles: Tiles, errors: &[f32], out: &mut [f32]) {
    compiled_for!(simd, {
        for (index, tile) in tiles.tiles.iter().enumerate() {
            for map in vectors(tiles.channels) {
                let (at, mut y) = (tile.output + map, [[f32x16::splat(simd, 0.0); 2]; 2]);
                for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    if (i == 0 || tile.is_whole[0]) && (j == 0 || tile.is_whole[1]) {
                        y[i][j] = load(simd, errors, at + i * tiles.line + j * tiles.channels);
                    }
                }
                let grid = both_axes!(y, 2 => 4, |y| [y[0], y[0] + y[1], y[0] - y[1], -y[1]]);
                write::<S, 4, false>(simd, grid, out, tiles.transformed(index, map));
            }
        }
    });
}
