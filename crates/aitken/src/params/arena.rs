//! Equal-sized records of floats in large chunks, so that adding one never moves another.

use super::Pages;

const MIN_CHUNK_FLOATS: usize = 2 << 20;

pub(super) struct Arena {
    chunks: Vec<Pages<f32>>,
    /// A chunk holds 2^shift records.
    shift: u32,
    stride: usize,
    len: u32,
}

impl Arena {
    pub fn new(stride: usize) -> Self {
        let shift = MIN_CHUNK_FLOATS.div_ceil(stride.max(1)).next_power_of_two().ilog2();
        Self { chunks: Vec::new(), shift, stride, len: 0 }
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

    /// A record, and all that follow it in its chunk.
    pub fn tail(&self, index: u32) -> &[f32] {
        let (chunk, start) = self.locate(index);
        &self.chunks[chunk][start..]
    }

    /// Moves every record to one of a new size. Each old chunk is freed as soon as it is copied,
    /// so the two tables never exist side by side.
    pub fn restride(&mut self, stride: usize, mut copy: impl FnMut(&[f32], &mut [f32])) {
        let old = std::mem::replace(self, Self::new(stride));
        for chunk in old.chunks {
            for index in 0..((old.len - self.len) as usize).min(1 << old.shift) {
                let new = self.push();
                copy(&chunk[index * old.stride..][..old.stride], self.get_mut(new));
            }
        }
    }
}
