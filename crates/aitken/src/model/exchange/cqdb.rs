//! CRFsuite's table of strings, the constant quark database. Offsets count from the table's start.
//!
//! ```text
//! "CQDB", size, flags, byte order, strings, offset of the list
//! 256 × (offset of a hash table, its slots)
//! records: number, length, text, NUL
//! hash tables: slots of (hash, offset of a record)
//! the list: the offset of each number's record
//! ```

const MAGIC: &[u8; 4] = b"CQDB";
const BYTE_ORDER: usize = 0x6244_5371;
const TABLES: usize = 256;
const RECORDS_AT: usize = 24 + 8 * TABLES;

/// `N` numbers of 32 bits at an offset.
pub(crate) fn words<const N: usize>(bytes: &[u8], at: usize) -> Option<[usize; N]> {
    let words = bytes.get(at..)?.as_chunks().0.first_chunk::<N>()?;
    Some(words.map(|word| u32::from_le_bytes(word) as usize))
}

/// Appends numbers in 32 bits. The caller refuses a file whose offsets need more.
pub(crate) fn put(out: &mut Vec<u8>, words: impl IntoIterator<Item = usize>) {
    out.extend(words.into_iter().flat_map(|word| (word as u32).to_le_bytes()));
}

/// Reads the table at the start of `bytes`. `None` if it is damaged or its count is not `count`.
pub(crate) fn read(bytes: &[u8], count: usize) -> Option<Vec<&[u8]>> {
    let [size, _, order, listed, list] = words(bytes.strip_prefix(MAGIC)?, 0)?;
    let bytes = bytes.get(..size).filter(|_| order == BYTE_ORDER && listed == count)?;
    // Records that overlap could make far more text than the file has.
    let mut room = size.checked_sub(RECORDS_AT)?;
    let record = |number: usize| {
        let [at] = words(bytes.get(list..)?, 4 * number)?;
        let [own, length] = words(bytes, at)?;
        let text = bytes[at + 8..].get(..length)?.strip_suffix(&[0])?;
        room = room.checked_sub(8 + length)?;
        (own == number && !text.contains(&0)).then_some(text)
    };
    (0..count).map(record).collect()
}

/// The bytes of a table of these strings, none of which may hold a NUL.
pub(crate) fn write(strings: &[&[u8]]) -> Vec<u8> {
    let (mut out, mut list) = (vec![0; RECORDS_AT], Vec::with_capacity(strings.len()));
    let mut tables = vec![Vec::new(); TABLES];
    for (number, text) in strings.iter().enumerate() {
        let at = out.len();
        put(&mut out, [number, text.len() + 1]);
        out.extend(text.iter().chain(&[0]));
        let hash = lookup3(&out[at + 8..]) as usize;
        tables[hash % TABLES].push([hash, at]);
        list.push(at);
    }
    let mut places = Vec::new();
    for entries in tables {
        let mut slots = vec![[0; 2]; 2 * entries.len()];
        for entry in entries {
            let mut slot = (entry[0] >> 8) % slots.len();
            while slots[slot][1] != 0 {
                slot = (slot + 1) % slots.len();
            }
            slots[slot] = entry;
        }
        places.extend([if slots.is_empty() { 0 } else { out.len() }, slots.len()]);
        put(&mut out, slots.into_iter().flatten());
    }
    let list_at = if list.is_empty() { 0 } else { out.len() };
    put(&mut out, list);
    let mut head = MAGIC.to_vec();
    put(&mut head, [out.len(), 0, BYTE_ORDER, strings.len(), list_at].into_iter().chain(places));
    out[..RECORDS_AT].copy_from_slice(&head);
    out
}

/// Jenkins's `hashlittle` of 2006 with the seed 0, for at least one byte.
fn lookup3(bytes: &[u8]) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32); 3];
    for (index, block) in bytes.chunks(12).enumerate() {
        for (turn, bits) in [4, 6, 8, 16, 19, 4].into_iter().enumerate().filter(|_| index > 0) {
            let [a, b, c] = [turn % 3, (turn + 1) % 3, (turn + 2) % 3];
            state[a] = state[a].wrapping_sub(state[c]) ^ state[c].rotate_left(bits);
            state[c] = state[c].wrapping_add(state[b]);
        }
        for (at, &byte) in block.iter().enumerate() {
            state[at / 4] = state[at / 4].wrapping_add(u32::from(byte) << (8 * (at % 4)));
        }
    }
    for (turn, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (to, from) = ((turn + 2) % 3, state[(turn + 1) % 3]);
        state[to] = (state[to] ^ from).wrapping_sub(from.rotate_left(bits));
    }
    state[2]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_has_its_published_value() {
        assert_eq!(super::lookup3(b"Four score and seven years ago"), 0x1777_0551);
    }
}
