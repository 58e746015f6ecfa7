//! The training stream: parse on other threads, number and count, scale, shuffle.
//!
//! The rows that first fill the shuffle buffer are scaled when they leave it, so that they too are
//! scaled by the statistics of many.

use super::example::Example;
use super::names::Names;
use super::scaling::Scaling;
use super::targets::{ClassWeights, Targets};
use crate::data::{Chunk, RowReader, ShuffleBuffer};
use crate::error::Result;
use crate::kernels::{Simd, vectorised};
use crate::options::Settings;
use crate::parallel::Ahead;
use crate::params::RowId;
use crate::train::{Feed, OrderCheck, Pack, Record, RecordWriter, Skips, Unpack};

const MAX_SPARE: usize = 16;

pub(super) struct RowFeed<'a> {
    reader: RowReader,
    chunks: Ahead<Chunk>,
    /// The chunk in hand, its next row, and the rows of its named features.
    chunk: Chunk,
    next: usize,
    named: Vec<RowId>,
    /// Each with whether it has been scaled.
    buffer: Option<ShuffleBuffer<(Example, bool)>>,
    /// Examples that have been learned from, kept for their memory.
    spare: Vec<Example>,
    raw: Vec<f32>,
    names: &'a mut Names,
    scaling: &'a mut Scaling,
    targets: &'a mut Targets,
    pub class_weights: ClassWeights,
    pub skips: Skips,
    pub order: OrderCheck,
    given_out: usize,
    /// Whether the model has yet to take its first step.
    new: bool,
}

impl<'a> RowFeed<'a> {
    pub fn new(
        reader: RowReader,
        settings: &Settings,
        names: &'a mut Names,
        scaling: &'a mut Scaling,
        targets: &'a mut Targets,
        new: bool,
    ) -> Result<Self> {
        let buffer = settings.shuffle_seed().map(ShuffleBuffer::new);
        let waits = buffer.is_some() || settings.is_cached();
        if new && !waits {
            scaling.begin(None);
        }
        Ok(Self {
            reader,
            chunks: Ahead::new(settings.threads, Chunk::parse),
            chunk: Chunk::default(),
            next: 0,
            named: Vec::new(),
            spare: Vec::new(),
            raw: Vec::new(),
            new: new && waits,
            buffer,
            class_weights: ClassWeights::parse(settings.class_weight.as_deref(), targets)?,
            names,
            scaling,
            targets,
            skips: Skips::new(settings, "row"),
            order: OrderCheck::default(),
            given_out: 0,
        })
    }

    /// Notes a row that is given out.
    #[inline(always)]
    fn count(&mut self, target: f32) {
        match self.targets.origin {
            None => self.order.see_class(target as u32),
            Some(_) => self.order.see_number(target.into()),
        }
        self.given_out += 1;
    }

    /// The place in the chunk of the next good row.
    #[inline(always)]
    fn advance(&mut self, warnings: &mut Vec<String>) -> Result<Option<usize>> {
        loop {
            while self.next >= self.chunk.rows.len() {
                if !self.chunks.next(&mut self.chunk, |chunk| self.reader.read(chunk))? {
                    return Ok(None);
                }
                self.chunk.check_read()?;
                self.names.vocabulary.find_all(&self.chunk.rows.hashes, &mut self.named);
                self.next = 0;
            }
            let index = self.next;
            self.next += 1;
            match self.chunk.rows.take_error(index) {
                Some(error) => self.skips.take(|| self.chunk.locate(error, index), warnings)?,
                None => return Ok(Some(index)),
            }
        }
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
        let (rows, Scaling { sparse, dense, .. }) = (&self.chunk.rows, &mut *self.scaling);
        let row = rows.row(index);
        out.target =
            self.targets.take(row.label).map_err(|error| self.chunk.locate(error, index))?;
        out.weight = row.weight;
        self.class_weights.count();
        out.make_room(row.sparse.len(), row.dense.len());
        self.names.intern(rows, index, &self.named, sparse, &mut out.sparse);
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
        while self.buffer.as_ref().is_none_or(|buffer| !buffer.is_full())
            && let Some(index) = self.advance(warnings)?
        {
            let scale = self.buffer.is_none() || self.given_out > 0;
            self.take(simd, index, scale, out)?;
            let Some(buffer) = &mut self.buffer else { return Ok(true) };
            let bytes = out.bytes();
            buffer
                .push((std::mem::replace(out, self.spare.pop().unwrap_or_default()), scale), bytes);
        }
        if self.given_out == 0 {
            self.names.refresh(&self.scaling.sparse);
            if std::mem::take(&mut self.new) {
                self.scaling.begin(self.buffer.as_ref().map(ShuffleBuffer::len));
            }
        }
        let Some((example, scaled)) = self.buffer.as_mut().and_then(ShuffleBuffer::pop) else {
            return Ok(false);
        };
        let used = std::mem::replace(out, example);
        if self.spare.len() < MAX_SPARE {
            self.spare.push(used);
        }
        if !scaled {
            self.raw.clone_from(&out.dense);
            self.scaling.apply(simd, &self.raw, out);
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
            out.weight *= self.class_weights.of(out.target as usize, self.targets);
        }
        self.count(out.target);
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        Some(
            self.reader.fraction()?
                * ShuffleBuffer::share_given(self.buffer.as_ref(), self.given_out),
        )
    }
}

impl Pack for RowFeed<'_> {
    fn pack(&mut self, mut out: RecordWriter, warnings: &mut Vec<String>) -> Result<bool> {
        let Some(index) = self.advance(warnings)? else { return Ok(false) };
        let mut row = self.spare.pop().unwrap_or_default();
        vectorised!(simd => self.take(simd, index, false, &mut row))?;
        vectorised!(_simd => {
            out.word(row.target.to_bits());
            out.word(row.weight.to_bits());
            out.features(&row.sparse);
            out.values(row.dense.iter().copied());
        });
        self.count(row.target);
        self.spare.push(row);
        Ok(true)
    }

    fn seal(&mut self) -> impl Unpack<Example = Example> {
        if std::mem::take(&mut self.new) {
            self.scaling.begin(Some(self.given_out));
        }
        let classes = 0..self.targets.classes.len();
        let class_weights =
            classes.map(|class| self.class_weights.of(class, self.targets)).collect();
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
