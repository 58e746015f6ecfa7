//! An error in a few states, as a gradient of the blocks of sparse rows.

use crate::model::crf::beam::knob;
use crate::model::crf::parts::FIRST_STATE;
use crate::model::crf::states::{Chain, MAX_STATES};
use crate::model::kernels::{LANES, Simd};
use crate::model::params::{Feature, Gradient, MAX_RUNS, SparseRows};

/// A row takes a new column for an error above this. Smaller errors move only the columns that it has.
const NEW_COLUMN_ERROR: f32 = 0.3;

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
    /// Takes the errors of some states, and passes a share of each on to its parts.
    #[inline(always)]
    pub fn set(
        &mut self,
        errors: impl Iterator<Item = (usize, f32)>,
        (chain, share): (&Chain, f32),
        tolerance: f32,
    ) {
        let Self { values, touched, large, is_active } = self;
        values.resize(MAX_RUNS * LANES, 0.0);
        is_active.resize(MAX_RUNS, false);
        for column in touched.drain(..).map(usize::from) {
            (values[column], is_active[column / LANES]) = (0.0, false);
        }
        large.clear();
        let (min_parts, new, new_part) = (knob("MINPARTS", 3.0) as usize, knob("NEW", NEW_COLUMN_ERROR), knob("NEWP", NEW_COLUMN_ERROR) * share);
        for (state, error) in errors {
            values[FIRST_STATE + state] = error;
            touched.push((FIRST_STATE + state) as u16);
            let parts = if share > 0.0 { chain.parts.of(state) } else { &[] };
            if parts.len() < min_parts && error.abs() > new {
                large.push((FIRST_STATE + state) as u16);
            }
            for &part in parts {
                values[usize::from(part)] += share * error;
                touched.push(part.into());
            }
        }
        for &column in &*touched {
            let size = values[usize::from(column)].abs();
            is_active[usize::from(column) / LANES] |= size > tolerance;
            if size > new_part && usize::from(column) < FIRST_STATE && !large.contains(&column) {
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
