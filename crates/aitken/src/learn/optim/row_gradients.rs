//! A gradient by row, for a step that needs the whole gradient of a row at once.
//!
//! Most rows occur in one product, and only refer to its error. The others get a sum of their own.

use crate::model::kernels::{self, Matrix, Simd};
use crate::model::params::{Gradient, Params, Slot};

#[derive(Clone, Copy)]
enum Source {
    /// The error of this product, times a value.
    Product(u32, f32),
    /// This row of the sums.
    Sum(u32),
}

#[derive(Default)]
pub(super) struct RowGradients {
    /// The slot of each input of the gradient.
    slots: Vec<Slot>,
    sources: Vec<Source>,
    sums: Matrix,
}

impl RowGradients {
    /// Gives every row of the gradient a slot, and lists the distinct ones in `rows`.
    #[inline(always)]
    pub fn take<S: Simd>(
        &mut self,
        simd: S,
        params: &mut Params,
        gradient: &Gradient,
        rows: &mut Vec<Slot>,
    ) {
        let Self { slots, sources, sums } = self;
        slots.clear();
        slots.extend(gradient.inputs().iter().map(|feature| {
            let slot = params.claim(feature.row);
            params.prefetch(slot);
            slot
        }));
        rows.clear();
        sources.clear();
        sums.reshape(0, params.width());
        let mut slots = slots.iter();
        for (product, (features, error)) in (0..).zip(gradient.products()) {
            for (feature, &slot) in features.iter().zip(&mut slots) {
                // A row's stamp is its place in the list, unless it is left from an earlier step.
                let place = params.stamp_of(slot) as usize;
                if rows.get(place) != Some(&slot) {
                    params.stamp(slot, rows.len() as u32);
                    rows.push(slot);
                    sources.push(Source::Product(product, feature.value));
                    continue;
                }
                match sources[place] {
                    Source::Sum(sum) => {
                        kernels::blend(simd, &mut sums[sum as usize], 1.0, error, feature.value);
                    }
                    Source::Product(first, value) => {
                        let sum = sums.rows();
                        sums.reshape(sum + 1, error.len());
                        let first =
                            [(gradient.error(first as usize), value), (error, feature.value)];
                        for (at, total) in sums[sum].iter_mut().enumerate() {
                            *total = first.iter().map(|(error, value)| value * error[at]).sum();
                        }
                        sources[place] = Source::Sum(sum as u32);
                    }
                }
            }
        }
    }

    /// The gradient of the row at this place of the list, as a vector and a factor.
    #[inline(always)]
    pub fn get<'a>(&'a self, place: usize, gradient: &'a Gradient) -> (&'a [f32], f32) {
        match self.sources[place] {
            Source::Product(product, value) => (gradient.error(product as usize), value),
            Source::Sum(sum) => (&self.sums[sum as usize], 1.0),
        }
    }
}
