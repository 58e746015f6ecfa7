//! The training stream: parse on other threads, number and count, shuffle, scale.
//!
//! A row is counted when it enters the shuffle buffer and scaled when it leaves, so the first rows
//! are scaled by the statistics of many.

use super::example::Example;
use super::names::Names;
use super::scaling::Scaling;
use super::targets::{ClassWeights, Targets};
use crate::data::{Chunk, RowReader, ShuffleBuffer};
use crate::error::Result;
use crate::kernels::{Simd, vectorised};
use crate::options::Settings;
use crate::parallel::Ahead;
use crate::params::{Feature, RowId};
use crate::train::{Feed, OrderCheck, Skips};

/// A row in the shuffle buffer: its dense values and then its sparse features, in one allocation.
struct Held {
    values: Box<[f32]>,
    target: f32,
    weight: f32,
}

pub(super) struct RowFeed<'a> {
    reader: RowReader,
    chunks: Ahead<Chunk>,
    /// The chunk in hand, its next row, and the rows of its named features.
    chunk: Chunk,
    next: usize,
    named: Vec<RowId>,
    features: Vec<Feature>,
    buffer: Option<ShuffleBuffer<Held>>,
    names: &'a mut Names,
    scaling: &'a mut Scaling,
    targets: &'a mut Targets,
    pub class_weights: ClassWeights,
    pub skips: Skips,
    pub order: OrderCheck,
    given_out: usize,
    first_pass: bool,
}

impl<'a> RowFeed<'a> {
    pub fn new(
        reader: RowReader,
        settings: &Settings,
        names: &'a mut Names,
        scaling: &'a mut Scaling,
        targets: &'a mut Targets,
    ) -> Result<Self> {
        Ok(Self {
            reader,
            chunks: Ahead::new(settings.threads, Chunk::parse),
            chunk: Chunk::default(),
            next: 0,
            named: Vec::new(),
            features: Vec::new(),
            buffer: settings.shuffle_seed().map(ShuffleBuffer::new),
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

    /// Moves on to the next good row, and counts it. Returns its place in the chunk and its target,
    /// and leaves its sparse features in `features`.
    #[inline(always)]
    fn advance(&mut self, warnings: &mut Vec<String>) -> Result<Option<(usize, f32)>> {
        loop {
            while self.next >= self.chunk.rows.len() {
                if !self.chunks.next(&mut self.chunk, |chunk| self.reader.read(chunk))? {
                    return Ok(None);
                }
                self.names.vocabulary.find_all(&self.chunk.rows.hashes, &mut self.named);
                self.next = 0;
            }
            let index = self.next;
            self.next += 1;
            if let Some(error) = self.chunk.rows.take_error(index) {
                self.skips.take(|| self.chunk.locate(error, index), warnings)?;
                continue;
            }
            let row = self.chunk.rows.row(index);
            let target =
                self.targets.take(row.label).map_err(|error| self.chunk.locate(error, index))?;
            self.class_weights.count();
            self.names.intern(&self.chunk.rows, row.sparse, &self.named, &mut self.features);
            if self.first_pass {
                self.scaling.observe(&self.features, row.dense);
            }
            return Ok(Some((index, target)));
        }
    }

    #[inline(always)]
    fn fill<S: Simd>(
        &mut self,
        simd: S,
        out: &mut Example,
        warnings: &mut Vec<String>,
    ) -> Result<bool> {
        while self.buffer.as_ref().is_none_or(|buffer| !buffer.is_full())
            && let Some((index, target)) = self.advance(warnings)?
        {
            let row = self.chunk.rows.row(index);
            let Some(buffer) = &mut self.buffer else {
                self.scaling.apply::<_, true>(simd, &self.features, row.dense, out);
                (out.target, out.weight) = (target, row.weight);
                return Ok(true);
            };
            let values =
                [row.dense, bytemuck::cast_slice(&self.features)].concat().into_boxed_slice();
            let bytes = size_of_val(&*values) + 2 * size_of::<Held>() + 32;
            buffer.push(Held { values, target, weight: row.weight }, bytes);
        }
        let Some(held) = self.buffer.as_mut().and_then(ShuffleBuffer::pop) else {
            return Ok(false);
        };
        let (dense, sparse) = held.values.split_at(self.reader.schema().width());
        self.scaling.apply::<_, true>(simd, bytemuck::cast_slice(sparse), dense, out);
        (out.target, out.weight) = (held.target, held.weight);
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
