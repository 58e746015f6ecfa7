//! The training stream: parse on other threads, number and count, scale, shuffle.
//!
//! The rows that first fill the shuffle buffer are scaled when they leave it, so that they too are
//! scaled by the statistics of many.

use super::example::{Example, row_width};
use super::names::Names;
use super::scaling::Scaling;
use super::targets::{ClassWeights, Targets};
use crate::classes::{MAX_UNREPEATED, unrepeated};
use crate::data::{RowReader, ShuffleBuffer};
use crate::error::Result;
use crate::kernels::{Simd, vectorised};
use crate::options::Settings;
use crate::params::{Feature, RowId};
use crate::tape::Tape;
use crate::train::{Feed, Intake, OrderCheck, Pack, Record, RecordWriter, Unpack};

const MAX_SPARE: usize = 16;

/// What a row takes besides its name and its weights: its tally, and for eviction and saving.
pub(super) const ROW_BYTES: usize = 64;

/// What a feed keeps from one leg to the next.
pub(super) struct Stream {
    pub intake: Intake<RowReader>,
    /// The rows of the named features of the chunk in hand.
    named: Vec<RowId>,
    /// Each with whether it has been scaled.
    buffer: Option<ShuffleBuffer<(Example, bool)>>,
    /// Examples that have been learned from, kept for their memory.
    spare: Vec<Example>,
    raw: Vec<f32>,
    pub class_weights: ClassWeights,
    pub order: OrderCheck,
    given_out: usize,
    /// Whether the model has yet to take its first step, and waits for statistics until then.
    new: bool,
    is_bounded: bool,
    suspects_ids: bool,
}

impl Stream {
    pub fn new(
        settings: &Settings,
        scaling: &mut Scaling,
        targets: &Targets,
        new: bool,
    ) -> Result<Self> {
        let buffer = ShuffleBuffer::of(settings);
        let waits = buffer.is_some() || settings.is_cached();
        if new && !waits {
            scaling.begin(None);
        }
        Ok(Self {
            intake: Intake::default(),
            named: Vec::new(),
            spare: Vec::new(),
            raw: Vec::new(),
            new: new && waits,
            buffer,
            class_weights: ClassWeights::parse(settings.class_weight.as_deref(), targets)?,
            order: OrderCheck::default(),
            given_out: 0,
            is_bounded: settings.max_memory.is_some(),
            suspects_ids: !waits && !settings.watch.is_session,
        })
    }

    pub fn held(&self) -> usize {
        self.buffer.as_ref().map_or(0, ShuffleBuffer::len)
    }

    /// The sparse features of the rows that wait.
    pub fn held_features(&mut self) -> impl Iterator<Item = &mut [Feature]> {
        self.buffer
            .iter_mut()
            .flat_map(ShuffleBuffer::records_mut)
            .map(|held| &mut held.0.sparse[..])
    }

    /// `fits` says whether an example suits the model.
    pub fn keep(&mut self, tape: &mut Tape, fits: impl Fn(&Example) -> bool) {
        tape.number(&mut self.given_out);
        tape.flag(&mut self.new);
        if let Some(buffer) = &mut self.buffer {
            buffer.keep(tape, |(example, is_scaled), tape| {
                example.keep(tape);
                tape.flag(is_scaled);
                tape.require(fits(example));
            });
        }
    }
}

pub(super) struct RowFeed<'a> {
    pub stream: &'a mut Stream,
    pub names: &'a mut Names,
    pub scaling: &'a mut Scaling,
    pub targets: &'a mut Targets,
}

