//! A row that waits to be learned, as the 32-bit words that the shuffle buffer and the cache hold.
//!
//! It has the names of its features and not their numbers, so eviction need not know of it.

use bytemuck::cast_slice;

use crate::learn::cache_record::{CacheRecord, Unpack};
use crate::learn::copies::Portion;
use crate::model::linear::sparsemax::inputs::with_name;
use crate::model::records::rows::Rows;

/// The weight, and then lists that each start with their length.
pub(super) type Packed = Vec<u32>;

pub(super) struct Example<'a> {
    pub weight: f32,
    /// The classes, in ascending order.
    pub labels: &'a [u32],
    pub numbers: &'a [f32],
    /// The value of each named feature, and where its name ends in `bytes`.
    pub values: &'a [f32],
    name_ends: &'a [u32],
    /// The names, and then the prepared texts.
    bytes: &'a [u8],
}

/// Overwrites `out` with a row. `bytes` is overwritten too.
pub(super) fn pack(
    (rows, index): (&Rows, usize),
    labels: &[u32],
    bytes: &mut Vec<u8>,
    out: &mut Packed,
) {
    let row = rows.row(index);
    out.clear();
    out.push(row.weight.to_bits());
    for list in [labels, cast_slice(row.dense)] {
        out.push(list.len() as u32);
        out.extend_from_slice(list);
    }
    out.push(row.sparse.len() as u32);
    out.extend(row.sparse.iter().map(|feature| feature.value.to_bits()));
    bytes.clear();
    for feature in row.sparse {
        with_name(rows, feature, |name| bytes.extend_from_slice(name));
        out.push(bytes.len() as u32);
    }
    bytes.extend_from_slice(rows.texts(index));
    out.push(bytes.len() as u32);
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(4), 0);
    bytemuck::cast_slice_mut(&mut out[start..])[..bytes.len()].copy_from_slice(bytes);
}

impl<'a> Example<'a> {
    /// `None` if the words are malformed, as those of a damaged checkpoint may be.
    pub fn read(mut words: &'a [u32]) -> Option<Self> {
        let weight = f32::from_bits(*words.split_off_first()?);
        let mut list = || {
            let length = *words.split_off_first()? as usize;
            words.split_off(..length)
        };
        let (labels, numbers, values) = (list()?, cast_slice(list()?), cast_slice(list()?));
        let name_ends = words.split_off(..values.len())?;
        let length = *words.split_off_first()?;
        let bytes = cast_slice::<_, u8>(words).get(..length as usize)?;
        (name_ends.is_sorted() && name_ends.last() <= Some(&length)).then_some(Self {
            weight,
            labels,
            numbers,
            values,
            name_ends,
            bytes,
        })
    }

    /// Like [`Self::read`], for words that are known to be sound.
    pub fn of(words: &'a [u32]) -> Self {
        Self::read(words).expect("the example has been packed or checked")
    }

    fn name_start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.name_ends[before] as usize)
    }

    pub fn name(&self, index: usize) -> &'a [u8] {
        &self.bytes[self.name_start(index)..self.name_ends[index] as usize]
    }

    pub fn texts(&self) -> &'a [u8] {
        &self.bytes[self.name_start(self.name_ends.len())..]
    }

    /// Its weight times the mean weight of its classes.
    pub fn weighed(&self, mut of_class: impl FnMut(usize) -> f32) -> f32 {
        let sum: f32 = self.labels.iter().map(|&label| of_class(label as usize)).sum();
        if self.labels.is_empty() {
            self.weight
        } else {
            self.weight * sum / self.labels.len() as f32
        }
    }
}

/// Reads the cache, with the weight of each class.
pub(super) struct Unpacker(pub Vec<f32>);

impl Unpack for Unpacker {
    type Example = (Packed, Portion);

    fn weight(&self, record: CacheRecord) -> f32 {
        Example::of(record.0).weighed(|class| self.0[class])
    }

    fn unpack(&self, records: &[CacheRecord], (packed, portion): &mut Self::Example) {
        records[0].0.clone_into(packed);
        *portion = Portion::WHOLE;
    }

    fn divide(&self, example: &mut Self::Example, _: usize, portion: Portion) {
        example.1 = portion;
    }
}
