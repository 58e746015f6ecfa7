//! Reads on a thread that nobody waits for, so that a quiet pipe holds nothing up.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::task::Poll;
use std::time::Duration;

use crate::error::Result;

const JOBS: usize = 4;

/// The wait for a job starts short, and doubles while none comes.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(100));

pub(crate) struct Relay<J> {
    full: Receiver<(J, Result<bool>)>,
    empty: Sender<J>,
    patience: Duration,
}

impl<J: Default + Send + 'static> Relay<J> {
    /// `produce` sets up a job, or returns false at the end.
    pub fn new(mut produce: impl FnMut(&mut J) -> Result<bool> + Send + 'static) -> Self {
        let ((results, full), (empty, jobs)) = (channel(), channel());
        (0..JOBS).for_each(|_| drop(empty.send(J::default())));
        std::thread::spawn(move || {
            for mut job in jobs {
                let more = produce(&mut job);
                let is_last = !matches!(more, Ok(true));
                if results.send((job, more)).is_err() || is_last {
                    break;
                }
            }
        });
        Self { full, empty, patience: PATIENCE.0 }
    }

    /// Replaces `job` with the next. It must not be called after the end.
    pub fn next(&mut self, job: &mut J, may_wait: bool) -> Poll<Result<bool>> {
        match self.full.recv_timeout(if may_wait { self.patience } else { Duration::ZERO }) {
            Ok((new, more)) => {
                self.patience = PATIENCE.0;
                drop(self.empty.send(std::mem::replace(job, new)));
                Poll::Ready(more)
            }
            Err(RecvTimeoutError::Timeout) => {
                self.patience = (self.patience * (1 + u32::from(may_wait))).min(PATIENCE.1);
                Poll::Pending
            }
            Err(RecvTimeoutError::Disconnected) => panic!("the reader has panicked"),
        }
    }
}
