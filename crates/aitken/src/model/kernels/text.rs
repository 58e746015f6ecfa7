//! Kernels for reading text.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u8x64, u64x8};

/// A bit for each byte that is a space or a control character.
#[inline(always)]
pub(crate) fn blanks<S: Simd>(simd: S, bytes: &[u8; 64]) -> u64 {
    u8x64::load_array_ref(simd, bytes).simd_le(b' ').to_bitmask()
}

/// Eight words of text, side by side.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Words {
    /// The first 24 bytes of each word, as three little-endian numbers.
    pub thirds: [[u64; 8]; 3],
    pub lengths: [u64; 8],
}

impl Words {
    #[inline(always)]
    pub fn set(&mut self, lane: usize, bytes: &[u8; 24], length: usize) {
        for (third, bytes) in self.thirds.iter_mut().zip(bytes.as_chunks().0) {
            third[lane] = u64::from_le_bytes(*bytes);
        }
        self.lengths[lane] = length as u64;
    }
}

const ZEROS: u64 = 0x3030_3030_3030_3030;

/// Sets bits in the first byte that is above 9, and perhaps in later bytes.
#[inline(always)]
fn non_digits<S: Simd>(digits: u64x8<S>) -> u64x8<S> {
    (digits | (digits + 0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0
}

/// The value of eight digits, of which the lowest byte is the first.
#[inline(always)]
fn join<S: Simd>(digits: u64x8<S>) -> u64x8<S> {
    let pairs = ((digits * (10 << 8 | 1)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = ((pairs * (100 << 16 | 1)) >> 16) & 0x0000_ffff_0000_ffff;
    (fours * (10_000 << 32 | 1)) >> 32
}

/// Reads words of the form `index:value`, with up to 7 digits in the index, one before any point
/// and up to 8 after it. Any other word gets the value NaN.
#[inline(always)]
pub(crate) fn short_pairs<S: Simd>(
    simd: S,
    words: &Words,
    indices: &mut [u64; 8],
    values: &mut [f64; 8],
) {
    let splat = |value: u64| u64x8::splat(simd, value);
    let a = u64x8::load_array_ref(simd, &words.thirds[0]);
    let b = u64x8::load_array_ref(simd, &words.thirds[1]);
    let c = u64x8::load_array_ref(simd, &words.thirds[2]);
    let others = non_digits(a ^ ZEROS);
    let bits = (((others - 1) & !others).count_ones() & !7).min(56);
    let back = splat(56) - bits;
    join(((a ^ ZEROS) << back) << 8).store_array(indices);
    let has_index = ((a >> bits) & 0xff).simd_eq(u64::from(b':')) & bits.simd_gt(0);

    let (low, high) = (((a >> bits) >> 8) | (b << back), ((b >> bits) >> 8) | (c << back));
    let negative = (low & 0xff).simd_eq(u64::from(b'-'));
    let sign = negative.select(splat(8), splat(0));
    let unsigned = low >> sign;
    let digit = (unsigned & 0xff) ^ u64::from(b'0');
    // The bits of the word that follow the first digit of its value.
    let rest = (u64x8::load_array_ref(simd, &words.lengths) << 3) - bits - sign - 16;
    let pointed = ((unsigned >> 8) & 0xff).simd_eq(u64::from(b'.')) & rest.simd_le(72);
    let half = (rest.max(8).min(72) - 8) >> 1;
    let fraction = ((unsigned >> 16) | (high << (splat(48) - sign))) ^ ZEROS;
    let fraction = fraction & !((splat(u64::MAX) << half) << half);
    let plain = digit.simd_le(9) & (rest.simd_eq(0) | pointed) & non_digits(fraction).simd_eq(0);

    // A whole number below 2⁵² becomes a float by taking the place of the low bits of 2⁵².
    const SHIFT: f64 = (1_u64 << 52) as f64;
    let whole: f64x8<S> = ((digit * 100_000_000 + join(fraction)) | SHIFT.to_bits()).bitcast();
    let value = ((whole - SHIFT) / 1e8).bitcast::<u64x8<S>>() | (sign << 60);
    let value: f64x8<S> = (has_index & plain).select(value, splat(f64::NAN.to_bits())).bitcast();
    value.store_array(values);
}
