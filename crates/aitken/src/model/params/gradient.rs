//! The sink that a model writes its gradient to, and an optimiser reads it from.

use super::{Feature, Params, RowId};
use crate::model::kernels::{self, Matrix, Simd};
use crate::model::state_stream::StateStream;

/// A gradient in factored form: a sum of outer products, input × error. The row of each feature
/// has the gradient `value · error`, and the product is never written out.
#[derive(Default)]
pub(crate) struct Gradient {
    /// A product whose error is nowhere larger than this is dropped.
    tolerance: f32,
    inputs: Vec<Feature>,
    /// Where each product's inputs end.
    ends: Vec<usize>,
    errors: Matrix,
}

impl Gradient {
    pub fn new(tolerance: f32) -> Self {
        Self { tolerance, ..Self::default() }
    }

    /// A sink for each table, with a tolerance that drops no error.
    pub fn for_each(tables: &[Params]) -> Vec<Self> {
        tables.iter().map(|_| Self::default()).collect()
    }

    pub fn clear(&mut self) {
        self.inputs.clear();
        self.ends.clear();
    }

    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        stream.value(&mut self.tolerance);
        stream.list(&mut self.inputs);
        stream.ends(&mut self.ends, self.inputs.len());
        self.errors.reshape(self.ends.len(), self.errors.width());
        stream.matrix(&mut self.errors);
        stream.require(self.errors.rows() == self.ends.len());
    }

    pub fn inputs_mut(&mut self) -> &mut [Feature] {
        &mut self.inputs
    }

    pub fn tolerance(&self) -> f32 {
        self.tolerance
    }

    /// Whether an error is large enough to be kept.
    #[inline(always)]
    pub fn takes<S: Simd>(&self, simd: S, error: &[f32]) -> bool {
        kernels::max_abs(simd, error) > self.tolerance
    }

    /// Adds `weight · inputs × error`. Errors may grow wider within one gradient.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, inputs: &[Feature], error: &[f32], weight: f32) {
        if !self.takes(simd, error) {
            return;
        }
        let copy = self.push(inputs, error.len());
        copy.iter_mut().zip(error).for_each(|(copy, error)| *copy = weight * error);
    }

    /// Adds the gradient of one whole row, and returns it to be overwritten.
    pub fn add_row(&mut self, row: RowId, width: usize) -> &mut [f32] {
        self.push(&[Feature { row, value: 1.0 }], width)
    }

    /// Adds the gradients of the first `count` rows, and returns them to be overwritten.
    pub fn add_rows(&mut self, count: usize, width: usize) -> &mut [f32] {
        let first = self.ends.len();
        for row in 0..count {
            self.add_row(row as RowId, width);
        }
        &mut self.errors.values_mut()[first * width..]
    }

    /// Adds a product, and returns its error to be overwritten.
    #[inline(always)]
    pub fn push(&mut self, inputs: &[Feature], width: usize) -> &mut [f32] {
        self.widen(width);
        let index = self.ends.len();
        self.errors.reshape(index + 1, width);
        self.inputs.extend_from_slice(inputs);
        self.ends.push(self.inputs.len());
        &mut self.errors[index]
    }

    /// Pads the errors so far with zeros.
    #[inline(always)]
    pub fn widen(&mut self, width: usize) {
        self.errors.widen(width);
    }

    /// The inputs and error of the only product, if there is exactly one.
    #[inline(always)]
    pub fn single(&self) -> Option<(&[Feature], &[f32])> {
        (self.ends.len() == 1).then(|| (&self.inputs[..], &self.errors[0]))
    }

    /// The inputs of all products.
    #[inline(always)]
    pub fn inputs(&self) -> &[Feature] {
        &self.inputs
    }

    /// The error of one product.
    #[inline(always)]
    pub fn error(&self, product: usize) -> &[f32] {
        &self.errors[product]
    }

    /// The errors of all products, one after another.
    #[inline(always)]
    pub fn errors(&self) -> &[f32] {
        self.errors.values()
    }

    /// Each product's inputs and error.
    #[inline(always)]
    pub fn products(&self) -> impl Iterator<Item = (&[Feature], &[f32])> {
        let mut start = 0;
        self.ends.iter().enumerate().map(move |(index, &end)| {
            (&self.inputs[std::mem::replace(&mut start, end)..end], &self.errors[index])
        })
    }
}
