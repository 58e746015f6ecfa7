//! A batch's loss and gradient, and all else that a net learns from its images.

use super::augment::Change;
use super::course::Course;
use super::hits::Hits;
use super::initial::fill_weights;
use super::mini_batch::MiniBatch;
use super::mirror_test::{Answers, Trial, flips_keep_class, has_no_mirrored_pair};
use super::recent::Recent;
use super::shards::{Purpose, Shards};
use super::steps;
use super::whitening::Whitening;
use crate::learn::objective::{Objective, Outcome};
use crate::learn::previews::ClassPreviews;
use crate::model::classes::argmax;
use crate::model::cnn::loss::{Calibration, Loss, softmax};
use crate::model::cnn::norm::Statistics;
use crate::model::cnn::plan::Plan;
use crate::model::cnn::spec::{Item, Spec};
use crate::model::cnn::weights;
use crate::model::options::{Method, Settings};
use crate::model::params::{Feature, Gradient, Params, RowId};
use crate::model::state_stream::StateStream;
use crate::model::totals::Totals;

/// In a single pass, the averaged weights score one new batch in this many, for the calibration.
/// That adds about 3% to the time.
const PROBE_PERIOD: u64 = 12;

/// The nth such batch counts as about n to this power, since the net was worse at the early ones.
const PROBE_POWER: f32 = 4.0;

/// A step is never scaled to nothing, since optimisers divide by its size.
const LEAST_RESTRAINT: f64 = 1e-3;

pub(crate) struct NetObjective {
    spec: Spec,
    pub plan: Plan,
    loss: Loss,
    seed: u64,
    centre: bool,
    damps: bool,
    /// For each table, the factor on its step sizes.
    factors: Vec<f64>,
    /// While the statistics are fixed, about the share of the last batch that was wrong, and else 1.
    /// It scales the step, since Muon's have one length however little there is to learn, and on
    /// few classes they all lead away from the others.
    restraint: f64,
    pub calibration: Calibration,
    /// Whether the averaged weights are so unlike the latest that they need their own calibration.
    probes: bool,
    pub hits: Hits,
    /// Present if predictions are wanted.
    pub previews: Option<ClassPreviews>,
    /// If the weights have never learned from this batch, the summed weight and the number of all
    /// images before it.
    unseen: Option<(f64, f64)>,
    shards: Shards,
    course: Course,
    whitening: Option<Whitening>,
    /// Present if the net normalises.
    pub recent: Option<Recent>,
    /// A copy of the averaged weights, as they were when they last scored some images.
    averages: Vec<Params>,
    /// A feature for each row number, enough for the largest table.
    rows: Vec<Feature>,
    spare: Vec<f32>,
}

impl NetObjective {
    /// The objective of a trained net. With more than one thread, it needs a `rayon` pool.
    pub fn new(spec: Spec, plan: Plan, settings: &Settings, threads: usize) -> Self {
        Self {
            loss: Loss::of(settings),
            seed: settings.seed,
            centre: settings.centre,
            damps: !settings.is_exact(),
            factors: steps::factors(settings, &plan),
            restraint: 1.0,
            calibration: Calibration::new(),
            probes: settings.optimizer == Method::Muon && settings.average,
            hits: Hits::default(),
            previews: None,
            unseen: None,
            shards: Shards::new(threads),
            course: Course::new(settings),
            whitening: None,
            recent: None,
            averages: Vec::new(),
            rows: Vec::new(),
            spare: Vec::new(),
            spec,
            plan,
        }
    }

    /// Also learns the whitening and the statistics of the normalisations. A resumed net goes on
    /// from those that it has, and an online optimiser keeps them fixed until a new class comes, or
    /// a batch that [has most classes](MiniBatch::has_most_classes). Images of few classes,
    /// normalised by their own statistics, would look like average ones, and the net would learn to
    /// give every average image those classes.
    pub fn learn_statistics(&mut self, resumed: Option<&[Statistics]>, method: Method) {
        self.whitening = Whitening::of(&self.plan, resumed.is_some());
        self.recent = self.spec.normalises().then(|| Recent::new(resumed.unwrap_or(&[]).to_vec()));
        self.shards.fixed_statistics =
            resumed.filter(|_| self.spec.normalises() && !method.is_batch()).map(<[_]>::to_vec);
    }

    /// Switches to another plan of the same net.
    pub fn replan(&mut self, plan: Plan) {
        (self.plan, self.rows, self.averages) = (plan, Vec::new(), Vec::new());
    }

