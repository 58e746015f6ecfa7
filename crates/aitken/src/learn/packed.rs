//! Where the weights of a batch optimiser's one vector lie in the tables.

use super::objective::Objective;
use crate::model::kernels::padded;
use crate::model::params::{Params, RowId, Slot};

/// Neighbouring weights of one row.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub table: u32,
    pub row: RowId,
    pub start: u32,
    pub len: u32,
}

/// The weights that the data can move and the model has chosen. An intercept's come last.
pub(crate) struct Packed {
    runs: Vec<Run>,
    /// The length of the vector, which is padded, and of the part that penalties apply to.
    pub len: usize,
    pub penalised: usize,
}

impl Packed {
    /// `used` says which of each table's rows the data has, and `columns` how long they are. Their
    /// weights that were not chosen become zero.
    pub fn new(
        model: &impl Objective,
        tables: &mut [Params],
        used: &[Vec<bool>],
        columns: &[usize],
    ) -> Self {
        let (mut runs, mut intercepts) = (Vec::<Run>::new(), Vec::new());
        for (table, params) in tables.iter_mut().enumerate() {
            for (row, _) in (0..).zip(&used[table]).filter(|pair| *pair.1) {
                let runs = if params.intercept == Some(row) { &mut intercepts } else { &mut runs };
                let (slot, mut goes_on) = (params.slot(row), false);
                for (column, weight) in
                    params.row_mut(slot).weights[..columns[table]].iter_mut().enumerate()
                {
                    let free = model.is_free(row, column);
                    match (free, runs.last_mut().filter(|_| goes_on)) {
                        (true, Some(run)) => run.len += 1,
                        (true, None) => runs.push(Run {
                            table: table as u32,
                            row,
                            start: column as u32,
                            len: 1,
                        }),
                        (false, _) => *weight = 0.0,
                    }
                    goes_on = free;
                }
            }
        }
        let count = |runs: &[Run]| runs.iter().map(|run| run.len as usize).sum::<usize>();
        let penalised = count(&runs);
        runs.append(&mut intercepts);
        Self { len: padded(count(&runs)), penalised, runs }
    }

    /// Each run, with its part of a vector.
    #[inline(always)]
    pub fn parts<'a>(
        &'a self,
        mut vector: &'a mut [f32],
    ) -> impl Iterator<Item = (Run, &'a mut [f32])> {
        self.runs.iter().map(move |&run| {
            (run, vector.split_off_mut(..run.len as usize).expect("the vector holds every run"))
        })
    }

    pub fn read(&self, tables: &[Params]) -> Vec<f32> {
        let mut vector = vec![0.0; self.len];
        for (run, part) in self.parts(&mut vector) {
            part.copy_from_slice(
                &tables[run.table as usize].row(run.row)[run.start as usize..][..part.len()],
            );
        }
        vector
    }

    pub fn write(&self, mut vector: &[f32], tables: &mut [Params]) {
        for run in &self.runs {
            let params = &mut tables[run.table as usize];
            let slot: Slot = params.slot(run.row);
            let part = vector.split_off(..run.len as usize).expect("the vector holds every run");
            match (&mut params.row_mut(slot).weights[run.start as usize..], part) {
                ([weight, ..], &[value]) => *weight = value,
                (weights, _) => weights[..part.len()].copy_from_slice(part),
            }
        }
    }
}
