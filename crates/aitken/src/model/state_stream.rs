//! The exact state of a run as bytes.
//!
//! Each component has one `save_or_load` method that lists its fields, so writing and reading
//! cannot disagree. Before loading, build the component from the same settings. After a failure,
//! nothing more is written, and every list reads as empty.
//!
//! A checkpoint's state starts with its version as a `u32`. A `u64` length and the JSON of
//! `run/checkpoint_header.rs` follow, and then the fields in the order in which the methods list
//! them. Numbers are little-endian, and a list starts with its length as a `u64`. The command's
//! tests hold fixtures of each version.

use std::io::{self, Read, Write};

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::kernels::{LANES, Matrix};

const _: () =
    assert!(cfg!(target_endian = "little"), "a stream holds numbers as they lie in memory");

/// No run reaches this count, and a loaded count up to it cannot overflow.
pub(crate) const MAX_COUNT: u64 = 1 << 62;

/// The version of the states that are written. Add one whenever any `save_or_load` method changes,
/// and keep reading all versions before it.
pub(crate) const STATE_VERSION: u32 = 2;

enum End<'a> {
    Writing(&'a mut dyn Write),
    /// A reader, and the number of bytes left in it.
    Reading(&'a mut dyn Read, u64),
}

pub(crate) struct StateStream<'a> {
    end: End<'a>,
    outcome: io::Result<()>,
    /// The version of the state. A field that an older one lacks keeps the value that it has.
    pub version: u32,
}

impl<'a> StateStream<'a> {
    pub fn writing(out: &'a mut dyn Write) -> Self {
        Self { end: End::Writing(out), outcome: Ok(()), version: STATE_VERSION }
    }

    pub fn reading(input: &'a mut dyn Read, length: u64, version: u32) -> Self {
        Self { end: End::Reading(input, length), outcome: Ok(()), version }
    }

    pub fn finish(self) -> io::Result<()> {
        self.outcome
    }

    /// The bytes that are left to read.
    pub fn unread(&self) -> u64 {
        if let End::Reading(_, left) = self.end { left } else { 0 }
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.end, End::Reading(..))
    }

    /// Marks the stream as failed unless `holds` is true. Returns whether it is still valid.
    pub fn require(&mut self, holds: bool) -> bool {
        if !holds && self.outcome.is_ok() {
            self.outcome = Err(io::ErrorKind::InvalidData.into());
        }
        self.outcome.is_ok()
    }

    /// Saves or loads a slice whose length is already known.
    pub fn slice<T: Pod>(&mut self, values: &mut [T]) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
        if self.require(self.has(bytes.len() as u64)) {
            self.outcome = match &mut self.end {
                End::Writing(out) => out.write_all(bytes),
                End::Reading(input, left) => {
                    *left -= bytes.len() as u64;
                    input.read_exact(bytes)
                }
            };
        }
    }

    fn has(&self, bytes: u64) -> bool {
        !matches!(self.end, End::Reading(_, left) if left < bytes)
    }

    pub fn value<T: Pod>(&mut self, value: &mut T) {
        self.slice(std::slice::from_mut(value));
    }

    /// Saves and returns `value`, or loads and returns the saved value.
    pub fn pass<T: Pod>(&mut self, mut value: T) -> T {
        self.value(&mut value);
        value
    }

    pub fn flag(&mut self, flag: &mut bool) {
        *flag = self.pass(u8::from(*flag)) == 1;
    }

    /// Saves or loads a counter, and checks that it can still grow without overflow.
    pub fn counter(&mut self, counter: &mut u64) {
        self.value(counter);
        self.require(*counter <= MAX_COUNT);
        *counter = MAX_COUNT.min(*counter);
    }

    pub fn number(&mut self, number: &mut usize) {
        let mut wide = *number as u64;
        self.counter(&mut wide);
        *number = wide as usize;
    }

    /// Saves or loads the number of items that follow, each of at least `bytes_each` bytes.
    pub fn count(&mut self, count: usize, bytes_each: usize) -> usize {
        let found = self.pass(count as u64);
        let is_sound = self.require(self.has(found.saturating_mul(bytes_each as u64)));
        if is_sound || !self.is_reading() { found as usize } else { 0 }
    }

    pub fn list<T: Pod>(&mut self, list: &mut Vec<T>) {
        list.resize(self.count(list.len(), size_of::<T>()), T::zeroed());
        self.slice(list);
    }

    /// Like [`Self::slice`], for numbers that must be finite when they are loaded.
    pub fn finite(&mut self, values: &mut [f64]) {
        self.slice(values);
        self.require(!self.is_reading() || values.iter().all(|value| value.is_finite()));
    }

    /// Saves or loads a list of `length` finite numbers.
    pub fn finite_list(&mut self, list: &mut Vec<f64>, length: usize) {
        list.resize(self.count(list.len(), size_of::<f64>()), 0.0);
        self.finite(list);
        self.require(list.len() == length);
    }

    /// Saves or loads a list, and calls `keep` to save or load each item.
    pub fn each<T: Default>(&mut self, list: &mut Vec<T>, mut keep: impl FnMut(&mut T, &mut Self)) {
        list.resize_with(self.count(list.len(), 1), T::default);
        list.iter_mut().for_each(|part| keep(part, self));
    }

    /// Saves or loads the end offsets of consecutive runs in a list of `total` items.
    pub fn ends(&mut self, ends: &mut Vec<usize>, total: usize) {
        self.each(ends, |end, stream| stream.number(end));
        if !self.require(ends.is_sorted() && ends.last() <= Some(&total)) && self.is_reading() {
            ends.clear();
        }
    }

    /// Saves or loads a row width: 0 while there are no rows, 1, or a padded width.
    pub fn width(&mut self, width: usize) -> usize {
        let found = self.pass(width as u64);
        let is_sound = found < 1 << 32 && (found == 1 || found.is_multiple_of(LANES as u64));
        if self.require(is_sound) { found as usize } else { width }
    }

    pub fn matrix(&mut self, matrix: &mut Matrix) {
        let width = self.width(matrix.width());
        matrix.reshape(self.count(matrix.rows(), 4 * width), width);
        self.slice(matrix.values_mut());
    }

    /// Saves or loads a small value as JSON. All its numbers must be finite.
    pub fn json<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) {
        let mut text = serde_json::to_vec(value).expect("it is plain data");
        self.list(&mut text);
        if self.is_reading() {
            let read = serde_json::from_slice(&text).map(|read| *value = read);
            self.require(read.is_ok());
        }
    }
}
