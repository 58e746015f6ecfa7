//! Jobs that are done on other threads before they are asked for.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use crate::error::Result;
use crate::options::thread_count;

/// Parsing is several times the work of what follows it, and more threads would only wait.
const MAX_WORKERS: usize = 8;
const JOBS_PER_WORKER: usize = 8;

struct Worker<J> {
    inbox: Sender<J>,
    outbox: Receiver<J>,
    thread: JoinHandle<()>,
}

/// Like [`in_order`](super::in_order), for a caller that asks for each result when it is ready.
pub(crate) struct Ahead<J> {
    work: fn(&mut J),
    workers: Vec<Worker<J>>,
    /// The worker of each job under way, oldest first, and the worker of the next.
    under_way: VecDeque<usize>,
    turn: usize,
    spare: Vec<J>,
    /// How the jobs came to an end. It is told after the last result.
    end: Option<Result<()>>,
}

impl<J: Default + Send + 'static> Ahead<J> {
    pub fn new(threads: usize, work: fn(&mut J)) -> Self {
        let worker = |_| {
            let ((inbox, jobs), (results, outbox)) = (channel::<J>(), channel());
            let thread = std::thread::spawn(move || {
                for mut job in jobs {
                    work(&mut job);
                    drop(results.send(job));
                }
            });
            Worker { inbox, outbox, thread }
        };
        let count = Some(thread_count(threads).min(MAX_WORKERS)).filter(|&count| count > 1);
        let workers = (0..count.unwrap_or(0)).map(worker).collect();
        Self { work, workers, under_way: VecDeque::new(), turn: 0, spare: Vec::new(), end: None }
    }

    /// Replaces `job` with the next, done. `produce` sets up a job, or returns false at the end.
    pub fn next(
        &mut self,
        job: &mut J,
        mut produce: impl FnMut(&mut J) -> Result<bool>,
    ) -> Result<bool> {
        while self.end.is_none()
            && self.under_way.len() < (JOBS_PER_WORKER * self.workers.len()).max(1)
        {
            let mut new = self.spare.pop().unwrap_or_default();
            match (produce(&mut new), self.workers.get(self.turn)) {
                (Ok(true), Some(worker)) => {
                    drop(worker.inbox.send(new));
                    self.under_way.push_back(self.turn);
                    self.turn = (self.turn + 1) % self.workers.len();
                }
                (Ok(true), None) => {
                    (self.work)(&mut new);
                    self.spare.push(std::mem::replace(job, new));
                    return Ok(true);
                }
                (end, _) => self.end = Some(end.map(drop)),
            }
        }
        let Some(worker) = self.under_way.pop_front() else {
            return self.end.replace(Ok(())).unwrap_or(Ok(())).map(|()| false);
        };
        let done = self.workers[worker].outbox.recv().expect("a worker does not panic");
        self.spare.push(std::mem::replace(job, done));
        Ok(true)
    }
}

impl<J> Drop for Ahead<J> {
    fn drop(&mut self) {
        for Worker { inbox, thread, .. } in self.workers.drain(..) {
            drop(inbox);
            drop(thread.join());
        }
    }
}
