//! A 3×3 convolution with no bias, by Winograd's method, with any 2×2 pool that follows it.
//!
//! The outputs come in tiles of 2×2, each of which is one window of the pool. With V the
//! transformed tiles of the input and U the transformed filters, each of 16 planes has
//!
//! ```text
//! M = V U        ∂U = Vᵀ ∂M        ∂V = ∂M Uᵀ
//! ```
//!
//! That is 4/9 of the plain products. Below a pool, the backward pass instead visits only the
//! winners, which takes 1/4 of them.

use super::conv::centre_maps;
use super::operation::{Backward, Group, Operation, Scratch};
use super::plan::room;
use super::spec::Window;
use super::tiling::Tiling;
use crate::model::kernels::net::winograd::{self, Tile, Tiles};
use crate::model::kernels::net::{
    FILTER, PLANES, Pooled, ROW_BLOCK, Rows, Strides, add_winners_filters, add_winners_patches,
    plane_products, transpose,
};
use crate::model::kernels::{LANES, Matrix, Simd, blend, vectorised};
use crate::model::params::Params;
use crate::model::records::shape::Shape;

const TAPS: usize = 9;

/// The tiles that are transformed at a time. More would push them out of the cache, and fewer would
/// read the filters too often.
const FORWARD_TILES: usize = 16;
const BACKWARD_TILES: usize = 32;

pub(crate) struct Tiled {
    table: usize,
    gradient_at: usize,
    tiling: Tiling,
    is_pooled: bool,
    channels: usize,
    maps: usize,
}

#[derive(Default)]
pub(crate) struct TiledScratch {
    /// The padded input of a few images, and its error.
    slabs: Matrix,
    slab_errors: Matrix,
    winners: Matrix,
    /// U, and for the backward pass Uᵀ, or the filters as the kernels of the winners read them.
    filters: Matrix,
    back_filters: Matrix,
    /// V and M of a few tiles, or their errors.
    inputs: Matrix,
    outputs: Matrix,
    /// The gradient in the layout of its kernels, and room to turn some of it.
    gradient: Matrix,
    spare: Matrix,
}

impl Tiled {
    /// Whether the kernels can take such a convolution.
    pub fn suits(window: Window, channels: usize, maps: usize) -> bool {
        (window.size, window.stride) == ([3, 3], [1, 1])
            && channels.is_multiple_of(LANES)
            && maps.is_multiple_of(LANES)
    }

    /// `output` is the shape after any pool.
    pub fn new(
        (pad, is_pooled): ([usize; 2], bool),
        (input, output): (Shape, Shape),
        (table, gradient_at): (usize, usize),
        group: usize,
    ) -> Self {
        let tiling = Tiling::new((pad, is_pooled), (input, output), group);
        Self {
            table,
            gradient_at,
            tiling,
            is_pooled,
            channels: input.channels,
            maps: output.channels,
        }
    }

    /// The layout of U, or with the channels as `width` that of Uᵀ.
    fn filter_strides(&self, width: usize) -> Strides {
        Strides { plane: self.channels * self.maps + LANES, row: width, column: 1 }
    }

    /// For each block of 16 rows of W, where its tap and its slab start in the winners' layout.
    fn winners_blocks(&self) -> impl Iterator<Item = usize> {
        let (slabs, maps) = (self.channels / LANES, self.maps);
        (0..TAPS * slabs).map(move |block| block % slabs * maps * FILTER + block / slabs * LANES)
    }

    /// Adds to ∂U, or starts it if `is_first`. With `goes_on`, also adds to the slabs' errors.
    fn back_from_tiles<S: Simd>(
        &self,
        simd: S,
        (tiles, errors): (&[Tile], &[f32]),
        scratch: &mut TiledScratch,
        [is_first, goes_on]: [bool; 2],
    ) {
        let Self { channels, maps, .. } = *self;
        let (in_filters, in_back) = (self.filter_strides(maps), self.filter_strides(channels));
        let TiledScratch { slabs, inputs, outputs, gradient, back_filters, .. } = scratch;
        for (index, tiles) in tiles.chunks(BACKWARD_TILES).enumerate() {
            let ([below, above], count) = (self.tiling.both_sides(tiles), tiles.len());
            let (v, m) = (rows_for(below, inputs), rows_for(above, outputs));
            winograd::transform_inputs(simd, below, slabs.values(), v);
            winograd::transform_errors(simd, above, errors, m);
            let (transposed, m) = ((&*v, below.strides().transposed()), (&*m, above.strides()));
            let (sums, adds) = ((gradient.values_mut(), in_filters), index > 0 || !is_first);
            plane_products(simd, [channels, count, maps], transposed, m, sums, adds);
            if goes_on {
                let sizes = [count.next_multiple_of(ROW_BLOCK), maps, channels];
                let filters = (back_filters.values(), in_back);
                plane_products(simd, sizes, m, filters, (v, below.strides()), false);
                winograd::add_to_inputs(simd, below, v, scratch.slab_errors.values_mut());
            }
        }
    }

    /// Adds the gradient in the scratch to `sums`, which lie as W does.
    fn add_gradient<S: Simd>(&self, simd: S, scratch: &mut TiledScratch, sums: &mut [f32]) {
        let (maps, own) = (self.maps, scratch.gradient.values());
        if !self.is_pooled {
            let sizes = [self.channels * maps, self.filter_strides(maps).plane];
            return winograd::add_to_filters(simd, own, sizes, sums);
        }
        scratch.spare.reshape(1, LANES * maps);
        for (start, sums) in self.winners_blocks().zip(sums.chunks_exact_mut(LANES * maps)) {
            let block = Rows { values: &own[start..], count: maps, width: LANES, stride: FILTER };
            transpose(simd, block, scratch.spare.values_mut());
            vectorised!(@ simd, blend(simd, sums, 1.0, scratch.spare.values(), 1.0));
        }
    }
}

