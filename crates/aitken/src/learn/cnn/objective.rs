//! A batch's loss and gradient.
//!
//! The batch is cut into shards by its size alone. Threads take shards as they come free, each
//! shard has its own sums, and those are added in order, so the result is the same on any number.

use std::sync::Mutex;

use rayon::iter::{IntoParallelRefMutIterator, ParallelIterator};

use super::hits::Hits;
use super::initial::fill_weights;
use super::steps;
use crate::learn::objective::{Example, Objective, Outcome};
use crate::learn::previews::ClassPreviews;
use crate::model::cnn::dense::Records;
use crate::model::cnn::loss::{Calibration, Loss};
use crate::model::cnn::plan::{GROUP, Operation, Plan};
use crate::model::cnn::spec::Spec;
use crate::model::cnn::workspace::Workspace;
use crate::model::kernels::net::{Offsets, Rows, add_rows};
use crate::model::kernels::{LANES, Matrix, Simd, vectorised};
use crate::model::options::Settings;
use crate::model::params::{Feature, Gradient, Params, RowId};
use crate::model::totals::Totals;

const MAX_SHARDS: usize = 16;

/// The images of one step.
#[derive(Default)]
pub(crate) struct MiniBatch {
    /// The scaled pixel values, with padding at the end.
    pub pixels: Vec<f32>,
    pub labels: Vec<u32>,
    pub weights: Vec<f32>,
    /// How many of the images are copies of heavy ones that are counted with another copy.
    pub repeats: u32,
    /// How many classes the stream has shown so far.
    pub classes: usize,
}

impl Example for MiniBatch {
    fn size(&self) -> usize {
        self.pixels.len() / 4
    }

    fn count(&self) -> u64 {
        self.labels.len() as u64 - u64::from(self.repeats)
    }
}

/// The number of images in each shard of a batch of `images`.
fn shard_size(images: usize) -> usize {
    images.div_ceil(MAX_SHARDS).next_multiple_of(GROUP)
}

/// How many threads a batch has work for.
pub(crate) fn shard_count(images: usize) -> usize {
    images.div_ceil(shard_size(images))
}

#[derive(Default)]
struct Worker {
    workspace: Workspace,
    features: Vec<Feature>,
    means: Matrix,
}

pub(crate) struct NetObjective {
    spec: Spec,
    pub plan: Plan,
    loss: Loss,
    seed: u64,
    centre: bool,
    damps: bool,
    /// For each table, the factor on its step sizes.
    factors: Vec<f64>,
    pub calibration: Calibration,
    pub hits: Hits,
    /// Present if predictions are wanted.
    pub previews: Option<ClassPreviews>,
    /// If the weights have never learned from this batch, the summed weight and the number of all
    /// images before it.
    unseen: Option<(f64, f64)>,
    workers: Vec<Worker>,
    /// A row for each image, and where each starts.
    records: Matrix,
    starts: Offsets,
    /// A row for each shard, with its gradient of all the convolutions.
    sums: Matrix,
    /// The loss of each image.
    losses: Vec<f32>,
    /// A feature for each row number, enough for the largest table.
    rows: Vec<Feature>,
    spare: Vec<f32>,
}

impl NetObjective {
    /// With more than one thread, it must be used within a `rayon` pool.
    pub fn new(spec: Spec, plan: Plan, settings: &Settings, threads: usize) -> Self {
        Self {
            loss: Loss::of(settings),
            seed: settings.seed,
            centre: settings.centre,
            damps: !settings.is_exact(),
            factors: steps::factors(settings, plan.tables.len()),
            calibration: Calibration::new(),
            hits: Hits::default(),
            previews: None,
            unseen: None,
            workers: (0..threads).map(|_| Worker::default()).collect(),
            records: Matrix::default(),
            starts: Offsets::grid(&[]),
            sums: Matrix::default(),
            losses: Vec::new(),
            rows: Vec::new(),
            spare: Vec::new(),
            spec,
            plan,
        }
    }

    /// Switches to another plan of the same net.
    pub fn replan(&mut self, plan: Plan) {
        (self.plan, self.rows) = (plan, Vec::new());
    }

    /// Fills the records, the losses and the shards' sums.
    fn propagate<S: Simd>(&mut self, simd: S, batch: &MiniBatch, tables: &[Params]) {
        let Self { plan, loss, centre, workers, records, sums, losses, .. } = self;
        let (images, width) = (batch.labels.len(), plan.record_width);
        let (size, net) = (shard_size(images), (&*plan, tables));
        records.reshape(images, width);
        sums.reshape(shard_count(images), plan.conv_width.max(LANES));
        losses.resize(images, 0.0);
        let sums_width = sums.width();
        let shards = (records.values_mut().chunks_mut(size * width).zip(losses.chunks_mut(size)))
            .zip(sums.values_mut().chunks_mut(sums_width))
            .enumerate();
        share_out(workers, shards, |Worker { workspace, .. }, shards| {
            workspace.see_weights(simd, net);
            for (shard, ((records, losses), sums)) in shards {
                let groups = records.chunks_mut(GROUP * width).zip(losses.chunks_mut(GROUP));
                for (group, (records, losses)) in groups.enumerate() {
                    let (first, records) =
                        (shard * size + group * GROUP, &mut Records(records, width));
                    let pixels = &batch.pixels[first * plan.input.values()..];
                    let (scores, errors) = workspace.forward(simd, net, pixels, records);
                    let outputs = scores.chunks(plan.classes).zip(errors.chunks_mut(plan.classes));
                    for (at, ((scores, error), record)) in outputs.zip(records.iter()).enumerate() {
                        record[plan.scores_at..][..plan.classes].copy_from_slice(scores);
                        let (class, weight) = (batch.labels[first + at], batch.weights[first + at]);
                        losses[at] = weight * loss.error(scores, class as usize, error);
                        error.iter_mut().for_each(|error| *error *= weight);
                    }
                    workspace.backward(simd, net, pixels, records, (sums, group == 0));
                    for layer in plan.layers.iter().filter(|_| *centre) {
                        if let Operation::Dense(dense) = &layer.operation
                            && plan.is_centred(dense.table)
                        {
                            records.iter().for_each(|record| dense.centre(simd, record));
                        }
                    }
                }
            }
        });
    }

