//! Labelled images one at a time: read, number the labels, shuffle.

use crate::classes::Classes;
use crate::data::images::{ImageChunk, ImageReader, Shape};
use crate::data::{Input, ShuffleBuffer};
use crate::error::{Error, Result};
use crate::options::Settings;
use crate::train::{OrderCheck, Skips};

/// What a held image costs besides its values.
const OVERHEAD_BYTES: usize = 64;

/// An image that waits for its turn.
#[derive(Default)]
pub(super) struct Image {
    /// A byte for each value if that loses nothing, and otherwise four.
    bytes: Vec<u8>,
    pub class: u32,
    pub is_picture: bool,
}

impl Image {
    fn pack(&mut self, values: &[f32]) {
        // Adding 2²³ leaves a small whole number in the low bits.
        let byte = |value: f32| (value + 8_388_608.0).to_bits() as u8;
        self.bytes.clear();
        match values.iter().fold(true, |all, &value| all & (f32::from(byte(value)) == value)) {
            true => self.bytes.extend(values.iter().map(|&value| byte(value))),
            false => self.bytes.extend_from_slice(bytemuck::cast_slice(values)),
        }
    }

    pub fn unpack(&self, out: &mut [f32]) {
        match self.bytes.len() == out.len() {
            true => out.iter_mut().zip(&self.bytes).for_each(|(out, &byte)| *out = byte.into()),
            false => bytemuck::cast_slice_mut(out).copy_from_slice(&self.bytes),
        }
    }
}

pub(super) struct Source {
    reader: ImageReader,
    pub shape: Shape,
    pub classes: Classes,
    pub skips: Skips,
    pub order: OrderCheck,
    chunk: ImageChunk,
    /// The classes of the chunk's images that have yet to be taken, last first.
    waiting: Vec<u32>,
    values: Vec<f32>,
    buffer: Option<ShuffleBuffer<Image>>,
    /// The image last given out. Its memory goes to the next one read.
    current: Image,
    given: usize,
}

impl Source {
    /// Reads the first chunk, so that the shape is known.
    pub fn open(
        inputs: &[Input],
        shape: Option<Shape>,
        mut classes: Classes,
        settings: &Settings,
    ) -> Result<Self> {
        let mut reader = ImageReader::new(inputs, shape, true, settings.shuffle_seed())?;
        let named = reader.folder_labels().try_for_each(|label| classes.intern(label).map(drop));
        named.map_err(|error| error.in_file(&inputs[0]))?;
        reader.shuffle_folders(settings.seed);
        let mut chunk = ImageChunk::default();
        let Some(shape) = reader.read(&mut chunk)?.then(|| reader.shape()).flatten() else {
            let error = Error::data("there are no images to learn from").in_file(&inputs[0]);
            return Err(error.remedy("check the step that wrote this data"));
        };
        let seed = settings.shuffle_seed().filter(|_| reader.file_count().is_none());
        let mut source = Self {
            reader,
            shape,
            classes,
            skips: Skips::new(settings, "faulty image"),
            order: OrderCheck::default(),
            chunk,
            waiting: Vec::new(),
            values: Vec::new(),
            buffer: seed.map(ShuffleBuffer::new),
            current: Image::default(),
            given: 0,
        };
        source.number_labels()?;
        Ok(source)
    }

    fn number_labels(&mut self) -> Result<()> {
        for (index, label) in self.chunk.labels().enumerate() {
            let class = self.classes.intern(label);
            self.waiting.push(class.map_err(|error| self.chunk.locate(error, index))?);
        }
        self.waiting.reverse();
        Ok(())
    }

    /// Overwrites `current` with the next good image of the inputs.
    fn read(&mut self, warnings: &mut Vec<String>) -> Result<bool> {
        self.values.resize(self.shape.values(), 0.0);
        loop {
            let Some(class) = self.waiting.pop() else {
                if !self.reader.read(&mut self.chunk)? {
                    return Ok(false);
                }
                self.number_labels()?;
                continue;
            };
            let index = self.chunk.len() - self.waiting.len() - 1;
            if let Err(error) = self.chunk.decode(index, self.shape, &mut self.values) {
                self.skips.take(|| error, warnings)?;
                continue;
            }
            self.current.pack(&self.values);
            (self.current.class, self.current.is_picture) = (class, self.chunk.holds_pictures());
            return Ok(true);
        }
    }

    /// Fills the shuffle buffer. Returns the number of images left, if that is now known.
    pub fn look_ahead(&mut self, warnings: &mut Vec<String>) -> Result<Option<usize>> {
        while self.buffer.as_ref().is_some_and(|buffer| !buffer.is_full()) {
            if !self.read(warnings)? {
                return Ok(self.buffer.as_ref().map(ShuffleBuffer::len));
            }
            let image = std::mem::take(&mut self.current);
            let bytes = image.bytes.capacity() + OVERHEAD_BYTES;
            self.buffer.as_mut().expect("there is a buffer").push(image, bytes);
        }
        Ok(self.reader.file_count())
    }

    pub fn next(&mut self, warnings: &mut Vec<String>) -> Result<Option<&Image>> {
        self.look_ahead(warnings)?;
        let found = match &mut self.buffer {
            Some(buffer) => buffer.pop().map(|image| self.current = image).is_some(),
            None => self.read(warnings)?,
        };
        if found {
            self.given += 1;
            self.order.see_class(self.current.class);
        }
        Ok(found.then_some(&self.current))
    }

    pub fn fraction(&self) -> Option<f64> {
        Some(self.reader.fraction()? * ShuffleBuffer::share_given(self.buffer.as_ref(), self.given))
    }
}
