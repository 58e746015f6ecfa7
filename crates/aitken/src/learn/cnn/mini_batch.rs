//! The images of one step.

use hashbrown::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::learn::objective::Example;
use crate::model::cnn::scaling::Scaling;
use crate::model::kernels::LANES;

#[derive(Default)]
pub(crate) struct MiniBatch {
    /// The scaled pixel values, with padding at the end.
    pub pixels: Vec<f32>,
    pub labels: Vec<u32>,
    pub weights: Vec<f32>,
    /// A hash of each image, by which it is known again in a later pass.
    pub keys: Vec<u64>,
    /// How many of the images are copies of heavy ones that are counted with another copy.
    pub repeats: u32,
    /// How many classes the stream has shown so far.
    pub classes: usize,
}

impl MiniBatch {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether it has more than half of the classes that so many images could have, and several.
    pub fn has_most_classes(&self) -> bool {
        let present = self.labels.iter().collect::<HashSet<_>>().len();
        present > 1 && 2 * present > self.classes.min(self.len())
    }

    pub fn clear(&mut self) {
        self.labels.clear();
        self.weights.clear();
        self.keys.clear();
        self.repeats = 0;
    }

    /// Hashes the raw images, each of so many `values`, and then scales them.
    pub fn scale(&mut self, scaling: &Scaling, values: usize) {
        let images = &mut self.pixels[..self.labels.len() * values];
        self.keys.clear();
        self.keys.extend(images.chunks(values).map(|image| xxh3_64(bytemuck::cast_slice(image))));
        scaling.apply(images);
    }

    /// Adds an image with the label and the weight of one in `other`. Returns its pixels, to be
    /// overwritten.
    pub fn add_like(&mut self, other: &Self, index: usize, values: usize) -> &mut [f32] {
        let start = self.len() * values;
        self.labels.push(other.labels[index]);
        self.weights.push(other.weights[index]);
        self.pixels.resize(self.pixels.len().max(start + values + LANES), 0.0);
        &mut self.pixels[start..][..values]
    }
}

impl Example for MiniBatch {
    /// A batch of photographs takes about a megabyte, and one ahead keeps the stepper busy.
    const BUNDLES_IN_FLIGHT: usize = 3;

    fn size(&self) -> usize {
        self.pixels.len() / 4
    }

    fn count(&self) -> u64 {
        self.len() as u64 - u64::from(self.repeats)
    }
}
