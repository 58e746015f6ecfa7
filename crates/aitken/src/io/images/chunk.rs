//! A few images as raw bytes from their files. Any thread can decode them.

use std::borrow::Cow;
use std::sync::Arc;

use super::folder::Entry;
use super::picture;
use crate::io::arrays::ArrayChunk;
use crate::io::parcel::Parcel;
use crate::io::selection::Selection;
use crate::model::error::Error;
use crate::model::records::examples::Examples;
use crate::model::records::images::{Images, check_label};
use crate::model::records::shape::Shape;

#[derive(Default)]
pub(crate) enum ImageSource {
    #[default]
    Nothing,
    /// The rows of `ImageChunk::array`. A `planar` row has one channel after another.
    Array {
        planar: bool,
    },
    Files(Vec<Entry>),
    Picture(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct ImageChunk {
    pub source: ImageSource,
    pub array: ArrayChunk,
    /// The name of its input, and the shape that its images are decoded to.
    pub input: String,
    pub shape: Option<Shape>,
    /// The rows of its array that are read, unless all are.
    pub selection: Option<Arc<Selection>>,
    images: Images,
}

impl Parcel for ImageChunk {
    fn parse(&mut self) {
        let Self { source, array, images, .. } = self;
        images.clear(!matches!(source, ImageSource::Array { .. }));
        let Some(shape) = self.shape else { return };
        match source {
            ImageSource::Nothing => {}
            ImageSource::Array { planar } => {
                let (origins, mut labels) = (vec![0.0; shape.values()], array.labels());
                for row in 0..array.len() {
                    let label = labels.next();
                    images.push(label.unwrap_or_default(), (shape, *planar), |out| {
                        array.decode(row, &origins, out);
                        label.map_or(Ok(()), check_label)
                    });
                }
            }
            ImageSource::Files(entries) => {
                for entry in entries {
                    let decode = |out: &mut [f32]| picture::decode(&entry.read()?, shape, out);
                    images.push(entry.label.as_deref().unwrap_or_default(), (shape, false), decode);
                }
            }
            ImageSource::Picture(bytes) => {
                images.push("", (shape, false), |out| picture::decode(bytes, shape, out))
            }
        }
    }

    fn examples(&self) -> Examples<'_> {
        Examples::Images(&self.images)
    }

    fn locate(&self, error: Error, index: usize) -> Error {
        match &self.source {
            ImageSource::Files(entries) => error.in_file(entries[index].path.display()),
            ImageSource::Array { .. } => {
                let error = self.array.locate(error, index).in_file(&self.input);
                self.selection.iter().fold(error, |error, own| own.renumber(error))
            }
            ImageSource::Picture(_) | ImageSource::Nothing => error.in_file(&self.input),
        }
    }

    /// The path of a picture.
    fn tag(&self, index: usize) -> Cow<'_, str> {
        match &self.source {
            ImageSource::Files(entries) => entries[index].path.to_string_lossy(),
            ImageSource::Picture(_) => self.input.as_str().into(),
            ImageSource::Array { .. } | ImageSource::Nothing => "".into(),
        }
    }

    /// Hashes the chunk. Pictures are not hashed, since their folder's fingerprint covers them.
    fn digest(&self, seed: u64) -> u64 {
        if let ImageSource::Array { .. } = self.source { self.array.digest(seed) } else { seed }
    }
}
