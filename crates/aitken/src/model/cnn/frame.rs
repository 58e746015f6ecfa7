//! Maps inside a frame of zeros, as a padded convolution reads them.

use super::plan::room;
use crate::model::kernels::Matrix;
use crate::model::records::shape::Shape;

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub input: Shape,
    /// The shape with the frame, and the rows above the input and the columns to its left.
    pub framed: Shape,
    pub pad: [usize; 2],
}

impl Frame {
    pub fn is_empty(&self) -> bool {
        self.framed == self.input
    }

    /// The distance between two lines of the framed maps.
    pub fn line(&self) -> usize {
        self.framed.width * self.framed.channels
    }

    /// For each line of the images: where it starts in the input, and in the framed maps.
    fn lines(&self, images: usize) -> impl Iterator<Item = (usize, usize)> {
        let Self { input, framed, pad: [top, left] } = *self;
        (0..images).flat_map(move |image| {
            (0..input.height).map(move |line| {
                let within = (line + top) * framed.width + left;
                let from = image * input.values() + line * input.width * input.channels;
                (from, image * framed.values() + within * input.channels)
            })
        })
    }

    /// Copies the images into a buffer that serves this frame alone, and so keeps its zeros.
    pub fn enclose(&self, input: &[f32], images: usize, framed: &mut Matrix) {
        framed.reshape(1, room(self.framed, images));
        let (framed, length) = (framed.values_mut(), self.input.width * self.input.channels);
        for (from, to) in self.lines(images) {
            framed[to..][..length].copy_from_slice(&input[from..][..length]);
        }
    }

    /// Copies the images out of their frames.
    pub fn strip(&self, framed: &[f32], images: usize, out: &mut [f32]) {
        let length = self.input.width * self.input.channels;
        for (to, from) in self.lines(images) {
            out[to..][..length].copy_from_slice(&framed[from..][..length]);
        }
    }
}
