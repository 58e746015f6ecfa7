//! The journal from which a learner's calls can be undone.
//!
//! Copying the whole state before each call would make a small batch as slow as the model is large.
//! So the state is copied now and then, and the blocks since then are kept, to be learned again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::saved_state::State;
use crate::model::file::ModelFile;
use crate::model::records::block::Block;

/// The blocks may take this much memory, or as much as the state if that is more.
const LEAST_BYTES: u64 = 32 << 20;

/// Each block counts for at least this, which bounds the time to learn many tiny ones again.
const BLOCK_BYTES: u64 = 4 << 10;

/// A model with its training state, and the blocks that it has learned from since.
pub(crate) struct Journal {
    /// The model and state at the start of the journal, or `None` if the learner was new.
    pub start: Option<(ModelFile, State)>,
    /// Each block comes with whether the shuffle buffer was emptied after it.
    pub blocks: Vec<(Block, bool)>,
    bytes: u64,
}

/// A shared journal: all clones refer to the same one.
#[derive(Clone)]
pub(crate) struct SharedJournal(Arc<Mutex<Journal>>);

/// A moment that a [`Learner`](crate::Learner) can go back to.
pub struct RestorePoint {
    pub(crate) journal: SharedJournal,
    /// How many of the journal's blocks had been learned.
    pub(crate) blocks: usize,
}

impl SharedJournal {
    pub fn new(start: Option<(ModelFile, State)>, blocks: Vec<Block>) -> Self {
        let blocks = blocks.into_iter().map(|block| (block, false)).collect();
        Self(Arc::new(Mutex::new(Journal { start, blocks, bytes: 0 })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Journal> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_sync(&self) {
        if let Some((_, is_synced)) = self.lock().blocks.last_mut() {
            *is_synced = true;
        }
    }

    pub fn now(&self) -> RestorePoint {
        RestorePoint { journal: self.clone(), blocks: self.lock().blocks.len() }
    }

    /// Keeps a copy of a block. Returns false if there is no room for it.
    pub fn add(&self, block: &Block) -> bool {
        let mut journal = self.lock();
        journal.bytes += BLOCK_BYTES.max(block.bytes() as u64);
        let state_bytes = journal.start.as_ref().map_or(0, |(_, state)| state.len());
        let has_room = journal.bytes <= LEAST_BYTES.max(state_bytes);
        if has_room {
            journal.blocks.push((block.clone(), false));
        }
        has_room
    }
}
