//! Flipped and shifted copies of images.

use crate::model::records::shape::Shape;

/// How an image is changed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Change {
    /// Whether left and right are swapped.
    pub is_flipped: bool,
    /// How many pixels it moves down and to the right.
    pub shift: [isize; 2],
}

impl Change {
    /// A shift that is drawn evenly from these random bits.
    pub fn random_shift(shape: Shape, bits: u64) -> [isize; 2] {
        [0, 1].map(|axis| {
            let most = (shape.sides()[axis] as f64 / crate::model::cnn::knob("SHIFT", 12.0)).round()
                as u64;
            ((bits >> (32 * axis) & 0xffff_ffff) % (2 * most + 1)) as isize - most as isize
        })
    }

    /// Writes the changed image to `out`. The nearest pixel of the edge fills what a shift uncovers.
    pub fn apply(self, shape: Shape, image: &[f32], out: &mut [f32]) {
        let (channels, line) = (shape.channels, shape.width * shape.channels);
        let source = |at: usize, axis: usize| {
            at.saturating_add_signed(-self.shift[axis]).min(shape.sides()[axis] - 1)
        };
        let start = |x: usize| match self.is_flipped {
            true => (shape.width - 1 - source(x, 1)) * channels,
            false => source(x, 1) * channels,
        };
        let columns: Vec<_> =
            (0..shape.width).flat_map(|x| start(x)..start(x) + channels).collect();
        for (y, out) in out.chunks_exact_mut(line).enumerate() {
            let from = &image[source(y, 0) * line..][..line];
            out.iter_mut().zip(&columns).for_each(|(out, &column)| *out = from[column]);
        }
    }
}
