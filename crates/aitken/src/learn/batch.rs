//! The examples that a caller pushes to an engine, and what becomes of the bad ones.

use std::ops::Range;

use super::report::{Event, Observer};
use crate::model::error::{Error, Result};
use crate::model::options::Settings;
use crate::model::records::examples::Examples;

/// Skipped examples beyond this many are only counted.
const MAX_WARNINGS: u64 = 10;

/// A batch of examples, and the engine's position in it.
pub(crate) struct Batch<'a> {
    pub examples: Examples<'a>,
    /// The examples that have yet to be taken.
    pub left: Range<usize>,
    /// Adds an example's file and line to an error.
    pub locate: &'a dyn Fn(Error, usize) -> Error,
    /// The share of the data that has been read, where that can be known.
    pub fraction: Option<f64>,
    /// Whether the data has ended, so that a shuffle buffer gives out all that it holds.
    pub is_last: bool,
    /// Whether a mini-batch is learned even if it is not full. One that stays open can be completed
    /// by a resumed run.
    pub closes_mini_batch: bool,
    /// Set until the engine has looked up the batch's names.
    pub is_new: bool,
}

impl<'a> Batch<'a> {
    pub fn new(examples: Examples<'a>, locate: &'a dyn Fn(Error, usize) -> Error) -> Self {
        Self {
            examples,
            left: 0..examples.len(),
            locate,
            fraction: None,
            is_last: false,
            closes_mini_batch: false,
            is_new: true,
        }
    }

    /// The empty batch that ends the data.
    pub fn last() -> Self {
        Self { is_last: true, ..Self::new(Examples::Sentences(&[]), &|error, _| error) }
    }

    /// The number of the next example, unless that is bad or there is none.
    #[inline(always)]
    pub fn peek(&self) -> Option<usize> {
        let index = self.left.clone().next()?;
        self.examples.error(index).is_none().then_some(index)
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.left.start += 1;
    }
}

/// Counts the bad examples that `--skip-bad-lines` leaves out.
#[derive(Default)]
pub(crate) struct Skipped(pub u64);

impl Skipped {
    /// If the next example is bad: fails with its error, or else skips it.
    pub fn pass_bad_example(
        &mut self,
        batch: &mut Batch,
        settings: &Settings,
        observe: Observer,
    ) -> Result<()> {
        if let Some(index) = batch.left.clone().next()
            && let Some(error) = batch.examples.error(index)
        {
            batch.advance();
            // Finding the true line of an error can be slow, so that is done only if it is shown.
            let located = || (batch.locate)(error.clone(), index);
            if !settings.skip_bad_lines {
                return Err(located());
            }
            self.0 += 1;
            if self.0 <= MAX_WARNINGS {
                observe(Event::Warning(format!(
                    "skipped a {}: {}",
                    batch.examples.noun(),
                    located()
                )));
            }
        }
        Ok(())
    }
}
