//! Encodes images for a net: number the labels, shuffle, scale, and group into mini-batches.

use super::held::HeldImage;
use super::initial::fill_weights;
use super::mini_batch::MiniBatch;
use super::named::Choice;
use super::objective::{NetObjective, steps_taken};
use super::recent::sample_size;
use super::sample::ImageSample;
use super::shards::shard_count;
use crate::learn::batch::Batch;
use crate::learn::cache_record::{CacheRecord, RecordWriter, Unpack};
use crate::learn::copies::Portion;
use crate::learn::encoder::{Encoded, Encoder, Mode, SourceFacts};
use crate::learn::eviction::{Evictor, too_small};
use crate::learn::objective::{Example, Objective};
use crate::learn::order::OrderCheck;
use crate::learn::previews::{ClassPreviews, Previews};
use crate::learn::report::Observer;
use crate::learn::shuffle::{Rewind, ShuffleBuffer};
use crate::learn::stepper::Stepper;
use crate::learn::threads::thread_count;
use crate::model::any::ModelRef;
use crate::model::classes::Classes;
use crate::model::cnn::loss::Calibration;
use crate::model::cnn::model::Cnn;
use crate::model::cnn::plan::Plan;
use crate::model::cnn::scaling::Scaling;
use crate::model::cnn::weights;
use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;
use crate::model::kernels::LANES;
use crate::model::options::{Method, NetLoss, Settings, Share, refuse_changes};
use crate::model::records::examples::Examples;
use crate::model::state_stream::StateStream;
use crate::model::totals::Totals;

/// Data known to have this few images gets more steps, on smaller batches.
const FEW_IMAGES: usize = 2500;
const SMALL_BATCH: u32 = 4;
const SMALL_MUON_BATCH: u32 = 32;

/// Muon takes about so many steps to leave its start. A single pass over few images has smaller
/// batches still, to come nearer to that.
const ENOUGH_MUON_STEPS: u64 = 30;
const SINGLE_PASS_MUON_BATCH: u32 = 16;

/// The memory of the cache, in MB, when the passes over it are the default's and not the user's.
const DEFAULT_PASSES_CACHE: u32 = 24;

/// What a new net's batch size depends on, besides its data.
pub(crate) struct RunFacts {
    pub is_batch_size_given: bool,
    pub is_single_pass: bool,
}

/// The information needed to choose the layers of a new net.
struct Unchosen {
    choice: Choice,
    run: RunFacts,
}

pub(crate) struct ImageEncoder {
    net: Cnn,
    /// Present until the net has been chosen. The model holds a placeholder net until then.
    unchosen: Option<Unchosen>,
    previews: bool,
    buffer: Option<ShuffleBuffer<HeldImage>>,
    /// Whether the images come in a random order, and need no buffer.
    is_shuffled: bool,
    /// The images of a mini-batch that is not full yet. They are not scaled.
    waiting: MiniBatch,
    order: OrderCheck,
    given_out: usize,
    /// The passes over few images that are too large for the buffer. The model's own settings keep
    /// one pass, so that a resumed run does not inherit them.
    cached_passes: Option<u32>,
}

impl ImageEncoder {
    /// The encoder of a new net.
    pub fn start(
        settings: Settings,
        sample: ImageSample,
        run: RunFacts,
        mode: Mode,
    ) -> Result<Self> {
        let ImageSample { shape, source, count, may_wait, .. } = sample;
        let choice = Choice::parse(settings.net.as_deref())?;
        let spec = choice.fit(shape, 1, settings.optimizer);
        let net = Cnn {
            plan: Plan::new(&spec, shape, 1)?,
            scaling: Scaling::new(shape.channels),
            tables: Vec::new(),
            statistics: Vec::new(),
            totals: Totals::default(),
            calibration: Calibration::new(),
            classes: Classes::default(),
            settings,
            spec,
        };
        let mut encoder = Self::new(net, mode);
        encoder.unchosen = Some(Unchosen { choice, run });
        encoder.begin_source(source)?;
        if !may_wait || encoder.is_shuffled || encoder.buffer.is_none() {
            encoder.choose_net(count)?;
        }
        Ok(encoder)
    }

