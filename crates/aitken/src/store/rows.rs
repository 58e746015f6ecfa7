//! Named rows of weights in their stored form: sparse, and as a rule in 16 bits.

use super::container::Version;
use super::damaged;
use crate::error::Result;
use crate::features::Vocabulary;
use crate::kernels::{self, Simd, vectorised};
use crate::params::{Params, RowId, Slot};
use crate::tape::MAX_COUNT;

/// A row's weights are 16-bit multiples of a power of two of its own, so any size is held alike.
const MANTISSA_BITS: i32 = 14;
const MAX_EXPONENT: i32 = 100;

/// In a compact model, a row's largest weight has this many binary digits after its first.
const COMPACT_BITS: i32 = 6;

/// In place of an exponent, this marks a row of `f32`.
const FLOATS: u8 = 0x7f;

/// How many digits a file keeps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    /// All of them.
    Full,
    Usual,
    /// Few, and rows are sorted by name, so that the file compresses well.
    Compact,
}

impl Precision {
    pub fn version(self) -> Version {
        if self == Self::Usual { Version::First } else { Version::Second }
    }
}

/// The three sections of a table, which `docs/model-format.md` describes.
#[derive(Clone, Default)]
pub(crate) struct PackedRows<B = Vec<u8>> {
    pub names: B,
    pub rows: B,
    pub scales: B,
}

pub(crate) fn put(out: &mut Vec<u8>, mut number: u64) {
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
    /// Row 0 stays first, if it is kept.
    pub fn pack(
        vocabulary: &Vocabulary,
        params: &Params,
        (precision, floor): (Precision, f32),
        keep: impl Fn(RowId) -> bool,
    ) -> Option<(Self, Vec<RowId>)> {
        let (mut packed, mut kept, mut entries) = (Self::default(), Vec::new(), Vec::new());
        let mut order: Vec<RowId> = (0..vocabulary.len() as RowId).collect();
        if precision == Precision::Compact {
            order.sort_unstable_by_key(|&row| (row > 0, vocabulary.name(row)));
        }
        vectorised!(simd => {
            for row in order {
                kernels::prefetch_row(params.row(row.saturating_add(8)));
                if params.slot(row) == Slot::default() && !keep(row) {
                    continue;
                }
                let count = quantise(simd, params.row(row), (precision, floor), &mut entries)?;
                if count > 0 || keep(row) {
                    let name = vocabulary.name(row);
                    packed.names.extend_from_slice(name);
                    let updates = match params.updates(row) {
                        updates @ 1.. if precision == Precision::Compact => 1 << updates.ilog2(),
                        updates => updates,
                    };
                    for number in [name.len() as u64, updates, count] {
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
fn quantise<S: Simd>(
    simd: S,
    weights: &[f32],
    (precision, floor): (Precision, f32),
    out: &mut Vec<u8>,
) -> Option<u64> {
    let top = exponent_of(kernels::max_abs(simd, weights));
    let exponent = match precision {
        // Steps much finer than the weights that are dropped would buy nothing.
        Precision::Compact => (top - COMPACT_BITS).max(exponent_of(floor)),
        _ => top - MANTISSA_BITS,
    };
    let exponent = exponent.max(-MAX_EXPONENT);
    if exponent > MAX_EXPONENT || weights.iter().fold(false, |any, weight| any | weight.is_nan()) {
        return None;
    }
    let (per_unit, mut count) = (power_of_two(-exponent), 0);
    out.clear();
    if precision == Precision::Full {
        out.push(FLOATS);
        kernels::for_each_above(simd, weights, floor, |column, weight| {
            put(out, column as u64);
            out.extend_from_slice(&weight.to_le_bytes());
            count += 1;
        });
        return Some(count);
    }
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

fn exponent_of(size: f32) -> i32 {
    (size.to_bits() >> 23) as i32 - 127
}

/// The next weight of a row with this exponent.
fn take_weight(bytes: &mut &[u8], exponent: u8) -> Option<f32> {
    if exponent == FLOATS {
        let weight = f32::from_le_bytes(take_array(bytes)?);
        return (exponent_of(weight.abs()) <= MAX_EXPONENT + MANTISSA_BITS).then_some(weight);
    }
    Some(f32::from(i16::from_le_bytes(take_array(bytes)?)) * power_of_two((exponent as i8).into()))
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
            let exponent = *self.rows.split_off_first()?;
            if exponent != FLOATS && i32::from(exponent as i8).abs() > MAX_EXPONENT {
                return None;
            }
            if entries > 0 {
                let slot = params.claim(row);
                let row = params.row_mut(slot);
                *row.updates = updates.min(MAX_COUNT);
                for _ in 0..entries {
                    let weight = row.weights[..columns].get_mut(take(&mut self.rows)? as usize)?;
                    *weight = take_weight(&mut self.rows, exponent)?;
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
