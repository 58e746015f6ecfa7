//! The passes of a batch through the net, on several threads.
//!
//! The batch is cut into shards by its size alone. Threads take shards as they come free, each
//! shard has its own sums, and those are added in order, so the result is the same on any number.

use std::sync::Mutex;

use rayon::iter::{IntoParallelRefMutIterator, ParallelIterator};

use super::mini_batch::MiniBatch;
use crate::model::cnn::dense::Records;
use crate::model::cnn::loss::Loss;
use crate::model::cnn::norm::Statistics;
use crate::model::cnn::operation::Group;
use crate::model::cnn::plan::Plan;
use crate::model::cnn::workspace::Workspace;
use crate::model::kernels::net::{Offsets, Rows, add_rows};
use crate::model::kernels::{LANES, Matrix, vectorised};
use crate::model::params::{Feature, Gradient, Params};

const MAX_SHARDS: usize = 16;

/// The images in each group of a batch. Groups that are normalised are made equal, since a short
/// one would have poor statistics.
pub(crate) fn group_size(plan: &Plan, images: usize) -> usize {
    if plan.norms.is_empty() { plan.group } else { images.div_ceil(images.div_ceil(plan.group)) }
}

/// The images in each shard of a batch.
fn shard_size(plan: &Plan, images: usize) -> usize {
    images.div_ceil(MAX_SHARDS).next_multiple_of(group_size(plan, images))
}

/// How many threads a batch has work for.
pub(crate) fn shard_count(plan: &Plan, images: usize) -> usize {
    images.div_ceil(shard_size(plan, images))
}

#[derive(Default)]
struct Worker {
    workspace: Workspace,
    features: Vec<Feature>,
    means: Matrix,
}

/// What a batch goes through the net for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// Its gradient under this loss, which with `true` is centred.
    Gradient(Loss, bool),
    /// Its scores, within a step and so in its `rayon` pool.
    Scores,
    /// Its scores, on the calling thread alone.
    ScoresHere,
}

pub(crate) struct Shards {
    workers: Vec<Worker>,
    /// A row for each image, and where each starts.
    records: Matrix,
    starts: Offsets,
    /// A row for each shard.
    sums: Matrix,
    /// The loss of each image.
    losses: Vec<f32>,
    /// If present, these normalise every group in place of its own statistics.
    pub fixed_statistics: Option<Vec<Statistics>>,
}

impl Shards {
    /// With more than one thread, it must be used within a `rayon` pool.
    pub fn new(threads: usize) -> Self {
        Self {
            workers: (0..threads).map(|_| Worker::default()).collect(),
            records: Matrix::default(),
            starts: Offsets::grid(&[]),
            sums: Matrix::default(),
            losses: Vec::new(),
            fixed_statistics: None,
        }
    }

    pub fn threads(&self) -> usize {
        self.workers.len()
    }

    /// The buffers of the calling thread.
    pub fn workspace(&mut self) -> &mut Workspace {
        &mut self.workers[0].workspace
    }

    /// The scores of each image of the last batch.
    pub fn scores<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a [f32]> {
        self.records.iter().map(|record| &record[plan.scores_at..][..plan.classes])
    }

    /// The weighted loss of the last batch whose gradient was taken.
    pub fn loss(&self) -> f64 {
        self.losses.iter().copied().map(f64::from).sum()
    }