    pub fn with_cached_passes(mut self, passes: Option<u32>) -> Self {
        self.buffer = self.buffer.filter(|_| passes.is_none());
        Self { cached_passes: passes, ..self }
    }

    pub fn resume(net: Cnn, settings: Settings, mode: Mode) -> Result<Self> {
        let (old, shape) = (&net.settings, net.plan.input);
        let choice = Choice::parse(settings.net.as_deref())?;
        let fits = |classes| {
            [Method::Muon, Method::Psa]
                .iter()
                .any(|&method| choice.fit(shape, classes, method) == net.spec)
        };
        let is_other_net = !(fits(net.classes.len()) || fits(1))
            || choice.input().is_some_and(|input| input != shape);
        refuse_changes(&[
            ("--preset", settings.preset != old.preset),
            ("--net", is_other_net),
            ("--loss", settings.net_loss != old.net_loss),
        ])?;
        let settings = Settings { net: old.net.clone(), ..settings };
        Ok(Self::new(Cnn { settings, ..net }, mode))
    }

    fn new(net: Cnn, mode: Mode) -> Self {
        Self {
            buffer: ShuffleBuffer::of(&net.settings),
            net,
            unchosen: None,
            previews: mode.previews,
            is_shuffled: false,
            waiting: MiniBatch::default(),
            order: OrderCheck::default(),
            given_out: 0,
            cached_passes: None,
        }
    }

    /// Fits a new net to the classes so far, and to the number of images if that is known. Returns
    /// whether the net had yet to be chosen.
    fn choose_net(&mut self, count: Option<usize>) -> Result<bool> {
        let Some(Unchosen { choice, run }) = self.unchosen.take() else {
            return Ok(false);
        };
        let Cnn { settings, spec, plan, classes, .. } = &mut self.net;
        if count.is_some_and(|count| count < FEW_IMAGES)
            && !settings.optimizer.is_batch()
            && !run.is_batch_size_given
        {
            let muon = if run.is_single_pass { SINGLE_PASS_MUON_BATCH } else { SMALL_MUON_BATCH };
            let small = if settings.optimizer == Method::Muon { muon } else { SMALL_BATCH };
            settings.batch_size = settings.batch_size.min(small);
        }
        *spec = choice.fit(plan.input, classes.len(), settings.optimizer);
        *plan = Plan::new(spec, plan.input, classes.len().max(1))?;
        settings.net = Some(spec.to_string());
        Ok(true)
    }

    /// Gives the net an output for each class, unless that would make it too large.
    fn cover_classes(&mut self) -> Result<()> {
        let Cnn { spec, plan, classes, .. } = &mut self.net;
        if classes.len() > plan.classes {
            *plan = Plan::new(spec, plan.input, classes.len())?;
        }
        Ok(())
    }

    /// The next good image of the batch whose weight is not 0.
    fn take(&mut self, batch: &mut Batch) -> Result<Option<HeldImage>> {
        let Examples::Images(images) = batch.examples else { return Ok(None) };
        while batch.peek().is_some_and(|index| images.weight(index) == 0.0) {
            batch.advance();
        }
        let Some(index) = batch.peek() else { return Ok(None) };
        let class = self.net.classes.intern(&images.labels[index]);
        let mut image = HeldImage::default();
        image.class = class.map_err(|error| (batch.locate)(error, index))?;
        image.weight = images.weight(index);
        image.is_picture = images.are_pictures;
        image.pack(images.pixels(index)?);
        batch.advance();
        Ok(Some(image))
    }

