//! Images in the shuffle buffer, which are held in as few bytes as possible.

use crate::model::state_stream::StateStream;

/// The memory that a held image takes besides its values.
pub(crate) const OVERHEAD_BYTES: usize = 64;

/// An image in the shuffle buffer.
#[derive(Clone, Default)]
pub(crate) struct HeldImage {
    /// A byte for each value if that loses nothing, and otherwise four. Two more bytes mark values
    /// that have been divided by 255.
    bytes: Vec<u8>,
    pub class: u32,
    pub weight: f32,
    pub is_picture: bool,
}

impl HeldImage {
    /// The bytes that the image counts for in the buffer's budget.
    pub fn memory(&self) -> usize {
        self.bytes.len() + OVERHEAD_BYTES
    }

    /// Saves or loads the image. `values` is its length, and `classes` the net's class count.
    pub fn save_or_load(&mut self, values: usize, classes: usize, stream: &mut StateStream) {
        stream.list(&mut self.bytes);
        stream.value(&mut self.class);
        stream.flag(&mut self.is_picture);
        self.weight = if stream.version >= 2 { stream.pass(self.weight) } else { 1.0 };
        stream.require([values, values + 2, 4 * values].contains(&self.bytes.len()));
        stream.require((self.class as usize) < classes);
    }

    pub fn pack(&mut self, values: &[f32]) {
        // Adding 2²³ leaves a small whole number in the low bits.
        let byte = |value: f32| (value + 8_388_608.0).to_bits() as u8;
        self.bytes.clear();
        if values.iter().fold(true, |all, &value| all & (f32::from(byte(value)) == value)) {
            self.bytes.extend(values.iter().map(|&value| byte(value)));
        } else if values.iter().all(|&value| f32::from(byte(255.0 * value)) / 255.0 == value) {
            self.bytes.extend(values.iter().map(|&value| byte(255.0 * value)).chain([0; 2]));
        } else {
            self.bytes.extend_from_slice(bytemuck::cast_slice(values));
        }
    }

    pub fn unpack(&self, out: &mut [f32]) {
        match self.bytes.len() - out.len() {
            0 => out.iter_mut().zip(&self.bytes).for_each(|(out, &byte)| *out = byte.into()),
            2 => out
                .iter_mut()
                .zip(&self.bytes)
                .for_each(|(out, &byte)| *out = f32::from(byte) / 255.0),
            _ => bytemuck::cast_slice_mut(out).copy_from_slice(&self.bytes),
        }
    }
}
