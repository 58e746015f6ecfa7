//! The training stream: images in batches, scaled.

use super::objective::Batch;
use super::scaling::Scaling;
use super::source::{Image, Source};
use crate::error::Result;
use crate::kernels::LANES;
use crate::train::Feed;

pub(super) struct BatchFeed<'a> {
    pub source: &'a mut Source,
    pub scaling: &'a mut Scaling,
    pub batch_size: usize,
    /// Images to give in place of the source's, and how many of them have been given.
    pub held: Option<(&'a [Image], usize)>,
}

impl Feed for BatchFeed<'_> {
    type Example = Batch;

    fn next(&mut self, out: &mut Batch, warnings: &mut Vec<String>) -> Result<bool> {
        let values = self.source.shape.values();
        out.pixels.resize(self.batch_size * values + LANES, 0.0);
        out.labels.clear();
        for pixels in out.pixels.chunks_exact_mut(values).take(self.batch_size) {
            let image = match &mut self.held {
                Some((images, given)) => images.get(*given).inspect(|_| *given += 1),
                None => self.source.next(warnings)?.map(|image| &*image),
            };
            let Some(image) = image else { break };
            image.unpack(pixels);
            if image.is_picture {
                self.scaling.admit_picture(pixels)?;
            }
            self.scaling.see(pixels);
            out.labels.push(image.class);
        }
        self.scaling.apply(&mut out.pixels[..out.labels.len() * values]);
        out.classes = self.source.classes.len();
        Ok(!out.labels.is_empty())
    }

    fn rewind(&mut self) {
        match &mut self.held {
            Some((_, given)) => *given = 0,
            None => self.source.rewind(),
        }
    }

    fn fraction(&self) -> Option<f64> {
        match self.held {
            Some((images, given)) => Some(given as f64 / images.len().max(1) as f64),
            None => self.source.fraction(),
        }
    }
}