    /// Gives each sink its table's gradient.
    fn collect<S: Simd>(&mut self, simd: S, sinks: &mut [Gradient]) {
        let Self { plan, centre, workers, records, starts, sums, .. } = self;
        let tables = plan.tables.iter().zip(sinks).rev();
        share_out(workers, tables, |Worker { features, means, .. }, tables| {
            for (table, sink) in tables {
                match &plan.layers[table.layer].operation {
                    Operation::Dense(dense) => {
                        dense.add_gradient(simd, (records, starts), features, sink);
                    }
                    Operation::Conv(conv) => {
                        let (values, width) = (&sums.values()[conv.gradient_at..], table.width);
                        let gradient = sink.add_row(0, width);
                        gradient.copy_from_slice(&values[..width]);
                        if let Some(values) = values.get(sums.width()..).filter(|_| sums.rows() > 1)
                        {
                            let (count, stride) = (sums.rows() - 1, sums.width());
                            add_rows(simd, Rows { values, count, width, stride }, gradient);
                        }
                        if *centre && plan.is_centred(conv.table) {
                            conv.centre(simd, gradient, means);
                        }
                    }
                    Operation::Pool(_) => unreachable!("a pool has no table"),
                }
            }
        });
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

impl Objective for NetObjective {
    type Example = MiniBatch;

    fn damps(&self) -> bool {
        self.damps
    }

    fn max_decrease(&self, loss: f64, images: u32) -> f64 {
        steps::max_decrease(loss, images)
    }

    fn prepare(&mut self, batch: &MiniBatch, tables: &mut [Params]) {
        if batch.classes > self.plan.classes {
            let plan = Plan::new(&self.spec, self.plan.input, batch.classes);
            self.replan(plan.expect("the encoder has made the same plan"));
        }
        let (plan, images) = (&self.plan, batch.labels.len());
        if self.rows.is_empty() || images > self.starts.all().offsets().len() {
            fill_weights(plan, tables, self.seed, self.centre);
            let most = plan.tables.iter().map(|table| table.rows as RowId).max().unwrap_or(0);
            self.rows = (0..most).map(|row| Feature { row, value: 1.0 }).collect();
            self.records.reset(images, plan.record_width, 0.0);
            self.starts = Offsets::grid(&[(images, plan.record_width)]);
            self.spare.resize(plan.classes, 0.0);
        }
    }

    fn rows<'a>(&'a self, _: &'a MiniBatch, table: usize) -> impl Iterator<Item = &'a [Feature]> {
        std::iter::once(&self.rows[..self.plan.tables[table].rows])
    }

    fn on_first_visit(&mut self, _: &MiniBatch, _: &[Params], totals: &Totals) {
        let images = totals.labels as f64;
        self.unseen = Some((images * totals.mean_weight(), images));
    }

    fn gradient(
        &mut self,
        batch: &MiniBatch,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) -> Outcome {
        vectorised!(simd => {
            self.propagate(simd, batch, tables);
            self.collect(simd, sinks);
        });
        let loss = self.losses.iter().copied().map(f64::from).sum();
        let images = batch.labels.len();
        let weight: f64 = batch.weights.iter().copied().map(f64::from).sum();
        if let Some((weight_before, images_before)) = self.unseen.take() {
            let mean = ((weight_before + weight) / (images_before + images as f64)) as f32;
            let examples = batch.labels.iter().zip(&batch.weights);
            for (record, (&class, weight)) in self.records.iter().zip(examples) {
                let scores = &record[self.plan.scores_at..][..self.plan.classes];
                self.calibration.see(scores, class as usize, weight / mean, &mut self.spare);
                self.hits.see(scores, class as usize);
                self.previews.iter_mut().for_each(|previews| previews.add(scores));
            }
            self.previews.iter_mut().for_each(|previews| previews.known = batch.classes);
        }
        Outcome {
            loss,
            examples: images as u32,
            labels: images as u64,
            input_norm: 0.0,
            weight: (weight / images as f64) as f32,
        }
    }

    fn step_scale(&self, table: usize, _: &Totals) -> f64 {
        self.factors[table]
    }

    fn fork(&self) -> Self {
        let plan = Plan::new(&self.spec, self.plan.input, self.plan.classes);
        let plan = plan.expect("the same plan has been made before");
        let Self { loss, seed, centre, .. } = *self;
        Self { loss, seed, centre, ..Self::new(self.spec.clone(), plan, &Settings::default(), 1) }
    }

    fn threads(&self) -> usize {
        self.workers.len()
    }

    fn columns(&self, _: &MiniBatch, table: usize) -> usize {
        self.plan.tables[table].used()
    }
}
