//! Chooses which input of a list to read from next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use super::blocks::BLOCK_BYTES;
use super::input::{ByteCount, Bytes, Input};
use crate::model::error::Result;

/// Data this small fits in the shuffle buffer, whatever its format.
pub(crate) const MIX_FROM_BYTES: u64 = 2 << 20;

/// The most inputs that are open at once, which is below any system's limit for a process.
const MAX_OPEN: usize = 200;

/// The read buffers of all open inputs share this much.
const BUFFERS_BYTES: usize = 4 << 20;

/// A file that is read in shares has about this many blocks, or more.
const SHARED_BLOCKS: u64 = 1024;

/// The parameters for opening one input of a list.
#[derive(Clone)]
pub(crate) struct Opening {
    pub input: Input,
    /// The input's index in the list.
    pub index: usize,
    pub(crate) count: ByteCount,
    /// Present if its blocks are to be read out of order, where they can be.
    pub(crate) seed: Option<u64>,
    pub(crate) block_bytes: usize,
}

impl Opening {
    /// The parameters for reading a single input sequentially.
    pub fn of(input: &Input) -> Self {
        let (input, count) = (input.clone(), input.byte_count());
        Self { input, index: 0, count, seed: None, block_bytes: BLOCK_BYTES }
    }

    pub fn bytes(&self) -> Result<Bytes> {
        self.input.open(&self.count)
    }
}

struct ListedInput<P> {
    opening: Opening,
    size: u64,
    reader: Option<P>,
    /// When this input became active, on a clock that counts a whole input as 1.
    since: f64,
}

/// Without a seed, the inputs follow each other. With one, large data is read from all its files
/// at once, each in proportion to its size, so that a file for each class does no harm. Pipes
/// always follow each other, since one writer may feed them in turn.
pub(crate) struct Interleaver<P> {
    parts: Vec<ListedInput<P>>,
    random: Option<Pcg64Mcg>,
    sized: bool,
    /// The inputs that are not active yet, in reverse order.
    waiting: Vec<usize>,
    /// The active inputs, ordered by the time of their next turn (the bits of a float).
    turns: BinaryHeap<Reverse<(u64, usize)>>,
    current: Option<usize>,
    now: f64,
}

impl<P> Interleaver<P> {
    pub fn new(inputs: &[Input], seed: Option<u64>) -> Self {
        let sizes: Vec<_> = inputs.iter().map(Input::size).collect();
        let total: Option<u64> = sizes.iter().copied().sum();
        let seed = seed.filter(|_| total.is_some_and(|total| total > MIX_FROM_BYTES));
        let open = if seed.is_some() { inputs.len().min(MAX_OPEN) } else { 1 };
        let block_bytes = BLOCK_BYTES.min(BUFFERS_BYTES / open.max(1));
        let part = |(index, (input, size)): (usize, (&Input, Option<u64>))| ListedInput {
            opening: Opening { index, block_bytes, ..Opening::of(input) },
            size: (size.unwrap_or(0) as f64 * input.share.map_or(1.0, |[from, to]| to - from))
                as u64,
            reader: None,
            since: 0.0,
        };
        let mut interleaver = Self {
            parts: inputs.iter().zip(sizes).enumerate().map(part).collect(),
            random: seed.map(Pcg64Mcg::seed_from_u64),
            sized: total.is_some(),
            waiting: Vec::new(),
            turns: BinaryHeap::new(),
            current: None,
            now: 0.0,
        };
        interleaver.deal();
        interleaver
    }

    /// Decides the reading order. The first input always has the first turn.
    fn deal(&mut self) {
        for part in &mut self.parts {
            let opening = &mut part.opening;
            opening.seed = self.random.as_mut().map(Pcg64Mcg::next_u64);
            if let Some(size) = opening.input.share.and(opening.input.size()) {
                // Every share of a file must cut it into the same blocks, in the same order.
                let block_bytes = (size / SHARED_BLOCKS).clamp(4 << 10, BLOCK_BYTES as u64);
                (opening.seed, opening.block_bytes) = (Some(size), block_bytes as usize);
            }
        }
        self.waiting = (1..self.parts.len()).rev().collect();
        self.waiting.sort_by_key(|&index| self.parts[index].opening.seed);
        self.turns.extend(self.parts.first().map(|_| Reverse((0, 0))));
        let others = if self.random.is_some() { MAX_OPEN - 1 } else { 0 };
        (0..others).for_each(|_| self.let_in());
    }

    fn let_in(&mut self) {
        if let Some(index) = self.waiting.pop() {
            self.parts[index].since = self.now;
            self.schedule(index);
        }
    }

    /// Queues an input's turn, offset by a random part of a block so small files are not all first.
    fn schedule(&mut self, index: usize) {
        let ListedInput { opening, size, since, .. } = &self.parts[index];
        let ahead = opening.seed.unwrap_or(0) % (*size).clamp(1, opening.block_bytes as u64);
        let time = since + (opening.count.get() + ahead + 1) as f64 / (size + 1) as f64;
        self.turns.push(Reverse((time.to_bits(), index)));
    }

    /// The reader whose turn it is, which `open` makes at its first turn.
    pub fn next(
        &mut self,
        open: impl FnOnce(&Opening) -> Result<P>,
    ) -> Result<Option<(&Opening, &mut P)>> {
        if let Some(index) = self.current.take() {
            self.schedule(index);
        }
        let Some(Reverse((time, index))) = self.turns.pop() else { return Ok(None) };
        (self.current, self.now) = (Some(index), f64::from_bits(time));
        let ListedInput { opening, reader, .. } = &mut self.parts[index];
        opening.input.stop.check()?;
        if reader.is_none() {
            *reader = Some(open(opening).map_err(|error| error.in_file(&opening.input))?);
        }
        Ok(reader.as_mut().map(|reader| (&*opening, reader)))
    }

    /// The reader that was returned last, unless it has been closed.
    pub fn current(&self) -> Option<&P> {
        self.parts[self.current?].reader.as_ref()
    }

    /// Like [`Self::current`], for reading on out of turn.
    pub fn current_mut(&mut self) -> Option<&mut P> {
        self.parts[self.current?].reader.as_mut()
    }

    /// Drops the current reader, which has reached its end.
    pub fn close(&mut self) {
        if let Some(index) = self.current.take() {
            self.parts[index].reader = None;
            self.let_in();
        }
    }

    /// The share of the inputs that has been read, unless one is a pipe.
    pub fn fraction(&self) -> Option<f64> {
        let sum = |of: fn(&ListedInput<P>) -> u64| self.parts.iter().map(of).sum::<u64>() as f64;
        self.sized.then(|| sum(|part| part.opening.count.get()) / sum(|part| part.size).max(1.0))
    }
}