    /// Appends the next image to those that wait for their mini-batch. With `splits`, that may be a
    /// copy of a heavy image.
    fn add_image(&mut self, batch: &mut Batch, splits: bool) -> Result<Encoded> {
        while !self.is_shuffled && self.buffer.as_ref().is_some_and(|buffer| !buffer.is_full()) {
            let (Some(image), Some(buffer)) = (self.take(batch)?, &mut self.buffer) else {
                if batch.is_last { break } else { return Ok(Encoded::Nothing) }
            };
            let bytes = image.memory();
            buffer.push(image, bytes);
        }
        if self.choose_net(batch.is_last.then(|| self.counts().1))? {
            return Ok(Encoded::Reshaped);
        }
        let weight_of = |image: &HeldImage| if splits { image.weight } else { 1.0 };
        let mut next = self.buffer.as_mut().and_then(|buffer| buffer.pop_portion(weight_of));
        if next.is_none() {
            next = self.take(batch)?.map(|image| (image, Portion::WHOLE));
        }
        let Some((image, portion)) = next else { return Ok(Encoded::Nothing) };
        self.cover_classes()?;
        let (values, count) = (self.net.plan.input.values(), self.waiting.labels.len());
        self.waiting.pixels.resize(self.waiting.pixels.len().max((count + 1) * values), 0.0);
        let pixels = &mut self.waiting.pixels[count * values..][..values];
        image.unpack(pixels);
        if image.is_picture {
            self.net.scaling.admit_picture(pixels)?;
        }
        self.net.scaling.see(pixels);
        self.waiting.labels.push(image.class);
        self.waiting.weights.push(image.weight);
        divide(&mut self.waiting, count, portion);
        self.order.see_class(image.class);
        self.given_out += 1;
        Ok(Encoded::Example)
    }
}

fn divide(batch: &mut MiniBatch, index: usize, portion: Portion) {
    batch.weights[index] *= portion.share;
    batch.repeats += u32::from(portion.is_repeat);
}

impl Encoder for ImageEncoder {
    type Objective = NetObjective;

