//! Lists of features that are kept for later rows of about their length.
//!
//! A row lies long in the shuffle buffer, so its list must fit it closely. The allocator would give
//! such lists too, but takes a fifth of the encoder's time where rows differ in length.

use crate::model::params::Feature;

/// Longer lists are left to the allocator, whose work is then slight beside that on the features.
const MAX_CAPACITY: usize = 1024;

/// With so many spare lists of a size, few rows find none. All together take under 1 MB.
const MAX_SPARE: usize = 32;

/// The least capacity of 4, 6, 8, 12, 16, 24 and so on that holds `length`, and its number.
#[inline(always)]
fn size_for(length: usize) -> (usize, usize) {
    let last = length.max(4) - 1;
    let shift = last.ilog2() as usize - 1;
    (((last >> shift) + 1) << shift, 2 * shift + (last >> shift) - 3)
}

#[derive(Default)]
pub(super) struct SpareLists(Vec<Vec<Vec<Feature>>>);

impl SpareLists {
    /// Exchanges `list` for one that has room for `length` features, and not much more.
    #[inline(always)]
    pub fn fit(&mut self, list: &mut Vec<Feature>, length: usize) {
        let (capacity, number) = size_for(length);
        if list.capacity() == capacity {
            return;
        }
        let spare = self.0.get_mut(number).and_then(Vec::pop);
        let old = std::mem::replace(list, spare.unwrap_or_else(|| Vec::with_capacity(capacity)));
        let (capacity, number) = size_for(old.capacity());
        if capacity == old.capacity() && capacity <= MAX_CAPACITY {
            if self.0.len() <= number {
                self.0.resize(number + 1, Vec::new());
            }
            if self.0[number].len() < MAX_SPARE {
                self.0[number].push(old);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    #[test]
    fn a_list_has_room_for_its_row_and_at_most_half_as_much_again() {
        let (mut spare, mut list, mut random) = (SpareLists::default(), Vec::new(), Random::new(1));
        for _ in 0..5000 {
            let most = 1 << random.below(12);
            let length = 3 + random.below(most);
            spare.fit(&mut list, length);
            assert!((length..=length * 3 / 2).contains(&list.capacity()), "{length}");
        }
    }
}