impl RowFeed<'_> {
    /// Notes a row that is given out.
    #[inline(always)]
    fn count(&mut self, target: f32) {
        match self.targets.origin {
            None => self.stream.order.see_class(target as u32),
            Some(_) => self.stream.order.see_number(target.into()),
        }
        self.stream.given_out += 1;
    }

    /// The place in the chunk of the next good row.
    #[inline(always)]
    fn advance(&mut self, warnings: &mut Vec<String>) -> Result<Option<usize>> {
        let Stream { intake, named, is_bounded, .. } = self.stream;
        while let Some(index) = intake.advance()? {
            let chunk = &mut intake.parcel;
            if std::mem::take(&mut intake.is_new) {
                self.names.vocabulary.find_all(&chunk.rows.hashes, named);
            }
            if let Some(error) = chunk.rows.take_error(index) {
                intake.flow.reject("row", || chunk.locate(error, index), warnings)?;
                continue;
            }
            if let Some(input) = chunk.unended(index) {
                let (label, classes) = (chunk.rows.row(index).label, &self.targets.classes);
                // Another spelling of a known number is no new label.
                let label = classes.find(label).map_or(label, |id| &classes.names()[id as usize]);
                let locate = |error| chunk.locate(error, index);
                if !intake.flow.accepts_unended(input, label, classes.names(), locate, warnings) {
                    continue;
                }
            }
            if !*is_bounded || self.targets.origin.is_some() {
                return Ok(Some(index));
            }
            let width = row_width(self.targets.classes.len());
            self.targets
                .admit(chunk.rows.row(index).label)
                .map_err(|error| chunk.locate(error, index))?;
            if row_width(self.targets.classes.len()) == width {
                return Ok(Some(index));
            }
            intake.halt_to_widen();
        }
        Ok(None)
    }

    /// Overwrites `out` with a row of the chunk, and counts it. Without `scale`, its values are raw.
    #[inline(always)]
    fn take<S: Simd>(
        &mut self,
        simd: S,
        index: usize,
        scale: bool,
        out: &mut Example,
    ) -> Result<()> {
        let (rows, Scaling { sparse, dense, .. }) =
            (&self.stream.intake.parcel.rows, &mut *self.scaling);
        let row = rows.row(index);
        out.target = self
            .targets
            .take(row.label)
            .map_err(|error| self.stream.intake.parcel.locate(error, index))?;
        if self.stream.suspects_ids
            && self.targets.counts.len() == MAX_UNREPEATED
            && self.targets.counts.iter().all(|&count| count == 1)
        {
            return Err(self.stream.intake.parcel.locate(unrepeated(), index));
        }
        out.weight = row.weight;
        self.stream.class_weights.count();
        out.make_room(row.sparse.len(), row.dense.len());
        self.names.intern(rows, index, &self.stream.named, sparse, &mut out.sparse);
        let counts = row.weight > 0.0;
        let counted = counts && sparse.wants_row();
        if counted || !scale {
            out.sparse.iter_mut().zip(row.sparse).for_each(|(out, raw)| out.value = raw.value);
        }
        if counted {
            sparse.observe(&out.sparse, self.names.vocabulary.len());
        }
        if counted && scale {
            self.names.rescale(row.sparse, sparse, &mut out.sparse);
        }
        if counts {
            dense.observe(row.dense);
        }
        if scale {
            self.scaling.complete(simd, row.dense, out);
        } else {
            out.dense.clear();
            out.dense.extend_from_slice(row.dense);
        }
        Ok(())
    }

    #[inline(always)]
    fn fill<S: Simd>(
        &mut self,
        simd: S,
        out: &mut Example,
        warnings: &mut Vec<String>,
    ) -> Result<bool> {
        while self.stream.buffer.as_ref().is_none_or(|buffer| !buffer.is_full())
            && let Some(index) = self.advance(warnings)?
        {
            let scale = self.stream.buffer.is_none() || self.stream.given_out > 0;
            self.take(simd, index, scale, out)?;
            let Some(buffer) = &mut self.stream.buffer else { return Ok(true) };
            let bytes = out.bytes();
            buffer.push(
                (std::mem::replace(out, self.stream.spare.pop().unwrap_or_default()), scale),
                bytes,
            );
        }
        if self.stream.intake.flow.halt.is_some() {
            return Ok(false);
        } else if self.stream.given_out == 0 {
            self.names.refresh(&self.scaling.sparse);
            if std::mem::take(&mut self.stream.new) {
                self.scaling.begin(self.stream.buffer.as_ref().map(ShuffleBuffer::len));
            }
        }
        let Some((example, scaled)) = self.stream.buffer.as_mut().and_then(ShuffleBuffer::pop)
        else {
            return Ok(false);
        };
        let used = std::mem::replace(out, example);
        if self.stream.spare.len() < MAX_SPARE {
            self.stream.spare.push(used);
        }
        if !scaled {
            self.stream.raw.clone_from(&out.dense);
            self.scaling.apply(simd, &self.stream.raw, out);
        }
        Ok(true)
    }
}

impl Feed for RowFeed<'_> {
    type Example = Example;

    fn next(&mut self, out: &mut Example, warnings: &mut Vec<String>) -> Result<bool> {
        if !vectorised!(simd => self.fill(simd, out, warnings))? {
            return Ok(false);
        }
        out.classes = self.targets.classes.len();
        if out.classes > 0 {
            out.weight *= self.stream.class_weights.of(out.target as usize, self.targets);
        }
        self.count(out.target);
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        Some(
            self.stream.intake.fraction()?
                * ShuffleBuffer::share_given(self.stream.buffer.as_ref(), self.stream.given_out),
        )
    }

    fn footprint(&self) -> usize {
        self.names.vocabulary.footprint(ROW_BYTES)
    }
}

impl Pack for RowFeed<'_> {
    fn pack(&mut self, mut out: RecordWriter, warnings: &mut Vec<String>) -> Result<bool> {
        let Some(index) = self.advance(warnings)? else { return Ok(false) };
        let mut row = self.stream.spare.pop().unwrap_or_default();
        vectorised!(simd => self.take(simd, index, false, &mut row))?;
        vectorised!(_simd => {
            out.word(row.target.to_bits());
            out.word(row.weight.to_bits());
            out.features(&row.sparse);
            out.values(row.dense.iter().copied());
        });
        self.count(row.target);
        self.stream.spare.push(row);
        Ok(true)
    }

    fn seal(&mut self) -> impl Unpack<Example = Example> {
        if std::mem::take(&mut self.stream.new) {
            self.scaling.begin(Some(self.stream.given_out));
        }
        let classes = 0..self.targets.classes.len();
        let class_weights =
            classes.map(|class| self.stream.class_weights.of(class, self.targets)).collect();
        Unpacker { scaling: self.scaling, class_weights }
    }
}

struct Unpacker<'a> {
    scaling: &'a Scaling,
    class_weights: Vec<f32>,
}

impl Unpack for Unpacker<'_> {
    type Example = Example;

    fn unpack(&self, records: &[Record], out: &mut Example) {
        let mut record = records[0];
        (out.target, out.classes) = (f32::from_bits(record.word()), self.class_weights.len());
        let class_weight = self.class_weights.get(out.target as usize).unwrap_or(&1.0);
        out.weight = f32::from_bits(record.word()) * class_weight;
        let mut raw = vec![0.0; self.scaling.dense.factors.len()];
        vectorised!(simd => {
            record.features(&mut out.sparse);
            record.values(raw.iter_mut());
            self.scaling.apply(simd, &raw, out);
        });
    }
}