/// Room for the transforms of these tiles. The rows that fill their last block are never used.
fn rows_for<'a>(tiles: Tiles, matrix: &'a mut Matrix) -> &'a mut [f32] {
    matrix.reshape(tiles.tiles.len().next_multiple_of(ROW_BLOCK), tiles.strides().row);
    matrix.values_mut()
}

impl Operation for Tiled {
    fn see_weights(&self, tables: &[Params], scratch: &mut Scratch, goes_on: bool) {
        let (&Self { channels, maps, .. }, weights) = (self, tables[self.table].row(0));
        let TiledScratch { filters, back_filters: back, spare, .. } = &mut scratch.tiled;
        let plane = self.filter_strides(maps).plane;
        filters.reshape(PLANES, plane);
        back.reshape(if goes_on { PLANES } else { 0 }, plane);
        spare.reshape(maps, LANES);
        vectorised!(simd => {
            let sizes = [channels * maps, plane];
            winograd::transform_filters(simd, weights, sizes, filters.values_mut());
            if goes_on && self.is_pooled {
                for (start, block) in self.winners_blocks().zip(weights.chunks(LANES * maps)) {
                    transpose(simd, Rows::packed(block, LANES, maps), spare.values_mut());
                    let places = back.values_mut()[start..].chunks_mut(FILTER);
                    for (place, vector) in places.zip(spare.values().as_chunks::<LANES>().0) {
                        place[..LANES].copy_from_slice(vector);
                    }
                }
            } else if goes_on {
                for (index, plane) in filters.iter().enumerate() {
                    transpose(simd, Rows::packed(plane, channels, maps), &mut back[index]);
                }
            }
        });
    }

    fn forward(&self, group: &mut Group, input: &[f32], scratch: &mut Scratch, out: &mut [f32]) {
        let Self { channels, maps, ref tiling, .. } = *self;
        let TiledScratch { slabs, winners, filters, inputs, outputs, .. } = &mut scratch.tiled;
        slabs.reshape(1, tiling.slabs_length());
        winners.reshape(usize::from(self.is_pooled), room(tiling.output, group.images()));
        let filters = (filters.values(), self.filter_strides(maps));
        vectorised!(simd => for block in tiling.blocks(group.images()) {
            winograd::fill_slabs(simd, block.lines, &input[block.input..], slabs.values_mut());
            for tiles in block.tiles.chunks(FORWARD_TILES) {
                let [below, above] = tiling.both_sides(tiles);
                let (v, m) = (rows_for(below, inputs), rows_for(above, outputs));
                winograd::transform_inputs(simd, below, slabs.values(), v);
                let sizes = [tiles.len().next_multiple_of(ROW_BLOCK), channels, maps];
                let (v, products) = ((&*v, below.strides()), (&mut *m, above.strides()));
                plane_products(simd, sizes, v, filters, products, false);
                let winners = self.is_pooled.then(|| &mut winners.values_mut()[block.output..]);
                winograd::transform_outputs(simd, above, m, &mut out[block.output..], winners);
            }
        });
    }

    fn backward(&self, group: &mut Group, scratch: &mut Scratch, pass: Backward) {
        let (&Self { channels, maps, .. }, tiling) = (self, &self.tiling);
        let (scratch, goes_on) = (&mut scratch.tiled, pass.goes_on);
        let sums = &mut pass.sums[self.gradient_at..][..TAPS * channels * maps + LANES];
        if pass.fresh {
            bytemuck::fill_zeroes(sums);
        }
        scratch
            .gradient
            .reshape(if self.is_pooled { TAPS } else { PLANES }, self.filter_strides(maps).plane);
        if self.is_pooled {
            bytemuck::fill_zeroes(scratch.gradient.values_mut());
        }
        scratch.slab_errors.reshape(usize::from(goes_on), tiling.slabs_length());
        vectorised!(simd => {
            for block in tiling.blocks(group.images()) {
                let (input, errors) = (&pass.input[block.input..], &pass.error[block.output..]);
                winograd::fill_slabs(simd, block.lines, input, scratch.slabs.values_mut());
                bytemuck::fill_zeroes(scratch.slab_errors.values_mut());
                if self.is_pooled {
                    let TiledScratch { slabs, slab_errors, gradient, back_filters, .. } = scratch;
                    let winners = &scratch.winners.values()[block.output..];
                    let (tiles, pooled) = (block.lines.0, Pooled { errors, winners, maps });
                    add_winners_patches(simd, tiles, pooled, slabs.values(), gradient.values_mut());
                    if goes_on {
                        let (filters, out) = (back_filters.values(), slab_errors.values_mut());
                        add_winners_filters(simd, tiles, pooled, filters, out);
                    }
                } else {
                    let flags = [block.input == 0, goes_on];
                    self.back_from_tiles(simd, (block.tiles, errors), scratch, flags);
                }
                if goes_on {
                    let out = &mut pass.lower_error[block.input..];
                    winograd::read_slabs(simd, block.lines, scratch.slab_errors.values(), out);
                }
            }
            self.add_gradient(simd, scratch, sums);
        });
    }

    fn centre(&self, gradient: &mut [f32], spare: &mut Matrix) {
        centre_maps(gradient, [TAPS * self.channels, self.maps], spare);
    }
}
