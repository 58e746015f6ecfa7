//! Decoded images, as a net takes them.

use super::block::{Records, Values};
use super::numbers::checked_weight;
use super::shape::Shape;
use crate::model::error::{Error, Result, quoted};

/// Pixels beyond this cannot be squared and summed safely.
const MAX_PIXEL: f32 = 1e15;

/// Some images of one shape.
#[derive(Default)]
pub(crate) struct Images {
    /// Whether they come from PNG or JPEG files, whose values run from 0 to 255.
    pub are_pictures: bool,
    /// For each image, its label or an empty text, and the error of a bad one.
    pub labels: Vec<String>,
    pub errors: Vec<Option<Error>>,
    /// The weight of each image, or nothing if all have the weight 1.
    weights: Vec<f32>,
    pixels: Vec<f32>,
    /// The number of values in one image.
    values: usize,
}

impl Images {
    pub fn len(&self) -> usize {
        self.errors.len()
    }

    pub fn clear(&mut self, are_pictures: bool) {
        self.are_pictures = are_pictures;
        self.labels.clear();
        self.errors.clear();
        self.weights.clear();
    }

    pub fn weight(&self, index: usize) -> f32 {
        self.weights.get(index).copied().unwrap_or(1.0)
    }

    pub fn pixels(&self, index: usize) -> Result<&[f32]> {
        let error = self.errors[index].clone();
        error.map_or(Ok(&self.pixels[index * self.values..][..self.values]), Err)
    }

    /// Adds the image that `decode` writes. A `planar` image stores one channel after another.
    pub fn push(
        &mut self,
        label: &str,
        (shape, planar): (Shape, bool),
        decode: impl FnOnce(&mut [f32]) -> Result<()>,
    ) {
        self.values = shape.values();
        let end = (self.len() + 1) * self.values;
        self.pixels.resize(self.pixels.len().max(end), 0.0);
        let out = &mut self.pixels[end - self.values..end];
        let decoded = decode(out).and_then(|()| check_range(out));
        if planar {
            let planes = out.to_vec();
            for (channel, plane) in planes.chunks(shape.pixels()).enumerate() {
                let pixels = out.chunks_mut(shape.channels);
                pixels.zip(plane).for_each(|(pixel, &value)| pixel[channel] = value);
            }
        }
        self.labels.push(label.to_owned());
        self.errors.push(decoded.err());
    }

    /// Replaces the images with the rows of an array in memory, which must have the net's shape.
    pub fn convert(&mut self, records: &Records, wanted: Shape) -> Result<()> {
        let (shape, planar, values) = image_rows(records)?;
        shape.require(wanted)?;
        self.clear(false);
        for (row, values) in values.chunks(shape.values()).enumerate() {
            let label = records.label(row);
            self.push(&label, (shape, planar), |out| {
                out.iter_mut().zip(values).for_each(|(out, &value)| *out = value as f32);
                if records.labels.is_some() { check_label(&label) } else { Ok(()) }
            });
        }
        for &weight in records.weights.iter().flatten() {
            self.weights.push(checked_weight(weight, || weight.to_string())?);
        }
        Ok(())
    }
}

/// The shape of the images of an array in memory, whether they are planar, and their values.
pub(crate) fn image_rows(records: &Records) -> Result<(Shape, bool, &[f64])> {
    let Values::Dense { shape, values } = &records.values else {
        return Err(Error::data("a net reads only dense arrays"));
    };
    Shape::of_rows(shape).map(|(shape, planar)| (shape, planar, &values[..]))
}

/// Refuses a label that stands for a missing value: NaN, an infinity or an empty text.
pub(crate) fn check_label(label: &str) -> Result<()> {
    let is_missing = label.parse::<f64>().is_ok() && !label.contains(|c: char| c.is_ascii_digit());
    let cause = match label {
        "" => "this image has no label".to_owned(),
        _ if is_missing => format!("the label {} is not finite", quoted(label)),
        _ => return Ok(()),
    };
    Err(Error::data(cause).remedy("give the image a label; --skip-bad-lines leaves it out"))
}

fn check_range(pixels: &[f32]) -> Result<()> {
    if pixels.iter().fold(true, |all, value| all & (value.abs() <= MAX_PIXEL)) {
        return Ok(());
    }
    Err(Error::data(format!("a pixel is NaN, infinite or beyond {MAX_PIXEL:e}"))
        .remedy("replace such values; in training, --skip-bad-lines leaves the image out"))
}
