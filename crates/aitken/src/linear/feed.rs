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
use crate::train::{Feed, OrderCheck, Skips};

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
    first_pass: bool,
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
        if new && buffer.is_none() {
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
            new: new && buffer.is_some(),
            buffer,
            class_weights: ClassWeights::parse(settings.class_weight.as_deref(), targets)?,
            names,
            scaling,
            targets,
            skips: Skips::new(settings, "row"),
            order: OrderCheck::default(),
            given_out: 0,
            first_pass: true,
        })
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
        let counts = self.first_pass && row.weight > 0.0;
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
            self.scaling.sparse.prefetch(&out.sparse);
            let factor = self.scaling.sparse.factors();
            out.sparse.iter_mut().for_each(|feature| feature.value *= factor(feature.row));
            self.raw.clone_from(&out.dense);
            self.scaling.complete(simd, &self.raw, out);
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
            self.order.see_class(out.target as u32);
        } else {
            self.order.see_number(out.target.into());
        }
        self.given_out += 1;
        Ok(true)
    }

    fn rewind(&mut self) {
        self.reader.rewind();
        self.chunks.resume();
        self.skips.end_pass();
        (self.given_out, self.first_pass) = (0, false);
    }

    fn fraction(&self) -> Option<f64> {
        let read = self.given_out + self.buffer.as_ref().map_or(0, ShuffleBuffer::len);
        self.reader.fraction().map(|fraction| fraction * self.given_out as f64 / read.max(1) as f64)
    }
}