    /// Fills the records, and for a gradient the losses and the shards' sums.
    pub fn propagate(
        &mut self,
        plan: &Plan,
        tables: &[Params],
        batch: &MiniBatch,
        purpose: Purpose,
    ) {
        let Self { workers, records, starts, sums, losses, fixed_statistics } = self;
        let statistics = fixed_statistics.as_deref();
        let (images, width) = (batch.len(), plan.record_width);
        if width != records.width() || images > starts.all().offsets().len() {
            records.reset(images, width, 0.0);
            *starts = Offsets::grid(&[(images, width)]);
        }
        let (size, group_size) = (shard_size(plan, images), group_size(plan, images));
        let learns = matches!(purpose, Purpose::Gradient(..));
        let sums_width = if learns { plan.sums_width.max(LANES) } else { LANES };
        records.reshape(images, width);
        sums.reshape(shard_count(plan, images), sums_width);
        losses.resize(images, 0.0);
        let shards = (records.values_mut().chunks_mut(size * width).zip(losses.chunks_mut(size)))
            .zip(sums.values_mut().chunks_mut(sums_width))
            .enumerate();
        let threads = if let Purpose::ScoresHere = purpose { 1 } else { workers.len() };
        share_out(&mut workers[..threads], shards, |Worker { workspace, .. }, shards| {
            workspace.see_weights(plan, tables, learns);
            for (shard, ((records, losses), sums)) in shards {
                let groups =
                    records.chunks_mut(group_size * width).zip(losses.chunks_mut(group_size));
                for (number, (records, losses)) in groups.enumerate() {
                    let first = shard * size + number * group_size;
                    let group = &mut Group { tables, statistics, records: Records(records, width) };
                    let pixels = &batch.pixels[first * plan.input.values()..];
                    let (scores, errors) = workspace.forward(plan, group, pixels);
                    for (record, scores) in group.records.iter().zip(scores.chunks(plan.classes)) {
                        record[plan.scores_at..][..plan.classes].copy_from_slice(scores);
                    }
                    let Purpose::Gradient(loss, centres) = purpose else { continue };
                    let outputs = scores.chunks(plan.classes).zip(errors.chunks_mut(plan.classes));
                    for (at, (scores, error)) in outputs.enumerate() {
                        let (class, weight) = (batch.labels[first + at], batch.weights[first + at]);
                        losses[at] = weight * loss.error(scores, class as usize, error);
                        error.iter_mut().for_each(|error| *error *= weight);
                    }
                    workspace.backward(plan, group, pixels, (sums, number == 0));
                    if centres {
                        centre_inputs(plan, &mut group.records);
                    }
                }
            }
        });
    }

    /// Gives each sink its table's gradient.
    pub fn collect(&mut self, plan: &Plan, centres: bool, sinks: &mut [Gradient]) {
        let Self { workers, records, starts, sums, .. } = self;
        let tables = plan.tables.iter().zip(sinks).enumerate().rev();
        share_out(workers, tables, |Worker { features, means, .. }, tables| {
            for (index, (table, sink)) in tables.filter(|own| !own.1.0.is_frozen()) {
                let operation = &plan.layers[table.layer].operation;
                if let Some(dense) = operation.as_dense() {
                    vectorised!(simd => dense.add_gradient(simd, (records, starts), features, sink));
                    continue;
                }
                let (values, width) = (&sums.values()[table.gradient_at..], table.width);
                let gradient = sink.add_row(0, width);
                gradient.copy_from_slice(&values[..width]);
                if let Some(values) = values.get(sums.width()..).filter(|_| sums.rows() > 1) {
                    let others =
                        Rows { values, count: sums.rows() - 1, width, stride: sums.width() };
                    vectorised!(simd => add_rows(simd, others, gradient));
                }
                if centres && plan.is_centred(index) {
                    operation.centre(gradient, means);
                }
            }
        });
    }
}

/// Centres the recorded inputs of the dense layers, and so their gradients.
fn centre_inputs(plan: &Plan, records: &mut Records) {
    let dense = plan.layers.iter().filter_map(|layer| layer.operation.as_dense());
    for dense in dense.filter(|dense| plan.is_centred(dense.table)) {
        vectorised!(simd => records.iter().for_each(|record| dense.centre_input(simd, record)));
    }
}

/// Runs `work` once for each worker, on its own thread. They all draw on the same jobs.
fn share_out<J: Send>(
    workers: &mut [Worker],
    mut jobs: impl Iterator<Item = J> + Send,
    work: impl Fn(&mut Worker, &mut dyn Iterator<Item = J>) + Sync,
) {
    if let [worker] = workers {
        return work(worker, &mut jobs);
    }
    let jobs = Mutex::new(jobs);
    let next = || jobs.lock().ok()?.next();
    workers.par_iter_mut().for_each(|worker| work(worker, &mut std::iter::from_fn(next)));
}
