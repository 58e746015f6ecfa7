//! What the readers have noticed about an input, until the caller takes it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::model::warning_groups::WarningGroups;

/// Each of the first skipped records gets a warning, since the user may want to fix them.
const MAX_SKIPPED: usize = 10;

/// A shared list of warnings: all clones refer to the same list.
#[derive(Clone, Debug, Default)]
pub(crate) struct Warnings(Arc<Mutex<List>>);

#[derive(Debug, Default)]
struct List {
    groups: WarningGroups,
    /// The warnings for skipped records that have yet to be taken, and the count of all of those.
    skipped: Vec<String>,
    skipped_count: usize,
}

impl Warnings {
    fn list(&self) -> MutexGuard<'_, List> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a warning. `text` is called only for the first of its kind.
    pub fn add(&self, cause: &str, text: impl FnOnce() -> String) {
        self.list().groups.add(cause, text);
    }

    /// Adds the warning for a skipped record. `text` is called only if it will be kept.
    pub fn add_skipped(&self, text: impl FnOnce() -> String) {
        let mut list = self.list();
        if list.skipped_count < MAX_SKIPPED {
            list.skipped.push(text());
        }
        list.skipped_count += 1;
    }

    pub fn has_new(&self) -> bool {
        let list = self.list();
        !list.skipped.is_empty() || list.groups.has_new()
    }

    /// The warnings of kinds that are new since the last call.
    pub fn take_new(&self) -> Vec<String> {
        let mut list = self.list();
        [std::mem::take(&mut list.skipped), list.groups.take_new()].concat()
    }

    /// Empties some lists, and returns their warnings with one line for each kind.
    pub fn take_all<'a>(lists: impl Iterator<Item = &'a Self>) -> Vec<String> {
        let (mut lines, mut groups) = (Vec::new(), WarningGroups::default());
        for list in lists.map(|own| std::mem::take(&mut *own.list())) {
            lines.extend(list.skipped);
            groups.absorb(list.groups);
        }
        [lines, groups.into_lines()].concat()
    }
}
