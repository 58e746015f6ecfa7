//! Jobs that are done on other threads before they are asked for.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Poll;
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
    most: usize,
    spare: Vec<J>,
    /// How the jobs came to an end. It is told after the last result.
    end: Option<Result<()>>,
}

impl<J: Default + Send + 'static> Ahead<J> {
    /// At most `most` jobs are under way.
    pub fn new(threads: usize, most: usize, work: fn(&mut J)) -> Self {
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
        let count = thread_count(threads).min(MAX_WORKERS).min(most);
        let workers = (0..if count > 1 { count } else { 0 }).map(worker).collect();
        let most = most.min(JOBS_PER_WORKER * count).max(1);
        Self {
            work,
            workers,
            under_way: VecDeque::new(),
            turn: 0,
            most,
            spare: Vec::new(),
            end: None,
        }
    }

    /// Replaces `job` with the next, done. `produce` sets up a job, or returns false at the end. It
    /// is told whether it may wait for one.
    pub fn next(
        &mut self,
        job: &mut J,
        mut produce: impl FnMut(&mut J, bool) -> Poll<Result<bool>>,
    ) -> Poll<Result<bool>> {
        while self.end.is_none() && self.under_way.len() < self.most {
            let mut new = self.spare.pop().unwrap_or_default();
            match (produce(&mut new, self.under_way.is_empty()), self.workers.get(self.turn)) {
                (Poll::Ready(Ok(true)), Some(worker)) => {
                    drop(worker.inbox.send(new));
                    self.under_way.push_back(self.turn);
                    self.turn = (self.turn + 1) % self.workers.len();
                }
                (Poll::Ready(Ok(true)), None) => {
                    (self.work)(&mut new);
                    self.spare.push(std::mem::replace(job, new));
                    return Poll::Ready(Ok(true));
                }
                (Poll::Ready(end), _) => self.end = Some(end.map(drop)),
                (Poll::Pending, _) => {
                    self.spare.push(new);
                    break;
                }
            }
        }
        let Some(worker) = self.under_way.pop_front() else {
            let Some(end) = &mut self.end else { return Poll::Pending };
            return Poll::Ready(std::mem::replace(end, Ok(())).map(|()| false));
        };
        let done = self.workers[worker].outbox.recv().expect("a worker does not panic");
        self.spare.push(std::mem::replace(job, done));
        Poll::Ready(Ok(true))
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
