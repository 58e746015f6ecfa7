//! Kernels for reading text: where a line's fields lie, and the numbers in eight of them at once.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8, u8x64, u16x32, u32x16, u64x8};

/// Text must go on for this many bytes after its last line, so that whole vectors can be read.
pub(crate) const TEXT_PADDING: usize = 128;

/// The 64 bytes of padded text from `start` on.
#[inline(always)]
pub(crate) fn window(text: &[u8], start: usize) -> &[u8; 64] {
    text[start..start + 64].first_chunk().expect("it has that length")
}

/// The bytes as text, if they are ASCII. This takes a quarter of the time of `str::from_utf8`.
#[allow(unsafe_code)]
pub(crate) fn as_ascii(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is valid UTF-8.
    bytes.is_ascii().then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

/// A bit for each byte that is a space or a control character.
#[inline(always)]
pub(crate) fn blanks<S: Simd>(simd: S, bytes: &[u8; 64]) -> u64 {
    u8x64::load_array_ref(simd, bytes).simd_le(b' ').to_bitmask()
}

/// A bit for each byte that is `wanted`.
#[inline(always)]
pub(crate) fn matches<S: Simd>(simd: S, bytes: &[u8; 64], wanted: u8) -> u64 {
    u8x64::load_array_ref(simd, bytes).simd_eq(wanted).to_bitmask()
}

/// The number of bytes that are the same at the start of both.
#[inline(always)]
pub(crate) fn common_prefix<S: Simd>(simd: S, a: &[u8; 64], b: &[u8; 64]) -> usize {
    let same = u8x64::load_array_ref(simd, a).simd_eq(u8x64::load_array_ref(simd, b));
    same.to_bitmask().trailing_ones() as usize
}

/// The fields of a line, each of which ends at a separator or with the line.
#[derive(Default)]
pub(crate) struct Fields {
    /// The start of each field. Eight empty ones follow the last.
    starts: Vec<u32>,
    count: usize,
}

impl Fields {
    /// Splits `text[range]`, which is padded. `separators` gives a bit for each of 64 bytes.
    #[inline(always)]
    pub fn split(
        &mut self,
        text: &[u8],
        range: Range<usize>,
        mut separators: impl FnMut(&[u8; 64]) -> u64,
    ) {
        /// One vector can start 64 fields, and the end of the line 9 more.
        const ROOM: usize = 64 + 9;
        let mut count = 1;
        self.starts.resize(self.starts.len().max(count + ROOM), 0);
        self.starts[0] = range.start as u32;
        for offset in range.clone().step_by(64) {
            if self.starts.len() < count + ROOM {
                self.starts.resize(2 * count + ROOM, 0);
            }
            let within = u64::MAX >> 64_usize.saturating_sub(range.end - offset);
            let mut bits = separators(window(text, offset)) & within;
            let places = self.starts[count..count + 64].as_chunks_mut::<8>().0;
            count += bits.count_ones() as usize;
            // Writing eight at a time, whether or not there are so many, spares mispredictions.
            for eight in places {
                for start in eight {
                    *start = offset as u32 + 1 + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    break;
                }
            }
        }
        for (past, start) in (1..).zip(&mut self.starts[count..count + 9]) {
            *start = range.end as u32 + past;
        }
        self.count = count;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts[..=self.count].windows(2).map(|pair| pair[0] as usize..pair[1] as usize - 1)
    }

    /// The start and the length of eight fields. Those past the last are empty.
    #[inline(always)]
    pub fn eight(&self, group: usize) -> impl Fn(usize) -> (usize, usize) {
        let starts: &[u32; 9] = self.starts[8 * group..].first_chunk().expect("more follow");
        #[inline(always)]
        move |lane| (starts[lane] as usize, (starts[lane + 1] - starts[lane] - 1) as usize)
    }
}

/// The texts of eight numbers, side by side.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Decimals {
    /// The first 24 bytes of each, as three little-endian numbers.
    thirds: [[u64; 8]; 3],
    /// The last four bytes of each, which may be an exponent.
    tails: [u64; 8],
    lengths: [u64; 8],
}

const ZEROS: u64 = 0x3030_3030_3030_3030;

/// The largest exponent that is read. With it a value is divided by 10²², which is still exact.
const MAX_EXPONENT: u64 = 14;

