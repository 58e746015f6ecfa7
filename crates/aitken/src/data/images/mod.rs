//! Images, from arrays, from folders of pictures, and from single pictures.

mod chunk;
mod folder;
mod picture;
mod shape;

use std::io::Read;

pub(crate) use chunk::ImageChunk;
use chunk::Source;
use folder::Entry;
pub(super) use folder::digest;
pub(crate) use shape::Shape;

use super::arrays::is_array;
use super::input::unreadable;
use super::memory::{Pass, Values};
use super::{ArrayFile, Input, Mixer, Opening, Reader, ShuffleBuffer, check_inputs};
use crate::error::{Error, Result};

const CHUNK_FILES: usize = 16;

/// Fails now on what would fail later. Unlike other data, images may come as folders.
pub(crate) fn check_images<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Result<()> {
    let (folders, files): (Vec<_>, Vec<_>) =
        inputs.into_iter().partition(|input| input.folder().is_some());
    folders.iter().try_for_each(|folder| folder.refuse_labels())?;
    if files.is_empty() && !folders.is_empty() { Ok(()) } else { check_inputs(files) }
}

/// An open input.
enum Part {
    Array(Box<ArrayFile>, Shape, bool),
    /// How many of its entries have been given.
    Folder(usize),
    Picture(Option<Vec<u8>>),
    Supplied(Box<Pass>),
}

pub(crate) struct ImageReader {
    mixer: Mixer<Part>,
    /// For each input, its files if it is a folder.
    folders: Vec<Option<Vec<Entry>>>,
    labelled: bool,
    /// What all images are given as, and where that came from.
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
        let mixer = Mixer::new(inputs, seed);
        Ok(Self { mixer, folders, labelled, shape, files_given: 0, first: None })
    }

    /// Makes one list of all the folders' files, in a random order.
    pub fn shuffle_folders(&mut self, seed: u64) {
        let mut order = ShuffleBuffer::new(seed);
        let entries = self.folders.iter_mut().flatten().flat_map(|list| list.drain(..));
        entries.for_each(|entry| order.push(entry, 0));
        if let Some(first) = self.folders.iter_mut().flatten().next() {
            first.extend(std::iter::from_fn(|| order.pop()));
        }
    }

    /// The label of each file in the folders.
    pub fn folder_labels(&self) -> impl Iterator<Item = &str> {
        self.folders.iter().flatten().flatten().filter_map(|entry| entry.label.as_deref())
    }

    /// The number of images, if they all lie in folders.
    pub fn file_count(&self) -> Option<usize> {
        self.folders.iter().map(|list| list.as_ref().map(Vec::len)).sum()
    }

    /// Reads ahead for the shape of the images, if there are any.
    pub fn find_shape(&mut self) -> Result<Option<Shape>> {
        let mut chunk = ImageChunk::default();
        self.first = self.read(&mut chunk)?.then_some(chunk);
        Ok(self.first.as_ref().and(self.shape))
    }

    /// The labels of the chunk that was read ahead.
    pub fn first_labels(&self) -> impl Iterator<Item = &str> {
        self.first.iter().flat_map(ImageChunk::labels)
    }

    /// The rows of the array that is being read.
    pub fn array_rows(&self) -> Option<usize> {
        let Part::Array(file, ..) = self.mixer.current()? else { return None };
        Some(file.header().rows as usize)
    }
}

impl Reader for ImageReader {
    type Parcel = ImageChunk;

    fn read(&mut self, chunk: &mut ImageChunk) -> Result<bool> {
        if let Some(first) = self.first.take() {
            *chunk = first;
            return Ok(true);
        }
        chunk.source = Source::Nothing;
        while let Some((opening, part)) = self.mixer.next(|opening| open(opening, self.labelled))? {
            let source = match part {
                Part::Array(file, shape, planar) => {
                    settle(&mut self.shape, *shape)
                        .map_err(|error| error.in_file(&opening.input))?;
                    file.read(&mut chunk.array)?.then_some(Source::Array { planar: *planar })
                }
                Part::Folder(given) => {
                    let rest = &self.folders[opening.index].as_deref().unwrap_or(&[])[*given..];
                    if self.shape.is_none() && !rest.is_empty() {
                        self.shape = Some(folder::usual_shape(rest)?);
                    }
                    let files = rest.chunks(CHUNK_FILES).next().unwrap_or(&[]);
                    *given += files.len();
                    self.files_given += files.len();
                    (!files.is_empty()).then(|| Source::Files(files.to_vec()))
                }
                Part::Supplied(pass) => {
                    let read = supplied(pass, &mut self.shape);
                    read.map_err(|error| error.in_file(&opening.input))?
                }
                Part::Picture(bytes) => bytes.take().map(Source::Picture),
            };
            if let Some(source) = source {
                (chunk.source, chunk.input) = (source, opening.input.to_string());
                return Ok(true);
            }
            self.mixer.close();
        }
        Ok(false)
    }

    fn fraction(&self) -> Option<f64> {
        let of_files = self.file_count().map(|count| self.files_given as f64 / count as f64);
        of_files.or_else(|| self.mixer.fraction())
    }
}

fn open(opening: &Opening, labelled: bool) -> Result<Part> {
    if opening.input.folder().is_some() {
        return Ok(Part::Folder(0));
    } else if let Some(pass) = Pass::open(opening) {
        return Ok(Part::Supplied(Box::new(pass)));
    }
    let mut bytes = opening.bytes()?;
    if picture::is_picture(&bytes.magic) {
        if labelled {
            return Err(unlabelled_picture());
        }
        let mut picture = Vec::new();
        bytes.stream.read_to_end(&mut picture).map_err(|error| unreadable(&error))?;
        return Ok(Part::Picture(Some(picture)));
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
    Ok(Part::Array(Box::new(file), shape, planar))
}

fn unlabelled_picture() -> Error {
    Error::data("this image has no label")
        .remedy("put it in a subfolder named for its class, and give the folder above that")
}

fn supplied(pass: &mut Pass, wanted: &mut Option<Shape>) -> Result<Option<Source>> {
    let Some(records) = pass.records()? else { return Ok(None) };
    let Values::Dense { shape, .. } = &records.values else {
        return Err(Error::data("a net reads only dense arrays"));
    };
    let (shape, planar) = Shape::of_rows(shape)?;
    settle(wanted, shape)?;
    let labels = (0..records.len()).map(|row| records.label(row).into_owned()).collect();
    Ok(Some(Source::Supplied { records, labels, planar }))
}

/// The first array's shape is that of all.
fn settle(wanted: &mut Option<Shape>, found: Shape) -> Result<()> {
    let wanted = *wanted.get_or_insert(found);
    if wanted == found {
        return Ok(());
    }
    Err(Error::data(format!("these images are {found}, and the net takes {wanted}")).remedy(
        "give arrays of one height, width and channels; only PNG and JPEG files are resized",
    ))
}
