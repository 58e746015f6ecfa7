//! Reads images from a list of inputs.

use std::io::Read;

use super::chunk::{ImageChunk, ImageSource};
use super::folder::{self, Entry};
use super::{picture, splits};
use crate::io::arrays::{ArrayFile, is_array};
use crate::io::input::{Input, check_inputs, unreadable};
use crate::io::interleaver::{Interleaver, Opening};
use crate::io::parcel::Reader;
use crate::learn::cnn::named::Choice;
use crate::learn::cnn::sample::ImageSample;
use crate::learn::encoder::SourceFacts;
use crate::learn::shuffle::shuffled;
use crate::model::error::{Error, Result};
use crate::model::options::Settings;
use crate::model::records::images::check_label;
use crate::model::records::shape::Shape;

const CHUNK_FILES: usize = 16;

/// Checks the inputs before any is read. Unlike other data, images may come as folders.
pub(crate) fn check_images<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Result<()> {
    let (folders, files): (Vec<_>, Vec<_>) =
        inputs.into_iter().partition(|input| input.folder().is_some());
    folders.iter().try_for_each(|folder| folder.refuse_labels())?;
    if files.is_empty() && !folders.is_empty() { Ok(()) } else { check_inputs(files) }
}

/// An open input.
enum OpenInput {
    Array(Box<ArrayFile>, Shape, bool),
    /// A folder, with the number of its entries that have been read.
    Folder(usize),
    Picture(Option<Vec<u8>>),
}

pub(crate) struct ImageReader {
    interleaver: Interleaver<OpenInput>,
    /// For each input, its files if it is a folder.
    folders: Vec<Option<Vec<Entry>>>,
    labelled: bool,
    /// The shape that all images are decoded to, and where that shape came from.
    shape: Option<Shape>,
    files_given: usize,
    /// A chunk that has been read ahead.
    first: Option<ImageChunk>,
}

impl ImageReader {
    /// Pictures are brought to `shape`, and arrays must have it. Without one, the first input
    /// decides. With a `seed`, large arrays are read out of order.
    pub fn new(
        inputs: &[Input],
        shape: Option<Shape>,
        labelled: bool,
        seed: Option<u64>,
    ) -> Result<Self> {
        let list = |input: &Input| input.folder().map(|path| folder::list(input, path)).transpose();
        let folders: Vec<_> = inputs.iter().map(list).collect::<Result<_>>()?;
        let mut entries = folders.iter().flatten().flatten();
        if let Some(entry) = entries.find(|entry| labelled && entry.label.is_none()) {
            return Err(unlabelled_picture().in_file(entry.path.display()));
        }
        for (input, entries) in inputs.iter().zip(&folders).filter(|_| labelled) {
            if let (Some(path), Some(entries)) = (input.folder(), entries) {
                splits::check_classes(path, entries).map_err(|error| error.in_file(input))?;
            }
        }
        let interleaver = Interleaver::new(inputs, seed);
        Ok(Self { interleaver, folders, labelled, shape, files_given: 0, first: None })
    }

    /// A reader of training data. The files of all its folders come in one random order.
    pub fn for_training(
        inputs: &[Input],
        shape: Option<Shape>,
        settings: &Settings,
    ) -> Result<(Self, SourceFacts)> {
        let mut reader = Self::new(inputs, shape, true, settings.shuffle_seed())?;
        let entries: Vec<_> =
            reader.folders.iter_mut().flatten().flat_map(std::mem::take).collect();
        let mut labels: Vec<_> =
            entries.iter().filter_map(|entry| entry.label.as_deref()).collect();
        labels.dedup();
        let labels = labels.into_iter().map(str::to_owned).collect();
        if let Some(first) = reader.folders.iter_mut().flatten().next() {
            *first = shuffled(entries, settings.seed);
        }
        let is_shuffled = reader.file_count().is_some();
        Ok((reader, SourceFacts { labels, is_shuffled }))
    }

    /// Opens training data for a new net. Returns the reader and a sample of the data's start.
    pub fn sample(inputs: &[Input], settings: &Settings) -> Result<(Self, ImageSample)> {
        let shape = Choice::parse(settings.net.as_deref())?.input();
        let (mut reader, mut source) = Self::for_training(inputs, shape, settings)?;
        let mut first = ImageChunk::default();
        let (true, Some(shape)) = (reader.read(&mut first)?, reader.shape) else {
            let error = Error::data("there are no images to learn from").in_file(&inputs[0]);
            return Err(error.remedy("check the step that wrote this data"));
        };
        if settings.is_cached() {
            let labels = first.array.labels().filter(|label| check_label(label).is_ok());
            source.labels.extend(labels.map(str::to_owned));
        }
        reader.first = Some(first);
        // A live pipe is not read ahead, so only its header can tell how long it is.
        let is_live = inputs.iter().any(Input::is_live);
        let files = reader.file_count();
        let (count, extent) = match reader.interleaver.current() {
            Some(OpenInput::Array(file, ..)) if settings.shuffle_seed().is_some() => match inputs {
                [_] if is_live => (Some(extent_of(file).0), None),
                [_] => (None, Some(extent_of(file))),
                _ => (None, joint_extent(inputs)),
            },
            _ => (files, files.map(|count| (count, 1))),
        };
        Ok((reader, ImageSample { shape, source, count, extent, may_wait: !is_live }))
    }

