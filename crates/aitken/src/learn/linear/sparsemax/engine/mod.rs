//! The [`Engine`] of a model with sparse weights: it numbers each row's labels, and holds or learns it.

mod passes;

use self::passes::add_to_cache;
use super::eviction::{evict, footprint};
use super::example::{Example, Packed, pack};
use super::step::{Stepper, table};
use crate::learn::batch::Batch;
use crate::learn::cache::Cache;
use crate::learn::copies::Portion;
use crate::learn::encoder::{Mode, SourceFacts};
use crate::learn::engine::Engine;
use crate::learn::eviction::eviction_warning;
use crate::learn::linear::class_weights::ClassWeights;
use crate::learn::linear::warnings::{empty_data_error, final_warnings};
use crate::learn::objective::Outcome;
use crate::learn::order::OrderCheck;
use crate::learn::previews::{ClassPreviews, Previews};
use crate::learn::report::{Event, Observer, Progress};
use crate::learn::shuffle::ShuffleBuffer;
use crate::learn::tally::Tally;
use crate::model::any::ModelRef;
use crate::model::classes::{MAX_CLASSES, MAX_SPARSE_CLASSES};
use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;
use crate::model::linear::model::Linear;
use crate::model::linear::scorer::RowScorer;
use crate::model::options::{Share, Stop};
use crate::model::records::examples::Examples;
use crate::model::records::label_sets::{is_set, members};
use crate::model::records::rows::Rows;
use crate::model::state_stream::StateStream;
use crate::model::view::View;

/// The engine returns to its caller, or looks for a request to stop, after this many rows.
const BUNDLE: u64 = 512;

/// The memory of a held example besides its words: its place in the buffer, and the allocator's.
const EXAMPLE_BYTES: usize = 64;

/// A row counts as at most this many of the mean weight. More would only freeze its features' steps.
const MAX_RELATIVE_WEIGHT: f32 = 30.0;

/// The factor on the scores of a model that has yet to be calibrated.
const FIRST_INVERSE_TEMPERATURE: f64 = 5.0;

/// A probe visits every class. After this many, one row is probed for each `CLASSES_PER_ROW` classes,
/// so that the mean cost of a row stays the same. A stream is long enough for a wider stride.
const FIRST_PROBES: u64 = 500;
const CLASSES_PER_ROW: usize = 128;
const STREAM_STRIDE: u64 = 4;

pub(crate) struct Sparsemax {
    model: Linear,
    stepper: Stepper,
    class_weights: ClassWeights,
    buffer: Option<ShuffleBuffer<Packed>>,
    /// All the data, if there are to be several passes.
    cache: Option<Cache>,
    /// Whether small data may get further passes, as long as no row has left the buffer.
    may_repeat: bool,
    /// Whether the model has yet to take its first step.
    is_new: bool,
    /// Whether labels that never repeat are refused, since they are likely IDs.
    suspects_ids: bool,
    /// The present row, its classes, and memory to pack it in.
    packed: Packed,
    labels: Vec<u32>,
    bytes: Vec<u8>,
    previews: Option<(RowScorer, ClassPreviews)>,
    order: OrderCheck,
    has_evicted: bool,
    /// The label of a row of weight 0. A model needs a class, so it takes this one if it has none.
    spare_label: Option<String>,
    tally: Tally,
    pass: u32,
    /// The share of the run that is done, where that is known.
    fraction: Option<f64>,
    stop: Stop,
}

impl Sparsemax {
    /// The engine of a model that has sparse weights.
    pub fn boxed(mut model: Linear, mode: Mode, may_repeat: bool) -> Result<Box<dyn Engine>> {
        model.check_threshold()?;
        model.settings.nonlinear = false;
        let is_new = model.totals.learned() == 0;
        if is_new {
            model.tracked.calibration.inverse_temperature = FIRST_INVERSE_TEMPERATURE;
        }
        if model.schema.multi_label {
            model.tracked.label_curve.get_or_insert_default();
        }
        model.sparse_weights.iter_mut().for_each(|weights| weights.is_rounded = false);
        let settings = &model.settings;
        Ok(Box::new(Self {
            stepper: Stepper::default(),
            class_weights: ClassWeights::parse(settings.class_weight.as_deref(), &model.targets)?,
            buffer: ShuffleBuffer::of(settings),
            cache: settings.is_cached().then(|| Cache::new(settings)),
            may_repeat,
            is_new,
            suspects_ids: !mode.is_open_ended,
            packed: Vec::new(),
            labels: Vec::new(),
            bytes: Vec::new(),
            previews: mode.previews.then(|| (RowScorer::default(), ClassPreviews::new(0))),
            order: OrderCheck::default(),
            has_evicted: false,
            spare_label: None,
            tally: Tally::default(),
            pass: 1,
            fraction: None,
            stop: Stop::default(),
            model,
        }))
    }

