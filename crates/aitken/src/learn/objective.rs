//! The seam between a kind of model and the optimisers: a loss function of tables of weights.

use crate::model::options::Curvature;
use crate::model::params::{Feature, Gradient, Params, RowId, SparseRows};
use crate::model::totals::Totals;

/// In the usual weight, an example counts as at most this many times as heavy as that. A single
/// outlier would otherwise shorten all later steps.
const OUTLIER_RATIO: f64 = 4.0;

/// What a model takes one gradient of: an example, or for a net a mini-batch of them.
pub(crate) trait Example: Default + Send + 'static {
    /// How many bundles the encoder may run ahead of the stepper.
    const BUNDLES_IN_FLIGHT: usize = 8;

    /// The approximate number of features in the example.
    fn size(&self) -> usize;

    /// The number of the user's examples in this one: 1, or the size of a net's mini-batch. Of
    /// the [copies](super::copies) of a heavy example, only one counts.
    fn count(&self) -> u64;

    /// Prefetches the memory of a used example that is soon to be overwritten.
    fn prefetch_for_reuse(&self) {}

    /// Whether this stands for an example of weight 0, which is only counted and previewed.
    fn is_weightless(&self) -> bool {
        false
    }
}

/// The loss and counts that result from one [`Example`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub loss: f64,
    /// The number of examples that it covers, with each copy of a heavy one.
    pub examples: u32,
    /// The number of labels predicted, which the loss is a sum over.
    pub labels: u64,
    /// The squared lengths of their inputs, summed.
    pub input_norm: f64,
    /// The example weight that the loss was multiplied by, or the mean of several.
    pub weight: f32,
}

impl Totals {
    /// Counts the labels of an example.
    #[inline]
    pub(crate) fn add(&mut self, outcome: Outcome) {
        self.labels += outcome.labels;
        self.input_norm += outcome.input_norm;
        let (weight, labels) = (f64::from(outcome.weight), outcome.labels as f64);
        self.extra_weight += (weight - 1.0) * labels;
        if self.extra_weight != 0.0 || weight != 1.0 {
            let excess = weight.min(OUTLIER_RATIO * self.usual_weight()) - self.mean_weight();
            self.weight_scatter = (self.weight_scatter + labels * weight * excess).max(0.0);
        }
    }
}

/// A loss function of the weights, which lie in one or more tables. Each table has a sink for its
/// gradient, and an optimiser of its own.
pub(crate) trait Objective: Send + Sync + 'static {
    type Example: Example;

    /// An error that is nowhere larger than this is not worth an update.
    fn tolerance(&self) -> f32 {
        0.0
    }

    /// Whether a step is shortened when its predicted decrease exceeds the loss itself.
    fn damps(&self) -> bool {
        false
    }

    /// The largest gradient that one example of weight 1 may apply in full at the first step size.
    fn clip(&self) -> Option<f64> {
        None
    }

    /// The largest decrease in loss that a damped step may predict, to first order.
    fn max_decrease(&self, loss: f64, _examples: u32) -> f64 {
        2.0 * loss
    }

    /// Whether the tables must take another form before the example is learned.
    fn is_outgrown(&self, _example: &Self::Example) -> bool {
        false
    }

    /// Gives the tables that form. They hold no optimiser's state.
    fn convert(&mut self, _tables: &mut [Params]) {}

    /// The index of a CRF's sparse rows, if the rows of the first table are its blocks.
    fn sparse_rows(&self) -> Option<&SparseRows> {
        None
    }

    /// Makes the tables wide enough for the example.
    fn prepare(&mut self, example: &Self::Example, tables: &mut [Params]);

    /// Every row of a table that the model will read, so that it can be brought up to date.
    fn rows<'a>(
        &'a self,
        example: &'a Self::Example,
        table: usize,
    ) -> impl Iterator<Item = &'a [Feature]>;

    /// The rows of the first table that a coming example will read, if they are worth prefetching.
    fn anticipate<'a>(&self, _upcoming: &'a [Self::Example]) -> &'a [Feature] {
        &[]
    }

    /// Predicts an example that has not been learned from, if predictions are wanted.
    fn preview(&mut self, _example: &Self::Example, _tables: &[Params]) {}

    /// Called just before the weights learn from an example for the first time.
    fn on_first_visit(&mut self, _example: &Self::Example, _: &[Params], _: &Totals) {}

    /// Called just before the weights learn from an example that they have seen before.
    fn on_later_visit(&mut self, _example: &Self::Example, _tables: &[Params]) {}

    /// Adds the gradient of one example's loss to the sinks.
    fn gradient(
        &mut self,
        example: &Self::Example,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) -> Outcome;

    /// The averaged weights' error, of the order of 1, which `--drift` watches instead of the loss.
    fn error(&mut self, _: &Self::Example, _: &[Params], _: &Totals) -> Option<f64> {
        None
    }

    /// Drops what it has counted of the earlier examples, once `--drift` has found a change.
    fn forget(&mut self) {}

    /// Told before passes over so many examples. Their number is `None` for `--passes auto`.
    fn plan_passes(&mut self, _passes: Option<u32>, _examples: u64) {}

    /// Called after each of several passes.
    fn end_pass(&mut self, _tables: &[Params]) {}

    /// Whether small data should get no more passes after this one, though more were planned.
    fn is_last_pass(&self) -> bool {
        false
    }

    /// The taps and the maps of the filters at the start of a table's row, if it is a convolution.
    fn filter_shape(&self, _table: usize) -> Option<[usize; 2]> {
        None
    }

    /// A factor on all step sizes of a table, for the size of its inputs.
    fn step_scale(&self, table: usize, totals: &Totals) -> f64;

    /// The factor by which the scale of the labels multiplies the loss.
    fn loss_unit(&self, _: &Totals) -> f64 {
        1.0
    }

    /// Adds the requested curvature to the sinks. Call it after [`Self::gradient`] on that example.
    fn curvature(&mut self, _: Curvature, _: &Self::Example, _: &[Params], _: &mut [Gradient]) {}

    /// The same loss with buffers of its own, for another thread or for held-out examples.
    fn fork(&self) -> Self;

    /// How many threads [`Self::gradient`] shares its work among. It then needs a `rayon` pool.
    fn threads(&self) -> usize {
        1
    }

    /// How many weights of a table's rows are not padding.
    fn columns(&self, example: &Self::Example, table: usize) -> usize;

    /// The input that all rows of a linear model's dense table share.
    fn dense_input<'a>(&self, _example: &'a Self::Example) -> &'a [f32] {
        &[]
    }

    /// Sees every example before training, if the settings choose among the weights.
    fn survey(&mut self, _example: &Self::Example) {}

    /// Whether a weight was chosen. The others stay zero.
    fn is_free(&self, _row: RowId, _column: usize) -> bool {
        true
    }
}
