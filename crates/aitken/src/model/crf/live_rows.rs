//! Copies of the sparse rows that one sentence needs, from a model in training.

use hashbrown::HashMap;

use super::sequence::Sequence;
use crate::model::file::round_as_stored;
use crate::model::kernels::LANES;
use crate::model::live::{LiveWeights, small_table};
use crate::model::params::{NO_ROW, Params, RowId, SparseRow, SparseRows};

pub(super) struct SparseExcerpt {
    pub rows: SparseRows,
    pub table: Params,
    /// The number of each copy, by the row that it was made from.
    copies: HashMap<RowId, RowId>,
}

impl SparseExcerpt {
    pub fn new() -> Self {
        Self { rows: SparseRows::default(), table: small_table(LANES), copies: HashMap::new() }
    }

    /// Makes each feature point to a copy of its row, exactly as the model's file would have it.
    pub fn adopt(
        &mut self,
        sequence: &mut Sequence,
        (rows, live): (&SparseRows, &dyn LiveWeights),
        floor: f32,
    ) {
        self.rows.clear();
        self.copies.clear();
        let (mut own, mut values) = (SparseRow::default(), Vec::new());
        let features = sequence.features.iter_mut().chain(&mut sequence.edges);
        for feature in features.filter(|feature| feature.row != NO_ROW) {
            let next = self.copies.len() as RowId;
            let number = *self.copies.entry(feature.row).or_insert(next);
            if number == next {
                rows.read_with(
                    feature.row,
                    |block, out| live.copy_row(0, block, out),
                    &mut own.weights,
                );
                values.clear();
                values.extend(own.weights.iter().map(|&(_, weight)| weight));
                round_as_stored(&mut values, floor);
                own.weights.iter_mut().zip(&values).for_each(|(own, &value)| own.1 = value);
                self.rows.write(&mut self.table, number, &own);
            }
            feature.row = number;
        }
    }
}
