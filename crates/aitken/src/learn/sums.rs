//! Adds up the gradients of many examples on several threads.
//!
//! Each row has one owner, which adds its terms in the order of the examples. So the sums are the
//! same on any number of threads, and there is one copy of them.

use rayon::iter::{IndexedParallelIterator, IntoParallelRefMutIterator, ParallelIterator};

use super::packed::Packed;
use crate::model::kernels::{self, Simd, vectorised};
use crate::model::params::{Gradient, Pages, Params};

/// How many terms ahead to prefetch.
const AHEAD: usize = 16;

#[derive(Clone, Copy, Default)]
struct Term {
    /// The row's index among its owner's rows.
    row: u32,
    value: f32,
    product: u32,
}

struct Owner {
    /// The sums of this owner's rows, for each table.
    tables: Vec<Pages<f32>>,
    terms: Vec<Term>,
}

pub(crate) struct Sums {
    /// The 2^`shift` owners. A row's low bits select its owner.
    owners: Vec<Owner>,
    shift: u32,
    widths: Vec<usize>,
}

impl Owner {
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, (own, shift): (u32, u32), table: usize, sink: &Gradient) {
        self.terms.resize(sink.inputs().len() + 1, Term::default());
        let (mut count, mut width) = (0, 0);
        for (product, (features, error)) in (0..).zip(sink.products()) {
            width = error.len();
            for feature in features {
                self.terms[count] =
                    Term { row: feature.row >> shift, value: feature.value, product };
                count += usize::from(feature.row & ((1 << shift) - 1) == own);
            }
        }
        let (sums, terms, errors) = (&mut *self.tables[table], &self.terms[..count], sink.errors());
        for (at, term) in terms.iter().enumerate() {
            if let Some(later) = terms.get(at + AHEAD) {
                kernels::prefetch_row(&sums[later.row as usize * width..][..width]);
            }
            let row = &mut sums[term.row as usize * width..][..width];
            kernels::blend(
                simd,
                row,
                1.0,
                &errors[term.product as usize * width..][..width],
                term.value,
            );
        }
    }
}

impl Sums {
    /// Creates the sums for tables with these numbers of rows.
    pub fn new(
        tables: &[Params],
        rows: impl Iterator<Item = usize> + Clone,
        threads: usize,
    ) -> Self {
        let (shift, widths) =
            (threads.ilog2(), tables.iter().map(Params::width).collect::<Vec<_>>());
        let owner = |_| {
            let sizes =
                rows.clone().zip(&widths).map(|(rows, width)| ((rows >> shift) + 1) * width);
            Owner { tables: sizes.map(Pages::zeroed).collect(), terms: Vec::new() }
        };
        Self { owners: (0..1 << shift).map(owner).collect(), shift, widths }
    }

    /// Adds, in order, lists that have a sink for each table. It runs on the current `rayon` pool.
    pub fn add(&mut self, lists: &[&[Gradient]]) {
        let shift = self.shift;
        self.owners.par_iter_mut().enumerate().for_each(|(own, owner)| {
            vectorised!(simd => for (table, sink) in lists.iter().flat_map(|sinks| sinks.iter().enumerate()) {
                owner.add(simd, (own as u32, shift), table, sink);
            })
        });
    }

    /// Moves the sums of the packed weights to `out`. Those of other weights are never read.
    pub fn take(&mut self, packed: &Packed, out: &mut [f32]) {
        for (run, part) in packed.parts(out) {
            let (table, row) = (run.table as usize, run.row as usize);
            let sums = &mut self.owners[row & ((1 << self.shift) - 1)].tables[table];
            let at = (row >> self.shift) * self.widths[table] + run.start as usize;
            let sums = &mut sums[at..][..part.len()];
            part.iter_mut().zip(sums).for_each(|(out, sum)| *out = std::mem::take(sum));
        }
    }
}
