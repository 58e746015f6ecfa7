//! A hash of attribute names that can be built from the hashes of their parts.
//!
//! The hash of bytes b₁…bₙ is Σ (bᵢ + 1) · Bⁿ⁻ⁱ mod 2⁶⁴, so a template's name costs one multiply
//! and one add per part, and equals the hash of the name written out. Names with equal keys share
//! a row. Keys are never stored: a model file holds the names.

const BASE: u64 = 0x9E6C_63D0_676A_9A9B;

static POWERS: [u64; 64] = {
    let (mut powers, mut at) = ([1_u64; 64], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1].wrapping_mul(BASE);
        at += 1;
    }
    powers
};

/// The hash of each number of zero bytes, up to 8.
static ZEROS: [u64; 9] = {
    let (mut hashes, mut at) = ([0_u64; 9], 1);
    while at < hashes.len() {
        hashes[at] = hashes[at - 1].wrapping_mul(BASE).wrapping_add(1);
        at += 1;
    }
    hashes
};

/// The hash of some text, and B to the power of its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub hash: u64,
    power: u64,
}

impl Key {
    pub const EMPTY: Self = Self { hash: 0, power: 1 };

    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        bytes.iter().fold(Self::EMPTY, |key, &byte| Self {
            hash: key.hash.wrapping_mul(BASE).wrapping_add(u64::from(byte) + 1),
            power: key.power.wrapping_mul(BASE),
        })
    }

    /// The key of the first `length` bytes, from 1 to 8 of them. It has no loop to mispredict.
    #[inline(always)]
    pub fn of_short(bytes: [u8; 8], length: usize) -> Self {
        let (word, mut hash, mut power) = (u64::from_le_bytes(bytes), ZEROS[length], 1_u64);
        for byte in (word << (64 - 8 * length)).to_be_bytes() {
            hash = hash.wrapping_add(power.wrapping_mul(byte.into()));
            power = power.wrapping_mul(BASE);
        }
        Self { hash, power: POWERS[length] }
    }

    /// The hash of a text with the hash `before`, and then these bytes.
    #[inline(always)]
    pub fn extended(before: u64, bytes: &[u8]) -> u64 {
        let add = |hash: u64, &byte: &u8| hash.wrapping_mul(BASE).wrapping_add(u64::from(byte) + 1);
        bytes.iter().fold(before, add)
    }

    /// The hash of a text with the hash `before`, and then `length` bytes of another text. That one has
    /// the hashes `from` and `to` up to their start and their end. The length is below 64.
    #[inline(always)]
    pub fn spliced(before: u64, [from, to]: [u64; 2], length: usize) -> u64 {
        before.wrapping_sub(from).wrapping_mul(POWERS[length % POWERS.len()]).wrapping_add(to)
    }

    /// The hash of a concatenation: a text with the hash `before`, and then this key's text.
    #[inline(always)]
    pub fn after(self, before: u64) -> u64 {
        before.wrapping_mul(self.power).wrapping_add(self.hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_combine_to_the_hash_of_the_whole() {
        let text = "U05:\0naïve/東京".as_bytes();
        for cut in 0..=text.len() {
            let (head, tail) = text.split_at(cut);
            assert_eq!(Key::of(tail).after(Key::of(head).hash), Key::of(text).hash);
        }
        for length in 1..=8 {
            assert_eq!(
                Key::of_short(text[2..10].try_into().unwrap(), length),
                Key::of(&text[2..][..length])
            );
        }
        assert_ne!(Key::of(b"\0a").hash, Key::of(b"a").hash);
    }
}
