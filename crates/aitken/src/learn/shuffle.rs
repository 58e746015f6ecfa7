//! A shuffle in bounded memory.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::model::kernels::prefetch;
use crate::model::options::{Settings, Share};
use crate::model::state_stream::StateStream;

/// The buffer's budget. With allocator overhead it stays under the 64 MB that the docs promise.
const BUDGET_BYTES: usize = 32 << 20;

/// The budget of the buffer under these settings.
pub(crate) fn buffer_bytes(settings: &Settings) -> usize {
    BUDGET_BYTES.min(settings.memory_for(Share::Shuffle))
}

/// A shuffle buffer of any records, as a source of further passes.
pub(crate) trait Rewind {
    /// From now on, keeps each record that it gives out.
    fn keep_records(&mut self);

    /// Holds all the kept records again.
    fn rewind(&mut self);
}

impl<T> Rewind for ShuffleBuffer<T> {
    fn keep_records(&mut self) {
        self.kept = Some(Vec::new());
    }

    fn rewind(&mut self) {
        let kept = self.kept.as_mut().map(std::mem::take).unwrap_or_default();
        kept.into_iter().for_each(|(record, bytes)| self.push(record, bytes));
    }
}

/// Holds records up to a budget, and gives them back in random order. Data that fits is shuffled
/// perfectly; in longer data a record moves by about the length of the buffer.
pub(crate) struct ShuffleBuffer<T> {
    held: Vec<(T, usize)>,
    /// The records that have been given out, if another pass is to follow.
    kept: Option<Vec<(T, usize)>>,
    bytes: usize,
    budget: usize,
    random: Pcg64Mcg,
    /// The next draw, made early so that its record can be fetched.
    draw: u64,
}

impl<T> ShuffleBuffer<T> {
    pub fn new(seed: u64) -> Self {
        Self::with_budget(seed, BUDGET_BYTES)
    }

    /// The buffer that the settings ask for, if any.
    pub fn of(settings: &Settings) -> Option<Self> {
        settings.shuffle_seed().map(|seed| Self::with_budget(seed, buffer_bytes(settings)))
    }

    pub fn save_or_load(
        &mut self,
        stream: &mut StateStream,
        keep: impl Fn(&mut T, &mut StateStream),
    ) where
        T: Default,
    {
        stream.each(&mut self.held, |(record, bytes), stream| {
            keep(record, stream);
            stream.number(bytes);
        });
        self.bytes = self.held.iter().fold(0, |sum: usize, held| sum.saturating_add(held.1));
        let mut state = self.random.state();
        stream.value(&mut state);
        self.random = Pcg64Mcg::new(state);
        stream.value(&mut self.draw);
    }

    pub fn records_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.held.iter_mut().map(|held| &mut held.0)
    }

    pub fn with_budget(seed: u64, budget: usize) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        Self { held: Vec::new(), kept: None, bytes: 0, budget, draw: random.next_u64(), random }
    }

    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= self.budget
    }

    /// Adds a record. `bytes` is the memory that it takes.
    pub fn push(&mut self, record: T, bytes: usize) {
        self.bytes += bytes;
        self.held.push((record, bytes));
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T>
    where
        T: Clone,
    {
        let len = Some(self.held.len()).filter(|&len| len > 0)?;
        let place = |draw: u64| ((u128::from(draw) * len as u128) >> 64) as usize;
        let index = place(std::mem::replace(&mut self.draw, self.random.next_u64()));
        if let Some((record, bytes)) = self.held.get(place(self.draw)) {
            prefetch(record);
            prefetch(bytes);
        }
        let (record, bytes) = self.held.swap_remove(index);
        self.bytes -= bytes;
        if let Some(kept) = &mut self.kept {
            kept.push((record.clone(), bytes));
        }
        Some(record)
    }
}

/// The items in a random order.
pub(crate) fn shuffled<T: Clone>(items: impl IntoIterator<Item = T>, seed: u64) -> Vec<T> {
    let mut buffer = ShuffleBuffer::new(seed);
    items.into_iter().for_each(|item| buffer.push(item, 0));
    std::iter::from_fn(|| buffer.pop()).collect()
}
