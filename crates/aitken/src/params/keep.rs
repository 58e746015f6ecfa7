//! A table's exact state.

use super::{Params, RowId, Rows};
use crate::tape::Tape;

impl Params {
    /// To read, this drops all rows. The optimiser must then lay out its planes.
    pub fn keep_width(&mut self, tape: &mut Tape) {
        let width = tape.width(self.width);
        if tape.require(width > 0) && tape.is_reading() {
            let (intercept, chunk_bytes) = (self.intercept, self.chunk_bytes);
            *self = Self { intercept, ..Self::new(width) };
            self.limit_chunks(chunk_bytes);
        }
    }

    /// Every row gets its slot back. Their numbers lie below `most`.
    pub fn keep_rows(&mut self, most: usize, tape: &mut Tape) {
        let mut rows: Vec<RowId> = match &self.rows {
            Rows::Cells(_) => (0..self.slot_count() as RowId - 1).collect(),
            Rows::Wide(wide) => wide.owners(),
        };
        rows.resize(tape.count(rows.len(), 4 * self.width), 0);
        tape.slice(&mut rows);
        for row in rows {
            if !tape.require((row as usize) < most) {
                return;
            }
            let slot = self.claim(row);
            let had_state = !self.state(slot).is_empty();
            if tape.pass(u8::from(had_state)) > u8::from(had_state) {
                self.add_state(slot);
            }
            let row = self.row_mut(slot);
            tape.counter(row.updates);
            tape.slice(row.weights);
            tape.slice(row.state);
        }
    }
}
