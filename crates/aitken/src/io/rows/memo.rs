//! What the short texts of a chunk have been parsed to. Categories keep coming again, and a look
//! here takes a fraction of the time to trim, look up, hash and copy one.

use crate::model::kernels::{Simd, common_prefix};

/// The longest text, which is one vector.
const MAX_LENGTH: usize = 64;

/// The most texts. So many fit the second-level cache, and a column of IDs adds no more.
const MAX_ENTRIES: usize = 1024;

/// The table has so many more slots than entries that it can do without probing.
const SLOT_BITS: u32 = 13;

/// A text, with the column or the namespace that it stands in.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub owner: u64,
    /// The text is the first `length` of these bytes, or longer than they are.
    pub bytes: &'a [u8; MAX_LENGTH],
    pub length: usize,
}

impl Text<'_> {
    /// A hash of the owner, the length, and the first and last eight bytes.
    #[inline(always)]
    fn slot(self) -> usize {
        let length = self.length.clamp(1, MAX_LENGTH);
        let word = |at: usize| {
            let bytes = self.bytes[at..].first_chunk().expect("it is long enough");
            u64::from_le_bytes(*bytes) << (8 * 8_usize.saturating_sub(length))
        };
        let (first, last) = (word(0), word(length.saturating_sub(8)));
        let hash = (first ^ self.owner).wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ last;
        let hash = (hash ^ (hash >> 32) ^ length as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        (hash >> (64 - SLOT_BITS)) as usize
    }
}

struct Entry<T> {
    bytes: [u8; MAX_LENGTH],
    owner: u64,
    length: u32,
    parsed: T,
}

/// A cache, which may forget a text but never mistakes one.
pub(super) struct Memo<T> {
    /// The entry of each slot, plus one. It is empty until there is an entry.
    slots: Vec<u16>,
    entries: Vec<Entry<T>>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), entries: Vec::new() }
    }
}

impl<T: Copy> Memo<T> {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, text: Text) -> Option<T> {
        let entry = self.entries.get(usize::from(*self.slots.get(text.slot())?).wrapping_sub(1))?;
        let is_same = (entry.owner == text.owner)
            & (entry.length as usize == text.length)
            & (common_prefix(simd, &entry.bytes, text.bytes) >= text.length);
        is_same.then_some(entry.parsed)
    }

    #[inline]
    pub fn insert(&mut self, text: Text, parsed: T) {
        if text.length > MAX_LENGTH || self.entries.len() == MAX_ENTRIES {
            return;
        }
        let Text { owner, bytes, length } = text;
        self.entries.push(Entry { bytes: *bytes, owner, length: length as u32, parsed });
        self.slots.resize(1 << SLOT_BITS, 0);
        self.slots[text.slot()] = self.entries.len() as u16;
    }
}
