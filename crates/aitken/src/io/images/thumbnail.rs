//! An image as a PNG file, for a report to show.

use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};

use crate::model::records::shape::Shape;

/// A larger image is thinned to at most this many pixels a side.
const MAX_SIDE: usize = 128;

/// The image in colour if it has three channels, and else its first channel in grey. Values that
/// are not on a picture's scale are stretched to fill it.
pub(crate) fn png(shape: Shape, values: &[f32]) -> Option<Vec<u8>> {
    let ends = |(low, high): (f32, f32), &value: &f32| (low.min(value), high.max(value));
    let (low, high) = match values.iter().fold((f32::MAX, f32::MIN), ends) {
        (0.0.., ..=1.0) => (0.0, 1.0),
        (0.0.., 32.0..=255.0) => (0.0, 255.0),
        own => own,
    };
    let (kind, channels) = match shape.channels {
        3 => (ExtendedColorType::Rgb8, 3),
        _ => (ExtendedColorType::L8, 1),
    };
    let step = shape.height.max(shape.width).div_ceil(MAX_SIDE);
    let lines = values.chunks(shape.width * shape.channels).step_by(step);
    let pixels = lines.flat_map(|line| line.chunks(shape.channels).step_by(step));
    let byte = |value: &f32| (255.0 * (value - low) / (high - low)).round() as u8;
    let bytes: Vec<u8> = pixels.flat_map(|pixel| &pixel[..channels]).map(byte).collect();
    let ([height, width], mut file) =
        (shape.sides().map(|side| side.div_ceil(step) as u32), Vec::new());
    PngEncoder::new(&mut file).write_image(&bytes, width, height, kind).ok()?;
    Some(file)
}