impl Decimals {
    /// The number is the first `length` of the bytes, and no digit may follow it.
    #[inline(always)]
    pub fn set(&mut self, lane: usize, bytes: &[u8; 36], length: usize) {
        for (third, bytes) in self.thirds.iter_mut().zip(bytes.as_chunks().0) {
            third[lane] = u64::from_le_bytes(*bytes);
        }
        let tail = bytes[length.wrapping_sub(4) % 32..].first_chunk().expect("it has room");
        (self.tails[lane], self.lengths[lane]) = (u32::from_le_bytes(*tail).into(), length as u64);
    }

    /// Reads numbers of up to 24 bytes, of which up to 7 come before any point, and which may have an
    /// exponent such as `e-05` after those. Any other text gives NaN. A number with up to 8 digits
    /// after its point is rounded correctly, and another may be off by a part in 10¹⁵.
    #[inline(always)]
    pub fn read<S: Simd>(&self, simd: S) -> f64x8<S> {
        let splat = |value: u64| u64x8::splat(simd, value);
        let a = u64x8::load_array_ref(simd, &self.thirds[0]);
        let b = u64x8::load_array_ref(simd, &self.thirds[1]);
        // A minus becomes a leading zero. All places and lengths below are counted in bits.
        let is_negative = (a & 0xff).simd_eq(u64::from(b'-'));
        let first = a ^ ZEROS ^ is_negative.select(splat((b'-' ^ b'0').into()), splat(0));
        let (whole, point) = leading_digits(first);
        let length = u64x8::load_array_ref(simd, &self.lengths) << 3;
        let (length, factor, divisor) = self.without_exponent(simd, length);
        let has_point = ((a >> point) & 0xff).simd_eq(u64::from(b'.')) & length.simd_gt(point);
        let is_plain = point.simd_gt(is_negative.select(splat(8), splat(0)))
            & (length.simd_eq(point) | has_point)
            & length.simd_le(192);

        let fraction = length.max(point + 8) - point - 8;
        let digits = after_point((a, b), point, fraction);
        let mut others = non_digits(digits);
        let mut value = float(whole) * 1e8 + float(join(digits));
        if fraction.simd_gt(64).any_true() {
            let c = u64x8::load_array_ref(simd, &self.thirds[2]);
            let second = after_point((b, c), point, fraction.max(64) - 64);
            let third = after_point((c, splat(0)), point, fraction.max(128) - 128);
            others = others | non_digits(second) | non_digits(third);
            value += (float(join(second)) + float(join(third)) * 1e-8) * 1e-8;
        }
        let value = value * factor / divisor;
        let value = is_negative.select(-value, value);
        (is_plain & others.simd_eq(0)).select(value, f64x8::splat(simd, f64::NAN))
    }

    /// Each length in bits without any exponent, and the factor and the divisor of 10⁸ times the rest.
    #[inline(always)]
    fn without_exponent<S: Simd>(
        &self,
        simd: S,
        length: u64x8<S>,
    ) -> (u64x8<S>, f64x8<S>, f64x8<S>) {
        let one = f64x8::splat(simd, 1.0);
        let tail =
            u64x8::load_array_ref(simd, &self.tails) ^ u64::from(u32::from_le_bytes(*b"e+00"));
        // The letter's two cases differ in one bit.
        let has_letter = (tail & 0xdf).simd_eq(0) & length.simd_gt(32);
        if !has_letter.any_true() {
            return (length, one, one * 1e8);
        }
        let (sign, tens, units) = ((tail >> 8) & 0xff, (tail >> 16) & 0xff, tail >> 24);
        let (exponent, is_negative) = (tens * 10 + units, sign.simd_eq(u64::from(b'+' ^ b'-')));
        let has_exponent = has_letter
            & (sign.simd_eq(0) | is_negative)
            & units.simd_le(9)
            & exponent.simd_le(MAX_EXPONENT);
        let mut power = one;
        for (bit, factor) in [(1, 1e1), (2, 1e2), (4, 1e4), (8, 1e8)] {
            power *= (has_exponent & (exponent & bit).simd_eq(bit)).select(one * factor, one);
        }
        let length = has_exponent.select(length - 32, length);
        (length, is_negative.select(one, power), is_negative.select(power, one) * 1e8)
    }
}

/// Eight words of the form `index:value`, side by side.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pairs {
    values: Decimals,
    /// The first eight bytes of each word.
    heads: [u64; 8],
}

