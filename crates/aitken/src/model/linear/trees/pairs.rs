//! Crosses of two categories with so many levels that no tree could tell their pairs apart.

use hashbrown::HashMap;

use super::tree::BinnedRows;
use crate::model::state_stream::StateStream;

/// What a pair of levels adds to the score, and the curvature of the loss of its rows.
pub(crate) type Cell = [f32; 2];

/// The cross of two categories.
#[derive(Clone, Default)]
pub(crate) struct Pair {
    /// The score that the cells add to.
    pub output: usize,
    /// The places of the two among the ensemble's crossed columns.
    pub places: [usize; 2],
    /// The penalty on a cell's value.
    pub ridge: f64,
    /// The cells that rows have had, by their keys.
    pub cells: HashMap<u32, Cell>,
}

/// The key of each row's cell, unless one of its levels is unknown. The rows have the bins of so
/// many `columns`, and then two bytes for the level of each crossed column.
pub(crate) fn cell_keys(
    rows: BinnedRows<'_>,
    columns: usize,
    places: [usize; 2],
) -> impl Iterator<Item = Option<u32>> {
    let [first, second] = places.map(|place| {
        let [low, high] = [0, 1].map(|byte| rows.column(columns + 2 * place + byte));
        low.iter().zip(high).map(|(&low, &high)| u32::from(u16::from_le_bytes([low, high])))
    });
    first.zip(second).map(|(first, second)| (first.min(second) > 0).then_some(first << 16 | second))
}

impl Pair {
    /// The value of each row's cell. See [`cell_keys`].
    pub fn values(&self, rows: BinnedRows, columns: usize) -> impl Iterator<Item = f32> {
        cell_keys(rows, columns, self.places)
            .map(|key| key.and_then(|key| self.cells.get(&key)).map_or(0.0, |cell| cell[0]))
    }

    /// The cells in the order of their keys.
    pub fn sorted(&self) -> Vec<(u32, Cell)> {
        let mut cells = Vec::from_iter(self.cells.iter().map(|(&key, &cell)| (key, cell)));
        cells.sort_unstable_by_key(|own| own.0);
        cells
    }

    pub(super) fn save_or_load(
        &mut self,
        crossed: usize,
        outputs: usize,
        stream: &mut StateStream,
    ) {
        stream.number(&mut self.output);
        stream.require(self.output < outputs);
        self.places.iter_mut().for_each(|place| stream.number(place));
        stream.finite(std::slice::from_mut(&mut self.ridge));
        let (mut keys, mut cells): (Vec<_>, Vec<_>) = self.sorted().into_iter().unzip();
        stream.list(&mut keys);
        stream.list(&mut cells);
        stream.require(self.places.iter().all(|&place| place < crossed) && self.ridge > 0.0);
        stream.require(cells.iter().all(|cell| cell[0].is_finite() && cell[1] >= 0.0));
        if stream.is_reading() {
            self.cells = keys.into_iter().zip(cells).collect();
        }
    }
}
