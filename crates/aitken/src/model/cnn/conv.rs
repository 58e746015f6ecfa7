//! A convolution, as three matrix products over patches that are never copied out.
//!
//! With X the patches, a row for each place of the window, and W a row for each tap (a place within
//! the window, and a channel):
//!
//! ```text
//! Y = X W + b        ∂W = Xᵀ ∂Y        ∂X = ∂Y Wᵀ, added up where patches overlap
//! ```
//!
//! Below a pool most of ∂Y is zero, and the last two products visit only the rest of it.

use super::frame::Frame;
use super::operation::{Backward, Group, Operation, Scratch};
use super::plan::room;
use super::spec::Window;
use crate::model::kernels::net::{
    Gathered, Lists, Offsets, Onto, Rows, Scattered, add_rows, matrix_product, sparse_product,
    transpose,
};
use crate::model::kernels::{LANES, Matrix, Simd, for_each_above, padded, vectorised};
use crate::model::params::Params;
use crate::model::records::shape::Shape;

pub(crate) struct Conv {
    table: usize,
    /// The offset of this layer's gradient in a shard's sums.
    gradient_at: usize,
    window: Window,
    /// The number of bias rows after W. They are summed.
    biases: usize,
    frame: Frame,
    output: Shape,
    /// Offsets in a group's padded input: of each patch, and of each tap within a patch.
    patches: Offsets,
    taps: Offsets,
    /// Offsets of the rows of W or Y, and of the maps within a row.
    rows: Offsets,
    maps: Offsets,
    /// Offsets of the rows of Wᵀ, if ∂Y is treated as sparse.
    sparse: Option<Offsets>,
}

/// What a convolution keeps from the forward pass for the backward one.
#[derive(Default)]
pub(crate) struct ConvScratch {
    framed: Matrix,
    framed_error: Matrix,
    bias: Matrix,
    transposed: Matrix,
    /// A sparse ∂Y by its rows and by its columns, and the sum of ∂Wᵀ over a shard.
    by_place: Lists,
    by_map: Lists,
    transposed_sums: Matrix,
}

impl Conv {
    pub fn new(
        (window, biases): (Window, usize),
        (input, output): (Shape, Shape),
        (table, gradient_at): (usize, usize),
        group: usize,
    ) -> Self {
        let framed = Self::framed(window, input);
        let taps = Shape::new(window.size, input.channels);
        Self {
            patches: window.starts(framed, output, group),
            taps: Offsets::grid(&[
                (taps.height, framed.width * framed.channels),
                (taps.width * taps.channels, 1),
            ]),
            rows: Offsets::grid(&[(taps.values().max(group * output.pixels()), output.channels)]),
            maps: Offsets::grid(&[(output.channels, 1)]),
            sparse: None,
            table,
            gradient_at,
            window,
            biases,
            frame: Frame { input, framed, pad: window.pad },
            output,
        }
    }

    /// Chooses sparse products, or not, for a following pool with this output. They need whole
    /// vectors, and are faster where at most a quarter of the errors can be nonzero.
    pub fn precede_pool(&mut self, pooled: Shape) {
        let maps = self.output.channels;
        let whole = maps.is_multiple_of(LANES) && self.line_width().is_multiple_of(LANES);
        let pays = whole && 4 * pooled.values() <= self.output.values();
        self.sparse = pays.then(|| Offsets::grid(&[(maps, self.taps())]));
    }

    /// The number of taps in one line of the window. They are contiguous in Wᵀ and in the input.
    fn line_width(&self) -> usize {
        self.window.size[1] * self.frame.input.channels
    }

    pub fn framed(window: Window, input: Shape) -> Shape {
        Shape::new([0, 1].map(|axis| input.sides()[axis] + 2 * window.pad[axis]), input.channels)
    }

    fn taps(&self) -> usize {
        self.taps.all().offsets().len()
    }

    /// The width of a convolution's single row of weights, for so many rows of W and of biases.
    pub fn width(rows: usize, maps: usize) -> usize {
        padded(rows * maps) + LANES
    }

    /// Adds ∂W and ∂b to `gradient`, or overwrites it if `fresh` is set.
    fn add_gradient<S: Simd>(
        &self,
        simd: S,
        (input, images): (&[f32], usize),
        scratch: &mut ConvScratch,
        error: &[f32],
        (gradient, fresh): (&mut [f32], bool),
    ) {
        let (maps, places) = (self.output.channels, images * self.output.pixels());
        let values = if self.frame.is_empty() { input } else { &scratch.framed[0] };
        let error = Rows::packed(error, places, maps);
        if let Some(rows) = &self.sparse {
            let ConvScratch { by_place, by_map, transposed_sums: sums, .. } = scratch;
            self.list(simd, error, by_place, by_map);
            if fresh {
                sums.reset(maps, self.taps(), 0.0);
            }
            for line in 0..self.window.size[0] {
                let (from, width) = (&values[line * self.frame.line()..], self.line_width());
                let to =
                    Scattered { values: &mut sums.values_mut()[line * width..], rows: rows.all() };
                sparse_product(simd, by_map, from, width, to);
            }
            transpose(simd, Rows::packed(sums.values(), maps, self.taps()), gradient);
        } else {
            matrix_product(
                simd,
                Gathered { values, rows: self.taps.all(), columns: self.patches.first(places) },
                error,
                Scattered { values: gradient, rows: self.rows.first(self.taps()) },
                if fresh { Onto::Zeros } else { Onto::Itself },
            );
        }
        let biases =
            &mut gradient[self.taps() * maps..Self::width(self.taps() + self.biases, maps)];
        if fresh {
            biases.fill(0.0);
        }
        if self.biases > 0 {
            add_rows(simd, error, biases);
        }
        (1..self.biases).for_each(|row| biases.copy_within(..maps, row * maps));
    }