    /// Numbers and counts a row's labels, and packs the row. The first set makes the model one of sets.
    fn encode(&mut self, rows: &Rows, index: usize) -> Result<()> {
        let (row, Linear { schema, targets, scaling, tracked, .. }) =
            (rows.row(index), &mut self.model);
        self.labels.clear();
        for label in members(row.label) {
            self.labels.push(targets.admit_among(label, MAX_SPARSE_CLASSES)? as u32);
        }
        self.labels.sort_unstable();
        self.labels.dedup();
        for &label in &self.labels {
            targets.counts[label as usize] += 1;
            self.class_weights.count();
        }
        if is_set(row.label) {
            schema.multi_label = true;
            tracked.label_curve.get_or_insert_default();
        }
        scaling.dense.observe(row.dense);
        pack((rows, index), &self.labels, &mut self.bytes, &mut self.packed);
        Ok(())
    }

    /// Takes a row, and returns whether it has been learned. One of weight 0 is only counted and answered.
    fn take(
        &mut self,
        batch: &Batch,
        rows: &Rows,
        index: usize,
        observe: Observer,
    ) -> Result<bool> {
        if let Some((scorer, previews)) = &mut self.previews {
            previews.known = self.model.labels().len();
            let mut scores = Vec::new();
            scorer.score(&self.model, None, rows, index..index + 1, &mut |_, own| {
                scores = own.to_vec()
            });
            let cut_off = (self.model.settings.threshold, self.model.cut_off_class());
            previews.add_by_cut_off(&scores, cut_off, &mut self.model.tracked);
        }
        let row = rows.row(index);
        if row.weight == 0.0 {
            if self.spare_label.is_none() {
                self.spare_label = members(row.label).next().map(str::to_owned);
            }
            self.model.totals.weightless += 1;
            self.model.totals.examples += 1;
            self.tally.report.examples += 1;
            return Ok(true);
        }
        self.encode(rows, index).map_err(|error| (batch.locate)(error, index))?;
        if let Some(cache) = &mut self.cache {
            add_to_cache(cache, &self.packed)?;
        } else if let Some(buffer) = &mut self.buffer {
            buffer.push(self.packed.clone(), EXAMPLE_BYTES + size_of_val(&self.packed[..]));
        } else {
            let packed = std::mem::take(&mut self.packed);
            self.learn_new(&packed, Portion::WHOLE, observe)?;
            self.packed = packed;
            return Ok(true);
        }
        Ok(false)
    }

    /// Goes on until one more example has been learned, and returns whether that came about.
    fn advance(&mut self, batch: &mut Batch, observe: Observer) -> Result<bool> {
        loop {
            if let Some(buffer) = self.buffer.as_mut().filter(|own| own.is_full() || batch.is_last)
            {
                let weigh = |packed: &Packed| {
                    Example::of(packed)
                        .weighed(|class| self.class_weights.of(class, &self.model.targets))
                };
                let Some((packed, portion)) = buffer.pop_portion(weigh) else { return Ok(false) };
                self.may_repeat = false;
                self.learn_new(&packed, portion, observe)?;
                if !portion.is_repeat {
                    return Ok(true);
                }
            } else if let (Examples::Rows(rows), Some(index)) = (batch.examples, batch.peek()) {
                let has_learned = self.take(batch, rows, index, observe)?;
                batch.advance();
                if has_learned {
                    return Ok(true);
                }
            } else {
                return Ok(false);
            }
        }
    }

