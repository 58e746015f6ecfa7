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
