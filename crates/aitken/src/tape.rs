//! The exact state of a run as bytes. `docs/model-format.md` says what may never change in them.
//!
//! Each part has one `keep` method, which lists its fields. That both writes and reads, so the two
//! cannot disagree. To read, the part must first be built from the same settings. After a failure,
//! nothing more is written, and every list reads as empty.

use std::io::{self, Read, Write};

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::kernels::{LANES, Matrix};

const _: () = assert!(cfg!(target_endian = "little"), "a tape holds numbers as they lie in memory");

/// No run counts so far, and a stored count that is no larger cannot overflow.
pub(crate) const MAX_COUNT: u64 = 1 << 62;

enum End<'a> {
    Writing(&'a mut dyn Write),
    /// With the bytes that are left.
    Reading(&'a mut dyn Read, u64),
}

pub(crate) struct Tape<'a> {
    end: End<'a>,
    outcome: io::Result<()>,
}

impl<'a> Tape<'a> {
    pub fn writing(out: &'a mut dyn Write) -> Self {
        Self { end: End::Writing(out), outcome: Ok(()) }
    }

    pub fn reading(input: &'a mut dyn Read, length: u64) -> Self {
        Self { end: End::Reading(input, length), outcome: Ok(()) }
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

    /// Fails the tape unless this holds, and returns whether it is still sound.
    pub fn require(&mut self, holds: bool) -> bool {
        if !holds && self.outcome.is_ok() {
            self.outcome = Err(io::ErrorKind::InvalidData.into());
        }
        self.outcome.is_ok()
    }

    /// Values whose number is known.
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

    /// Writes `value`, or returns the one that was written.
    pub fn pass<T: Pod>(&mut self, mut value: T) -> T {
        self.value(&mut value);
        value
    }

    pub fn flag(&mut self, flag: &mut bool) {
        *flag = self.pass(u8::from(*flag)) == 1;
    }

    /// A count that is still to grow.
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

    /// The number of things that follow, each of at least so many bytes.
    pub fn count(&mut self, count: usize, bytes_each: usize) -> usize {
        let found = self.pass(count as u64);
        let is_sound = self.require(self.has(found.saturating_mul(bytes_each as u64)));
        if is_sound || !self.is_reading() { found as usize } else { 0 }
    }

    pub fn list<T: Pod>(&mut self, list: &mut Vec<T>) {
        list.resize(self.count(list.len(), size_of::<T>()), T::zeroed());
        self.slice(list);
    }

    /// A list of parts that `keep` knows.
    pub fn each<T: Default>(&mut self, list: &mut Vec<T>, mut keep: impl FnMut(&mut T, &mut Self)) {
        list.resize_with(self.count(list.len(), 1), T::default);
        list.iter_mut().for_each(|part| keep(part, self));
    }

    /// Where each of some runs ends, in a list of `total` things.
    pub fn ends(&mut self, ends: &mut Vec<usize>, total: usize) {
        self.each(ends, |end, tape| tape.number(end));
        if !self.require(ends.is_sorted() && ends.last() <= Some(&total)) && self.is_reading() {
            ends.clear();
        }
    }

    /// The width of some rows: 0 while there are none, 1, or padded.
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

    /// Anything small that has only finite numbers.
    pub fn json<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) {
        let mut text = serde_json::to_vec(value).expect("it is plain data");
        self.list(&mut text);
        if self.is_reading() {
            let read = serde_json::from_slice(&text).map(|read| *value = read);
            self.require(read.is_ok());
        }
    }
}
