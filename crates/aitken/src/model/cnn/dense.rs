//! A dense layer. Each unit is a row of its table, so a new class is a new row.
//!
//! The layer's inputs and errors are kept in the images' records. Its gradient is taken from those
//! once for the whole batch, since it is too large to have a copy in each shard.

use super::operation::{Backward, Group, Operation, Scratch};
use crate::model::kernels::net::{
    Gathered, Offsets, Onto, Rows, Scattered, add_rows, dots, matrix_product,
};
use crate::model::kernels::{LANES, Matrix, Simd, padded, vectorised};
use crate::model::params::{Feature, Gradient, Params, RowId};

pub(crate) struct Dense {
    pub table: usize,
    inputs: usize,
    units: usize,
    /// The offset of the input in a record. A 1 for the bias follows it, and then the error.
    record_at: usize,
    /// Offsets of images in a group's inputs and errors, and of units in an error and a gradient.
    input_rows: Offsets,
    error_rows: Offsets,
    unit_columns: Offsets,
    unit_rows: Offsets,
}

/// The records of some images, and the width of one.
pub(crate) struct Records<'a>(pub &'a mut [f32], pub usize);

impl Records<'_> {
    pub fn images(&self) -> usize {
        self.0.len() / self.1
    }

    pub fn iter(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.0.chunks_mut(self.1)
    }
}

impl Dense {
    pub fn new(
        [inputs, units]: [usize; 2],
        (table, record_at): (usize, usize),
        group: usize,
    ) -> Self {
        Self {
            input_rows: Offsets::grid(&[(group, inputs)]),
            error_rows: Offsets::grid(&[(group, units)]),
            unit_columns: Offsets::grid(&[(units, 1)]),
            unit_rows: Offsets::grid(&[(units, padded(inputs + 1))]),
            table,
            inputs,
            units,
            record_at,
        }
    }

    /// The width of a row of weights.
    pub fn width(&self) -> usize {
        padded(self.inputs + 1)
    }

    fn recorded_inputs<'a>(&self, records: &'a [f32], stride: usize) -> Rows<'a> {
        let (values, count) = (&records[self.record_at..], records.len() / stride);
        Rows { values, count, width: self.width(), stride }
    }

    fn blocks<'a>(&self, weights: &'a Params) -> impl Iterator<Item = (usize, Rows<'a>)> {
        let width = self.width();
        let rows = move |block: &'a [f32]| Rows::packed(block, block.len() / width, width);
        weights.blocks(self.units).map(move |(first, block)| (first, rows(block)))
    }

    /// Subtracts the mean from a recorded input, which centres each unit's gradient.
    pub fn centre_input<S: Simd>(&self, simd: S, record: &mut [f32]) {
        let input = &mut record[self.record_at..][..self.inputs];
        let (blocks, rest) = input.split_at(self.inputs / LANES * LANES);
        let mut sums = [0.0; LANES];
        add_rows(simd, Rows::packed(blocks, blocks.len() / LANES, LANES), &mut sums);
        let mean = sums.iter().chain(rest).sum::<f32>() / self.inputs as f32;
        input.iter_mut().for_each(|value| *value -= mean);
    }

    /// Adds the gradient of a batch to the sink. `starts` has the
    /// offset of each record. One image's gradient is an outer product, and is not written out.
    pub fn add_gradient<S: Simd>(
        &self,
        simd: S,
        (records, starts): (&Matrix, &Offsets),
        features: &mut Vec<Feature>,
        sink: &mut Gradient,
    ) {
        let inputs = self.recorded_inputs(records.values(), records.width());
        let errors = &inputs.values[self.width()..];
        if inputs.count == 1 {
            let units = errors[..self.units].iter().enumerate();
            features.clear();
            features.extend(units.map(|(row, &value)| Feature { row: row as RowId, value }));
            sink.push(features, self.width()).copy_from_slice(inputs.row(0));
            return;
        }
        let gradient = sink.add_rows(self.units, self.width());
        let (rows, columns) = (self.unit_columns.all(), starts.first(inputs.count));
        matrix_product(
            simd,
            Gathered { values: errors, rows, columns },
            inputs,
            Scattered { values: gradient, rows: self.unit_rows.all() },
            Onto::Zeros,
        );
    }
}

impl Operation for Dense {
    fn forward(&self, group: &mut Group, input: &[f32], _: &mut Scratch, out: &mut [f32]) {
        for (record, input) in group.records.iter().zip(input.chunks(self.inputs)) {
            record[self.record_at..][..self.inputs].copy_from_slice(input);
            record[self.record_at + self.inputs] = 1.0;
        }
        let inputs = self.recorded_inputs(group.records.0, group.records.1);
        for (first, block) in self.blocks(&group.tables[self.table]) {
            vectorised!(simd => dots(simd, inputs, block, &mut out[first..], self.units));
        }
    }

    fn backward(&self, group: &mut Group, _: &mut Scratch, pass: Backward) {
        for (record, error) in group.records.iter().zip(pass.error.chunks(self.units)) {
            record[self.record_at + self.width()..][..self.units].copy_from_slice(error);
        }
        let images = group.images();
        for (first, block) in self.blocks(&group.tables[self.table]).filter(|_| pass.goes_on) {
            let (rows, columns) =
                (self.error_rows.first(images), self.unit_columns.first(block.count));
            vectorised!(simd => matrix_product(
                simd,
                Gathered { values: &pass.error[first..], rows, columns },
                Rows { width: self.inputs, ..block },
                Scattered { values: pass.lower_error, rows: self.input_rows.first(images) },
                if first == 0 { Onto::Zeros } else { Onto::Itself },
            ));
        }
    }

    fn as_dense(&self) -> Option<&Dense> {
        Some(self)
    }
}
