//! The one thread pipeline: a producer fills batches, workers change them, and the caller's thread
//! consumes them in their order. Batches are recycled, so memory is bounded.

use std::ops::ControlFlow;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use crate::learn::channel::{Receiver, Sender, channel};
use crate::learn::threads::thread_count;
use crate::model::error::{Error, Result};

const BATCHES_PER_WORKER: usize = 4;

/// The wait for a batch from a live pipe starts this short, and doubles while none comes.
const FIRST_WAIT: Duration = Duration::from_millis(2);
const LONGEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) struct Pipeline {
    /// The number of worker threads. With 0, the consumer's thread does their work.
    pub workers: usize,
    /// How many batches there are.
    pub batches: usize,
    /// Whether the producer may wait long for its data. The consumer is then notified of pauses.
    pub is_live: bool,
}

/// The event that the consumer is called with.
pub(crate) enum Arrival<'a, B> {
    Batch(&'a mut B),
    /// The next batch is not there yet.
    Pause,
    /// No batch has arrived for some milliseconds. This event repeats.
    Idle,
}

/// `None` ends the thread that receives it.
type Message<B> = Option<B>;

impl Pipeline {
    /// Fills batches with `produce` until it returns false. A batch whose `produce` fails is still
    /// consumed, with what it got before the error.
    ///
    /// It returns as soon as `consume` fails or breaks, though `produce` may still wait for a pipe.
    pub fn run<B: Default + Send + 'static, W: FnMut(&mut B)>(
        self,
        mut produce: impl FnMut(&mut B) -> Result<bool> + Send + 'static,
        new_worker: impl Fn() -> W + Sync,
        consume: &mut dyn FnMut(Arrival<B>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let mut own_work = (self.workers == 0).then(&new_worker);
        if let Some(work) = own_work.as_mut().filter(|_| !self.is_live) {
            let mut batch = B::default();
            loop {
                let more = produce(&mut batch);
                work(&mut batch);
                let flow = consume(Arrival::Batch(&mut batch))?;
                if flow.is_break() || !more? {
                    return Ok(flow);
                }
            }
        }
        // Batches are dealt out and collected in the same rotation, which keeps their order.
        let (lanes, mut results): (Vec<_>, Vec<_>) =
            (0..self.workers.max(1)).map(|_| channel()).unzip();
        let (recycle, empty) = channel();
        for _ in 0..self.batches {
            recycle.send(B::default());
        }
        let dealer = Lanes(lanes.clone());
        let producer = std::thread::spawn(move || {
            for (mut batch, lane) in empty.zip(dealer.0.iter().cycle()) {
                let more = produce(&mut batch);
                if !lane.send(Some(batch)) || !more? {
                    break;
                }
            }
            Ok(())
        });
        let flow = std::thread::scope(|scope| {
            let _lanes = Lanes(lanes);
            for result in results.iter_mut().take(self.workers) {
                let (outbox, worked) = channel();
                let (inbox, new_worker) = (std::mem::replace(result, worked), &new_worker);
                scope.spawn(move || {
                    let mut work = new_worker();
                    inbox.map_while(|batch| batch).try_for_each(|mut batch| {
                        work(&mut batch);
                        outbox.send(Some(batch)).then_some(())
                    })
                });
            }
            // Dropping these on the way out stops the workers at their next batch.
            let (mut results, mut used) = (results, Vec::new());
            for lane in (0..results.len()).cycle() {
                let ControlFlow::Continue(next) = self.receive(&mut results[lane], consume)? else {
                    break;
                };
                let Some(mut batch) = next else { return Ok(ControlFlow::Continue(())) };
                own_work.iter_mut().for_each(|work| work(&mut batch));
                if consume(Arrival::Batch(&mut batch))?.is_break() {
                    break;
                }
                // Batches go back in groups, since waking a thread takes a tenth of the work on one.
                used.push(batch);
                if used.len() * 2 >= self.batches {
                    used.drain(..).for_each(|batch| _ = recycle.send(batch));
                }
            }
            Ok::<_, Error>(ControlFlow::Break(()))
        })?;
        if flow.is_continue() {
            producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(flow)
    }

    /// Waits for the next batch of a lane, unless the consumer breaks off in the meantime.
    fn receive<B: 'static>(
        self,
        lane: &mut Receiver<Message<B>>,
        consume: &mut dyn FnMut(Arrival<B>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<(), Option<B>>> {
        if !self.is_live {
            return Ok(ControlFlow::Continue(lane.next().flatten()));
        }
        let mut wait = Duration::ZERO;
        loop {
            let arrival = match lane.recv_timeout(wait) {
                Err(RecvTimeoutError::Timeout) if wait.is_zero() => Arrival::Pause,
                Err(RecvTimeoutError::Timeout) => Arrival::Idle,
                next => return Ok(ControlFlow::Continue(next.ok().flatten())),
            };
            if consume(arrival)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            wait = (2 * wait).clamp(FIRST_WAIT, LONGEST_WAIT);
        }
    }
}

/// Runs a pipeline to its end, with the workers that `--threads` stands for.
pub(crate) fn in_order<B: Default + Send + 'static, W: FnMut(&mut B)>(
    threads: usize,
    produce: impl FnMut(&mut B) -> Result<bool> + Send + 'static,
    new_worker: impl Fn() -> W + Sync,
    mut consume: impl FnMut(&mut B) -> Result<()>,
) -> Result<()> {
    let threads = thread_count(threads);
    let workers = if threads > 1 { threads } else { 0 };
    let pipeline = Pipeline { workers, batches: BATCHES_PER_WORKER * threads, is_live: false };
    let mut consume = |arrival: Arrival<B>| match arrival {
        Arrival::Batch(batch) => consume(batch).map(ControlFlow::Continue),
        Arrival::Pause | Arrival::Idle => Ok(ControlFlow::Continue(())),
    };
    pipeline.run(produce, new_worker, &mut consume).map(drop)
}

/// Ends the lanes when it is dropped, even by a panic.
struct Lanes<B: Send + 'static>(Vec<Sender<Message<B>>>);

impl<B: Send + 'static> Drop for Lanes<B> {
    fn drop(&mut self) {
        for lane in &self.0 {
            lane.send(None);
        }
    }
}
