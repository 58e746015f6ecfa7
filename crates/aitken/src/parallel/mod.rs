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
///
/// An error of `consume` is returned at once, though `produce` may still be waiting for a pipe.
pub(crate) fn in_order<B: Default + Send + 'static, W: FnMut(&mut B)>(
    threads: usize,
    mut produce: impl FnMut(&mut B) -> Result<bool> + Send + 'static,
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
    // `None` tells a worker to end.
    let inboxes = (0..threads).map(|_| channel());
    let (to_workers, inboxes): (Vec<Sender<Option<B>>>, Vec<Receiver<_>>) = inboxes.unzip();
    let (outboxes, from_workers): (Vec<Sender<B>>, Vec<Receiver<B>>) =
        (0..threads).map(|_| channel()).unzip();
    let (recycle, empty) = channel();
    (0..4 * threads).for_each(|_| drop(recycle.send(B::default())));
    let dealer = Dismissal(to_workers.clone());
    // Batches are dealt out and collected in the same rotation, which keeps their order.
    let producer = std::thread::spawn(move || {
        for (mut batch, worker) in empty.into_iter().zip(dealer.0.iter().cycle()) {
            let more = produce(&mut batch);
            if worker.send(Some(batch)).is_err() || !more? {
                break;
            }
        }
        Ok(())
    });
    std::thread::scope(|scope| {
        let _dismissal = Dismissal(to_workers);
        for (inbox, outbox) in inboxes.into_iter().zip(outboxes) {
            let new_worker = &new_worker;
            scope.spawn(move || {
                let mut work = new_worker();
                inbox.into_iter().map_while(|batch| batch).try_for_each(|mut batch| {
                    work(&mut batch);
                    outbox.send(batch).ok()
                })
            });
        }
        for mut batch in from_workers.iter().cycle().map_while(|worker| worker.recv().ok()) {
            consume(&mut batch)?;
            drop(recycle.send(batch));
        }
        Ok::<_, Error>(())
    })?;
    drop(recycle);
    producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Ends the workers when it is dropped, even by a panic.
struct Dismissal<B>(Vec<Sender<Option<B>>>);

impl<B> Drop for Dismissal<B> {
    fn drop(&mut self) {
        self.0.iter().for_each(|worker| drop(worker.send(None)));
    }
}
