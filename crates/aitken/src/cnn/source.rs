//! Labelled images one at a time: read, number the labels, shuffle.

use crate::classes::Classes;
use crate::data::ShuffleBuffer;
use crate::data::images::{ImageReader, Shape};
use crate::error::Result;
use crate::options::Settings;
use crate::tape::Tape;
use crate::train::{Intake, OrderCheck};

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
    pub intake: Intake<ImageReader>,
    pub shape: Shape,
    pub order: OrderCheck,
    /// Whether the inputs are folders, whose files come shuffled.
    pub is_shuffled: bool,
    values: Vec<f32>,
    buffer: Option<ShuffleBuffer<Image>>,
    /// The image last given out. Its memory goes to the next one read.
    current: Image,
    given: usize,
}

impl Source {
    pub fn new(shape: Shape, settings: &Settings) -> Self {
        Self {
            intake: Intake::default(),
            shape,
            order: OrderCheck::default(),
            is_shuffled: false,
            values: Vec::new(),
            buffer: ShuffleBuffer::of(settings),
            current: Image::default(),
            given: 0,
        }
    }

    pub fn held(&self) -> usize {
        self.buffer.as_ref().map_or(0, ShuffleBuffer::len)
    }

    pub fn keep(&mut self, tape: &mut Tape, classes: usize) {
        tape.number(&mut self.given);
        let values = self.shape.values();
        if let Some(buffer) = &mut self.buffer {
            buffer.keep(tape, |image, tape| {
                tape.list(&mut image.bytes);
                tape.value(&mut image.class);
                tape.flag(&mut image.is_picture);
                tape.require([values, 4 * values].contains(&image.bytes.len()));
                tape.require((image.class as usize) < classes);
            });
        }
    }

    /// Overwrites `current` with the next good image of the inputs.
    fn read(&mut self, classes: &mut Classes, warnings: &mut Vec<String>) -> Result<bool> {
        self.values.resize(self.shape.values(), 0.0);
        while let Some(index) = self.intake.advance()? {
            let chunk = &mut self.intake.parcel;
            if let Err(error) = chunk.decode(index, self.shape, &mut self.values) {
                self.intake.flow.reject("faulty image", || error, warnings)?;
                continue;
            }
            let class = classes.intern(chunk.labels().nth(index).unwrap_or_default());
            self.current.class = class.map_err(|error| chunk.locate(error, index))?;
            self.current.is_picture = chunk.holds_pictures();
            self.current.pack(&self.values);
            return Ok(true);
        }
        Ok(false)
    }

    /// Fills the shuffle buffer. Returns the number of images left, if the inputs have ended.
    pub fn look_ahead(
        &mut self,
        classes: &mut Classes,
        warnings: &mut Vec<String>,
    ) -> Result<Option<usize>> {
        while !self.is_shuffled && self.buffer.as_ref().is_some_and(|buffer| !buffer.is_full()) {
            if !self.read(classes, warnings)? {
                return Ok(Some(self.held()).filter(|_| self.intake.flow.halt.is_none()));
            }
            let image = std::mem::take(&mut self.current);
            let bytes = image.bytes.len() + OVERHEAD_BYTES;
            self.buffer.as_mut().expect("there is a buffer").push(image, bytes);
        }
        Ok(None)
    }

    pub fn next(
        &mut self,
        classes: &mut Classes,
        warnings: &mut Vec<String>,
    ) -> Result<Option<&Image>> {
        self.look_ahead(classes, warnings)?;
        let buffer = self.buffer.as_mut().filter(|_| self.intake.flow.halt.is_none());
        let found = match buffer.and_then(ShuffleBuffer::pop) {
            Some(image) => {
                self.current = image;
                true
            }
            None => self.read(classes, warnings)?,
        };
        if found {
            self.given += 1;
            self.order.see_class(self.current.class);
        }
        Ok(found.then_some(&self.current))
    }

    pub fn fraction(&self) -> Option<f64> {
        Some(self.intake.fraction()? * ShuffleBuffer::share_given(self.buffer.as_ref(), self.given))
    }
}
