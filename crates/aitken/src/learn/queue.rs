//! Carries encoded examples to the stepper in bundles, so that encoding and stepping can overlap.
//!
//! The stepper moves to a thread of its own once full bundles keep coming, and comes back at
//! [`Queue::sync`]. It sees the same examples in the same order wherever it is, so the model does
//! not depend on the number of threads.

use std::thread::JoinHandle;

use super::channel::{Receiver, Sender, channel};
use super::objective::{Example, Objective};
use super::report::{Event, Observer};
use super::stepper::Stepper;
use super::threads::thread_count;
use crate::model::error::{Error, Result};
use crate::model::kernels::prefetch_to_write;
use crate::model::options::{Share, Stop};

/// A bundle has about this many features, which fit a core's cache.
const BUNDLE_FEATURES: usize = 1 << 14;
const MAX_BUNDLE_EXAMPLES: usize = 256;
const BUNDLE_BYTES: usize = 16 * BUNDLE_FEATURES;

/// An example's memory is prefetched this many examples before it is overwritten.
const REUSED_AHEAD: usize = 2;

/// Waking the stepper's thread is costly, so the bundles that may be in flight at once are sent in
/// this many groups.
const GROUPS: usize = 8;

#[derive(Default)]
struct Bundle<E> {
    /// The examples. Those from `len` on are unused, and kept to reuse their allocations.
    examples: Vec<E>,
    len: usize,
    features: usize,
    /// The share of the pass that is done after this bundle.
    fraction: Option<f64>,
    /// The events that the stepper sends back with the bundle.
    events: Vec<Event>,
}

impl<E: Example> Bundle<E> {
    fn learn(&mut self, stepper: &mut Stepper<impl Objective<Example = E>>) -> Result<()> {
        let len = std::mem::take(&mut self.len);
        self.features = 0;
        stepper.learn_all(&mut self.examples[..len])?;
        stepper.report_progress(self.fraction, &mut |event| self.events.push(event));
        Ok(())
    }
}

/// The thread that has the stepper.
struct Worker<O: Objective> {
    full: Sender<Bundle<O::Example>>,
    learned: Receiver<Bundle<O::Example>>,
    thread: JoinHandle<(Box<Stepper<O>>, Result<()>)>,
    /// How many more bundles may be made before one must come back.
    spare: usize,
    /// The full bundles that wait for the rest of their group, and the size of a group.
    unsent: Vec<Bundle<O::Example>>,
    group: usize,
}

pub(crate) struct Queue<O: Objective> {
    /// The stepper, while it is on this thread. Either this or the worker is present, never both.
    stepper: Option<Box<Stepper<O>>>,
    worker: Option<Worker<O>>,
    bundle: Bundle<O::Example>,
    /// How many bundles may be in flight at once. With 0, no thread is started.
    depth: usize,
    /// Whether a full bundle has been learned since the last sync. One alone is not worth a thread.
    is_busy: bool,
    /// The error of a step, after which the weights are of no use.
    failure: Option<Error>,
    pub stop: Stop,
    /// The share of the pass that is done, where that can be known.
    pub fraction: Option<f64>,
}

impl<O: Objective> Queue<O> {
    pub fn new(stepper: Stepper<O>, stop: Stop) -> Self {
        let affordable = stepper.settings.memory_for(Share::Queue) / BUNDLE_BYTES;
        let depth = match thread_count(stepper.settings.threads) {
            1 => 0,
            _ => O::Example::BUNDLES_IN_FLIGHT.min(affordable).max(1),
        };
        Self {
            stepper: Some(Box::new(stepper)),
            worker: None,
            bundle: Bundle::default(),
            depth,
            is_busy: false,
            failure: None,
            stop,
            fraction: None,
        }
    }

    /// The place to write the next example to. It counts only after [`Self::push`].
    #[inline(always)]
    pub fn next_place(&mut self) -> &mut O::Example {
        if self.bundle.len == self.bundle.examples.len() {
            self.bundle.examples.push(Default::default());
        }
        // The stepper's core has read these examples last.
        let later = &self.bundle.examples[self.bundle.len..];
        later.get(REUSED_AHEAD).inspect(|example| example.prefetch_for_reuse());
        later.get(3 * REUSED_AHEAD).into_iter().for_each(prefetch_to_write);
        &mut self.bundle.examples[self.bundle.len]
    }