    /// The statistics for the averaged weights. The net then holds no images.
    pub fn settle_statistics(&mut self, tables: &[Params]) -> Vec<Statistics> {
        let Some(recent) = &mut self.recent else { return Vec::new() };
        weights::copy_averages(&self.plan, tables, &mut self.averages);
        recent.settle(&self.plan, &self.averages, self.shards.workspace())
    }

    /// Goes back to single passes, for any data that follows.
    pub fn end_course(&mut self, settings: &Settings) {
        self.course = Course::new(settings);
    }

    pub fn save_or_load_statistics(&mut self, stream: &mut StateStream) {
        self.whitening.iter_mut().for_each(|whitening| whitening.save_or_load(stream));
        let Some(recent) = &mut self.recent else { return };
        recent.save_or_load(&self.plan, stream);
        let mut are_fixed = self.shards.fixed_statistics.is_some();
        stream.flag(&mut are_fixed);
        let are_fixed = are_fixed && stream.require(!recent.earlier().is_empty());
        self.shards.fixed_statistics = are_fixed.then(|| recent.earlier().to_vec());
    }

    /// Takes the scores of the last images that went through the net into the calibration.
    fn calibrate(&mut self, (labels, weights): (&[u32], &[f32]), mean_weight: f32) {
        for (scores, (&class, weight)) in
            self.shards.scores(&self.plan).zip(labels.iter().zip(weights))
        {
            self.calibration.see(scores, class as usize, weight / mean_weight, &mut self.spare);
        }
    }

    /// The probabilities that the copy of the averages gives to each image.
    fn probabilities(&mut self, images: &MiniBatch, inverse_temperature: f32) -> Vec<Vec<f32>> {
        self.shards.propagate(&self.plan, &self.averages, images, Purpose::ScoresHere);
        let row = |scores| {
            softmax(scores, inverse_temperature, &mut self.spare);
            self.spare.clone()
        };
        self.shards.scores(&self.plan).map(row).collect()
    }

    /// The probabilities of some images, and those of their mirror images.
    fn both_ways(&mut self, images: &MiniBatch) -> [Vec<Vec<f32>>; 2] {
        let (shape, mut mirrored) = (self.plan.input, MiniBatch::default());
        for (index, image) in images.pixels.chunks(shape.values()).take(images.len()).enumerate() {
            let out = mirrored.add_like(images, index, shape.values());
            Change { is_flipped: true, ..Change::default() }.apply(shape, image, out);
        }
        [images, &mirrored].map(|images| self.probabilities(images, 1.0))
    }

    fn test_mirror_images(&mut self, held: &MiniBatch, learned: &MiniBatch) -> Option<bool> {
        let [own, mirrored] = self.both_ways(held);
        let trial = |(index, &class): (usize, &u32)| {
            let of = |class: &u32| f64::from(own[index][*class as usize]);
            let chance = held.labels.iter().map(of).sum::<f64>() / held.len() as f64;
            Trial {
                class,
                own: of(&class),
                mirrored: mirrored[index][class as usize].into(),
                chance,
            }
        };
        if !flips_keep_class(&held.labels.iter().enumerate().map(trial).collect::<Vec<_>>())? {
            return Some(false);
        }
        let [own, mirrored] = self.both_ways(learned);
        let answers = |(index, &class): (usize, &u32)| {
            let [own, mirrored] = [&own, &mirrored].map(|all| argmax(&all[index]) as u32);
            Answers { class, own, mirrored }
        };
        has_no_mirrored_pair(learned.labels.iter().enumerate().map(answers).collect())
    }
}

