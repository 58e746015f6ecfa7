//! How many threads there are to use.

use crate::model::error::{Error, Result};

/// The number of threads that `--threads N` stands for.
pub(crate) fn thread_count(threads: usize) -> usize {
    match threads {
        0 => std::thread::available_parallelism().map_or(1, usize::from),
        threads => threads,
    }
}

/// A pool of this many threads.
pub(crate) fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| {
        Error::io("start threads", &std::io::Error::other(error)).remedy("give --threads 1")
    })
}

/// Cuts a list into a part for each thread, of at least `least` items, and does some work on each.
pub(crate) fn map_parts<T: Sync, R: Send>(
    items: &[T],
    (threads, least): (usize, usize),
    work: &(dyn Fn(&[T]) -> R + Sync),
) -> Vec<R> {
    let count =
        if items.len() < 2 * least { 1 } else { thread_count(threads).min(items.len() / least) };
    let (first, rest) = items.split_at(items.len().div_ceil(count));
    std::thread::scope(|scope| {
        let others: Vec<_> =
            rest.chunks(first.len().max(1)).map(|part| scope.spawn(move || work(part))).collect();
        let first = work(first);
        let others = others
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        std::iter::once(first).chain(others).collect()
    })
}
