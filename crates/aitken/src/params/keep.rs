//! A table's exact state.

use super::{Params, RowId, Rows};
use crate::tape::Tape;

impl Params {
    /// Makes it as it was when new, but for its width.
    pub fn drop_rows(&mut self) {
        *self = Self { intercept: self.intercept, ..Self::new(self.width) };
    }

    /// To read, it must have no rows, and the planes that it had. Every row gets its slot back.
    pub fn keep(&mut self, tape: &mut Tape) {
        self.widen(tape.pass(self.width));
        let mut rows: Vec<RowId> = match &self.rows {
            Rows::Cells(_) => (0..self.slot_count() as RowId - 1).collect(),
            Rows::Wide(wide) => wide.owners(),
        };
        tape.list(&mut rows);
        for row in rows {
            let slot = self.claim(row);
            let had_state = !self.state(slot).is_empty();
            if tape.pass(u8::from(had_state)) > u8::from(had_state) {
                self.add_state(slot);
            }
            let row = self.row_mut(slot);
            tape.value(row.updates);
            tape.slice(row.weights);
            tape.slice(row.state);
        }
    }
}