    /// Learns from an example of a single pass.
    fn learn_new(&mut self, packed: &[u32], portion: Portion, observe: Observer) -> Result<()> {
        let example = Example::of(packed);
        if !portion.is_repeat {
            self.count_new(1);
            if let Some(&label) = example.labels.first() {
                self.order.see_class(label);
            }
        }
        self.step(&example, portion, !portion.is_repeat, observe)
    }

    fn is_probe(&self, number: u64, stride: u64) -> bool {
        let stride = stride * self.model.labels().len().div_ceil(CLASSES_PER_ROW) as u64;
        number < FIRST_PROBES || number.is_multiple_of(stride)
    }

    fn count_new(&mut self, examples: u64) {
        self.model.totals.examples += examples;
        self.tally.report.examples += examples;
    }

    fn weight_of(&mut self, example: &Example) -> f32 {
        example.weighed(|class| self.class_weights.of(class, &self.model.targets))
    }

    fn relative(&self, weight: f32) -> f32 {
        (weight / self.model.totals.mean_weight() as f32).min(MAX_RELATIVE_WEIGHT)
    }

    /// `is_unseen` says that the scores are honest, and may calibrate the probabilities.
    fn step(
        &mut self,
        example: &Example,
        portion: Portion,
        is_unseen: bool,
        observe: Observer,
    ) -> Result<()> {
        let is_probe = is_unseen && self.is_probe(self.model.totals.learned(), STREAM_STRIDE);
        if std::mem::take(&mut self.is_new) {
            self.model.scaling.dense.refresh(true);
        }
        let weight = portion.share * self.weight_of(example);
        self.model.totals.add(Outcome { labels: 1, weight, ..Outcome::default() });
        self.model.totals.steps += 1;
        let weight = self.relative(weight);
        self.stepper.score(&mut self.model, example);
        if is_probe {
            self.stepper.probe(&mut self.model, example.labels, weight / portion.share);
        }
        if is_unseen {
            self.stepper.count_for_cut_off(&mut self.model, example);
        }
        let loss = f64::from(weight * self.stepper.loss(&mut self.model, example.labels));
        self.stepper.update(&mut self.model, example, weight);

        let tally = &mut self.tally;
        tally.seen += u64::from(!portion.is_repeat);
        if self.pass == 1 {
            tally.loss += loss;
            tally.report.tokens += u64::from(!portion.is_repeat);
        }
        tally.trace.loss += loss;
        tally.trace.labels += 1;
        if tally.trace.is_due(tally.seen) {
            tally.trace.take(tally.seen);
        }
        let budget = self.model.settings.memory_for(Share::Model);
        if footprint(&mut self.model) > budget {
            evict(&mut self.model, budget)?;
            if !std::mem::replace(&mut self.has_evicted, true) {
                observe(eviction_warning(self.model.totals.examples));
            }
        }
        Ok(())
    }

    fn report_progress(&mut self, observe: Observer) {
        self.tally.trace.taken.drain(..).for_each(|snapshot| observe(Event::Snapshot(snapshot)));
        observe(Event::Progress(Progress {
            pass: self.pass,
            examples: self.tally.seen,
            fraction: self.fraction,
            loss: self.tally.progressive_loss(),
            tokens: self.tally.report.tokens,
        }));
    }

    /// Fails unless the data has given some classes, and not just IDs.
    fn check_classes(&mut self) -> Result<()> {
        let targets = &mut self.model.targets;
        if targets.counts.is_empty() {
            let none = || Error::data("no row has a label").remedy("give at least one row a label");
            targets.admit(self.spare_label.as_deref().ok_or_else(none)?)?;
        }
        let classes = targets.counts.len();
        if self.suspects_ids
            && classes > MAX_CLASSES
            && targets.counts.iter().all(|&count| count == 1)
        {
            return Err(Error::data(format!("all {classes} labels differ, as in a column of IDs"))
                .remedy("choose the labels with --label"));
        }
        Ok(())
    }
}

