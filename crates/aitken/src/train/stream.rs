//! Carries a feed's examples to the learner, in batches, from a thread of the feed's own.

use std::sync::mpsc;

use super::gate::Gate;
use super::{Event, Example, Feed, Learner, Model};
use crate::error::Result;
use crate::options::{Share, thread_count};

/// Examples go to the learner in batches of about this many features, which fit a core's cache.
const BATCH_FEATURES: usize = 1 << 14;
const MAX_BATCH_EXAMPLES: usize = 256;
const BATCH_BYTES: usize = 16 * BATCH_FEATURES;

#[derive(Default)]
struct Batch<E> {
    /// Those from `len` on are spare, and kept for their memory.
    examples: Vec<E>,
    len: usize,
    warnings: Vec<String>,
    fraction: Option<f64>,
}

impl<E: Example> Batch<E> {
    /// Returns whether more batches follow.
    fn fill(&mut self, feed: &mut impl Feed<Example = E>, gate: &mut Gate) -> Result<bool> {
        let mut features = 0;
        self.len = 0;
        while gate.is_open() && features < BATCH_FEATURES && self.len < MAX_BATCH_EXAMPLES {
            if self.len == self.examples.len() {
                self.examples.push(E::default());
            }
            let example = &mut self.examples[self.len];
            gate.is_dry = !feed.next(example, &mut self.warnings)?;
            if !gate.is_dry {
                gate.pass(example, feed.footprint());
                features += example.size();
                self.len += 1;
            }
        }
        self.fraction = feed.fraction();
        Ok(gate.is_open() && !gate.is_late())
    }
}

/// Learns until the feed has no example, or the course's gate closes.
pub(super) fn learn<M: Model>(
    feed: &mut impl Feed<Example = M::Example>,
    learner: &mut Learner<M>,
    observe: &mut dyn FnMut(Event),
) -> Result<()> {
    let mut gate = std::mem::take(&mut learner.course.gate);
    gate.is_dry = false;
    let carried = carry(feed, &mut gate, learner, observe);
    learner.course.gate = gate;
    carried
}

fn carry<M: Model>(
    feed: &mut impl Feed<Example = M::Example>,
    gate: &mut Gate,
    learner: &mut Learner<M>,
    observe: &mut dyn FnMut(Event),
) -> Result<()> {
    let settings = learner.settings;
    let mut learn = |batch: &mut Batch<M::Example>| {
        batch.warnings.drain(..).for_each(|warning| observe(Event::Warning(warning)));
        settings.watch.check()?;
        let examples = &batch.examples[..batch.len];
        (0..batch.len).try_for_each(|at| learner.learn(&examples[at], &examples[at + 1..]))?;
        learner.tell(batch.fraction, observe);
        Ok(())
    };
    // Data of one batch is not worth a thread.
    let mut batch = Batch::default();
    let mut more = batch.fill(feed, gate)?;
    learn(&mut batch)?;
    let alone = thread_count(settings.threads) == 1;
    while more && alone {
        more = batch.fill(feed, gate)?;
        learn(&mut batch)?;
    }
    if !more {
        return Ok(());
    }
    std::thread::scope(|scope| {
        let (send_full, full) = mpsc::channel();
        let (send_empty, empty) = mpsc::channel();
        let batches =
            M::Example::BATCHES_IN_FLIGHT.min(settings.memory_for(Share::Queue) / BATCH_BYTES);
        drop(send_empty.send(batch));
        (1..batches).for_each(|_| drop(send_empty.send(Batch::default())));
        scope.spawn(move || {
            for mut batch in empty {
                let more = batch.fill(feed, gate);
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
    })
}
