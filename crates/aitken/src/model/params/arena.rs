//! Equal-sized records of floats in large chunks, so that adding one never moves another.

use super::pages::Pages;
use super::{NO_ROW, RowId};

pub(super) struct Arena {
    chunks: Vec<Pages<f32>>,
    /// A chunk holds 2^shift records.
    shift: u32,
    stride: usize,
    len: u32,
    /// A chunk's size is between this many bytes and twice as many.
    chunk_bytes: usize,
}

impl Arena {
    pub fn new(stride: usize, chunk_bytes: usize) -> Self {
        let shift = chunk_bytes.div_ceil(4 * stride.max(1)).next_power_of_two().ilog2();
        Self { chunks: Vec::new(), shift, stride, len: 0, chunk_bytes }
    }

    /// An empty arena with the same chunk size, and records of `stride` floats.
    pub fn with_stride(&self, stride: usize) -> Self {
        Self::new(stride, self.chunk_bytes)
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Adds a record of zeros.
    #[inline]
    pub fn push(&mut self) -> u32 {
        if (self.len >> self.shift) as usize == self.chunks.len() {
            self.chunks.push(Pages::zeroed(self.stride.max(1) << self.shift));
        }
        self.len += 1;
        self.len - 1
    }

    #[inline(always)]
    fn locate(&self, index: u32) -> (usize, usize) {
        let within = index & ((1 << self.shift) - 1);
        ((index >> self.shift) as usize, within as usize * self.stride)
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> &[f32] {
        let (chunk, start) = self.locate(index);
        &self.chunks[chunk][start..start + self.stride]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, index: u32) -> &mut [f32] {
        let (chunk, start) = self.locate(index);
        &mut self.chunks[chunk][start..start + self.stride]
    }

    /// The chunks, and the binary logarithm of the number of records in each.
    pub fn chunks(&self) -> (impl Iterator<Item = &[f32]>, u32) {
        (self.chunks.iter().map(|chunk| &**chunk), self.shift)
    }

    /// A record, and all that follow it in its chunk.
    pub fn tail(&self, index: u32) -> &[f32] {
        let (chunk, start) = self.locate(index);
        &self.chunks[chunk][start..]
    }

    /// Moves every record to one of a new size.
    pub fn restride(&mut self, stride: usize, copy: impl FnMut(&[f32], &mut [f32])) {
        self.move_to(self.with_stride(stride), |_| true, copy);
    }

    pub fn limit_chunks(&mut self, bytes: usize) {
        self.move_to(Self::new(self.stride, bytes), |_| true, |from, to| to.copy_from_slice(from));
    }

    /// Drops the records that have no new number.
    pub fn retain(&mut self, numbers: &[RowId]) {
        let stays = |index: usize| numbers[index] != NO_ROW;
        self.move_to(self.with_stride(self.stride), stays, |from, to| to.copy_from_slice(from));
    }

    /// Each old chunk is freed as soon as it is copied, so the two never exist side by side.
    fn move_to(
        &mut self,
        empty: Self,
        stays: impl Fn(usize) -> bool,
        mut copy: impl FnMut(&[f32], &mut [f32]),
    ) {
        let old = std::mem::replace(self, empty);
        for (first, chunk) in (0..).step_by(1 << old.shift).zip(old.chunks) {
            let count = (old.len as usize - first).min(1 << old.shift);
            for index in (0..count).filter(|index| stays(first + index)) {
                let new = self.push();
                copy(&chunk[index * old.stride..][..old.stride], self.get_mut(new));
            }
        }
    }
}