    /// Lists the errors that are not zero: by place with their rows of Wᵀ, and by map with their
    /// patches.
    fn list<S: Simd>(&self, simd: S, error: Rows, by_place: &mut Lists, by_map: &mut Lists) {
        let (patches, taps) = (self.patches.first(error.count).offsets(), self.taps());
        by_place.reset(error.count, error.width);
        by_map.reset(error.width, error.count);
        simd.vectorize(
            #[inline(always)]
            || {
                for (place, &patch) in patches.iter().enumerate() {
                    for_each_above(simd, error.row(place), 0.0, |map, value| {
                        by_place.push(place, map * taps, value);
                        by_map.push(map, patch, value);
                    });
                }
            },
        );
    }

    /// Overwrites `out` with ∂X. Call this after [`Self::add_gradient`].
    fn lower_error<S: Simd>(
        &self,
        simd: S,
        (error, images): (&[f32], usize),
        scratch: &mut ConvScratch,
        out: &mut [f32],
    ) {
        let (places, frame) = (images * self.output.pixels(), self.frame);
        let ConvScratch { framed_error, transposed, by_place, .. } = scratch;
        framed_error.reshape(1, if frame.is_empty() { 0 } else { room(frame.framed, images) });
        let sums = if frame.is_empty() { &mut *out } else { &mut framed_error[0] };
        sums[..images * frame.framed.values()].fill(0.0);
        let (width, stride) = (self.line_width(), transposed.width());
        for line in 0..self.window.size[0] {
            let values = &transposed.values()[line * width..];
            let to = Scattered {
                values: &mut sums[line * self.frame.line()..],
                rows: self.patches.first(places),
            };
            if self.sparse.is_some() {
                sparse_product(simd, by_place, values, width, to);
                continue;
            }
            matrix_product(
                simd,
                Gathered { values: error, rows: self.rows.first(places), columns: self.maps.all() },
                Rows { values, count: self.output.channels, width, stride },
                to,
                Onto::Itself,
            );
        }
        if !frame.is_empty() {
            frame.strip(&framed_error[0], images, out);
        }
    }
}

impl Operation for Conv {
    fn see_weights(&self, tables: &[Params], scratch: &mut Scratch, goes_on: bool) {
        if goes_on {
            let (maps, transposed) = (self.output.channels, &mut scratch.conv.transposed);
            let weights = Rows::packed(tables[self.table].row(0), self.taps(), maps);
            transposed.reshape(maps + 1, padded(self.taps()));
            vectorised!(simd => transpose(simd, weights, transposed.values_mut()));
        }
    }

    fn forward(&self, group: &mut Group, input: &[f32], scratch: &mut Scratch, out: &mut [f32]) {
        let (maps, places) = (self.output.channels, group.images() * self.output.pixels());
        let (weights, scratch) = (group.tables[self.table].row(0), &mut scratch.conv);
        if !self.frame.is_empty() {
            self.frame.enclose(input, group.images(), &mut scratch.framed);
        }
        let values = if self.frame.is_empty() { input } else { &scratch.framed[0] };
        let biases = Rows::packed(&weights[self.taps() * maps..], self.biases, maps);
        scratch.bias.reset(1, padded(maps), 0.0);
        vectorised!(simd => {
            add_rows(simd, biases, &mut scratch.bias[0]);
            matrix_product(
                simd,
                Gathered { values, rows: self.patches.first(places), columns: self.taps.all() },
                Rows::packed(weights, self.taps(), maps),
                Scattered { values: out, rows: self.rows.first(places) },
                Onto::Row(&scratch.bias[0]),
            );
        });
    }

    fn backward(&self, group: &mut Group, scratch: &mut Scratch, pass: Backward) {
        let (images, scratch) = (group.images(), &mut scratch.conv);
        let gradient = (&mut pass.sums[self.gradient_at..], pass.fresh);
        vectorised!(simd => {
            self.add_gradient(simd, (pass.input, images), scratch, pass.error, gradient);
            if pass.goes_on {
                self.lower_error(simd, (pass.error, images), scratch, pass.lower_error);
            }
        });
    }

    fn centre(&self, gradient: &mut [f32], spare: &mut Matrix) {
        centre_maps(gradient, [self.taps(), self.output.channels], spare);
    }
}

/// Subtracts from each column of a convolution's gradient its mean.
pub(super) fn centre_maps(gradient: &mut [f32], [taps, maps]: [usize; 2], spare: &mut Matrix) {
    spare.reset(1, padded(maps), 0.0);
    vectorised!(simd => {
        add_rows(simd, Rows::packed(gradient, taps, maps), &mut spare[0]);
        let (sums, share) = (&spare[0], -1.0 / taps as f32);
        for row in gradient.chunks_exact_mut(maps).take(taps) {
            row.iter_mut().zip(sums).for_each(|(value, sum)| *value += share * sum);
        }
    });
}
