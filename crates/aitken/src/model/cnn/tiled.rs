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
use super::frame::Frame;
use super::operation::{Backward, Group, Operation, Scratch};
use super::plan::room;
use super::spec::Window;
use crate::model::kernels::net::winograd::{self, Tile, Tiles};
use crate::model::kernels::net::{
    PLANES, Pooled, ROW_BLOCK, Rows, Strides, add_winners_filters, add_winners_patches,
    plane_products, transpose,
};
use crate::model::kernels::{LANES, Matrix, Simd, blend, vectorised};
use crate::model::params::Params;
use crate::model::records::shape::Shape;

const TAPS: usize = 9;

/// The tiles that are transformed at a time. More would push them out of the cache, and fewer would
/// read the filters too often.
fn forward_tiles() -> usize { crate::model::cnn::knob("FT", 16.0) as usize }
fn backward_tiles() -> usize { crate::model::cnn::knob("BT", 32.0) as usize }

pub(crate) struct Tiled {
    table: usize,
    gradient_at: usize,
    frame: Frame,
    /// The shape of the output, after any pool.
    output: Shape,
    is_pooled: bool,
    /// The tiles of a whole group, and how many each image has.
    tiles: Vec<Tile>,
    tiles_each: usize,
}

#[derive(Default)]
pub(crate) struct TiledScratch {
    framed: Matrix,
    framed_error: Matrix,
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

    pub fn new(
        (pad, is_pooled): ([usize; 2], bool),
        (input, output): (Shape, Shape),
        (table, gradient_at): (usize, usize),
        group: usize,
    ) -> Self {
        let side = if is_pooled { 1 } else { 2 };
        let [down, across] = output.sides().map(|outputs| outputs.div_ceil(side));
        let sides = [(2 * down + 2).max(pad[0] + input.height), (2 * across + 2).max(pad[1] + input.width)];
        let frame = Frame { input, framed: Shape::new(sides, input.channels), pad };
        let tile = |number: usize| {
            let (image, y, x) = (number / (down * across), number / across % down, number % across);
            Tile {
                input: image * frame.framed.values() + 2 * (y * frame.line() + x * input.channels),
                output: image * output.values() + side * (y * output.width + x) * output.channels,
                is_whole: [2 * y + 1 < output.height, 2 * x + 1 < output.width],
            }
        };
        let tiles = (0..group * down * across).map(tile).collect();
        Self { table, gradient_at, frame, output, is_pooled, tiles, tiles_each: down * across }
    }

    fn sizes(&self) -> [usize; 2] {
        [self.frame.input.channels, self.output.channels]
    }

    /// The layout of U, or with the channels as `width` that of Uᵀ.
    fn filter_strides(&self, width: usize) -> Strides {
        Strides { plane: self.frame.input.channels * self.output.channels + LANES, row: width, column: 1 }
    }

    /// The same tiles in the input and in the output.
    fn both_sides<'a>(&self, tiles: &'a [Tile]) -> [Tiles<'a>; 2] {
        let [channels, maps] = self.sizes();
        [
            Tiles { tiles, channels, line: self.frame.line() },
            Tiles { tiles, channels: maps, line: self.output.width * maps },
        ]
    }

    /// Adds ∂W to `gradient`, and ∂X to any `lower_error`, from the winners of the pool.
    fn back_from_winners<S: Simd>(
        &self,
        simd: S,
        (tiles, errors): (&[Tile], &[f32]),
        scratch: &mut TiledScratch,
        (gradient, goes_on): (&mut [f32], bool),
    ) {
        let ([channels, maps], [tiles, _]) = (self.sizes(), self.both_sides(tiles));
        let TiledScratch { framed, winners, gradient: own, spare, .. } = scratch;
        let pooled = Pooled { errors, winners: winners.values(), maps };
        own.reset(TAPS * channels / LANES, LANES * maps, 0.0);
        add_winners_patches(simd, tiles, pooled, framed.values(), own.values_mut());
        spare.reshape(1, LANES * maps);
        for (block, sums) in own.iter().zip(gradient.chunks_exact_mut(LANES * maps)) {
            transpose(simd, Rows::packed(block, maps, LANES), spare.values_mut());
            vectorised!(@ simd, blend(simd, sums, 1.0, spare.values(), 1.0));
        }
        if goes_on {
            let (filters, out) = (scratch.back_filters.values(), scratch.framed_error.values_mut());
            add_winners_filters(simd, tiles, pooled, filters, out);
        }
    }

    /// Like [`Self::back_from_winners`], where every output has an error.
    fn back_from_tiles<S: Simd>(
        &self,
        simd: S,
        (tiles, errors): (&[Tile], &[f32]),
        scratch: &mut TiledScratch,
        (gradient, goes_on): (&mut [f32], bool),
    ) {
        let [channels, maps] = self.sizes();
        let (in_filters, in_back) = (self.filter_strides(maps), self.filter_strides(channels));
        let TiledScratch { framed, inputs, outputs, gradient: own, back_filters, .. } = scratch;
        own.reshape(PLANES, in_filters.plane);
        for (index, tiles) in tiles.chunks(backward_tiles()).enumerate() {
            let ([below, above], count) = (self.both_sides(tiles), tiles.len());
            let (v, m) = (rows_for(below, inputs), rows_for(above, outputs));
            winograd::transform_inputs(simd, below, framed.values(), v);
            winograd::transform_errors(simd, above, errors, m);
            let (transposed, m) = ((&*v, below.strides().transposed()), (&*m, above.strides()));
            let sums = (own.values_mut(), in_filters);
            plane_products(simd, [channels, count, maps], transposed, m, sums, index > 0);
            if goes_on {
                let sizes = [count.next_multiple_of(ROW_BLOCK), maps, channels];
                let filters = (back_filters.values(), in_back);
                plane_products(simd, sizes, m, filters, (v, below.strides()), false);
                winograd::add_to_inputs(simd, below, v, scratch.framed_error.values_mut());
            }
        }
        winograd::add_to_filters(simd, own.values(), [channels * maps, in_filters.plane], gradient);
    }
}

