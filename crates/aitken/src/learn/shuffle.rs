//! A shuffle in bounded memory.

use std::ops::Range;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use super::copies::{MeanWeight, Portion, splits_heavy_examples};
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

/// A record that comes out several times. One with no copies left is a free place.
#[derive(Default)]
struct Heavy<T> {
    record: T,
    bytes: usize,
    copies: u32,
    copies_left: u32,
}

/// Holds records up to a budget, and gives them back in random order. Data that fits is shuffled
/// perfectly; in longer data a record moves by about the length of the buffer.
pub(crate) struct ShuffleBuffer<T> {
    held: Vec<(T, usize)>,
    /// The records that have been given out, if another pass is to follow.
    kept: Option<Vec<(T, usize)>>,
    /// The heavy records, the free places among them, and the place of each copy that is left.
    heavy: Vec<Heavy<T>>,
    free: Vec<u32>,
    tickets: Vec<u32>,
    splits: bool,
    /// How many records at the end of `held` have yet to be weighed, and the mean of all others.
    unweighed: usize,
    mean_weight: MeanWeight,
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
        settings.shuffle_seed().map(|seed| Self {
            splits: splits_heavy_examples(settings),
            ..Self::with_budget(seed, buffer_bytes(settings))
        })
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
        let mut state = self.random.state();
        stream.value(&mut state);
        self.random = Pcg64Mcg::new(state);
        stream.value(&mut self.draw);
        if stream.version >= 2 {
            stream.number(&mut self.unweighed);
            stream.value(&mut self.mean_weight);
            stream.each(&mut self.heavy, |heavy, stream| {
                stream.value(&mut heavy.copies);
                stream.value(&mut heavy.copies_left);
                if heavy.copies_left > 0 {
                    keep(&mut heavy.record, stream);
                    stream.number(&mut heavy.bytes);
                }
            });
            stream.list(&mut self.tickets);
            stream.require(self.unweighed <= self.held.len() && self.tickets_match());
        }
        let places = 0..self.heavy.len() as u32;
        self.free = places.filter(|&place| self.heavy[place as usize].copies_left == 0).collect();
        let heavy = self.heavy.iter().filter(|heavy| heavy.copies_left > 0);
        let sizes = self.held.iter().map(|held| held.1).chain(heavy.map(|heavy| heavy.bytes));
        self.bytes = sizes.fold(0, usize::saturating_add);
    }

    /// Whether each heavy record has a ticket for each copy that is left, and there are no others.
    fn tickets_match(&self) -> bool {
        let mut counts = vec![0; self.heavy.len()];
        for &place in &self.tickets {
            let Some(count) = counts.get_mut(place as usize) else { return false };
            *count += 1;
        }
        self.heavy
            .iter()
            .zip(counts)
            .all(|(heavy, count)| heavy.copies_left == count && count <= heavy.copies)
    }

    pub fn records_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let heavy = self.heavy.iter_mut().filter(|heavy| heavy.copies_left > 0);
        self.held.iter_mut().map(|held| &mut held.0).chain(heavy.map(|heavy| &mut heavy.record))
    }

    pub fn with_budget(seed: u64, budget: usize) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        Self {
            held: Vec::new(),
            kept: None,
            heavy: Vec::new(),
            free: Vec::new(),
            tickets: Vec::new(),
            splits: false,
            unweighed: 0,
            mean_weight: MeanWeight::default(),
            bytes: 0,
            budget,
            draw: random.next_u64(),
            random,
        }
    }

    pub fn len(&self) -> usize {
        self.held.len() + self.heavy.len() - self.free.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= self.budget
    }

    /// Adds a record. `bytes` is the memory that it takes.
    pub fn push(&mut self, record: T, bytes: usize) {
        self.bytes += bytes;
        self.held.push((record, bytes));
        self.unweighed += 1;
    }

    /// Takes a record out, regardless of weights. Do not mix this with [`Self::pop_portion`].
    #[inline]
    pub fn pop(&mut self) -> Option<T>
    where
        T: Clone,
    {
        self.unweighed = 0;
        self.next_index().map(|index| self.remove(index))
    }

    /// Takes a record out, or a copy of a heavy one. Each copy is as likely as any other record.
    #[inline]
    pub fn pop_portion(&mut self, weight_of: impl FnMut(&T) -> f32) -> Option<(T, Portion)>
    where
        T: Clone + Default,
    {
        let new = self.held.len() - std::mem::take(&mut self.unweighed)..self.held.len();
        if self.splits {
            self.split_heavy(new, weight_of);
        }
        let index = self.next_index()?;
        let Some(ticket) = index.checked_sub(self.held.len()) else {
            return Some((self.remove(index), Portion::WHOLE));
        };
        let place = self.tickets.swap_remove(ticket);
        let heavy = &mut self.heavy[place as usize];
        heavy.copies_left -= 1;
        let portion = Portion::one_of(heavy.copies, heavy.copies_left > 0);
        if portion.is_repeat {
            return Some((heavy.record.clone(), portion));
        }
        let (record, bytes) = (std::mem::take(&mut heavy.record), heavy.bytes);
        self.free.push(place);
        Some((self.release(record, bytes), portion))
    }

    /// Weighs the `new` records, and gives a ticket to each copy of the heavy ones.
    #[inline]
    fn split_heavy(&mut self, new: Range<usize>, mut weight_of: impl FnMut(&T) -> f32) {
        for (record, _) in &self.held[new.clone()] {
            self.mean_weight.add(weight_of(record));
        }
        for index in new.rev() {
            let copies = self.mean_weight.copies(weight_of(&self.held[index].0));
            if copies == 1 {
                continue;
            }
            let (record, bytes) = self.held.swap_remove(index);
            let overhead = size_of::<Heavy<T>>() + copies as usize * size_of::<u32>();
            self.bytes += overhead;
            let heavy = Heavy { record, bytes: bytes + overhead, copies, copies_left: copies };
            let place = self.free.pop().unwrap_or(self.heavy.len() as u32);
            match self.heavy.get_mut(place as usize) {
                Some(free) => *free = heavy,
                None => self.heavy.push(heavy),
            }
            self.tickets.extend(std::iter::repeat_n(place, copies as usize));
        }
    }

    /// Draws an index into `held`, or beyond that into `tickets`.
    #[inline]
    fn next_index(&mut self) -> Option<usize> {
        let len = Some(self.held.len() + self.tickets.len()).filter(|&len| len > 0)?;
        let place = |draw: u64| ((u128::from(draw) * len as u128) >> 64) as usize;
        let index = place(std::mem::replace(&mut self.draw, self.random.next_u64()));
        if let Some((record, bytes)) = self.held.get(place(self.draw)) {
            prefetch(record);
            prefetch(bytes);
        }
        Some(index)
    }

    #[inline]
    fn remove(&mut self, index: usize) -> T
    where
        T: Clone,
    {
        let (record, bytes) = self.held.swap_remove(index);
        self.release(record, bytes)
    }

    /// Lets a record go, and keeps a copy if another pass is to follow.
    #[inline]
    fn release(&mut self, record: T, bytes: usize) -> T
    where
        T: Clone,
    {
        self.bytes -= bytes;
        if let Some(kept) = &mut self.kept {
            kept.push((record.clone(), bytes));
        }
        record
    }
}

/// The items in a random order.
pub(crate) fn shuffled<T: Clone>(items: impl IntoIterator<Item = T>, seed: u64) -> Vec<T> {
    let mut buffer = ShuffleBuffer::new(seed);
    items.into_iter().for_each(|item| buffer.push(item, 0));
    std::iter::from_fn(|| buffer.pop()).collect()
}
