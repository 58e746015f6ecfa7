//! Drops rows in place. The remaining rows keep their order, and are renumbered.

use bytemuck::Zeroable;

use super::Rows;
use super::cells::Cell;
use super::{NO_ROW, Params, RowId};

/// The new number of each row, or [`NO_ROW`] if it is dropped.
pub(crate) fn numbered(stays: &[bool]) -> Vec<RowId> {
    let mut fresh = 0..NO_ROW;
    stays.iter().map(|&stays| stays.then(|| fresh.next()).flatten().unwrap_or(NO_ROW)).collect()
}

/// Removes the items of dropped rows from a list that is indexed by row.
pub(crate) fn retain_rows<T>(items: &mut Vec<T>, numbers: &[RowId]) {
    let mut numbers = numbers.iter();
    items.retain(|_| numbers.next().is_some_and(|&new| new != NO_ROW));
}

/// Like [`retain_rows`] for a slice, whose tail is zeroed. Returns the number of items kept.
pub(crate) fn pack_rows<T: Copy + Zeroable>(items: &mut [T], numbers: &[RowId]) -> usize {
    let (used, mut kept) = (items.len().min(numbers.len()), 0);
    for (at, &new) in numbers[..used].iter().enumerate() {
        items[kept] = items[at];
        kept += usize::from(new != NO_ROW);
    }
    items[kept..used].fill(T::zeroed());
    kept
}

impl Params {
    /// `numbers` has each row's new number, or [`NO_ROW`]. A wide row that is not among
    /// `keep_state` is left with its average alone. Returns the slots' new numbers, likewise.
    pub fn retain(&mut self, numbers: &[RowId], keep_state: &[bool]) -> Vec<RowId> {
        match &mut self.rows {
            Rows::Wide(wide) => wide.retain(numbers, keep_state, self.averaged),
            Rows::Cells(cells) => {
                let kept = pack_rows::<Cell>(&mut cells.all_mut()[1..], numbers);
                cells.truncate(kept + 1);
                let slots = numbers.iter().map(|&new| new.saturating_add(1));
                std::iter::once(0).chain(slots).collect()
            }
        }
    }

    /// The number of rows with optimiser state. With rows of one weight, every slot counts.
    pub fn states(&self) -> usize {
        match &self.rows {
            Rows::Cells(_) => self.slot_count(),
            Rows::Wide(wide) => wide.states(),
        }
    }
}