/// Room for the transforms of these tiles. The rows that fill their last block are never used.
fn rows_for<'a>(tiles: Tiles, matrix: &'a mut Matrix) -> &'a mut [f32] {
    matrix.reshape(tiles.tiles.len().next_multiple_of(ROW_BLOCK), tiles.strides().row);
    matrix.values_mut()
}

impl Operation for Tiled {
    fn see_weights(&self, tables: &[Params], scratch: &mut Scratch, goes_on: bool) {
        let ([channels, maps], weights) = (self.sizes(), tables[self.table].row(0));
        let TiledScratch { filters, back_filters: back, .. } = &mut scratch.tiled;
        let plane = self.filter_strides(maps).plane;
        filters.reshape(PLANES, plane);
        vectorised!(simd => {
            let sizes = [channels * maps, plane];
            winograd::transform_filters(simd, weights, sizes, filters.values_mut());
            if goes_on && self.is_pooled {
                back.reshape(TAPS * channels / LANES, LANES * maps);
                for (index, block) in weights.chunks(LANES * maps).take(back.rows()).enumerate() {
                    transpose(simd, Rows::packed(block, LANES, maps), &mut back[index]);
                }
            } else if goes_on {
                back.reshape(PLANES, plane);
                for (index, plane) in filters.iter().enumerate() {
                    transpose(simd, Rows::packed(plane, channels, maps), &mut back[index]);
                }
            }
        });
    }

    fn forward(&self, group: &mut Group, input: &[f32], scratch: &mut Scratch, out: &mut [f32]) {
        let ([channels, maps], images) = (self.sizes(), group.images());
        let TiledScratch { framed, winners, filters, inputs, outputs, .. } = &mut scratch.tiled;
        self.frame.enclose(input, images, framed);
        winners.reshape(usize::from(self.is_pooled), room(self.output, images));
        let filters = (filters.values(), self.filter_strides(maps));
        vectorised!(simd => for tiles in self.tiles[..images * self.tiles_each].chunks(forward_tiles()) {
            let [below, above] = self.both_sides(tiles);
            let (v, m) = (rows_for(below, inputs), rows_for(above, outputs));
            winograd::transform_inputs(simd, below, framed.values(), v);
            let sizes = [tiles.len().next_multiple_of(ROW_BLOCK), channels, maps];
            plane_products(simd, sizes, (v, below.strides()), filters, (m, above.strides()), false);
            let winners = self.is_pooled.then_some(winners.values_mut());
            winograd::transform_outputs(simd, above, m, out, winners);
        });
    }

    fn backward(&self, group: &mut Group, scratch: &mut Scratch, pass: Backward) {
        let ([channels, maps], images) = (self.sizes(), group.images());
        let gradient = &mut pass.sums[self.gradient_at..][..TAPS * channels * maps + LANES];
        if pass.fresh {
            gradient.fill(0.0);
        }
        let scratch = &mut scratch.tiled;
        if pass.goes_on {
            scratch.framed_error.reset(1, room(self.frame.framed, images), 0.0);
        }
        let errors = (&self.tiles[..images * self.tiles_each], pass.error);
        vectorised!(simd => match self.is_pooled {
            true => self.back_from_winners(simd, errors, scratch, (gradient, pass.goes_on)),
            false => self.back_from_tiles(simd, errors, scratch, (gradient, pass.goes_on)),
        });
        if pass.goes_on {
            self.frame.strip(scratch.framed_error.values(), images, pass.lower_error);
        }
    }

    fn centre(&self, gradient: &mut [f32], spare: &mut Matrix) {
        let [channels, maps] = self.sizes();
        centre_maps(gradient, [TAPS * channels, maps], spare);
    }
}
