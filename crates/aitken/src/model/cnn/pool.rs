//! Max pooling.

use super::plan::{GROUP, room};
use super::spec::Window;
use crate::model::kernels::net::{Offsets, Span, pool, unpool};
use crate::model::kernels::{Matrix, Simd};
use crate::model::records::shape::Shape;

impl Window {
    /// The offset of the window at each of its positions, in a group of maps with any padding.
    pub fn starts(&self, maps: Shape, places: Shape) -> Offsets {
        Offsets::grid(&[
            (GROUP, maps.values()),
            (places.height, self.stride[0] * maps.width * maps.channels),
            (places.width, self.stride[1] * maps.channels),
        ])
    }
}

pub(crate) struct Pool {
    input: Shape,
    output: Shape,
    windows: Offsets,
    taps: Offsets,
}

impl Pool {
    pub fn new(window: Window, input: Shape, output: Shape) -> Self {
        let (line, pixel) = (input.width * input.channels, input.channels);
        let taps = Offsets::grid(&[(window.size[0], line), (window.size[1], pixel)]);
        Self { input, output, windows: window.starts(input, output), taps }
    }

    fn layout(&self, images: usize) -> (Span<'_>, Span<'_>, usize) {
        (self.windows.first(images * self.output.pixels()), self.taps.all(), self.input.channels)
    }

    pub fn forward<S: Simd>(
        &self,
        simd: S,
        (input, images): (&[f32], usize),
        chosen: &mut Matrix,
        out: &mut [f32],
    ) {
        chosen.reshape(1, room(self.output));
        pool(simd, self.layout(images), input, out, &mut chosen[0]);
    }

    /// Overwrites `out` with the error of the input.
    pub fn backward<S: Simd>(
        &self,
        simd: S,
        (error, images): (&[f32], usize),
        chosen: &Matrix,
        out: &mut [f32],
    ) {
        out[..images * self.input.values()].fill(0.0);
        unpool(simd, self.layout(images), error, &chosen[0], out);
    }
}
