//! What the readers have noticed about an input, until the caller takes it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// An input gives no more warnings than this.
const MAX_WARNINGS: usize = 10;

/// A shared list of warnings: all clones refer to the same list.
#[derive(Clone, Debug, Default)]
pub(crate) struct Warnings(Arc<Mutex<List>>);

#[derive(Debug, Default)]
struct List {
    waiting: Vec<String>,
    given: usize,
}

impl Warnings {
    fn list(&self) -> MutexGuard<'_, List> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Finding the line of a warning can be slow, so `text` is called only if it will be kept.
    pub fn add(&self, text: impl FnOnce() -> String) {
        let mut list = self.list();
        if list.given < MAX_WARNINGS {
            let text = text();
            if !list.waiting.contains(&text) {
                list.waiting.push(text);
                list.given += 1;
            }
        }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.list().waiting)
    }
}
