//! One thread's buffers, and the passes of a group of images through the layers.

use super::norm::Statistics;
use super::operation::{Backward, Group, Scratch};
use super::plan::{Plan, room};
use crate::model::kernels::{Matrix, padded, vectorised};
use crate::model::params::Params;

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
    /// Call this between any change of the weights and a pass. `learns` if backward ones will come.
    pub fn see_weights(&mut self, plan: &Plan, tables: &[Params], learns: bool) {
        self.outputs.resize_with(plan.layers.len(), Matrix::default);
        self.scratch.resize_with(plan.layers.len(), Scratch::default);
        let lowest = plan.lowest_learned();
        for (index, (layer, scratch)) in plan.layers.iter().zip(&mut self.scratch).enumerate() {
            layer.operation.see_weights(tables, scratch, learns && index > lowest);
        }
    }

    /// The forward pass. `pixels` has slack at its end. Returns the scores, and a buffer for their
    /// errors.
    pub fn forward(
        &mut self,
        plan: &Plan,
        group: &mut Group,
        pixels: &[f32],
    ) -> (&[f32], &mut [f32]) {
        let (images, mut input) = (group.images(), pixels);
        let buffers = self.outputs.iter_mut().zip(&mut self.scratch);
        for (layer, (output, scratch)) in plan.layers.iter().zip(buffers) {
            output.reshape(1, room(layer.output, images));
            let out = output.values_mut();
            layer.operation.forward(group, input, scratch, out);
            if let Some(activation) = layer.activation {
                let count = images * layer.output.values();
                out[count..padded(count)].fill(0.0);
                vectorised!(simd => activation.apply(simd, &mut out[..padded(count)]));
            }
            input = out;
        }
        let count = images * plan.classes;
        self.error.reshape(1, padded(count));
        (&self.outputs[plan.layers.len() - 1][0][..count], &mut self.error[0][..count])
    }

    /// The statistics that each normalisation used in the last forward pass, with some padding.
    pub fn statistics<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Statistics> {
        plan.norms.iter().map(|&layer| &self.scratch[layer].norm.statistics)
    }

    /// Backpropagates the errors of the last scores. The errors of dense layers go to the
    /// records, and the other gradients are added to `sums`, or overwrite `fresh` ones.
    pub fn backward(
        &mut self,
        plan: &Plan,
        group: &mut Group,
        pixels: &[f32],
        (sums, fresh): (&mut [f32], bool),
    ) {
        let (images, lowest) = (group.images(), plan.lowest_learned());
        for (index, layer) in plan.layers.iter().enumerate().skip(lowest).rev() {
            let error = self.error.values_mut();
            if let Some(activation) = layer.activation {
                let count = images * layer.output.values();
                let outputs = &self.outputs[index][0][..padded(count)];
                error[count..padded(count)].fill(0.0);
                vectorised!(simd => activation.back(simd, outputs, error));
            }
            self.lower_error.reshape(1, room(layer.input, images));
            let input = if index == 0 { pixels } else { &self.outputs[index - 1][0] };
            let (lower_error, goes_on) = (self.lower_error.values_mut(), index > lowest);
            let pass = Backward { input, error, sums, fresh, lower_error, goes_on };
            layer.operation.backward(group, &mut self.scratch[index], pass);
            std::mem::swap(&mut self.error, &mut self.lower_error);
        }
    }
}
