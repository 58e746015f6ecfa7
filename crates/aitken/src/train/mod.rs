//! The loop that joins a stream of examples, a model and an optimiser. It knows none of their kinds.
//!
//! One pass learns from the feed as it reads. Anything else first loads the `cache`.

mod cache;
mod course;
mod drift;
mod eviction;
mod gate;
mod intake;
mod learner;
mod order;
mod packed;
mod passes;
mod record;
mod replay;
mod report;
mod stream;
mod sums;
#[cfg(test)]
mod tests;
mod trace;
mod whole;

use cache::Cache;
pub(crate) use course::Course;
pub(crate) use eviction::{Holdings, renumber, too_small};
pub(crate) use gate::Limits;
pub(crate) use intake::{Flow, Halt, Intake, Position};
use learner::Learner;
pub(crate) use order::OrderCheck;
pub(crate) use record::{Record, RecordWriter};
pub(crate) use report::Totals;
pub use report::{Event, Iteration, Progress, Report, Snapshot};

use crate::error::Result;
use crate::options::{Curvature, Settings};
use crate::params::{Feature, Gradient, Params, RowId};

/// What a model takes one gradient of: an example, or for a net a mini-batch of them.
pub(crate) trait Example: Default + Send {
    /// How far the feed may run ahead of the learner.
    const BATCHES_IN_FLIGHT: usize = 8;

    /// About how many features it holds.
    fn size(&self) -> usize;

    /// The user's examples in it.
    fn count(&self) -> u64 {
        1
    }
}

/// What a model made of one [`Example`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub loss: f64,
    /// The user's examples in it.
    pub examples: u32,
    /// The number of labels predicted, which the loss is a sum over.
    pub labels: u64,
    /// The squared lengths of their inputs, summed.
    pub input_norm: f64,
    /// What the loss was multiplied by.
    pub weight: f32,
}

/// A loss function of the weights, which lie in one or more tables. Each table has a sink for its
/// gradient, and an optimiser of its own.
pub(crate) trait Model: Send {
    type Example: Example;

    /// An error that is nowhere larger than this is not worth an update.
    fn tolerance(&self) -> f32 {
        0.0
    }

    /// Whether a step is shortened where it would lower the loss by more than there is of it.
    fn damps(&self) -> bool {
        false
    }

    /// The most that a damped step may lower the loss of its examples by, were that linear.
    fn allowance(&self, loss: f64, _examples: u32) -> f64 {
        2.0 * loss
    }

    /// Makes the tables wide enough for the example.
    fn prepare(&mut self, example: &Self::Example, tables: &mut [Params]);

    /// Every row of a table that the model will read, so that it can be brought up to date.
    fn rows<'a>(
        &'a self,
        example: &'a Self::Example,
        table: usize,
    ) -> impl Iterator<Item = &'a [Feature]>;

    /// The rows of the first table that the next example will read, if they are worth prefetching.
    fn anticipate<'a>(&self, _upcoming: &'a [Self::Example]) -> &'a [Feature] {
        &[]
    }

    /// Sees an example that the weights have never learned from, just before they do.
    fn preview(&mut self, _example: &Self::Example, _tables: &[Params]) {}

    /// The same for an example that they have learned from before.
    fn review(&mut self, _example: &Self::Example, _tables: &[Params]) {}

    /// Adds the gradient of one example's loss to the sinks.
    fn gradient(
        &mut self,
        example: &Self::Example,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) -> Outcome;

    /// What `--drift` watches in place of the loss: how wrong the averages are, of the order of 1.
    fn error(&mut self, _: &Self::Example, _: &[Params], _: &Totals) -> Option<f64> {
        None
    }

    /// A factor on all step sizes of a table, for the size of its inputs.
    fn step_scale(&self, table: usize, totals: &Totals) -> f64;

    /// What the size of the labels multiplies the loss by.
    fn loss_unit(&self, _: &Totals) -> f64 {
        1.0
    }

    /// Adds what is asked for to the sinks. It follows [`Self::gradient`] on the same example.
    fn curvature(&mut self, _: Curvature, _: &Self::Example, _: &[Params], _: &mut [Gradient]) {}

    /// The same loss with buffers of its own, for another thread or for held-out examples.
    fn fork(&self) -> Self;

    /// How many weights of a table's rows are not padding.
    fn columns(&self, example: &Self::Example, table: usize) -> usize;

    /// Sees every example before training, if the settings choose among the weights.
    fn survey(&mut self, _example: &Self::Example) {}

    /// Whether a weight was chosen. The others stay zero.
    fn is_free(&self, _row: RowId, _column: usize) -> bool {
        true
    }
}

/// A stream of examples. It runs on a thread of its own where there is one.
pub(crate) trait Feed: Send {
    type Example;

    /// Overwrites `out` with the next example, if there is one.
    fn next(&mut self, out: &mut Self::Example, warnings: &mut Vec<String>) -> Result<bool>;

    /// The share of the examples that has been given out, where that can be known.
    fn fraction(&self) -> Option<f64>;

    /// The memory that its names count for.
    fn footprint(&self) -> usize {
        0
    }
}

/// A feed that can give its examples as records for the cache instead.
pub(crate) trait Pack: Feed {
    /// Writes the next example with its features numbered, and not yet scaled.
    fn pack(&mut self, out: RecordWriter, warnings: &mut Vec<String>) -> Result<bool>;

    /// After the last record: what makes examples of them, by all that the data has shown.
    fn seal(&mut self) -> impl Unpack<Example = Self::Example>;
}

/// The other half of [`Pack`].
pub(crate) trait Unpack: Sync {
    type Example;

    /// The most records in one example.
    fn group(&self) -> usize {
        1
    }

    fn unpack(&self, records: &[Record], out: &mut Self::Example);
}

/// Trains the tables on the feed, and adds to `totals`. One pass goes on for a leg of its course.
/// Anything else takes all of the feed, and leaves the final weights.
///
/// The feed numbers rows and the learner takes steps, each in the order of the examples, so the
/// result is the same on one thread as on two.
pub(crate) fn run<M: Model>(
    feed: &mut impl Pack<Example = M::Example>,
    model: &mut M,
    tables: &mut [Params],
    settings: &Settings,
    totals: &mut Totals,
    course: &mut Course,
    observe: &mut dyn FnMut(Event),
) -> Result<()> {
    if course.is_closing && !course.is_started {
        return Ok(());
    } else if !settings.is_cached() {
        let (is_closing, is_flushing) = (course.is_closing, course.is_flushing);
        let mut learner = Learner::new(model, tables, settings, totals, course);
        return if is_closing {
            learner.finish(observe)
        } else if is_flushing {
            learner.flush()
        } else {
            stream::learn(feed, &mut learner, observe)
        };
    }
    let cache = Cache::load(feed, settings, observe)?;
    let data = (&cache, &feed.seal());
    if cache.len() > 0 {
        if settings.chooses_weights() {
            replay::visit(data, settings, |example| model.survey(example))?;
        }
        match settings.optimizer.is_batch() {
            true => course.tally = whole::run(data, model, tables, settings, totals, observe)?,
            false => {
                passes::run(data, Learner::new(model, tables, settings, totals, course), observe)?
            }
        }
    }
    course.gate.is_dry = true;
    Ok(())
}
