//! An error in a few states, as a gradient of the blocks of sparse rows.

use crate::model::crf::parts::{FIRST_STATE, Parts};
use crate::model::crf::states::MAX_STATES;
use crate::model::kernels::{LANES, Simd};
use crate::model::params::{Feature, Gradient, MAX_RUNS, SparseRows};

/// A row takes a new column for an error above this. Smaller errors move only the columns that it has.
const NEW_COLUMN_ERROR: f32 = 0.3;

/// A state that this many parts identify takes no column of its own. Held-out scores are then as
/// good or better, and common attributes stay short.
const ENOUGH_PARTS: usize = 3;

const _: () = assert!(FIRST_STATE + MAX_STATES <= MAX_RUNS * LANES);

#[derive(Default)]
pub(super) struct SparseError {
    /// The error of each column, and the columns that have one, some of them more than once.
    values: Vec<f32>,
    touched: Vec<u16>,
    /// The columns that every row is to have.
    large: Vec<u16>,
    /// For each run of columns, whether its error is worth an update.
    is_active: Vec<bool>,
}

impl SparseError {
    /// Takes the errors of some states, and adds each to those of its `parts`, if they are given.
    #[inline(always)]
    pub fn set(
        &mut self,
        errors: impl Iterator<Item = (usize, f32)>,
        parts: Option<&Parts>,
        tolerance: f32,
    ) {
        let Self { values, touched, large, is_active } = self;
        values.resize(MAX_RUNS * LANES, 0.0);
        is_active.resize(MAX_RUNS, false);
        for column in touched.drain(..).map(usize::from) {
            (values[column], is_active[column / LANES]) = (0.0, false);
        }
        large.clear();
        for (state, error) in errors {
            let (column, own) =
                (FIRST_STATE + state, parts.map_or(&[][..], |parts| parts.of(state)));
            values[column] = error;
            touched.push(column as u16);
            let has_enough_parts =
                own.len() >= ENOUGH_PARTS && parts.is_some_and(|parts| parts.identifies(state));
            if !has_enough_parts && error.abs() > NEW_COLUMN_ERROR {
                large.push(column as u16);
            }
            for &part in own {
                values[usize::from(part)] += error;
                touched.push(part.into());
            }
        }
        for &column in &*touched {
            let (size, is_part) =
                (values[usize::from(column)].abs(), usize::from(column) < FIRST_STATE);
            is_active[usize::from(column) / LANES] |= size > tolerance;
            if is_part && size > NEW_COLUMN_ERROR && !large.contains(&column) {
                large.push(column);
            }
        }
    }

    /// Adds `weight · features × error` to the sink, block by block.
    #[inline(always)]
    pub fn add_to<S: Simd>(
        &self,
        simd: S,
        sink: &mut Gradient,
        rows: &mut SparseRows,
        features: &[Feature],
        weight: f32,
    ) {
        let by_run = self.values.as_chunks::<LANES>().0;
        for &Feature { row, value } in features {
            rows.cover(row, &self.large);
            for (block, columns) in rows.lists(row) {
                let mut error = [0.0; LANES];
                for lane in 0..LANES {
                    error[lane] = self.values[usize::from(columns[lane])];
                }
                sink.add(simd, &[Feature { row: block, value }], &error, weight);
            }
            for run in rows.runs(row).iter().filter(|run| self.is_active[run.number as usize]) {
                let error = &by_run[run.number as usize];
                sink.add(simd, &[Feature { row: run.block, value }], error, weight);
            }
        }
    }
}
