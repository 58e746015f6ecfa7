//! One pass over the cache. A shuffle takes blocks in a random order, and mixes the records of as
//! many as fit a bound. It does not depend on which blocks are in memory.

use std::borrow::Cow;

use super::cache::{Cache, CacheBlock, record_at, starts};
use super::cache_record::{CacheRecord, Unpack};
use super::copies::{MeanWeight, Portion};
use super::objective::Example;
use super::shuffle::shuffled;
use crate::model::error::Result;
use crate::model::kernels::prefetch;
use crate::model::options::Stop;

/// The most words of the cache whose records are shuffled together.
const MIXED_WORDS: usize = 8 << 20;

/// The share of the records that is held out, and the upper limit on their number.
const HELD_SHARE: f64 = 0.1;
const MOST_HELD: f64 = 100_000.0;

/// The cached records, and the unpacker that turns them into examples.
pub(crate) type Data<'a, U> = (&'a Cache, &'a U);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subset {
    All,
    /// The records that are not held out.
    Learned,
    Held,
}

impl Subset {
    fn has(self, record: u64, records: u64) -> bool {
        // Multiples of the golden ratio spread evenly over any run of records, and any period.
        let place = record.wrapping_mul(0x9E37_79B9_7F4A_7C15) as f64 / u64::MAX as f64;
        let held = place > 1.0 - HELD_SHARE.min(MOST_HELD / records as f64);
        self == Self::All || held == (self == Self::Held)
    }
}

/// A record in the open blocks, or one copy of a heavy record.
#[derive(Clone, Copy)]
struct Entry {
    block: u16,
    is_repeat: bool,
    start: u32,
}

pub(crate) struct Replay<'a, U> {
    data: Data<'a, U>,
    part: Subset,
    seed: Option<u64>,
    /// The blocks that have yet to be read, last first.
    waiting: Vec<&'a CacheBlock>,
    /// The open blocks, and each record left in them, in reverse order.
    open: Vec<Cow<'a, [u32]>>,
    left: Vec<Entry>,
    /// If heavy records are split, the mean weight of all that have been opened.
    mean_weight: Option<MeanWeight>,
    passed: u64,
}

/// Shuffles the items, or reverses them if there is no seed.
fn deal<T: Clone>(items: &mut Vec<T>, seed: Option<u64>) {
    match seed {
        Some(seed) => *items = shuffled(std::mem::take(items), seed),
        None => items.reverse(),
    }
}

impl<'a, U: Unpack> Replay<'a, U> {
    pub fn new(data: Data<'a, U>, part: Subset, seed: Option<u64>) -> Self {
        let mut waiting = data.0.blocks.iter().collect();
        deal(&mut waiting, seed);
        Self {
            data,
            part,
            seed,
            waiting,
            open: Vec::new(),
            left: Vec::new(),
            mean_weight: None,
            passed: 0,
        }
    }

    /// Splits heavy records into copies, if the pass is shuffled.
    pub fn split_heavy(&mut self) {
        self.mean_weight = self.seed.map(|_| MeanWeight::default());
    }

    fn record(&self, entry: &Entry) -> CacheRecord<'_> {
        record_at(&self.open[usize::from(entry.block)], entry.start as usize)
    }

    fn weight(&self, entry: &Entry) -> f32 {
        self.data.1.weight(self.record(entry))
    }

    /// Weighs the records that have just been opened, and adds the copies of the heavy ones.
    fn add_copies(&mut self) {
        let Some(mut mean) = self.mean_weight else { return };
        self.left.iter().for_each(|entry| mean.add(self.weight(entry)));
        for index in 0..self.left.len() {
            let repeat = Entry { is_repeat: true, ..self.left[index] };
            let repeats = mean.copies(self.weight(&repeat)) as usize - 1;
            self.left.extend(std::iter::repeat_n(repeat, repeats));
        }
        self.mean_weight = Some(mean);
    }

    fn open_more(&mut self) -> Result<()> {
        let (cache, mut words) = (self.data.0, 0);
        self.open.clear();
        while words < MIXED_WORDS
            && let Some(block) = self.waiting.pop()
        {
            let read = cache.read(block)?;
            for (number, start) in (block.first..).zip(starts(&read)) {
                match self.part.has(number, cache.len()) {
                    true => self.left.push(Entry {
                        block: self.open.len() as u16,
                        is_repeat: false,
                        start: start as u32,
                    }),
                    false => self.passed += 1,
                }
            }
            words += block.words;
            self.open.push(read);
        }
        self.add_copies();
        deal(&mut self.left, self.seed.map(|seed| !seed ^ self.waiting.len() as u64));
        Ok(())
    }

    /// Overwrites `out` with the next example, and returns whether there was one.
    pub fn next(&mut self, out: &mut U::Example) -> Result<bool> {
        while self.left.is_empty() {
            if self.waiting.is_empty() {
                return Ok(false);
            }
            self.open_more()?;
        }
        let rest = self.left.len().saturating_sub(self.data.1.group());
        let record = |entry| self.record(entry);
        if let Some(&Entry { block, start, .. }) = self.left.get(rest.wrapping_sub(2)) {
            self.open[block as usize][start as usize..]
                .iter()
                .step_by(16)
                .take(8)
                .for_each(prefetch);
        }
        match &self.left[rest..] {
            [one] => self.data.1.unpack(&[record(one)], out),
            some => self.data.1.unpack(&some.iter().rev().map(record).collect::<Vec<_>>(), out),
        }
        for (index, entry) in self.left[rest..].iter().rev().enumerate() {
            let copies = self.mean_weight.map_or(1, |mean| mean.copies(self.weight(entry)));
            if copies > 1 {
                self.data.1.divide(out, index, Portion::one_of(copies, entry.is_repeat));
            }
            self.passed += u64::from(!entry.is_repeat);
        }
        self.left.truncate(rest);
        Ok(true)
    }

    pub fn fraction(&self) -> Option<f64> {
        Some(self.passed as f64 / self.data.0.len() as f64)
    }
}

/// Calls `see` on each example of a block, in order.
pub(crate) fn visit_block<U: Unpack>(
    (cache, unpack): Data<U>,
    block: &CacheBlock,
    example: &mut U::Example,
    mut see: impl FnMut(&U::Example),
) -> Result<()> {
    let words = cache.read(block)?;
    let records: Vec<_> = starts(&words).map(|start| record_at(&words, start)).collect();
    for records in records.chunks(unpack.group()) {
        unpack.unpack(records, example);
        see(example);
    }
    Ok(())
}

/// Calls `see` on every example, in order.
pub(crate) fn visit<U: Unpack<Example: Example>>(
    data: Data<U>,
    stop: &Stop,
    mut see: impl FnMut(&U::Example),
) -> Result<()> {
    let mut example = U::Example::default();
    data.0.blocks.iter().try_for_each(|block| {
        stop.check()?;
        visit_block(data, block, &mut example, &mut see)
    })
}
