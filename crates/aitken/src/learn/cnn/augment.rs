//! Flipped and shifted copies of images.

use crate::model::records::shape::Shape;

/// An image moves by at most its side divided by this: 2 pixels for a digit of 28.
const SIDE_PER_SHIFT: f64 = 12.0;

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
            let most = (shape.sides()[axis] as f64 / SIDE_PER_SHIFT).round() as u64;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pixel_keeps_its_channels_and_the_edge_fills_the_gap() {
        let (image, mut out) = ([1., -1., 2., -2., 3., -3., 4., -4., 5., -5., 6., -6.], [0.0; 12]);
        let shape = Shape::new([2, 3], 2);
        Change { is_flipped: true, shift: [0, 0] }.apply(shape, &image, &mut out);
        assert_eq!(out, [3., -3., 2., -2., 1., -1., 6., -6., 5., -5., 4., -4.]);
        Change { is_flipped: false, shift: [-1, 1] }.apply(shape, &image, &mut out);
        assert_eq!(out, [4., -4., 4., -4., 5., -5., 4., -4., 4., -4., 5., -5.]);
    }
}
