//! A few images as they lie in their files. Any thread can decode them.

use std::borrow::Cow;

use super::folder::Entry;
use super::{Shape, picture};
use crate::data::memory::{Records, Values};
use crate::data::{ArrayChunk, Parcel};
use crate::error::{Error, Result};

/// Pixels beyond this cannot be squared and summed safely.
const MAX_PIXEL: f32 = 1e15;

#[derive(Default)]
pub(super) enum Source {
    #[default]
    Nothing,
    /// Rows of `ImageChunk::array`; `planar` if a row has one channel after another.
    Array {
        planar: bool,
    },
    Supplied {
        records: Records,
        labels: Vec<String>,
        planar: bool,
    },
    Files(Vec<Entry>),
    Picture(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct ImageChunk {
    pub(super) source: Source,
    pub(super) array: ArrayChunk,
    pub(super) input: String,
    zeros: Vec<f64>,
    planes: Vec<f32>,
}

impl Parcel for ImageChunk {
    fn len(&self) -> usize {
        match &self.source {
            Source::Nothing => 0,
            Source::Array { .. } => self.array.len(),
            Source::Supplied { records, .. } => records.len(),
            Source::Files(entries) => entries.len(),
            Source::Picture(_) => 1,
        }
    }

    /// Pictures are not read yet, and have their folder's fingerprint alone.
    fn digest(&self, seed: u64) -> u64 {
        if self.holds_pictures() { seed } else { self.array.digest(seed) }
    }
}

impl ImageChunk {
    /// Whether the images are pictures, whose values run from 0 to 255.
    pub fn holds_pictures(&self) -> bool {
        !matches!(self.source, Source::Array { .. } | Source::Supplied { .. })
    }

    /// Each image's label, if the reader asks for labels.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        let (rows, files, supplied) = match &self.source {
            Source::Files(entries) => (0, &entries[..], &[][..]),
            Source::Supplied { labels, .. } => (0, &[][..], &labels[..]),
            _ => (self.len(), &[][..], &[][..]),
        };
        let files = files.iter().filter_map(|file| file.label.as_deref());
        self.array.labels().take(rows).chain(files).chain(supplied.iter().map(String::as_str))
    }

    /// Overwrites `out` with an image's values. `shape` is the reader's.
    pub fn decode(&mut self, index: usize, shape: Shape, out: &mut [f32]) -> Result<()> {
        let decoded = match &self.source {
            Source::Nothing => Ok(()),
            &Source::Array { planar } | &Source::Supplied { planar, .. } => {
                self.decode_row(index, planar, shape, out)
            }
            Source::Files(entries) => {
                entries[index].read().and_then(|bytes| picture::decode(&bytes, shape, out))
            }
            Source::Picture(bytes) => picture::decode(bytes, shape, out),
        };
        decoded.map_err(|error| self.locate(error, index))
    }

    fn decode_row(
        &mut self,
        row: usize,
        planar: bool,
        shape: Shape,
        out: &mut [f32],
    ) -> Result<()> {
        if let Source::Supplied { records, .. } = &self.source
            && let Values::Dense { values, .. } = &records.values
        {
            let own = &values[row * out.len()..];
            out.iter_mut().zip(own).for_each(|(out, &value)| *out = value as f32);
        } else {
            self.zeros.resize(out.len(), 0.0);
            self.array.decode(row, &self.zeros, out);
        }
        if planar {
            self.planes.clear();
            self.planes.extend_from_slice(out);
            for (channel, plane) in self.planes.chunks(shape.pixels()).enumerate() {
                let pixels = out.chunks_mut(shape.channels);
                pixels.zip(plane).for_each(|(pixel, &value)| pixel[channel] = value);
            }
        }
        if out.iter().fold(true, |all, value| all & (value.abs() <= MAX_PIXEL)) {
            return Ok(());
        }
        Err(Error::data(format!("a pixel is NaN, infinite or beyond {MAX_PIXEL:e}"))
            .remedy("replace such values; in training, --skip-bad-lines leaves the image out"))
    }

    /// The path of a picture, and nothing for a row of an array.
    pub fn name(&self, index: usize) -> Cow<'_, str> {
        match &self.source {
            Source::Files(entries) => entries[index].path.to_string_lossy(),
            Source::Picture(_) => self.input.as_str().into(),
            _ => "".into(),
        }
    }

    /// Names an image's file, and its row if it has one.
    pub fn locate(&self, error: Error, index: usize) -> Error {
        match &self.source {
            Source::Files(entries) => error.in_file(entries[index].path.display()),
            Source::Array { .. } => self.array.locate(error, index).in_file(&self.input),
            Source::Supplied { records, .. } => records.locate(error, index, &self.input),
            _ => error.in_file(&self.input),
        }
    }
}
