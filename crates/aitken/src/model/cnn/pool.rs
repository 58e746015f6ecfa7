//! Max pooling.

use super::operation::{Backward, Group, Operation, Scratch};
use super::plan::room;
use super::spec::Window;
use crate::model::kernels::net::{Offsets, Span, pool, unpool};
use crate::model::kernels::vectorised;
use crate::model::records::shape::Shape;

impl Window {
    /// The offset of the window at each of its positions, in a `group` of maps with any padding.
    pub fn starts(&self, maps: Shape, places: Shape, group: usize) -> Offsets {
        Offsets::grid(&[
            (group, maps.values()),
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
    pub fn new(window: Window, (input, output): (Shape, Shape), group: usize) -> Self {
        let (line, pixel) = (input.width * input.channels, input.channels);
        let taps = Offsets::grid(&[(window.size[0], line), (window.size[1], pixel)]);
        Self { input, output, windows: window.starts(input, output, group), taps }
    }

    fn layout(&self, images: usize) -> (Span<'_>, Span<'_>, usize) {
        (self.windows.first(images * self.output.pixels()), self.taps.all(), self.input.channels)
    }
}

impl Operation for Pool {
    fn forward(&self, group: &mut Group, input: &[f32], scratch: &mut Scratch, out: &mut [f32]) {
        let (layout, chosen) = (self.layout(group.images()), &mut scratch.chosen);
        chosen.reshape(1, room(self.output, group.images()));
        vectorised!(simd => pool(simd, layout, input, out, &mut chosen[0]));
    }

    fn backward(&self, group: &mut Group, scratch: &mut Scratch, pass: Backward) {
        let (layout, out) = (self.layout(group.images()), pass.lower_error);
        out[..group.images() * self.input.values()].fill(0.0);
        vectorised!(simd => unpool(simd, layout, pass.error, &scratch.chosen[0], out));
    }
}
