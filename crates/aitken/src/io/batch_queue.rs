//! The batches of a pipeline, in their order, and the waiting of the threads that share them.
//!
//! Waking a thread costs a tenth of the work on a batch. So only a thread that sleeps is notified,
//! and the producer is woken for several batches at once.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A filled batch with its number in the order.
pub(super) type Job<B> = (usize, B);

/// What the consumer is to do next.
pub(super) enum Turn<B> {
    Consume(B),
    /// The next batch is not ready, and there is one that no worker has taken.
    Work(Job<B>),
    TimedOut,
    End,
}

/// The kinds of thread. Each sleeps on a condition variable of its own.
#[derive(Clone, Copy)]
enum Role {
    Producer,
    Worker,
    Consumer,
}

struct State<B> {
    /// The batches that have been consumed. The last is used first, since it is still in the cache.
    used: Vec<B>,
    /// The filled batches that no thread has taken yet.
    jobs: VecDeque<Job<B>>,
    /// A place for each filled batch, which holds it once its work is done.
    results: VecDeque<Option<B>>,
    /// The number of the first place.
    first: usize,
    /// How many more batches may be in use at once.
    room: usize,
    /// How many threads of each [`Role`] sleep.
    sleepers: [usize; 3],
    is_all_produced: bool,
    is_closed: bool,
}

pub(super) struct BatchQueue<B> {
    state: Mutex<State<B>>,
    signals: [Condvar; 3],
    /// The producer fills at least this many batches when it is woken.
    group: usize,
}

type Locked<'a, B> = MutexGuard<'a, State<B>>;

impl<B: Default> BatchQueue<B> {
    /// At most `most` batches are ever made, and only as the consumer falls behind.
    pub fn new(most: usize, group: usize) -> Self {
        let state = State {
            used: Vec::new(),
            jobs: VecDeque::new(),
            results: VecDeque::new(),
            first: 0,
            room: most,
            sleepers: [0; 3],
            is_all_produced: false,
            is_closed: false,
        };
        Self { state: state.into(), signals: Default::default(), group: group.min(most / 2).max(1) }
    }

    fn lock(&self) -> Locked<'_, B> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sleeps until a notification or the limit. Also returns whether the limit has passed.
    fn sleep<'a>(
        &self,
        mut state: Locked<'a, B>,
        role: Role,
        limit: Duration,
    ) -> (Locked<'a, B>, bool) {
        state.sleepers[role as usize] += 1;
        let woken = self.signals[role as usize].wait_timeout(state, limit);
        let (mut state, outcome) = woken.unwrap_or_else(PoisonError::into_inner);
        state.sleepers[role as usize] -= 1;
        (state, outcome.timed_out())
    }

    /// Unlocks the state, and wakes one thread of each kind that has something to do.
    fn wake(&self, state: Locked<B>) {
        let is_ready = state.results.front().is_some_and(Option::is_some);
        let has_work = [
            state.room >= self.group && state.jobs.len() <= self.group,
            !state.jobs.is_empty(),
            is_ready || !state.jobs.is_empty(),
        ];
        let sleepers = state.sleepers;
        drop(state);
        for role in (0..3).filter(|&role| has_work[role] && sleepers[role] > 0) {
            self.signals[role].notify_one();
        }
    }

    /// Waits for a batch to fill, unless the queue is closed.
    pub fn next_empty(&self) -> Option<B> {
        let mut state = self.lock();
        while !state.is_closed && (state.room == 0 || state.jobs.len() >= 2 * self.group) {
            state = self.sleep(state, Role::Producer, Duration::MAX).0;
        }
        if state.is_closed {
            return None;
        }
        state.room -= 1;
        Some(state.used.pop().unwrap_or_default())
    }

    pub fn put_filled(&self, batch: B) {
        let mut state = self.lock();
        let number = state.first + state.results.len();
        state.jobs.push_back((number, batch));
        state.results.push_back(None);
        self.wake(state);
    }

    /// Waits for a batch to work on, unless the queue is closed.
    pub fn next_job(&self) -> Option<Job<B>> {
        let mut state = self.lock();
        while !state.is_closed {
            if let Some(job) = state.jobs.pop_front() {
                self.wake(state);
                return Some(job);
            }
            state = self.sleep(state, Role::Worker, Duration::MAX).0;
        }
        None
    }

    pub fn put_result(&self, (number, batch): Job<B>) {
        let mut state = self.lock();
        let place = number - state.first;
        state.results[place] = Some(batch);
        self.wake(state);
    }

    /// Waits at most `limit` for something that the consumer can do.
    pub fn next_turn(&self, limit: Duration) -> Turn<B> {
        let (mut state, mut is_late) = (self.lock(), limit.is_zero());
        loop {
            if state.is_closed || (state.is_all_produced && state.results.is_empty()) {
                return Turn::End;
            } else if let Some(batch) = state.results.front_mut().and_then(Option::take) {
                state.results.pop_front();
                state.first += 1;
                return Turn::Consume(batch);
            } else if let Some(job) = state.jobs.pop_front() {
                self.wake(state);
                return Turn::Work(job);
            } else if is_late {
                return Turn::TimedOut;
            }
            (state, is_late) = self.sleep(state, Role::Consumer, limit);
        }
    }

    pub fn put_used(&self, batch: B) {
        let mut state = self.lock();
        state.used.push(batch);
        state.room += 1;
        self.wake(state);
    }

    /// Tells the consumer that no more batches will be filled.
    pub fn end_production(&self) {
        self.lock().is_all_produced = true;
        self.signals[Role::Consumer as usize].notify_one();
    }

    /// Ends every thread's work after its present batch.
    pub fn close(&self) {
        self.lock().is_closed = true;
        self.signals.iter().for_each(Condvar::notify_all);
    }
}
