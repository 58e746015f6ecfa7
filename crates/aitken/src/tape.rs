//! The exact state of a run as bytes, for the same release to read on the same kind of machine.
//!
//! Each part has one `keep` method, which lists its fields. That both writes and reads, so the two
//! cannot disagree. To read, the part must first be built from the same settings.

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::kernels::Matrix;

pub(crate) enum Tape<'a> {
    Writing(&'a mut Vec<u8>),
    /// What is left to read. It must be what a tape wrote.
    Reading(&'a [u8]),
}

impl Tape<'_> {
    pub fn is_reading(&self) -> bool {
        matches!(self, Self::Reading(_))
    }

    /// Values whose number is known.
    #[inline]
    pub fn slice<T: Pod>(&mut self, values: &mut [T]) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
        match self {
            Self::Writing(out) => out.extend_from_slice(bytes),
            Self::Reading(rest) => {
                bytes.copy_from_slice(rest.split_off(..bytes.len()).expect("the tape is whole"))
            }
        }
    }

    #[inline]
    pub fn value<T: Pod>(&mut self, value: &mut T) {
        self.slice(std::slice::from_mut(value));
    }

    /// Writes `value`, or returns the one that was written.
    #[inline]
    pub fn pass<T: Pod>(&mut self, mut value: T) -> T {
        self.value(&mut value);
        value
    }

    pub fn list<T: Pod>(&mut self, list: &mut Vec<T>) {
        list.resize(self.pass(list.len()), T::zeroed());
        self.slice(list);
    }

    /// A list of parts that `keep` knows.
    pub fn each<T: Default>(&mut self, list: &mut Vec<T>, mut keep: impl FnMut(&mut T, &mut Self)) {
        list.resize_with(self.pass(list.len()), T::default);
        list.iter_mut().for_each(|part| keep(part, self));
    }

    pub fn matrix(&mut self, matrix: &mut Matrix) {
        let [rows, width] = self.pass([matrix.rows(), matrix.width()]);
        matrix.reshape(rows, width);
        self.slice(matrix.values_mut());
    }

    /// Anything small that has only finite numbers.
    pub fn json<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) {
        let mut text = serde_json::to_vec(value).expect("it is plain data");
        self.list(&mut text);
        if self.is_reading() {
            *value = serde_json::from_slice(&text).expect("the tape is whole");
        }
    }
}
