//! Saves and loads a table's exact state.

use super::Rows;
use super::{Params, RowId};
use crate::model::state_stream::StateStream;

impl Params {
    /// Saves or loads the width. Loading drops all rows; the optimiser must then set its planes.
    pub fn save_or_load_width(&mut self, stream: &mut StateStream) {
        let width = stream.width(self.width);
        if stream.require(width > 0) && stream.is_reading() {
            let (intercept, chunk_bytes) = (self.intercept, self.chunk_bytes);
            *self = Self { intercept, ..Self::new(width) };
            self.limit_chunks(chunk_bytes);
        }
    }

    /// Saves or loads the rows, whose numbers must be below `most`. Each row keeps its slot.
    pub fn save_or_load_rows(&mut self, most: usize, stream: &mut StateStream) {
        let mut rows: Vec<RowId> = match &self.rows {
            Rows::Cells(_) => (0..self.slot_count() as RowId - 1).collect(),
            Rows::Wide(wide) => wide.owners(),
        };
        rows.resize(stream.count(rows.len(), 4 * self.width), 0);
        stream.slice(&mut rows);
        for row in rows {
            if !stream.require((row as usize) < most) {
                return;
            }
            let slot = self.claim(row);
            let had_state = !self.state(slot).is_empty();
            if stream.pass(u8::from(had_state)) > u8::from(had_state) {
                self.add_state(slot);
            }
            let row = self.row_mut(slot);
            stream.counter(row.updates);
            stream.slice(row.weights);
            stream.slice(row.state);
        }
    }
}
