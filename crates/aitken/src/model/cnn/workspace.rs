//! One thread's buffers, and the passes of a group of images through the layers.

use super::conv::ConvScratch;
use super::dense::Records;
use super::plan::{Operation, Plan, room};
use crate::model::kernels::{Matrix, Simd, padded};
use crate::model::params::Params;

#[derive(Default)]
struct Scratch {
    conv: ConvScratch,
    /// The taps that a pool chose.
    chosen: Matrix,
}

#[derive(Default)]
pub(crate) struct Workspace {
    /// The outputs and the scratch buffers, one of each for each layer.
    outputs: Vec<Matrix>,
    scratch: Vec<Scratch>,
    /// The error of a layer's output, and that of its input.
    error: Matrix,
    lower_error: Matrix,
}

impl Workspace {
    /// The forward pass for at most a group of images, one for each record. `pixels` has slack
    /// at its end. Returns the scores, and a buffer for their errors.
    pub fn forward<S: Simd>(
        &mut self,
        simd: S,
        (plan, tables): (&Plan, &[Params]),
        pixels: &[f32],
        records: &mut Records,
    ) -> (&[f32], &mut [f32]) {
        let images = records.images();
        self.outputs.resize_with(plan.layers.len(), Matrix::default);
        self.scratch.resize_with(plan.layers.len(), Scratch::default);
        let mut input = pixels;
        let buffers = self.outputs.iter_mut().zip(&mut self.scratch);
        for (layer, (output, scratch)) in plan.layers.iter().zip(buffers) {
            output.reshape(1, room(layer.output));
            let out = output.values_mut();
            match &layer.operation {
                Operation::Conv(conv) => {
                    let weights = tables[conv.table].row(0);
                    conv.forward(simd, weights, (input, images), &mut scratch.conv, out);
                }
                Operation::Pool(pool) => {
                    pool.forward(simd, (input, images), &mut scratch.chosen, out);
                }
                Operation::Dense(dense) => {
                    dense.forward(simd, &tables[dense.table], input, records, out);
                }
            }
            if let Some(activation) = layer.activation {
                let count = images * layer.output.values();
                out[count..padded(count)].fill(0.0);
                activation.apply(simd, &mut out[..padded(count)]);
            }
            input = out;
        }
        let count = images * plan.classes;
        self.error.reshape(1, padded(count));
        (&self.outputs[plan.layers.len() - 1][0][..count], &mut self.error[0][..count])
    }

    /// Call this between any change of the weights and [`Self::backward`].
    pub fn see_weights<S: Simd>(&mut self, simd: S, (plan, tables): (&Plan, &[Params])) {
        self.scratch.resize_with(plan.layers.len(), Scratch::default);
        let above_first = plan.layers.iter().zip(&mut self.scratch).skip(plan.tables[0].layer + 1);
        for (layer, scratch) in above_first {
            if let Operation::Conv(conv) = &layer.operation {
                conv.transpose(simd, tables[conv.table].row(0), &mut scratch.conv);
            }
        }
    }

    /// Backpropagates the errors of the last scores. The errors of dense layers go to the
    /// records, and the gradients of convolutions are added to `sums`, or overwrite `fresh` ones.
    pub fn backward<S: Simd>(
        &mut self,
        simd: S,
        (plan, tables): (&Plan, &[Params]),
        pixels: &[f32],
        records: &mut Records,
        (sums, fresh): (&mut [f32], bool),
    ) {
        let (images, lowest) = (records.images(), plan.tables[0].layer);
        for (index, layer) in plan.layers.iter().enumerate().skip(lowest).rev() {
            let (scratch, error) = (&mut self.scratch[index], self.error.values_mut());
            if let Some(activation) = layer.activation {
                let count = images * layer.output.values();
                error[count..padded(count)].fill(0.0);
                activation.back(simd, &self.outputs[index][0][..padded(count)], error);
            }
            match &layer.operation {
                Operation::Conv(conv) => {
                    let input = if index == 0 { pixels } else { &self.outputs[index - 1][0] };
                    let sums = (&mut sums[conv.gradient_at..], fresh);
                    conv.add_gradient(simd, (input, images), &mut scratch.conv, error, sums);
                }
                Operation::Pool(_) => {}
                Operation::Dense(dense) => dense.record_error(error, records),
            }
            if index == lowest {
                break;
            }
            self.lower_error.reshape(1, room(layer.input));
            let (error, out) = ((&*error, images), self.lower_error.values_mut());
            match &layer.operation {
                Operation::Conv(conv) => conv.backward(simd, error, &mut scratch.conv, out),
                Operation::Pool(pool) => pool.backward(simd, error, &scratch.chosen, out),
                Operation::Dense(dense) => dense.backward(simd, &tables[dense.table], error, out),
            }
            std::mem::swap(&mut self.error, &mut self.lower_error);
        }
    }
}