impl Pairs {
    /// The word is the first `length` of the bytes, and a blank follows it.
    #[inline(always)]
    pub fn set(&mut self, lane: usize, bytes: &[u8; 64], length: usize) {
        let head = u64::from_le_bytes(*bytes.first_chunk().expect("it is long enough"));
        let digits = head ^ ZEROS;
        let others = (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0;
        let start = others.trailing_zeros() as usize / 8 + 1;
        let value = bytes[start..].first_chunk().expect("it is long enough");
        self.values.set(lane, value, length.wrapping_sub(start));
        self.heads[lane] = head;
    }

    /// The indices and the values. The value is NaN unless the index has up to 7 digits and
    /// [`Decimals::read`] takes the rest.
    #[inline(always)]
    pub fn read<S: Simd>(&self, simd: S) -> (u64x8<S>, f64x8<S>) {
        let heads = u64x8::load_array_ref(simd, &self.heads);
        let (indices, colon) = leading_digits(heads ^ ZEROS);
        let has_index = ((heads >> colon) & 0xff).simd_eq(u64::from(b':')) & colon.simd_gt(0);
        (indices, has_index.select(self.values.read(simd), f64x8::splat(simd, f64::NAN)))
    }
}

/// Collects the pairs of a row as 32-bit indices and values, and checks that they need no more care.
pub(crate) struct SparseRow<S: Simd> {
    /// The last eight indices plus one, and how many pairs there have been before each lane.
    last: u64x8<S>,
    places: u64x8<S>,
    is_ordinary: mask64x8<S>,
}

impl<S: Simd> SparseRow<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let last = u64x8::splat(simd, 0);
        let places = u64x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]);
        Self { last, places, is_ordinary: last.simd_eq(0) }
    }

    /// Takes eight more of a row's `count` pairs. Returns the bits of each index and its value.
    #[inline(always)]
    pub fn add(&mut self, indices: u64x8<S>, values: f64x8<S>, count: usize) -> [u32; 16] {
        let next = indices + 1;
        let is_rising = next.simd_gt(self.last.slide::<7>(next));
        let is_padding = self.places.simd_ge(count as u64);
        self.is_ordinary &= (is_rising & values.abs().simd_gt(0.0)) | is_padding;
        (self.last, self.places) = (next, self.places + 8);
        indices.narrow(indices).zip_low(values.narrow(values).bitcast::<u32x16<S>>()).to_array()
    }

    /// Whether the indices have risen, and no value has been 0 or NaN.
    #[inline(always)]
    pub fn is_ordinary(&self) -> bool {
        self.is_ordinary.all_true()
    }
}

/// Sets bits in the first byte that is above 9, and perhaps in later bytes.
#[inline(always)]
fn non_digits<S: Simd>(digits: u64x8<S>) -> u64x8<S> {
    (digits | (digits + 0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0
}

/// The value of the first digits, up to seven of them, and the bit at which they end.
#[inline(always)]
fn leading_digits<S: Simd>(digits: u64x8<S>) -> (u64x8<S>, u64x8<S>) {
    let others = non_digits(digits);
    let end = (((others - 1) & !others).count_ones() & !7).min(56);
    (join((digits << (end ^ 56)) << 8), end)
}

/// Eight digits from the 16 bytes of `low` and `high`, after the byte at the bit `point`. Those
/// beyond `length` bits are zeros.
#[inline(always)]
fn after_point<S: Simd>(
    (low, high): (u64x8<S>, u64x8<S>),
    point: u64x8<S>,
    length: u64x8<S>,
) -> u64x8<S> {
    let digits = (((low >> point) >> 8) | (high << (point ^ 56))) ^ ZEROS;
    // A shift by all 64 bits would be one by none.
    let half = length.min(64) >> 1;
    digits & !((u64x8::splat(low.simd, u64::MAX) << half) << half)
}

/// The value of eight digits, of which the lowest byte is the first.
#[inline(always)]
fn join<S: Simd>(digits: u64x8<S>) -> u64x8<S> {
    let pairs = (digits.bitcast::<u16x32<S>>() * (10 << 8 | 1)) >> 8;
    let fours = ((pairs.bitcast::<u32x16<S>>() * (100 << 16 | 1)) >> 16).bitcast::<u64x8<S>>();
    (fours & 0xffff_ffff) * 10_000 + (fours >> 32)
}

/// A whole number below 2⁵² becomes a float by taking the place of the low bits of 2⁵².
#[inline(always)]
fn float<S: Simd>(whole: u64x8<S>) -> f64x8<S> {
    const SHIFT: f64 = (1_u64 << 52) as f64;
    (whole | SHIFT.to_bits()).bitcast::<f64x8<S>>() - SHIFT
}
