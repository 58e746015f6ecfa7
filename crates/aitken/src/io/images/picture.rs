//! PNG and JPEG files.

use std::io::{BufRead, Cursor, Seek};

use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader, Limits};

use crate::model::error::{Error, Result};
use crate::model::records::shape::Shape;

/// Whether a file that starts with these four bytes is a picture.
pub(crate) fn is_picture(magic: &[u8]) -> bool {
    matches!(magic, b"\x89PNG" | [0xff, 0xd8, 0xff, _])
}

fn unreadable(error: impl ToString) -> Error {
    let cause = error.to_string();
    Error::data(format!("this is not a readable PNG or JPEG image ({})", cause.trim()))
        .remedy("replace or remove it; in training, --skip-bad-lines leaves such files out")
}

/// Opens a picture. Returns its decoder and its EXIF orientation.
fn open<'a>(bytes: impl BufRead + Seek + 'a) -> Result<(impl ImageDecoder + 'a, Orientation)> {
    let reader = ImageReader::new(bytes).with_guessed_format();
    let reader = reader.map_err(|error| Error::io("read it", &error))?;
    let mut decoder = reader.into_decoder().map_err(unreadable)?;
    Limits::default().reserve(decoder.total_bytes()).map_err(unreadable)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((decoder, orientation))
}

/// A picture's upright size, with 1 channel or 3.
pub(crate) fn shape(bytes: impl BufRead + Seek) -> Result<Shape> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let (decoder, orientation) = open(bytes)?;
    let (width, height) = decoder.dimensions();
    let sides = match orientation {
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => [width, height],
        _ => [height, width],
    };
    let channels = if decoder.color_type().has_color() { 3 } else { 1 };
    Ok(Shape::new(sides.map(|side| side as usize), channels))
}

/// Detects a truncated JPEG, which would decode with grey fill. An end marker must follow the first
/// scan; a marker in the segments before that scan belongs to a thumbnail.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    let mut rest = bytes.strip_prefix(b"\xff\xd8").unwrap_or(&[]);
    while let &[0xff, marker @ 0..=0xfe, high, low, ..] = rest {
        if marker == 0xda {
            return memchr::memmem::rfind(rest, b"\xff\xd9").is_none();
        }
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or(&[]);
    }
    false
}

/// Writes the picture to `out`: upright, on white, stretched to `shape`, with values up to 255.
/// The values of a 16-bit picture keep their fractional parts.
pub(crate) fn decode(bytes: &[u8], shape: Shape, out: &mut [f32]) -> Result<()> {
    if !matches!(shape.channels, 1 | 3) {
        let cause = format!("the net takes {} channels, and a picture has 1 or 3", shape.channels);
        return Err(Error::data(cause).remedy("give an array, as in training"));
    }
    if is_cut_jpeg(bytes) {
        return Err(unreadable("it is cut short"));
    }
    let (decoder, orientation) = open(Cursor::new(bytes))?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(unreadable)?;
    picture.apply_orientation(orientation);
    let is_deep = picture.color().bytes_per_pixel() > picture.color().channel_count();
    if picture.color().has_alpha() && is_deep {
        let mut pixels = picture.into_rgba16();
        for pixel in pixels.pixels_mut() {
            let (white, alpha) = (u32::from(u16::MAX), u32::from(pixel[3]));
            pixel.0 =
                pixel.0.map(|value| (white - (white - u32::from(value)) * alpha / white) as u16);
        }
        picture = pixels.into();
    } else if picture.color().has_alpha() {
        let mut pixels = picture.into_rgba8();
        for pixel in pixels.pixels_mut() {
            let alpha = u32::from(pixel[3]);
            pixel.0 = pixel.0.map(|value| 255 - ((255 - u32::from(value)) * alpha / 255) as u8);
        }
        picture = pixels.into();
    }
    let (width, height) = (shape.width as u32, shape.height as u32);
    if picture.width() >= 4 * width && picture.height() >= 4 * height {
        picture = picture.thumbnail_exact(width, height);
    } else if (picture.width(), picture.height()) != (width, height) {
        picture = picture.resize_exact(width, height, FilterType::Triangle);
    }
    if is_deep {
        let values = match shape.channels {
            1 => picture.into_luma16().into_raw(),
            _ => picture.into_rgb16().into_raw(),
        };
        out.iter_mut().zip(values).for_each(|(out, value)| *out = f32::from(value) / 257.0);
        return Ok(());
    }
    let values = match shape.channels {
        1 => picture.into_luma8().into_raw(),
        _ => picture.into_rgb8().into_raw(),
    };
    out.iter_mut().zip(values).for_each(|(out, value)| *out = value.into());
    Ok(())
}
