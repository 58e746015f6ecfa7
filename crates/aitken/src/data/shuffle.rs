//! A shuffle in bounded memory.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

/// With the allocator's slack this stays under the 64 MB that the docs promise.
const BUDGET_BYTES: usize = 32 << 20;

/// Holds records up to a budget, and gives them back in random order. Data that fits is shuffled
/// perfectly; in longer data a record moves by about the length of the buffer.
pub(crate) struct ShuffleBuffer<T> {
    held: Vec<(T, usize)>,
    bytes: usize,
    budget: usize,
    random: Pcg64Mcg,
}

impl<T> ShuffleBuffer<T> {
    pub fn new(seed: u64) -> Self {
        Self::with_budget(seed, BUDGET_BYTES)
    }

    pub fn with_budget(seed: u64, budget: usize) -> Self {
        Self { held: Vec::new(), bytes: 0, budget, random: Pcg64Mcg::seed_from_u64(seed) }
    }

    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= self.budget
    }

    /// `bytes` is the memory that the record takes.
    pub fn push(&mut self, record: T, bytes: usize) {
        self.bytes += bytes;
        self.held.push((record, bytes));
    }

    pub fn pop(&mut self) -> Option<T> {
        let index = (u128::from(self.random.next_u64()) * self.held.len() as u128) >> 64;
        let (record, bytes) =
            (!self.held.is_empty()).then(|| self.held.swap_remove(index as usize))?;
        self.bytes -= bytes;
        Some(record)
    }
}