/// The number of steps that the net has taken.
pub(super) fn steps_taken(tables: &[Params]) -> u64 {
    tables.last().map_or(0, |output| output.updates(0))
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
            self.shards.fixed_statistics = None;
        }
        if self.rows.is_empty() {
            fill_weights(&self.plan, tables, self.seed, self.centre);
            let most = self.plan.tables.iter().map(|table| table.rows as RowId).max().unwrap_or(0);
            self.rows = (0..most).map(|row| Feature { row, value: 1.0 }).collect();
            self.spare.resize(self.plan.classes, 0.0);
        }
        self.whitening.iter_mut().for_each(|whitening| whitening.see(batch, &mut tables[0]));
    }

    fn rows<'a>(&'a self, _: &'a MiniBatch, table: usize) -> impl Iterator<Item = &'a [Feature]> {
        let table = &self.plan.tables[table];
        std::iter::once(&self.rows[..if table.is_frozen() { 0 } else { table.rows }])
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
        let (images, step) = (batch.len(), steps_taken(tables));
        let weight: f64 = batch.weights.iter().copied().map(f64::from).sum();
        let mean_weight = self.unseen.take().map(|(weight_before, images_before)| {
            ((weight_before + weight) / (images_before + images as f64)) as f32
        });
        self.shards.fixed_statistics.take_if(|_| batch.has_most_classes());
        if let (Some(recent), None) = (&mut self.recent, &self.shards.fixed_statistics) {
            recent.see(&self.plan, batch);
        }

        let is_probed = self.probes && self.course.is_single() && step >= PROBE_PERIOD;
        if let Some(mean_weight) =
            mean_weight.filter(|_| is_probed && step.is_multiple_of(PROBE_PERIOD))
        {
            weights::copy_averages(&self.plan, tables, &mut self.averages);
            self.shards.propagate(&self.plan, &self.averages, batch, Purpose::Scores);
            self.calibration
                .forget(1.0 - PROBE_POWER / ((step / PROBE_PERIOD) as f32 + PROBE_POWER));
            self.calibrate((&batch.labels, &batch.weights), mean_weight);
        }
        let is_changed = self.course.change(&self.plan, batch, step);
        let changed = std::mem::take(&mut self.course.changed);
        let learned = if is_changed { &changed } else { batch };
        self.shards.propagate(
            &self.plan,
            tables,
            learned,
            Purpose::Gradient(self.loss, self.centre),
        );
        self.shards.collect(&self.plan, self.centre, sinks);
        let answers = || self.shards.scores(&self.plan).zip(&learned.labels);
        let wrong = answers().filter(|&(scores, &class)| argmax(scores) != class as usize).count();
        self.course.count(learned.len(), wrong);
        self.restraint = match self.shards.fixed_statistics {
            Some(_) => (wrong as f64 / learned.len() as f64).max(LEAST_RESTRAINT),
            None => 1.0,
        };
        if let Some(mean_weight) = mean_weight {
            for (scores, &class) in answers() {
                self.hits.see(scores, class as usize);
                self.previews.iter_mut().for_each(|previews| previews.add(scores));
            }
            self.previews.iter_mut().for_each(|previews| previews.known = batch.classes);
            if !is_probed {
                self.calibrate((&learned.labels, &learned.weights), mean_weight);
            }
        }
        // Images that are held out count with the mean loss of the others.
        let loss = self.shards.loss() * (images as f64 / learned.len() as f64);
        self.course.changed = changed;
        Outcome {
            loss,
            examples: images as u32,
            labels: images as u64,
            input_norm: 0.0,
            weight: (weight / images as f64) as f32,
        }
    }

    fn plan_passes(&mut self, passes: Option<u32>, images: u64) {
        self.course.plan(&self.plan, passes, images);
    }

    fn end_pass(&mut self, tables: &[Params]) {
        let due = self.course.end_pass();
        let [held, tested] = [&mut self.course.held, &mut self.course.tested].map(std::mem::take);
        if due.mirror_test || due.calibration {
            weights::copy_averages(&self.plan, tables, &mut self.averages);
        }
        if due.mirror_test {
            self.course.may_flip = self.test_mirror_images(&held, &tested);
        }
        if due.calibration {
            self.shards.propagate(&self.plan, &self.averages, &held, Purpose::ScoresHere);
            let scores: Vec<_> = self.shards.scores(&self.plan).collect();
            self.calibration = Calibration::fitted(&scores, &held.labels, &held.weights);
        }
    }

    fn is_last_pass(&self) -> bool {
        self.course.is_last_pass()
    }

    fn step_scale(&self, table: usize, _: &Totals) -> f64 {
        self.factors[table] * self.restraint
    }

    fn filter_shape(&self, table: usize) -> Option<[usize; 2]> {
        let table = &self.plan.tables[table];
        if let Item::Conv { maps, .. } = table.item { Some([table.fan_in, maps]) } else { None }
    }

    fn fork(&self) -> Self {
        let plan = Plan::new(&self.spec, self.plan.input, self.plan.classes);
        let plan = plan.expect("the same plan has been made before");
        let Self { loss, seed, centre, .. } = *self;
        Self { loss, seed, centre, ..Self::new(self.spec.clone(), plan, &Settings::default(), 1) }
    }

    fn threads(&self) -> usize {
        self.shards.threads()
    }

    fn columns(&self, _: &MiniBatch, table: usize) -> usize {
        self.plan.tables[table].used()
    }
}
