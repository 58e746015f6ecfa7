//! The loop that joins a stream of examples, a model and an optimiser. It knows none of their kinds.

mod learner;
mod order;
mod report;
mod skips;

use std::sync::mpsc;

use learner::Learner;
pub(crate) use order::OrderCheck;
pub(crate) use report::Totals;
pub use report::{Event, Progress, Report};
pub(crate) use skips::Skips;

use crate::data::{Input, check_inputs};
use crate::error::Result;
use crate::options::{Settings, thread_count};
use crate::params::{Feature, Gradient, Params};

/// Examples go to the learner in batches of about this many features, which fit a core's cache.
const BATCH_FEATURES: usize = 1 << 14;
const MAX_BATCH_EXAMPLES: usize = 256;

/// What a model takes one gradient of: an example, or for a net a mini-batch of them.
pub(crate) trait Example: Default + Send {
    /// How far the feed may run ahead of the learner.
    const BATCHES_IN_FLIGHT: usize = 8;

    /// About how many features it holds.
    fn size(&self) -> usize;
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
pub(crate) trait Model {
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

    /// Adds the gradient of one example's loss to the sinks.
    fn gradient(
        &mut self,
        example: &Self::Example,
        tables: &[Params],
        sinks: &mut [Gradient],
    ) -> Outcome;

    /// A factor on all step sizes of a table, for the size of its inputs.
    fn step_scale(&self, table: usize, totals: &Totals) -> f64;
}

/// A stream of examples. It runs on a thread of its own where there is one.
pub(crate) trait Feed: Send {
    type Example;

    /// Overwrites `out` with the next example of this pass, if there is one.
    fn next(&mut self, out: &mut Self::Example, warnings: &mut Vec<String>) -> Result<bool>;

    /// Starts the next pass.
    fn rewind(&mut self);

    /// The share of this pass that has been given out, where that can be known.
    fn fraction(&self) -> Option<f64>;
}

#[derive(Default)]
struct Batch<E> {
    /// Those from `len` on are spare, and kept for their memory.
    examples: Vec<E>,
    len: usize,
    warnings: Vec<String>,
    fraction: Option<f64>,
    ends_pass: bool,
}

impl<E: Example> Batch<E> {
    /// Returns whether more batches follow.
    fn fill(&mut self, feed: &mut impl Feed<Example = E>, passes_left: &mut u32) -> Result<bool> {
        let mut features = 0;
        (self.len, self.ends_pass) = (0, false);
        while !self.ends_pass && features < BATCH_FEATURES && self.len < MAX_BATCH_EXAMPLES {
            if self.len == self.examples.len() {
                self.examples.push(E::default());
            }
            self.ends_pass = !feed.next(&mut self.examples[self.len], &mut self.warnings)?;
            if !self.ends_pass {
                features += self.examples[self.len].size();
                self.len += 1;
            }
        }
        self.fraction = feed.fraction();
        if self.ends_pass {
            *passes_left -= 1;
            feed.rewind();
        }
        Ok(*passes_left > 0)
    }
}

/// The inputs, checked, in a form that can be read as often as the settings ask.
pub(crate) fn for_passes(inputs: &[Input], settings: &Settings) -> Result<Vec<Input>> {
    check_inputs(inputs)?;
    match settings.passes {
        1 => Ok(inputs.to_vec()),
        _ => inputs.iter().map(Input::repeatable).collect(),
    }
}

/// Trains the tables on every pass of the feed, and adds to `totals`.
///
/// The feed numbers rows and the learner takes steps, each in the order of the examples, so the
/// result is the same on one thread as on two.
pub(crate) fn run<M: Model>(
    feed: &mut impl Feed<Example = M::Example>,
    model: &mut M,
    tables: &mut [Params],
    settings: &Settings,
    totals: &mut Totals,
    observe: &mut dyn FnMut(Event),
) -> Result<Report> {
    let mut learner = Learner::new(model, tables, settings, totals);
    let mut passes_left = settings.passes;
    let mut learn = |batch: &mut Batch<M::Example>| {
        batch.warnings.drain(..).for_each(|warning| observe(Event::Warning(warning)));
        settings.stop.check()?;
        let examples = &batch.examples[..batch.len];
        (0..batch.len).try_for_each(|at| learner.learn(&examples[at], &examples[at + 1..]))?;
        observe(Event::Progress(learner.progress(batch.fraction)));
        if batch.ends_pass {
            learner.end_pass();
        }
        Ok(())
    };
    if thread_count(settings.threads) == 1 {
        let mut batch = Batch::default();
        while passes_left > 0 {
            batch.fill(feed, &mut passes_left)?;
            learn(&mut batch)?;
        }
    } else {
        std::thread::scope(|scope| {
            let (send_full, full) = mpsc::channel();
            let (send_empty, empty) = mpsc::channel();
            (0..M::Example::BATCHES_IN_FLIGHT)
                .for_each(|_| drop(send_empty.send(Batch::default())));
            scope.spawn(move || {
                for mut batch in empty {
                    let more = batch.fill(feed, &mut passes_left);
                    let stop = !matches!(more, Ok(true));
                    if send_full.send(more.map(|_| batch)).is_err() || stop {
                        break;
                    }
                }
            });
            full.into_iter().try_for_each(move |batch: Result<Batch<_>>| {
                let mut batch = batch?;
                learn(&mut batch)?;
                // The feed has hung up once it is done.
                drop(send_empty.send(batch));
                Ok(())
            })
        })?;
    }
    Ok(learner.finish())
}
