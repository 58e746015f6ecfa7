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

use super::plan::{GROUP, room};
use super::spec::Window;
use crate::model::kernels::net::{
    Gathered, Lists, Offsets, Onto, Rows, Scattered, add_rows, matrix_product, sparse_product,
    transpose,
};
use crate::model::kernels::{LANES, Matrix, Simd, for_each_above, padded};
use crate::model::records::shape::Shape;

pub(crate) struct Conv {
    pub table: usize,
    /// The offset of this layer's gradient among the gradients of all convolutions.
    pub gradient_at: usize,
    window: Window,
    /// The number of bias rows after W. They are summed.
    biases: usize,
    input: Shape,
    /// The shape of the input, with its padding.
    framed: Shape,
    output: Shape,
    /// Offsets in a group's padded input: of each patch, and of each tap within a patch.
    patches: Offsets,
    taps: Offsets,
    /// Offsets of the rows of W or Y, and of the maps within a row.
    rows: Offsets,
    maps: Offsets,
    /// A zero offset for each tap, which broadcasts one value.
    zeros: Offsets,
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
        window: Window,
        biases: usize,
        (input, output): (Shape, Shape),
        (table, gradient_at): (usize, usize),
    ) -> Self {
        let framed = Self::framed(window, input);
        let taps = Shape::new(window.size, input.channels);
        Self {
            patches: window.starts(framed, output),
            taps: Offsets::grid(&[
                (taps.height, framed.width * framed.channels),
                (taps.width * taps.channels, 1),
            ]),
            rows: Offsets::grid(&[(taps.values().max(GROUP * output.pixels()), output.channels)]),
            maps: Offsets::grid(&[(output.channels, 1)]),
            zeros: Offsets::grid(&[(taps.values(), 0)]),
            sparse: None,
            table,
            gradient_at,
            window,
            biases,
            input,
            framed,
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
        self.window.size[1] * self.input.channels
    }

    /// The distance between two lines of the window in the padded input.
    fn line_stride(&self) -> usize {
        self.framed.width * self.input.channels
    }

    pub fn framed(window: Window, input: Shape) -> Shape {
        Shape::new([0, 1].map(|axis| input.sides()[axis] + 2 * window.pad[axis]), input.channels)
    }

    pub fn taps(&self) -> usize {
        self.taps.all().offsets().len()
    }

    /// The width of the layer's single row of weights.
    pub fn width(&self) -> usize {
        padded((self.taps() + self.biases) * self.output.channels) + LANES
    }

    fn is_padded(&self) -> bool {
        self.framed != self.input
    }

    /// For each line of the images: where it starts in the input, and in the padded input.
    fn lines(&self, images: usize) -> impl Iterator<Item = (usize, usize)> {
        let (Self { input, framed, .. }, [top, left]) = (self, self.window.pad);
        (0..images * input.height).map(move |line| {
            let within = line / input.height * framed.height + line % input.height + top;
            (line * input.width * input.channels, (within * framed.width + left) * input.channels)
        })
    }

    pub fn forward<S: Simd>(
        &self,
        simd: S,
        weights: &[f32],
        (input, images): (&[f32], usize),
        scratch: &mut ConvScratch,
        out: &mut [f32],
    ) {
        let (maps, places) = (self.output.channels, images * self.output.pixels());
        if self.is_padded() {
            scratch.framed.reshape(1, room(self.framed));
            let length = self.input.width * self.input.channels;
            for (from, to) in self.lines(images) {
                scratch.framed[0][to..][..length].copy_from_slice(&input[from..][..length]);
            }
        }
        scratch.bias.reset(1, padded(maps), 0.0);
        let biases = Rows::packed(&weights[self.taps() * maps..], self.biases, maps);
        add_rows(simd, biases, &mut scratch.bias[0]);
        let values = if self.is_padded() { &scratch.framed[0] } else { input };
        matrix_product(
            simd,
            Gathered { values, rows: self.patches.first(places), columns: self.taps.all() },
            Rows::packed(weights, self.taps(), maps),
            Scattered { values: out, rows: self.rows.first(places) },
            Onto::Row(&scratch.bias[0]),
        );
    }

    /// Adds ∂W and ∂b to `gradient`, or overwrites it if `fresh` is set.
    pub fn add_gradient<S: Simd>(
        &self,
        simd: S,
        (input, images): (&[f32], usize),
        scratch: &mut ConvScratch,
        error: &[f32],
        (gradient, fresh): (&mut [f32], bool),
    ) {
        let (maps, places) = (self.output.channels, images * self.output.pixels());
        let values = if self.is_padded() { &scratch.framed[0] } else { input };
        let error = Rows::packed(error, places, maps);
        if let Some(rows) = &self.sparse {
            let ConvScratch { by_place, by_map, transposed_sums: sums, .. } = scratch;
            self.list(simd, error, by_place, by_map);
            if fresh {
                sums.reset(maps, self.taps(), 0.0);
            }
            for line in 0..self.window.size[0] {
                let (from, width) = (&values[line * self.line_stride()..], self.line_width());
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
        let biases = &mut gradient[self.taps() * maps..self.width()];
        if fresh {
            biases.fill(0.0);
        }
        add_rows(simd, error, biases);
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

    /// Subtracts from each map's gradient its mean over the taps.
    pub fn centre<S: Simd>(&self, simd: S, gradient: &mut [f32], spare: &mut Matrix) {
        let (taps, maps) = (self.taps(), self.output.channels);
        spare.reset(1, padded(maps), 0.0);
        add_rows(simd, Rows::packed(gradient, taps, maps), &mut spare[0]);
        matrix_product(
            simd,
            Gathered {
                values: &[-1.0 / taps as f32],
                rows: self.zeros.all(),
                columns: self.zeros.first(1),
            },
            Rows::packed(&spare[0], 1, maps),
            Scattered { values: gradient, rows: self.rows.first(taps) },
            Onto::Itself,
        );
    }

    /// Transposes W. Call this between any change of the weights and [`Self::backward`].
    pub fn transpose<S: Simd>(&self, simd: S, weights: &[f32], scratch: &mut ConvScratch) {
        let maps = self.output.channels;
        scratch.transposed.reshape(maps + 1, padded(self.taps()));
        transpose(simd, Rows::packed(weights, self.taps(), maps), scratch.transposed.values_mut());
    }

    /// Overwrites `out` with ∂X. Call this after [`Self::add_gradient`].
    pub fn backward<S: Simd>(
        &self,
        simd: S,
        (error, images): (&[f32], usize),
        scratch: &mut ConvScratch,
        out: &mut [f32],
    ) {
        let (places, channels) = (images * self.output.pixels(), self.input.channels);
        let ConvScratch { framed_error, transposed, by_place, .. } = scratch;
        framed_error.reshape(1, if self.is_padded() { room(self.framed) } else { 0 });
        let sums = if self.is_padded() { &mut framed_error[0] } else { &mut *out };
        sums[..images * self.framed.values()].fill(0.0);
        let (width, stride) = (self.line_width(), transposed.width());
        for line in 0..self.window.size[0] {
            let values = &transposed.values()[line * width..];
            let to = Scattered {
                values: &mut sums[line * self.line_stride()..],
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
        if self.is_padded() {
            let length = self.input.width * channels;
            for (to, from) in self.lines(images) {
                out[to..][..length].copy_from_slice(&framed_error[0][from..][..length]);
            }
        }
    }
}
