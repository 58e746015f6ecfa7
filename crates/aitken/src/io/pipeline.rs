//! The one thread pipeline: a producer fills batches, workers change them, and the caller's thread
//! consumes them in their order. That thread is one of the workers whenever its next batch is not
//! ready, so no core is idle. Batches are recycled, so memory is bounded.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::batch_queue::{BatchQueue, Turn};
use crate::learn::threads::thread_count;
use crate::model::error::Result;

const BATCHES_PER_THREAD: usize = 4;

/// The wait for a batch from a live pipe starts this short, and doubles while none comes.
const FIRST_WAIT: Duration = Duration::from_millis(2);
const LONGEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) struct Pipeline {
    /// The number of worker threads besides the consumer's.
    pub workers: usize,
    /// The most batches that there may be.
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
        let mut work = new_worker();
        if self.workers == 0 && !self.is_live {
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
        let group = BATCHES_PER_THREAD * (self.workers + 1);
        let queue = Arc::new(BatchQueue::new(self.batches, group));
        let shared = Arc::clone(&queue);
        let producer = std::thread::spawn(move || {
            let _end = OnExit(|| shared.end_production());
            while let Some(mut batch) = shared.next_empty() {
                let more = produce(&mut batch);
                shared.put_filled(batch);
                if !more? {
                    break;
                }
            }
            Ok(())
        });
        let flow = std::thread::scope(|scope| {
            let _end = OnExit(|| queue.close());
            for _ in 0..self.workers {
                scope.spawn(|| {
                    // After a panic, the consumer must not wait for this thread's batch.
                    let _end = OnExit(|| queue.close());
                    let mut work = new_worker();
                    while let Some(mut job) = queue.next_job() {
                        work(&mut job.1);
                        queue.put_result(job);
                    }
                });
            }
            self.consume_all(&queue, &mut work, consume)
        })?;
        if flow.is_continue() {
            producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(flow)
    }

    /// Consumes the batches in their order, and works on others while the next is not ready.
    fn consume_all<B: Default>(
        self,
        queue: &BatchQueue<B>,
        work: &mut dyn FnMut(&mut B),
        consume: &mut dyn FnMut(Arrival<B>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let first_wait = if self.is_live { Duration::ZERO } else { Duration::MAX };
        let mut wait = first_wait;
        loop {
            let flow = match queue.next_turn(wait) {
                Turn::Consume(mut batch) => {
                    let flow = consume(Arrival::Batch(&mut batch))?;
                    // After a break, the producer must not be given room to read more.
                    if flow.is_continue() {
                        queue.put_used(batch);
                    }
                    wait = first_wait;
                    flow
                }
                Turn::Work(mut job) => {
                    work(&mut job.1);
                    queue.put_result(job);
                    continue;
                }
                Turn::TimedOut => {
                    let arrival = if wait.is_zero() { Arrival::Pause } else { Arrival::Idle };
                    wait = wait.saturating_mul(2).clamp(FIRST_WAIT, LONGEST_WAIT);
                    consume(arrival)?
                }
                Turn::End => return Ok(ControlFlow::Continue(())),
            };
            if flow.is_break() {
                return Ok(flow);
            }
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
    let batches = BATCHES_PER_THREAD * threads;
    let pipeline = Pipeline { workers: threads - 1, batches, is_live: false };
    let mut consume = |arrival: Arrival<B>| match arrival {
        Arrival::Batch(batch) => consume(batch).map(ControlFlow::Continue),
        Arrival::Pause | Arrival::Idle => Ok(ControlFlow::Continue(())),
    };
    pipeline.run(produce, new_worker, &mut consume).map(drop)
}

/// Calls its function when it is dropped, even by a panic.
struct OnExit<F: Fn()>(F);

impl<F: Fn()> Drop for OnExit<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::Error;

    /// The squares of 1 to 2,000, as far as they are consumed. The producer fails at `bad`.
    fn squares(threads: usize, bad: u64, work: fn(&mut u64)) -> (Vec<u64>, Result<()>) {
        let (mut count, mut seen) = (0, Vec::new());
        let produce = move |batch: &mut u64| {
            count += 1;
            *batch = count;
            if count == bad { Err(Error::data("bad")) } else { Ok(count < 2000) }
        };
        let consume = |batch: &mut u64| {
            seen.push(*batch);
            Ok(())
        };
        let outcome = in_order(threads, produce, || work, consume);
        (seen, outcome)
    }

    #[test]
    fn batches_come_in_order_up_to_one_that_fails_however_long_their_work_takes() {
        let work = |batch: &mut u64| {
            if batch.is_multiple_of(97) {
                std::thread::sleep(Duration::from_micros(500));
            }
            *batch *= *batch;
        };
        for (threads, bad) in [(1, 0), (2, 0), (7, 0), (1, 700), (2, 700), (7, 700)] {
            let (seen, outcome) = squares(threads, bad, work);
            let last = if bad == 0 { 2000 } else { bad };
            assert_eq!(seen, Vec::from_iter((1..=last).map(|number| number * number)));
            assert_eq!(outcome.is_ok(), bad == 0);
        }
    }

    #[test]
    fn a_panic_in_the_work_reaches_the_caller() {
        for _ in 0..20 {
            let run = || squares(4, 0, |batch| assert_ne!(*batch, 500));
            assert!(std::panic::catch_unwind(run).is_err());
        }
    }
}