    /// Adds the example that has been written. Returns whether that completed a bundle.
    #[inline(always)]
    pub fn push(&mut self, observe: Observer) -> Result<bool> {
        let bundle = &mut self.bundle;
        bundle.features += bundle.examples[bundle.len].size();
        bundle.len += 1;
        let is_full = bundle.features >= BUNDLE_FEATURES || bundle.len >= MAX_BUNDLE_EXAMPLES;
        if is_full {
            let has_thread = std::mem::replace(&mut self.is_busy, true) && self.depth > 0;
            self.hand_over(has_thread, observe)?;
        }
        Ok(is_full)
    }

    fn hand_over(&mut self, may_start_thread: bool, observe: Observer) -> Result<()> {
        self.failure.clone().map_or_else(|| self.stop.check(), Err)?;
        self.bundle.fraction = self.fraction;
        if let Some(stepper) = self.stepper.take_if(|_| may_start_thread) {
            self.worker = Some(Worker::start(stepper, self.depth - 1));
        }
        if let Some(stepper) = &mut self.stepper {
            self.failure = self.bundle.learn(stepper).err();
        } else if !self.worker.as_mut().is_some_and(|worker| worker.exchange(&mut self.bundle)) {
            self.join(observe);
        }
        self.bundle.events.drain(..).for_each(observe);
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn join(&mut self, observe: Observer) {
        let Some(Worker { full, learned, thread, unsent, .. }) = self.worker.take() else { return };
        unsent.into_iter().for_each(|bundle| _ = full.send(bundle));
        drop(full);
        learned.flat_map(|bundle| bundle.events).for_each(observe);
        let (stepper, outcome) =
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        (self.stepper, self.failure) = (Some(stepper), outcome.err());
    }

    /// Waits until every example has been learned, and returns the stepper.
    pub fn sync(&mut self, observe: Observer) -> Result<&mut Stepper<O>> {
        let handed = if self.bundle.len > 0 { self.hand_over(false, observe) } else { Ok(()) };
        self.join(observe);
        self.is_busy = false;
        self.stepper().pause();
        self.failure.clone().map_or(handed, Err)?;
        Ok(self.stepper())
    }

    /// The stepper, right after a sync.
    pub fn stepper(&mut self) -> &mut Stepper<O> {
        self.stepper.as_mut().expect("the queue has been synced")
    }
}

impl<O: Objective> Drop for Queue<O> {
    /// Dropping the queue stops the worker at its next bundle, which it cannot send back.
    fn drop(&mut self) {
        if let Some(Worker { full, learned, thread, .. }) = self.worker.take() {
            drop((full, learned));
            drop(thread.join());
        }
    }
}

impl<O: Objective> Worker<O> {
    fn start(mut stepper: Box<Stepper<O>>, spare: usize) -> Self {
        let ((full, mut inbox), (outbox, learned)) = (channel::<Bundle<O::Example>>(), channel());
        let thread = std::thread::spawn(move || {
            let outcome = inbox.try_for_each(|mut bundle| {
                bundle.learn(&mut stepper)?;
                outbox.send(bundle).then_some(()).ok_or_else(Error::interrupted)
            });
            (stepper, outcome)
        });
        Self { full, learned, thread, spare, unsent: Vec::new(), group: (spare + 1) / GROUPS }
    }

    /// Sends a full bundle, and puts an empty one in its place. Returns false if a step has failed.
    fn exchange(&mut self, bundle: &mut Bundle<O::Example>) -> bool {
        self.unsent.push(std::mem::take(bundle));
        if self.unsent.len() >= self.group && !self.unsent.drain(..).all(|own| self.full.send(own))
        {
            return false;
        }
        if self.spare > 0 {
            self.spare -= 1;
            return true;
        }
        self.learned.next().map(|empty| *bundle = empty).is_some()
    }
}
