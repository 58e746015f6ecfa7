//! Encodes rows for a linear model: number and count the features, scale them, shuffle.
//!
//! The rows that first fill the shuffle buffer are scaled when they leave it, so that they too are
//! scaled by the statistics of many.

use super::class_weights::ClassWeights;
use super::objective::LinearObjective;
use super::spare_lists::SpareLists;
use super::warnings::{empty_data_error, final_warnings};
use crate::learn::batch::Batch;
use crate::learn::cache_record::{CacheRecord, RecordWriter, Unpack};
use crate::learn::copies::Portion;
use crate::learn::encoder::{Encoded, Encoder, Mode, SourceFacts};
use crate::learn::eviction::{Evictor, Holdings, renumber};
use crate::learn::order::OrderCheck;
use crate::learn::previews::{ClassPreviews, Previews};
use crate::learn::report::Observer;
use crate::learn::shuffle::{Rewind, ShuffleBuffer};
use crate::learn::stepper::Stepper;
use crate::model::any::ModelRef;
use crate::model::classes::{MAX_CLASSES, MAX_UNREPEATED, unrepeated};
use crate::model::error::{Error, Result};
use crate::model::file::ModelFile;
use crate::model::kernels::{LANES, Simd, padded, vectorised};
use crate::model::linear::example::{Example, INTERCEPT, row_width};
use crate::model::linear::model::Linear;
use crate::model::linear::scaling::Scaling;
use crate::model::params::{Params, RowId};
use crate::model::records::examples::Examples;
use crate::model::records::rows::Rows;
use crate::model::resources::Vectors;
use crate::model::state_stream::StateStream;

const MAX_SPARE: usize = 16;

/// The memory of a feature besides its name and its weights: its tally, and for eviction and saving.
const FEATURE_BYTES: usize = 64;

pub(crate) struct RowEncoder {
    model: Linear,
    previews: bool,
    /// The weight row of each named feature in the current batch, unless these are outdated.
    named: Vec<RowId>,
    is_renumbered: bool,
    /// Each example comes with whether it has been scaled.
    buffer: Option<ShuffleBuffer<(Example, bool)>>,
    /// Used examples, kept so that their allocations can be reused.
    spare: Vec<Example>,
    spare_lists: SpareLists,
    raw: Vec<f32>,
    class_weights: ClassWeights,
    order: OrderCheck,
    given_out: usize,
    /// Whether the model has yet to take its first step, and waits for statistics until then.
    awaits_statistics: bool,
    /// Whether many labels without a repeat are refused, since they are likely IDs.
    suspects_ids: bool,
    /// The label of a row of weight 0. A model needs a class, so it takes this one if it has none.
    spare_label: Option<String>,
}

impl RowEncoder {
    pub fn new(mut model: Linear, mode: Mode) -> Result<Self> {
        let settings = &model.settings;
        let buffer = ShuffleBuffer::of(settings);
        let (is_new, reads_ahead) =
            (model.totals.examples == 0, buffer.is_some() || settings.is_cached());
        if is_new && !reads_ahead {
            model.scaling.begin(None);
        }
        Ok(Self {
            class_weights: ClassWeights::parse(settings.class_weight.as_deref(), &model.targets)?,
            model,
            previews: mode.previews,
            named: Vec::new(),
            is_renumbered: false,
            buffer,
            spare: Vec::new(),
            spare_lists: SpareLists::default(),
            raw: Vec::new(),
            order: OrderCheck::default(),
            given_out: 0,
            awaits_statistics: is_new && reads_ahead,
            spare_label: None,
            suspects_ids: !reads_ahead && !mode.is_open_ended,
        })
    }

    /// Counts a row that the encoder emits.
    #[inline(always)]
    fn count(&mut self, target: f32) {
        match self.model.targets.origin {
            None => self.order.see_class(target as u32),
            Some(_) => self.order.see_number(target.into()),
        }
        self.given_out += 1;
    }

