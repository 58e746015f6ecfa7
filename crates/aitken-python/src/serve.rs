//! Runs the library on a thread of its own, while the calling thread serves it.
//!
//! Only the calling thread touches Python's objects. So a generator runs where it was made, as a
//! database cursor must, and Ctrl-C is seen. That thread holds the GIL only while it needs it.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use aitken::binding::{self, Block, Supply};
use aitken::{Event, Input, Stop};
use pyo3::prelude::*;

use crate::errors::raise;
use crate::matrices::Gather;

/// How often signals are handled, and progress is told.
const TICK: Duration = Duration::from_millis(50);

type Read<'a> = Box<dyn FnMut(&[usize]) -> PyResult<Option<Block>> + 'a>;

/// What answers the library's requests for examples.
pub enum Source<'a> {
    Nothing,
    /// It needs no GIL.
    Arrays(Gather<'a, Block>),
    Objects(Read<'a>),
}

enum Message {
    /// Dropping the sender ends the data.
    Fetch(Vec<usize>, Sender<Option<Block>>),
    Event(Event),
    Done,
}

/// Says that the work is done, even if it panics.
struct Outbox(Sender<Message>);

impl Drop for Outbox {
    fn drop(&mut self) {
        drop(self.0.send(Message::Done));
    }
}

pub struct Server {
    outbox: Sender<Message>,
    inbox: Receiver<Message>,
}

impl Server {
    pub fn new() -> Self {
        let (outbox, inbox) = channel();
        Self { outbox, inbox }
    }

    /// An input whose examples are asked of this server's source.
    pub fn input(&self, len: Option<usize>, block_len: usize) -> Input {
        let outbox = self.outbox.clone();
        let fetch = move |numbers: &[usize]| {
            let (reply, block) = channel();
            outbox.send(Message::Fetch(numbers.to_vec(), reply)).ok()?;
            block.recv().ok()?
        };
        binding::supplied("X", Supply::new(len, block_len, fetch))
    }

    /// An exception from the source, from `observe` or from a signal stops the work, and is raised.
    pub fn run<T: Send>(
        self,
        py: Python,
        source: Source,
        observe: &mut dyn FnMut(Event) -> PyResult<()>,
        work: impl FnOnce(&Stop, &mut dyn FnMut(Event)) -> aitken::Result<T> + Send,
    ) -> PyResult<T> {
        let (outbox, stop) = (Outbox(self.outbox), &Stop::default());
        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new().spawn_scoped(scope, move || {
                let mut told = (0, Instant::now());
                work(stop, &mut |event| {
                    if let Event::Progress(progress) = &event {
                        if progress.pass == told.0 && told.1.elapsed() < TICK {
                            return;
                        }
                        told = (progress.pass, Instant::now());
                    }
                    outbox.tell(event);
                })
            })?;
            let mut inbox = self.inbox;
            let served = answer(py, &mut inbox, source, observe);
            stop.request();
            drop(inbox);
            let result = py.detach(|| worker.join());
            let result = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            served.and_then(|()| result.map_err(raise))
        })
    }
}

impl Outbox {
    fn tell(&self, event: Event) {
        drop(self.0.send(Message::Event(event)));
    }
}

fn answer(
    py: Python,
    inbox: &mut Receiver<Message>,
    source: Source,
    observe: &mut dyn FnMut(Event) -> PyResult<()>,
) -> PyResult<()> {
    let (gather, mut read) = match source {
        Source::Nothing => (None, None),
        Source::Arrays(gather) => (Some(gather), None),
        Source::Objects(read) => (None, Some(read)),
    };
    loop {
        let (inbox, gather) = (&mut *inbox, gather.as_ref());
        match (py.detach(move || wait(inbox, gather))?, &mut read) {
            (Some(Message::Done), _) => return Ok(()),
            (Some(Message::Event(event)), _) => observe(event)?,
            (Some(Message::Fetch(numbers, reply)), Some(read)) => drop(reply.send(read(&numbers)?)),
            _ => {}
        }
        py.check_signals()?;
    }
}

/// The next message that needs the GIL, if one comes within a tick.
fn wait(inbox: &Receiver<Message>, gather: Option<&Gather<Block>>) -> PyResult<Option<Message>> {
    let end = Instant::now() + TICK;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        match (inbox.recv_timeout(left), gather) {
            (Ok(Message::Fetch(numbers, reply)), Some(gather)) => {
                drop(reply.send(Some(gather(&numbers)?)))
            }
            (Ok(message), _) => return Ok(Some(message)),
            (Err(RecvTimeoutError::Timeout), _) => break,
            (Err(RecvTimeoutError::Disconnected), _) => return Ok(Some(Message::Done)),
        }
    }
    Ok(None)
}
