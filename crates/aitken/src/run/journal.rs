//! What it takes to undo the calls of a session.
//!
//! Copying the whole state before each call would make a small batch as slow as the model is large.
//! So the state is copied now and then, and the batches since then are kept, to be learned again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::data::memory::{Block, Supply};
use crate::store::State;
use crate::{Input, ModelFile};

/// The batches may take this much memory, or as much as the state if that is more.
const LEAST_BYTES: u64 = 32 << 20;

/// Each block counts for at least this, which bounds the time to learn many tiny ones again.
const BLOCK_BYTES: u64 = 4 << 10;

/// A model with its training state, and the batches that it has learned from since.
pub(super) struct Journal {
    pub file: ModelFile,
    pub state: State,
    batches: Vec<(Supply, Vec<Block>)>,
    bytes: u64,
    /// Whether it has stopped keeping batches, and so lags behind its session.
    is_full: bool,
}

/// Its clones are the same journal.
#[derive(Clone)]
pub(super) struct SharedJournal(Arc<Mutex<Journal>>);

/// A moment that a [`Session`](super::Session) can go back to.
pub struct RestorePoint {
    pub(super) journal: SharedJournal,
    /// How many of the journal's batches had been learned.
    pub(super) batches: usize,
}

impl SharedJournal {
    pub fn new(file: ModelFile, state: State) -> Self {
        let journal = Journal { file, state, batches: Vec::new(), bytes: 0, is_full: false };
        Self(Arc::new(Mutex::new(journal)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Journal> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The present moment, unless the journal lags behind.
    pub fn now(&self) -> Option<RestorePoint> {
        let journal = self.lock();
        let batches = journal.batches.len();
        (!journal.is_full).then(|| RestorePoint { journal: self.clone(), batches })
    }

    /// The same inputs, whose examples are kept as they are read. Those of files are not.
    pub fn record(&self, inputs: &[Input]) -> Vec<Input> {
        let mut journal = self.lock();
        let supply = if let [input] = inputs { input.supply() } else { None };
        let Some(supply) = supply.filter(|_| !journal.is_full) else {
            journal.is_full = true;
            return inputs.to_vec();
        };
        journal.batches.push((supply.replaying(Vec::new()), Vec::new()));
        let shared = self.clone();
        let watched = supply.watched(move |block| shared.lock().add(block));
        vec![Input::supplied(&inputs[0].to_string(), watched)]
    }
}

impl Journal {
    fn add(&mut self, block: &Block) {
        if self.is_full {
            return;
        }
        self.bytes += BLOCK_BYTES.max(block.bytes() as u64);
        self.is_full = self.bytes > LEAST_BYTES.max(self.state.len());
        if let Some((_, blocks)) = self.batches.last_mut() {
            blocks.push(block.clone());
        }
    }

    /// The first `count` batches, as they were read.
    pub fn replay(&self, count: usize) -> impl Iterator<Item = Input> {
        let batches = self.batches.iter().take(count);
        batches.map(|(supply, blocks)| Input::supplied("X", supply.replaying(blocks.clone())))
    }
}