    /// The rows of a batch, and the number of the next good one.
    #[inline(always)]
    fn peek<'a>(&mut self, batch: &mut Batch<'a>) -> Option<(&'a Rows, usize)> {
        let (Examples::Rows(rows), index) = (batch.examples, batch.peek()?) else { return None };
        if std::mem::take(&mut batch.is_new) | std::mem::take(&mut self.is_renumbered) {
            self.model.names.vocabulary.find_all(&rows.hashes, &mut self.named);
        }
        Some((rows, index))
    }

    /// Under `--max-memory`: adds the class of a label, and returns whether that widens the weights.
    #[inline(always)]
    fn widens(&mut self, label: &str) -> Result<bool> {
        let targets = &mut self.model.targets;
        if self.model.settings.max_memory.is_none() || targets.origin.is_some() {
            return Ok(false);
        }
        let width = row_width(targets.classes.len());
        targets.admit(label).map(|_| row_width(targets.classes.len()) != width)
    }

    /// Overwrites `out` with a row, and counts it. Without `scale`, its values are raw.
    #[inline(always)]
    fn take<S: Simd>(
        &mut self,
        simd: S,
        (rows, index): (&Rows, usize),
        scale: bool,
        out: &mut Example,
    ) -> Result<()> {
        let Linear { names, scaling, targets, schema, .. } = &mut self.model;
        let (row, Scaling { sparse, dense, .. }) = (rows.row(index), &mut *scaling);
        out.target = targets.take(row.label, schema.labels_are_counts)?;
        if self.suspects_ids
            && targets.counts.len() == MAX_UNREPEATED
            && targets.counts.iter().all(|&count| count == 1)
        {
            return Err(unrepeated());
        }
        (out.weight, out.is_repeat, out.is_weightless) = (row.weight, false, false);
        out.row_weight = row.weight;
        self.class_weights.count();
        // The intercept is one more sparse feature.
        self.spare_lists.fit(&mut out.sparse, row.sparse.len() + 1);
        out.dense.reserve_exact(row.dense.len().next_multiple_of(LANES) - out.dense.len());
        names.intern(rows, index, &self.named, sparse, &mut out.sparse);
        let is_counted = sparse.wants_row();
        if is_counted || !scale {
            out.sparse.iter_mut().zip(row.sparse).for_each(|(out, raw)| out.value = raw.value);
        }
        if is_counted {
            sparse.observe(&out.sparse, names.vocabulary.len());
        }
        if is_counted && scale {
            names.rescale(row.sparse, sparse, &mut out.sparse);
        }
        dense.observe(row.dense);
        if scale {
            scaling.complete(simd, row.dense, out);
        } else {
            out.dense.clear();
            out.dense.extend_from_slice(row.dense);
        }
        Ok(())
    }

    /// Overwrites `out` with a row of weight 0, which adds nothing to the model.
    #[cold]
    fn take_weightless(&mut self, (rows, index): (&Rows, usize), out: &mut Example) {
        let (Linear { names, scaling, .. }, row) = (&self.model, rows.row(index));
        self.spare_label.get_or_insert_with(|| row.label.to_owned());
        *out = Example { is_weightless: true, ..Example::default() };
        if self.previews {
            names.find(rows, index, &self.named, &scaling.sparse, &mut out.sparse);
            vectorised!(simd => scaling.complete(simd, row.dense, out));
        }
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, batch: &mut Batch, out: &mut Example) -> Result<Encoded> {
        while self.buffer.as_ref().is_none_or(|buffer| !buffer.is_full()) {
            let Some((rows, index)) = self.peek(batch) else {
                if batch.is_last { break } else { return Ok(Encoded::Nothing) }
            };
            let locate = |error| (batch.locate)(error, index);
            if rows.row(index).weight == 0.0 {
                self.take_weightless((rows, index), out);
                batch.advance();
                return Ok(Encoded::Example);
            } else if self.widens(rows.row(index).label).map_err(locate)? {
                return Ok(Encoded::NeedsRoom);
            }
            let scale = self.buffer.is_none() || self.given_out > 0;
            self.take(simd, (rows, index), scale, out).map_err(locate)?;
            batch.advance();
            let Some(buffer) = &mut self.buffer else { return Ok(Encoded::Example) };
            let bytes = out.bytes();
            buffer
                .push((std::mem::replace(out, self.spare.pop().unwrap_or_default()), scale), bytes);
        }
        let Linear { names, scaling, targets, .. } = &mut self.model;
        if self.given_out == 0 {
            names.refresh(&scaling.sparse);
            if std::mem::take(&mut self.awaits_statistics) {
                scaling.begin(self.buffer.as_ref().map(ShuffleBuffer::len));
            }
        }
        let weight_of = |(example, _): &(Example, bool)| match targets.origin {
            None => example.weight * self.class_weights.of(example.target as usize, targets),
            Some(_) => example.weight,
        };
        let popped = self.buffer.as_mut().and_then(|buffer| buffer.pop_portion(weight_of));
        let Some(((example, is_scaled), portion)) = popped else { return Ok(Encoded::Nothing) };
        let used = std::mem::replace(out, example);
        out.row_weight = out.weight;
        divide(out, portion);
        if self.spare.len() < MAX_SPARE {
            self.spare.push(used);
        }
        if !is_scaled {
            self.raw.clone_from(&out.dense);
            scaling.apply(simd, &self.raw, out);
        }
        Ok(Encoded::Example)
    }
}