impl Engine for Sparsemax {
    fn model(&self) -> ModelRef<'_> {
        ModelRef::Linear(&self.model)
    }

    fn examples(&self) -> u64 {
        self.model.totals.examples
    }

    fn held(&self) -> u64 {
        self.buffer.as_ref().map_or(0, ShuffleBuffer::len) as u64
            + self.cache.as_ref().map_or(0, Cache::len)
    }

    fn stop_on(&mut self, stop: Stop) {
        self.stop = stop;
    }

    fn check_stop(&self) -> Result<()> {
        self.stop.check()
    }

    fn begin_source(&mut self, _: SourceFacts) -> Result<()> {
        self.order = OrderCheck::default();
        Ok(())
    }

    fn learn(&mut self, batch: &mut Batch, most: u64, observe: Observer) -> Result<bool> {
        self.stop.check()?;
        if batch.is_last
            && std::mem::take(&mut self.may_repeat)
            && let Some(buffer) = &mut self.buffer
        {
            let cache = self.cache.insert(Cache::new(&self.model.settings));
            std::iter::from_fn(|| buffer.pop())
                .try_for_each(|packed| add_to_cache(cache, &packed))?;
        }
        let (before, mut has_more) = (self.tally.seen, true);
        for _ in 0..most.min(BUNDLE) {
            has_more = self.advance(batch, observe)?;
            if !has_more {
                break;
            }
        }
        if self.tally.seen > before {
            let learned = self.tally.seen as f64 / (self.tally.seen + self.held()) as f64;
            self.fraction = batch.fraction.map(|read| read * learned);
            self.report_progress(observe);
        }
        Ok(has_more)
    }

    fn sync(&mut self, _: Observer) -> Result<()> {
        Ok(())
    }

    fn tally(&mut self) -> &mut Tally {
        &mut self.tally
    }

    fn take_previews(&mut self) -> Previews {
        let values = self.previews.as_mut().map(|own| std::mem::take(&mut own.1.values));
        Previews::Values(values.unwrap_or_default())
    }

    fn has_pending(&mut self) -> bool {
        false
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn view(&mut self) -> Option<View<'_>> {
        self.model.update_cut_off();
        (self.held() == 0).then_some(View { model: ModelRef::Linear(&self.model), live: None })
    }

    fn save_or_load(&mut self, stream: &mut StateStream) {
        let Linear { names, scaling, totals, tracked, schema, .. } = &mut self.model;
        names.vocabulary.save_or_load(stream);
        scaling.dense.save_or_load(stream);
        stream.json(totals);
        stream.json(tracked);
        stream.flag(&mut self.is_new);
        let (rows, width, has_sets) = (names.vocabulary.len(), schema.width(), schema.multi_label);
        stream.require(totals.is_valid() && tracked.is_valid() && rows > width);
        stream.require(tracked.label_curve.is_some() == has_sets);
        let classes = self.model.labels().len();
        table(&mut self.model).save_or_load(rows, classes, stream);
        let is_sound = |example: Example| {
            (has_sets || example.labels.len() == 1)
                && example.labels.is_sorted_by(|a, b| a < b)
                && example.labels.iter().all(|&label| (label as usize) < classes)
                && example.numbers.len() == width
                && example.values.iter().all(|value| value.is_finite())
                && (0.0..f32::MAX).contains(&example.weight)
        };
        let Some(buffer) = &mut self.buffer else { return };
        buffer.save_or_load(stream, |packed, stream| {
            stream.list(packed);
            stream.require(Example::read(packed).is_some_and(is_sound));
        });
    }

    fn finish(&mut self, observe: Observer) -> Result<ModelFile> {
        self.check_classes()?;
        if let Some(cache) = self.cache.take().filter(|cache| cache.len() > 0) {
            self.learn_from_cache(cache, observe)?;
        }
        self.tally.trace.take(self.tally.seen);
        self.report_progress(observe);
        self.model.update_cut_off();
        self.model.to_file()
    }

    fn warnings(&mut self, is_complete: bool) -> Vec<String> {
        let Self { model, order, class_weights, .. } = self;
        let last = is_complete.then(|| final_warnings(model, &model.totals, class_weights));
        order.warning(&model.settings).into_iter().chain(last.unwrap_or_default()).collect()
    }

    fn empty_data_error(&self) -> Error {
        empty_data_error()
    }
}
