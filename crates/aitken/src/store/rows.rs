//! Named rows of weights in their stored form: sparse, and in 16 bits.

use super::damaged;
use crate::error::Result;
use crate::features::Vocabulary;
use crate::kernels::{self, Simd, vectorised};
use crate::params::{Params, RowId, Slot};

/// A row's weights are 16-bit multiples of a power of two of its own, so any size is held alike.
const MANTISSA_BITS: i32 = 14;
const MAX_EXPONENT: i32 = 100;

/// The three sections of a table, which `docs/model-format.md` describes.
#[derive(Clone, Default)]
pub(crate) struct PackedRows<B = Vec<u8>> {
    pub names: B,
    pub rows: B,
    pub scales: B,
}

fn put(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..63).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn take_array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

impl PackedRows {
    /// Packs the table, and returns the rows kept. Weights no larger than `floor` are dropped, and
    /// so are rows that are left with none, unless `keep` wants them. `None` if a weight is not finite.
    pub fn pack(
        vocabulary: &Vocabulary,
        params: &Params,
        floor: f32,
        keep: impl Fn(RowId) -> bool,
    ) -> Option<(Self, Vec<RowId>)> {
        let (mut packed, mut kept, mut entries) = (Self::default(), Vec::new(), Vec::new());
        vectorised!(simd => {
            for row in 0..vocabulary.len() as RowId {
                kernels::prefetch_row(params.row(row.saturating_add(8)));
                if params.slot(row) == Slot::default() && !keep(row) {
                    continue;
                }
                let count = quantise(simd, params.row(row), floor, &mut entries)?;
                if count > 0 || keep(row) {
                    let name = vocabulary.name(row);
                    packed.names.extend_from_slice(name);
                    for number in [name.len() as u64, params.updates(row), count] {
                        put(&mut packed.rows, number);
                    }
                    packed.rows.extend_from_slice(&entries);
                    if vocabulary.scale(row) != 1.0 {
                        put(&mut packed.scales, kept.len() as u64);
                        packed.scales.extend_from_slice(&vocabulary.scale(row).to_le_bytes());
                    }
                    kept.push(row);
                }
            }
            Some((packed, kept))
        })
    }
}

/// Overwrites `out` with the row's exponent and its entries above `floor`, and returns their number.
#[inline(always)]
fn quantise<S: Simd>(simd: S, weights: &[f32], floor: f32, out: &mut Vec<u8>) -> Option<u64> {
    let top = kernels::max_abs(simd, weights);
    let exponent = ((top.to_bits() >> 23) as i32 - 127 - MANTISSA_BITS).max(-MAX_EXPONENT);
    if exponent > MAX_EXPONENT || weights.iter().fold(false, |any, weight| any | weight.is_nan()) {
        return None;
    }
    let (per_unit, mut count) = (power_of_two(-exponent), 0);
    out.clear();
    out.push(exponent as u8);
    kernels::for_each_above(
        simd,
        weights,
        floor.max(power_of_two(exponent - 1)),
        |column, weight| {
            let mantissa = (weight * per_unit + 0.5_f32.copysign(weight)) as i16;
            put(out, column as u64);
            out.extend_from_slice(&mantissa.to_le_bytes());
            count += 1;
        },
    );
    Some(count)
}

fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

impl PackedRows<&[u8]> {
    /// The table of `count` rows with `columns` weights each, in rows that are `width` wide.
    pub fn unpack(
        self,
        count: usize,
        columns: usize,
        width: usize,
    ) -> Result<(Vocabulary, Params)> {
        self.try_unpack(count, columns, width)
            .ok_or_else(|| damaged("its rows of weights are malformed"))
    }

    fn try_unpack(
        mut self,
        count: usize,
        columns: usize,
        width: usize,
    ) -> Option<(Vocabulary, Params)> {
        if count > self.rows.len() / 4 {
            return None;
        }
        let (mut names, mut params) = (Vec::with_capacity(count), Params::new(width));
        for row in 0..count as RowId {
            names.push(self.names.split_off(..usize::try_from(take(&mut self.rows)?).ok()?)?);
            let (updates, entries) = (take(&mut self.rows)?, take(&mut self.rows)?);
            let exponent = i32::from(*self.rows.split_off_first()? as i8);
            let unit = (exponent.abs() <= MAX_EXPONENT).then(|| power_of_two(exponent))?;
            if entries > 0 {
                let slot = params.claim(row);
                let row = params.row_mut(slot);
                *row.updates = updates;
                for _ in 0..entries {
                    let weight = row.weights[..columns].get_mut(take(&mut self.rows)? as usize)?;
                    *weight = f32::from(i16::from_le_bytes(take_array(&mut self.rows)?)) * unit;
                }
            }
        }
        let mut vocabulary = Vocabulary::from_names(&names)?;
        while !self.scales.is_empty() {
            let row = take(&mut self.scales).filter(|&row| row < count as u64)?;
            let scale = f32::from_le_bytes(take_array(&mut self.scales)?);
            vocabulary.cover(row as RowId, Some(scale).filter(|scale| scale.is_finite())?);
        }
        (self.names.is_empty() && self.rows.is_empty()).then_some((vocabulary, params))
    }
}
