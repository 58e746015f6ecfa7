//! The training stream: images in batches, scaled.

use super::objective::Batch;
use super::scaling::Scaling;
use super::source::Source;
use crate::classes::Classes;
use crate::error::Result;
use crate::kernels::LANES;
use crate::train::{Feed, Pack, Record, RecordWriter, Unpack};

pub(super) struct BatchFeed<'a> {
    pub source: &'a mut Source,
    pub classes: &'a mut Classes,
    pub scaling: &'a mut Scaling,
    /// The images of a batch that is not full yet. They are not scaled.
    pub waiting: &'a mut Batch,
    pub batch_size: usize,
    /// How many more images it may give.
    pub left: usize,
}

impl BatchFeed<'_> {
    /// Overwrites `pixels` with the next image, not yet scaled, and returns its class.
    fn image(&mut self, pixels: &mut [f32], warnings: &mut Vec<String>) -> Result<Option<u32>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        let Some(image) = self.source.next(self.classes, warnings)? else { return Ok(None) };
        self.left = left;
        image.unpack(pixels);
        if image.is_picture {
            self.scaling.admit_picture(pixels)?;
        }
        self.scaling.see(pixels);
        Ok(Some(image.class))
    }
}

impl Feed for BatchFeed<'_> {
    type Example = Batch;

    fn next(&mut self, out: &mut Batch, warnings: &mut Vec<String>) -> Result<bool> {
        let values = self.source.shape.values();
        out.labels.clear();
        if !self.waiting.labels.is_empty() {
            std::mem::swap(out, self.waiting);
        }
        out.pixels.resize(self.batch_size * values + LANES, 0.0);
        for pixels in
            out.pixels.chunks_exact_mut(values).take(self.batch_size).skip(out.labels.len())
        {
            let Some(class) = self.image(pixels, warnings)? else { break };
            out.labels.push(class);
        }
        if out.labels.len() < self.batch_size && !self.source.intake.flow.is_draining {
            std::mem::swap(out, self.waiting);
            return Ok(false);
        }
        self.scaling.apply(&mut out.pixels[..out.labels.len() * values]);
        out.classes = self.classes.len();
        Ok(!out.labels.is_empty())
    }

    fn fraction(&self) -> Option<f64> {
        self.source.fraction()
    }
}

impl Pack for BatchFeed<'_> {
    fn pack(&mut self, mut out: RecordWriter, warnings: &mut Vec<String>) -> Result<bool> {
        let mut pixels = vec![0.0; self.source.shape.values()];
        let Some(class) = self.image(&mut pixels, warnings)? else { return Ok(false) };
        out.word(class);
        out.values(pixels.iter().copied());
        Ok(true)
    }

    fn seal(&mut self) -> impl Unpack<Example = Batch> {
        let (values, classes) = (self.source.shape.values(), self.classes.len());
        Unpacker { scaling: self.scaling, batch_size: self.batch_size, values, classes }
    }
}

struct Unpacker<'a> {
    scaling: &'a Scaling,
    batch_size: usize,
    /// Of one image.
    values: usize,
    classes: usize,
}

impl Unpack for Unpacker<'_> {
    type Example = Batch;

    fn group(&self) -> usize {
        self.batch_size
    }

    fn unpack(&self, records: &[Record], out: &mut Batch) {
        out.pixels.resize(self.batch_size * self.values + LANES, 0.0);
        out.labels.clear();
        for (pixels, mut record) in out.pixels.chunks_mut(self.values).zip(records.iter().copied())
        {
            out.labels.push(record.word());
            record.values(pixels.iter_mut());
        }
        self.scaling.apply(&mut out.pixels[..records.len() * self.values]);
        out.classes = self.classes;
    }
}
