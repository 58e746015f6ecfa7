//! Where each named feature lies in the row being written, so that a repeat can be added to it.
//!
//! The table is our own since it is emptied for every row, and here that costs nothing. A general
//! one takes a tenth of the time to train on Vowpal Wabbit's text.

/// A row's features take at most one slot in this many, so that few searches go on to a second.
const SLOTS_PER_FEATURE: usize = 8;
const LEAST_SLOTS: usize = 64;

/// From this many slots on, memory matters more, and they may be half full.
const MANY_SLOTS: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u64,
    place: u32,
    /// The number of the row that filled the slot. For any other row it is empty.
    row: u32,
}

pub(super) struct Places {
    /// There is a power of two of these, or none.
    slots: Vec<Slot>,
    /// The present row's number, which is never 0, its count of features, and the room for them.
    row: u32,
    count: usize,
    room: usize,
}

impl Default for Places {
    fn default() -> Self {
        Self { slots: Vec::new(), row: 1, count: 0, room: 0 }
    }
}

impl Places {
    #[inline(always)]
    pub fn clear(&mut self) {
        match self.row.checked_add(1) {
            Some(row) => (self.row, self.count) = (row, 0),
            None => *self = Self::default(),
        }
    }

    /// The place of the feature with this hash. If it has none, it gets the place `new`.
    #[inline(always)]
    pub fn get_or_insert(&mut self, hash: u64, new: u32) -> u32 {
        if self.count == self.room {
            self.grow();
        }
        let mut at = ((hash ^ (hash >> 29)).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as usize;
        loop {
            at &= self.slots.len() - 1;
            let slot = &mut self.slots[at];
            if slot.row != self.row {
                (*slot, self.count) = (Slot { hash, place: new, row: self.row }, self.count + 1);
                return new;
            } else if slot.hash == hash {
                return slot.place;
            }
            at += 1;
        }
    }

    #[cold]
    fn grow(&mut self) {
        let len = (2 * self.slots.len()).max(LEAST_SLOTS);
        let old = std::mem::replace(&mut self.slots, vec![Slot::default(); len]);
        (self.count, self.room) = (0, len / if len < MANY_SLOTS { SLOTS_PER_FEATURE } else { 2 });
        let row = self.row;
        for slot in old.iter().filter(|slot| slot.row == row) {
            self.get_or_insert(slot.hash, slot.place);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::testing::Random;

    #[test]
    fn it_agrees_with_a_map_as_it_grows_and_its_row_numbers_run_out() {
        let (mut places, mut random) = (Places::default(), Random::new(1));
        places.row = u32::MAX - 5;
        for length in [3, 700, 20, 5000, 0, 100, 100, 9000, 40] {
            let mut map = HashMap::new();
            for new in 0..length {
                let hash = random.below(2 * length as usize) as u64;
                assert_eq!(places.get_or_insert(hash, new), *map.entry(hash).or_insert(new));
            }
            places.clear();
        }
    }
}
