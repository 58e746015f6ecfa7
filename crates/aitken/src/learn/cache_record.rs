//! One example in the cache, as 32-bit words. An encoder reads them in the order that it wrote them.

use super::copies::Portion;
use crate::model::params::Feature;

/// The encodings of a list of values: omitted if all are 1, one byte each, or full floats.
const ONES: u32 = 0;
const BYTES: u32 = 1;
const FLOATS: u32 = 2;

pub(crate) struct RecordWriter<'a>(pub(crate) &'a mut Vec<u32>);

impl RecordWriter<'_> {
    pub fn word(&mut self, word: u32) {
        self.0.push(word);
    }

    pub fn words(&mut self, words: impl Iterator<Item = u32>) {
        let at = self.0.len();
        self.0.push(0);
        self.0.extend(words);
        self.0[at] = (self.0.len() - at - 1) as u32;
    }

    /// Writes the values in the smallest lossless encoding.
    pub fn values(&mut self, values: impl ExactSizeIterator<Item = f32> + Clone) {
        // Adding 2²³ leaves a small whole number in the low bits.
        let byte = |value: f32| (value + 8_388_608.0).to_bits() as u8;
        let (ones, bytes) = values.clone().fold((true, true), |(ones, bytes), value| {
            (ones & (value == 1.0), bytes & (f32::from(byte(value)) == value))
        });
        let form =
            [(ones, ONES), (bytes, BYTES)].iter().find(|fit| fit.0).map_or(FLOATS, |fit| fit.1);
        self.0.extend([values.len() as u32, form]);
        let at = self.0.len();
        match form {
            ONES => {}
            BYTES => {
                self.0.resize(at + values.len().div_ceil(4), 0);
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.0[at..]);
                bytes.iter_mut().zip(values).for_each(|(out, value)| *out = byte(value));
            }
            _ => self.0.extend(values.map(f32::to_bits)),
        }
    }

    pub fn features(&mut self, features: &[Feature]) {
        self.words(features.iter().map(|feature| feature.row));
        self.values(features.iter().map(|feature| feature.value));
    }
}

/// What is left to read of a record.
#[derive(Clone, Copy)]
pub(crate) struct CacheRecord<'a>(pub(crate) &'a [u32]);

impl<'a> CacheRecord<'a> {
    #[inline(always)]
    fn take(&mut self, count: usize) -> &'a [u32] {
        let (taken, rest) = self.0.split_at(count);
        self.0 = rest;
        taken
    }

    #[inline(always)]
    pub fn word(&mut self) -> u32 {
        self.take(1)[0]
    }

    #[inline(always)]
    pub fn words(&mut self) -> &'a [u32] {
        let count = self.word();
        self.take(count as usize)
    }

    /// Reads a list of values into `out`, one item for each value.
    #[inline(always)]
    pub fn values<'b>(&mut self, out: impl Iterator<Item = &'b mut f32>) {
        let count = self.word() as usize;
        match self.word() {
            ONES => out.take(count).for_each(|out| *out = 1.0),
            BYTES => {
                let bytes: &[u8] = bytemuck::cast_slice(self.take(count.div_ceil(4)));
                out.zip(&bytes[..count]).for_each(|(out, &byte)| *out = byte.into());
            }
            _ => out.zip(self.take(count)).for_each(|(out, &bits)| *out = f32::from_bits(bits)),
        }
    }

    #[inline(always)]
    pub fn features(&mut self, out: &mut Vec<Feature>) {
        out.clear();
        out.extend(self.words().iter().map(|&row| Feature { row, value: 0.0 }));
        self.values(out.iter_mut().map(|feature| &mut feature.value));
    }
}

/// Makes examples of cached records, scaled by the statistics of all the data.
pub(crate) trait Unpack: Sync {
    type Example;

    /// The most records in one example.
    fn group(&self) -> usize {
        1
    }

    /// The weight of a record.
    fn weight(&self, record: CacheRecord) -> f32;

    fn unpack(&self, records: &[CacheRecord], out: &mut Self::Example);

    /// Reduces the record at this index of an unpacked example to a portion of itself.
    fn divide(&self, example: &mut Self::Example, index: usize, portion: Portion);
}
