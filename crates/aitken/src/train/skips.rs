//! What becomes of a bad record in training.

use crate::error::{Error, Result};
use crate::options::Settings;

/// Skipped records beyond this many are only counted.
const MAX_WARNINGS: u64 = 10;

pub(crate) struct Skips {
    allowed: bool,
    noun: &'static str,
    count: u64,
}

impl Skips {
    /// `noun` is what a record is called.
    pub fn new(settings: &Settings, noun: &'static str) -> Self {
        Self { allowed: settings.skip_bad_lines, noun, count: 0 }
    }

    /// Fails with a bad record's error, or with `--skip-bad-lines` counts it. Finding the true line
    /// of an error can be slow, so `error` is called only if it will be shown.
    pub fn take(
        &mut self,
        error: impl FnOnce() -> Error,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        if !self.allowed {
            return Err(error());
        }
        self.count += 1;
        if self.count <= MAX_WARNINGS {
            warnings.push(format!("skipped a {}: {}", self.noun, error()));
        }
        Ok(())
    }

    /// The records that were left out.
    pub fn count(&self) -> u64 {
        self.count
    }
}