fn divide(example: &mut Example, portion: Portion) {
    example.weight *= portion.share;
    example.is_repeat = portion.is_repeat;
}

impl Encoder for RowEncoder {
    type Objective = LinearObjective;

    fn model(&self) -> ModelRef<'_> {
        ModelRef::Linear(&self.model)
    }

    fn stepper(&mut self) -> Result<Stepper<LinearObjective>> {
        let Linear { settings, schema, targets, tables, tracked, totals, .. } = &mut self.model;
        let mut objective = LinearObjective::new(settings, tracked.clone());
        objective.origin = targets.origin.unwrap_or(0.0);
        let known = targets.classes.len().max(usize::from(totals.learned() > 0));
        objective.previews = self.previews.then(|| ClassPreviews::new(known));
        // The dense table is left out if there is nothing for it.
        let used = &mut tables[..if schema.width() > 0 { 2 } else { 1 }];
        let tables =
            used.iter_mut().map(|table| std::mem::replace(table, Params::new(1))).collect();
        let mut stepper = Stepper::new(objective, tables, settings.clone(), *totals);
        stepper.resume_leads(&std::mem::take(&mut self.model.stored_leads));
        Ok(stepper)
    }

    fn begin_source(&mut self, _: SourceFacts) -> Result<()> {
        self.order = OrderCheck::default();
        Ok(())
    }

    fn buffer(&mut self) -> Option<&mut dyn Rewind> {
        self.buffer.as_mut().map(|buffer| buffer as _)
    }

    fn counts(&self) -> (usize, usize) {
        (self.given_out, self.buffer.as_ref().map_or(0, ShuffleBuffer::len))
    }

    fn encode(&mut self, batch: &mut Batch, out: &mut Example, _: Observer) -> Result<Encoded> {
        // The positive class must not depend on the label that is to be predicted.
        let cut_off_class = self.previews.then(|| self.model.cut_off_class()).flatten();
        let encoded = vectorised!(simd => self.fill(simd, batch, out))?;
        if let Encoded::Example = encoded {
            out.cut_off_class = cut_off_class.map(|class| class as u16);
            out.classes = self.model.labels().len();
            if out.is_weightless {
                return Ok(encoded);
            } else if out.classes > 0 {
                out.weight *= self.class_weights.of(out.target as usize, &self.model.targets);
            }
            out.watched_class = self.model.watched_class().map(|class| class as u16);
            self.count(out.target);
        }
        Ok(encoded)
    }

    fn pack(&mut self, batch: &mut Batch, mut out: RecordWriter, _: Observer) -> Result<Encoded> {
        let Some((rows, index)) = self.peek(batch) else { return Ok(Encoded::Nothing) };
        let mut row = self.spare.pop().unwrap_or_default();
        if rows.row(index).weight == 0.0 {
            self.take_weightless((rows, index), &mut row);
            batch.advance();
            return Ok(Encoded::Weightless);
        }
        let taken = vectorised!(simd => self.take(simd, (rows, index), false, &mut row));
        taken.map_err(|error| (batch.locate)(error, index))?;
        batch.advance();
        vectorised!(_simd => {
            out.word(row.target.to_bits());
            out.word(row.weight.to_bits());
            out.features(&row.sparse);
            out.values(row.dense.iter().copied());
        });
        self.count(row.target);
        self.spare.push(row);
        Ok(Encoded::Example)
    }

    fn unpacker(&mut self) -> impl Unpack<Example = Example> {
        let watched_class = self.model.watched_class().map(|class| class as u16);
        let Linear { scaling, targets, .. } = &mut self.model;
        if std::mem::take(&mut self.awaits_statistics) {
            scaling.begin(Some(self.given_out));
        }
        let class_weights =
            (0..targets.classes.len()).map(|class| self.class_weights.of(class, targets)).collect();
        Unpacker { scaling, class_weights, watched_class }
    }

    fn name_bytes(&self) -> usize {
        self.model.names.vocabulary.footprint(FEATURE_BYTES)
    }

    fn make_room(
        &mut self,
        stepper: &mut Stepper<LinearObjective>,
        evictor: &mut Evictor,
    ) -> Result<bool> {
        let Linear { schema, names, scaling, targets, .. } = &mut self.model;
        let width = row_width(targets.classes.len());
        // A dense weight has four values of state, and two copies while it is saved.
        let other_bytes = schema.width() * (28 * width + 256) + names.array_bytes();
        let other_bytes = other_bytes + schema.vectors.as_ref().map_or(0, Vectors::footprint);
        let held = self.buffer.iter_mut().flat_map(ShuffleBuffer::records_mut);
        let mut held: Vec<_> = held.map(|(example, _)| &mut example.sparse).collect();
        let table = Holdings {
            vocabulary: &mut names.vocabulary,
            width,
            row_bytes: FEATURE_BYTES,
            other_bytes,
        };
        let renumbered = evictor.trim(stepper, table, |_, pin| {
            pin(INTERCEPT);
            held.iter().flat_map(|features| features.iter()).for_each(|feature| pin(feature.row));
        })?;
        let Some(numbers) = renumbered else { return Ok(false) };
        names.renumber(&numbers);
        scaling.sparse.retain(&numbers);
        held.iter_mut().for_each(|features| renumber(features, &numbers));
        self.is_renumbered = true;
        Ok(true)
    }

    fn take_previews(&mut self, objective: &mut LinearObjective) -> Previews {
        ClassPreviews::take(&mut objective.previews)
    }

    fn prepare_view(&mut self, objective: &LinearObjective) -> bool {
        self.model.tracked = objective.tracked.clone();
        self.model.update_cut_off();
        true
    }

    fn save_or_load(
        &mut self,
        stepper: &mut Stepper<LinearObjective>,
        evictor: &mut Evictor,
        stream: &mut StateStream,
    ) {
        let Linear { settings, schema, names, scaling, targets, .. } = &mut self.model;
        names.save_or_load(stream);
        let (rows, width, classes) =
            (names.vocabulary.len(), schema.width(), targets.classes.len());
        scaling.sparse.save_or_load(rows, stream);
        scaling.dense.save_or_load(stream);
        stream.value(&mut scaling.intercept);
        stepper.save_or_load(rows.max(MAX_CLASSES), stream);
        evictor.save_or_load(settings, stream);
        stream.json(&mut stepper.objective.tracked);
        stream.value(&mut stepper.objective.probed);
        stream.number(&mut self.given_out);
        stream.flag(&mut self.awaits_statistics);
        if stream.version >= 2 {
            stream.json(&mut stepper.objective.label_runs);
        }
        let Some(buffer) = &mut self.buffer else { return };
        buffer.save_or_load(stream, |(example, is_scaled), stream| {
            example.save_or_load(stream);
            stream.flag(is_scaled);
            stream.require(example.sparse.iter().all(|feature| (feature.row as usize) < rows));
            stream.require((width..=padded(width)).contains(&example.dense.len()));
            stream.require(classes == 0 || (0.0..classes as f32).contains(&example.target));
        });
    }

    fn file(&mut self, stepper: &mut Stepper<LinearObjective>) -> Result<ModelFile> {
        let targets = &mut self.model.targets;
        if targets.origin.is_none() && targets.counts.is_empty() {
            self.spare_label.as_deref().map(|label| targets.admit(label)).transpose()?;
        }
        (self.model.tracked, self.model.totals) =
            (stepper.objective.tracked.clone(), stepper.totals);
        self.model.update_cut_off();
        let count = stepper.tables.len();
        stepper.tables.swap_with_slice(&mut self.model.tables[..count]);
        let file = self.model.to_file_with(&std::mem::take(&mut stepper.leads));
        stepper.tables.swap_with_slice(&mut self.model.tables[..count]);
        file
    }

    fn warnings(&self, stepper: &Stepper<LinearObjective>, is_complete: bool) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.order.warning(&self.model.settings));
        if is_complete {
            warnings.extend(final_warnings(&self.model, &stepper.totals, &self.class_weights));
        }
        warnings
    }

    fn empty_data_error(&self) -> Error {
        empty_data_error()
    }
}

struct Unpacker<'a> {
    scaling: &'a Scaling,
    class_weights: Vec<f32>,
    watched_class: Option<u16>,
}

impl Unpack for Unpacker<'_> {
    type Example = Example;

    fn weight(&self, mut record: CacheRecord) -> f32 {
        let class_weight = self.class_weights.get(f32::from_bits(record.word()) as usize);
        f32::from_bits(record.word()) * class_weight.unwrap_or(&1.0)
    }

    fn divide(&self, example: &mut Example, _: usize, portion: Portion) {
        divide(example, portion);
    }

    fn unpack(&self, records: &[CacheRecord], out: &mut Example) {
        let mut record = records[0];
        (out.target, out.classes) = (f32::from_bits(record.word()), self.class_weights.len());
        (out.weight, out.is_repeat, out.is_weightless) = (self.weight(records[0]), false, false);
        (out.row_weight, out.watched_class) = (f32::from_bits(record.word()), self.watched_class);
        let mut raw = vec![0.0; self.scaling.dense.factors.len()];
        vectorised!(simd => {
            record.features(&mut out.sparse);
            record.values(raw.iter_mut());
            self.scaling.apply(simd, &raw, out);
        });
    }
}