    /// The number of images, if they all lie in folders.
    fn file_count(&self) -> Option<usize> {
        self.folders.iter().map(|list| list.as_ref().map(Vec::len)).sum()
    }
}

impl Reader for ImageReader {
    type Parcel = ImageChunk;

    fn read(&mut self, chunk: &mut ImageChunk) -> Result<bool> {
        if let Some(first) = self.first.take() {
            *chunk = first;
            return Ok(true);
        }
        chunk.source = ImageSource::Nothing;
        while let Some((opening, part)) =
            self.interleaver.next(|opening| open(opening, self.labelled))?
        {
            let source = match part {
                OpenInput::Array(file, shape, planar) => {
                    shape
                        .require(*self.shape.get_or_insert(*shape))
                        .map_err(|error| error.in_file(&opening.input))?;
                    file.read(&mut chunk.array)?.then_some(ImageSource::Array { planar: *planar })
                }
                OpenInput::Folder(given) => {
                    let rest = &self.folders[opening.index].as_deref().unwrap_or(&[])[*given..];
                    if self.shape.is_none() && !rest.is_empty() {
                        self.shape = Some(folder::usual_shape(rest)?);
                    }
                    let files = rest.chunks(CHUNK_FILES).next().unwrap_or(&[]);
                    *given += files.len();
                    self.files_given += files.len();
                    (!files.is_empty()).then(|| ImageSource::Files(files.to_vec()))
                }
                OpenInput::Picture(bytes) => bytes.take().map(ImageSource::Picture),
            };
            if let Some(source) = source {
                (chunk.source, chunk.input, chunk.shape) =
                    (source, opening.input.to_string(), self.shape);
                chunk.selection.clone_from(&opening.input.selection);
                return Ok(true);
            }
            self.interleaver.close();
        }
        Ok(false)
    }

    fn fraction(&self) -> Option<f64> {
        let of_files = self.file_count().map(|count| self.files_given as f64 / count as f64);
        of_files.or_else(|| self.interleaver.fraction())
    }
}

/// The number of an array's images, and the bytes that a value is held in.
fn extent_of(file: &ArrayFile) -> (usize, usize) {
    let header = file.header();
    (header.rows as usize, if header.element.size == 1 { 1 } else { 4 })
}

/// The extent of several arrays, if all are files, whose headers can be read twice.
fn joint_extent(inputs: &[Input]) -> Option<(usize, usize)> {
    inputs.iter().try_fold((0, 0), |(images, bytes): (usize, usize), input| {
        let opening = input.size().map(|_| Opening::of(input))?;
        let own = extent_of(&ArrayFile::of_any_type(opening.bytes().ok()?, &opening).ok()?);
        Some((images.saturating_add(own.0), bytes.max(own.1)))
    })
}

fn open(opening: &Opening, labelled: bool) -> Result<OpenInput> {
    if opening.input.folder().is_some() {
        return Ok(OpenInput::Folder(0));
    }
    let mut bytes = opening.bytes()?;
    if picture::is_picture(&bytes.magic) {
        if labelled {
            return Err(unlabelled_picture());
        }
        let mut picture = Vec::new();
        bytes.stream.read_to_end(&mut picture).map_err(|error| unreadable(&error))?;
        return Ok(OpenInput::Picture(Some(picture)));
    }
    if !is_array(&bytes.magic) {
        return Err(Error::data("this is not an IDX or .npy array, nor a PNG or JPEG image")
            .remedy("give one of those, or a folder with a subfolder of images for each class"));
    }
    let file = ArrayFile::open(bytes, opening)?;
    let (shape, planar) = Shape::of_rows(&file.header().shape)?;
    if labelled && opening.input.labels().is_none() {
        return Err(Error::usage("an array of images holds no labels")
            .remedy("give them with --labels FILE, and those of --test with --test-labels FILE"));
    }
    Ok(OpenInput::Array(Box::new(file), shape, planar))
}

fn unlabelled_picture() -> Error {
    Error::data("this image has no label")
        .remedy("put it in a subfolder named for its class, and give the folder above that")
}
