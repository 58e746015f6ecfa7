//! Work on batches in several threads, with the results in the order of the input.

mod ahead;
mod relay;

pub(crate) use ahead::Ahead;
pub(crate) use relay::Relay;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::error::{Error, Result};
use crate::options::thread_count;

/// A pool of this many threads.
pub(crate) fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| {
        Error::io("start threads", &std::io::Error::other(error)).remedy("give --threads 1")
    })
}

/// Fills batches with `produce` until it returns false, lets a worker change each, and hands them
/// to `consume` in order. Batches are recycled, so memory is bounded. A batch whose `produce` fails
/// is still consumed, with what it got before the error.
pub(crate) fn in_order<B: Default + Send, W: FnMut(&mut B)>(
    threads: usize,
    mut produce: impl FnMut(&mut B) -> Result<bool> + Send,
    new_worker: impl Fn() -> W + Sync,
    mut consume: impl FnMut(&mut B) -> Result<()>,
) -> Result<()> {
    let threads = thread_count(threads);
    if threads == 1 {
        let (mut batch, mut work) = (B::default(), new_worker());
        loop {
            let more = produce(&mut batch);
            work(&mut batch);
            consume(&mut batch)?;
            if !more? {
                return Ok(());
            }
        }
    }
    std::thread::scope(|scope| {
        let channels = || (0..threads).map(|_| channel()).unzip();
        let (to_workers, inboxes): (Vec<Sender<B>>, Vec<Receiver<B>>) = channels();
        let (outboxes, from_workers): (Vec<Sender<B>>, Vec<Receiver<B>>) = channels();
        let (recycle, empty) = channel();
        (0..4 * threads).for_each(|_| drop(recycle.send(B::default())));
        for (inbox, outbox) in inboxes.into_iter().zip(outboxes) {
            let new_worker = &new_worker;
            scope.spawn(move || {
                let mut work = new_worker();
                inbox.into_iter().try_for_each(|mut batch| {
                    work(&mut batch);
                    outbox.send(batch).ok()
                })
            });
        }
        // Batches are dealt out and collected in the same rotation, which keeps their order.
        let producer = scope.spawn(move || {
            for (mut batch, worker) in empty.into_iter().zip(to_workers.iter().cycle()) {
                let more = produce(&mut batch);
                if worker.send(batch).is_err() || !more? {
                    break;
                }
            }
            Ok(())
        });
        for mut batch in from_workers.iter().cycle().map_while(|worker| worker.recv().ok()) {
            consume(&mut batch)?;
            drop(recycle.send(batch));
        }
        drop(recycle);
        producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