    fn model(&self) -> ModelRef<'_> {
        ModelRef::Cnn(&self.net)
    }

    fn stepper(&mut self) -> Result<Stepper<NetObjective>> {
        let Cnn { settings, spec, plan, classes, tables, statistics, totals, calibration, .. } =
            &mut self.net;
        let images = settings.batch_size as usize;
        if self.unchosen.is_none() {
            plan.check_batch(images)?;
        }
        // A batch optimiser shares out the data itself.
        let shards = if settings.optimizer.is_batch() { 1 } else { shard_count(plan, images) };
        let threads = thread_count(settings.threads).min(shards);
        let own_plan = Plan::new(spec, plan.input, plan.classes)?;
        let mut objective = NetObjective::new(spec.clone(), own_plan, settings, threads);
        let known = if totals.examples > 0 { classes.len() } else { 0 };
        objective.previews = self.previews.then(|| ClassPreviews::new(known));
        objective.calibration = *calibration;
        objective.learn_statistics((totals.examples > 0).then_some(statistics), settings.optimizer);
        let tables = if tables.is_empty() { weights::empty(plan) } else { std::mem::take(tables) };
        let settings = match self.cached_passes {
            Some(passes) => Settings {
                passes: Some(passes),
                cache: settings.cache.min(DEFAULT_PASSES_CACHE),
                ..settings.clone()
            },
            None => settings.clone(),
        };
        Ok(Stepper::new(objective, tables, settings, *totals))
    }

    fn begin_source(&mut self, facts: SourceFacts) -> Result<()> {
        (self.is_shuffled, self.order) = (facts.is_shuffled, OrderCheck::default());
        facts.labels.iter().try_for_each(|label| self.net.classes.intern(label).map(drop))
    }

    fn buffer(&mut self) -> Option<&mut dyn Rewind> {
        self.buffer.as_mut().map(|buffer| buffer as _)
    }

    fn counts(&self) -> (usize, usize) {
        (
            self.given_out,
            self.buffer.as_ref().map_or(0, ShuffleBuffer::len) + self.waiting.count() as usize,
        )
    }

    fn encode(&mut self, batch: &mut Batch, out: &mut MiniBatch, _: Observer) -> Result<Encoded> {
        let (size, values) = (self.net.settings.batch_size as usize, self.net.plan.input.values());
        while self.waiting.labels.len() < size {
            match self.add_image(batch, true)? {
                Encoded::Example => {}
                Encoded::Nothing if batch.closes_mini_batch && !self.waiting.labels.is_empty() => {
                    break;
                }
                other => return Ok(other),
            }
        }
        std::mem::swap(out, &mut self.waiting);
        self.waiting.clear();
        out.pixels.resize(size * values + LANES, 0.0);
        out.scale(&self.net.scaling, values);
        out.classes = self.net.classes.len();
        Ok(Encoded::Example)
    }

    fn pack(&mut self, batch: &mut Batch, mut out: RecordWriter, _: Observer) -> Result<Encoded> {
        let encoded = self.add_image(batch, false)?;
        if let Some((class, weight)) = self.waiting.labels.pop().zip(self.waiting.weights.pop()) {
            out.word(weight.to_bits());
            out.word(class);
            out.values(self.waiting.pixels[..self.net.plan.input.values()].iter().copied());
        }
        Ok(encoded)
    }

    fn unpacker(&mut self) -> impl Unpack<Example = MiniBatch> {
        let Cnn { settings, plan, scaling, classes, .. } = &self.net;
        let batch_size = settings.batch_size as usize;
        Unpacker { scaling, batch_size, values: plan.input.values(), classes: classes.len() }
    }

    /// Checks that the net fits `--max-memory`. A net does not grow, so nothing is evicted.
    fn make_room(
        &mut self,
        stepper: &mut Stepper<NetObjective>,
        evictor: &mut Evictor,
    ) -> Result<bool> {
        let (plan, settings) = (&stepper.objective.plan, &self.net.settings);
        // A weight has four values of state, a gradient, and two copies while it is saved.
        let images = settings.batch_size as usize;
        let batches = 4 * images * (2 * plan.record_width + 3 * plan.input.values());
        let sums = 4 * shard_count(plan, images) * plan.sums_width;
        let sample = 4 * sample_size(plan) * plan.input.values();
        let workspaces = stepper.objective.threads() * plan.workspace_bytes();
        let normalising = if plan.norms.is_empty() { 0 } else { sample + workspaces };
        let needed = 32 * plan.weights() + sums + batches + normalising + (8 << 20);
        if needed > settings.memory_for(Share::Model) && self.unchosen.is_none() {
            return Err(too_small(needed));
        }
        evictor.allow_all();
        Ok(false)
    }

    fn take_previews(&mut self, objective: &mut NetObjective) -> Previews {
        ClassPreviews::take(&mut objective.previews)
    }

    /// One image reads all of a net's weights, so a copy of some rows would save nothing.
    fn prepare_view(&mut self, _: &NetObjective) -> bool {
        false
    }

    fn has_sample(&self, objective: &NetObjective) -> bool {
        objective.recent.as_ref().is_some_and(|recent| !recent.is_empty())
    }

    fn drop_sample(&mut self, stepper: &mut Stepper<NetObjective>) {
        if self.has_sample(&stepper.objective) {
            stepper.objective.settle_statistics(&stepper.tables);
        }
    }

    fn save_or_load(
        &mut self,
        stepper: &mut Stepper<NetObjective>,
        evictor: &mut Evictor,
        stream: &mut StateStream,
    ) {
        let Cnn { settings, spec, plan, scaling, classes, .. } = &mut self.net;
        let (known, values) = (classes.len(), plan.input.values());
        let mut outputs = stepper.objective.plan.classes;
        stream.number(&mut outputs);
        if stream.require((1..=known.max(1)).contains(&outputs)) && stream.is_reading() {
            let planned =
                Plan::new(spec, plan.input, outputs).map(|plan| stepper.objective.replan(plan));
            stream.require(planned.is_ok());
        }
        let rows = stepper.objective.plan.tables.iter().map(|table| table.rows).max().unwrap_or(0);
        stepper.save_or_load(rows, stream);
        evictor.save_or_load(settings, stream);
        if let Some(previews) = stepper.objective.previews.as_mut().filter(|_| stream.is_reading())
        {
            previews.known = if stepper.totals.examples > 0 { outputs } else { 0 };
        }
        stream.json(scaling);
        stream.json(&mut stepper.objective.calibration);
        stepper.objective.save_or_load_statistics(stream);
        stream.number(&mut self.given_out);
        if let Some(buffer) = &mut self.buffer {
            buffer.save_or_load(stream, |image, stream| image.save_or_load(values, known, stream));
        }
        let MiniBatch { labels, pixels, weights, repeats, .. } = &mut self.waiting;
        stream.list(labels);
        stream.require(labels.len() < settings.batch_size as usize);
        stream.require(labels.iter().all(|&class| (class as usize) < known));
        pixels.truncate(labels.len() * values);
        stream.list(pixels);
        stream.require(pixels.len() == labels.len() * values);
        weights.resize(labels.len(), 1.0);
        if stream.version >= 2 {
            stream.slice(weights);
            stream.value(repeats);
            stream.require(*repeats as usize <= labels.len());
        }
    }

    fn file(&mut self, stepper: &mut Stepper<NetObjective>) -> Result<ModelFile> {
        if self.net.settings.net_loss == NetLoss::Squared && stepper.objective.hits.overshoot() {
            return Err(Error::diverged());
        }
        // A class that waits in the shuffle buffer has no weights yet.
        self.cover_classes()?;
        let net = &mut self.net;
        fill_weights(&net.plan, &mut stepper.tables, net.settings.seed, net.settings.centre);
        net.statistics = stepper.objective.settle_statistics(&stepper.tables);
        stepper.objective.end_course(&net.settings);
        (net.calibration, net.totals) = (stepper.objective.calibration, stepper.totals);
        std::mem::swap(&mut net.tables, &mut stepper.tables);
        let file = net.to_file();
        std::mem::swap(&mut net.tables, &mut stepper.tables);
        file
    }

    fn warnings(&self, stepper: &Stepper<NetObjective>, is_complete: bool) -> Vec<String> {
        let signs = [
            (self.net.classes.len() == 1, "every image has the same label"),
            (
                self.net.scaling.is_flat(),
                "all pixels are the same; what is transparent is read as white",
            ),
            (
                self.net.settings.optimizer == Method::Muon
                    && steps_taken(&stepper.tables) < ENOUGH_MUON_STEPS,
                "the net took too few steps to learn much. Give --passes 40, or for a single pass \
                 over so few images, --optimizer psa",
            ),
            (
                stepper.objective.hits.are_chance(),
                "the net ended no better than guessing the commonest class. Check that the labels \
                 belong to the images, or give a smaller --eta0",
            ),
        ];
        let found =
            signs.into_iter().filter(|sign| is_complete && sign.0).map(|sign| sign.1.into());
        self.order.warning(&self.net.settings).into_iter().chain(found).collect()
    }

    fn empty_data_error(&self) -> Error {
        Error::data("there are no images to learn from, or every image was skipped")
            .remedy("fix any errors above, and check the step that wrote this data")
    }
}

struct Unpacker<'a> {
    scaling: &'a Scaling,
    batch_size: usize,
    /// The number of values in one image.
    values: usize,
    classes: usize,
}

impl Unpack for Unpacker<'_> {
    type Example = MiniBatch;

    fn group(&self) -> usize {
        self.batch_size
    }

    fn weight(&self, mut record: CacheRecord) -> f32 {
        f32::from_bits(record.word())
    }

    fn divide(&self, batch: &mut MiniBatch, index: usize, portion: Portion) {
        divide(batch, index, portion);
    }

    fn unpack(&self, records: &[CacheRecord], out: &mut MiniBatch) {
        out.pixels.resize(self.batch_size * self.values + LANES, 0.0);
        out.clear();
        for (pixels, mut record) in out.pixels.chunks_mut(self.values).zip(records.iter().copied())
        {
            out.weights.push(f32::from_bits(record.word()));
            out.labels.push(record.word());
            record.values(pixels.iter_mut());
        }
        out.scale(self.scaling, self.values);
        out.classes = self.classes;
    }
}
