//! Passes the library's news to Python, and lets Ctrl-C or an exception end its work.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use aitken::{Event, Stop};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{in_python_terms, raise};

/// How often signals are handled, and progress is told.
const TICK: Duration = Duration::from_millis(50);

/// The thread that reads files gets the stack that a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// It is used on the calling thread, with or without the GIL.
pub struct Watcher {
    on_event: Py<PyAny>,
    pub stop: Stop,
    /// The exception that has requested the stop.
    failure: Option<PyErr>,
    /// When Python was last called, and the pass that it was last told of.
    called: Instant,
    pass: u32,
}

impl Watcher {
    pub fn new(on_event: &Bound<PyAny>) -> Self {
        let on_event = on_event.clone().unbind();
        Self { on_event, stop: Stop::default(), failure: None, called: Instant::now(), pass: 0 }
    }

    pub fn observe(&mut self, event: Event) {
        if !is_frequent(&event, &mut self.pass) || self.called.elapsed() >= TICK {
            self.call(Some(event));
        }
    }

    /// Handles any signals if it is time, and fails once the work is to end.
    pub fn poll(&mut self) -> aitken::Result<()> {
        if self.called.elapsed() >= TICK {
            self.call(None);
        }
        aitken::binding::check_stop(&self.stop)
    }

    /// Runs work on files, without the GIL. Python handles signals only on its main thread, so the
    /// work gets another, where it may wait for a pipe while this one listens for Ctrl-C.
    pub fn run<T: Send>(
        &mut self,
        py: Python,
        work: impl FnOnce(&mut dyn FnMut(Event)) -> aitken::Result<T> + Send,
    ) -> PyResult<T> {
        let result = py.detach(|| {
            thread::scope(|scope| {
                let (send, events) = mpsc::channel();
                // Each event wakes this thread, which may take the core from the work.
                let (mut sent, mut pass) = (Instant::now(), 0);
                let work = move || {
                    work(&mut |event| {
                        if !is_frequent(&event, &mut pass) || sent.elapsed() >= TICK {
                            _ = send.send(event);
                            sent = Instant::now();
                        }
                    })
                };
                let worker =
                    thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
                loop {
                    match events.recv_timeout(TICK) {
                        Ok(event) => self.call(Some(event)),
                        Err(RecvTimeoutError::Timeout) => self.call(None),
                        Err(RecvTimeoutError::Disconnected) => break,
                    }
                }
                PyResult::Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        });
        self.check(result?)
    }

    fn call(&mut self, event: Option<Event>) {
        if self.failure.is_none() {
            let called = Python::attach(|py| {
                event.map_or(Ok(()), |event| tell(self.on_event.bind(py), event))?;
                py.check_signals()
            });
            self.failure = called.inspect_err(|_| self.stop.request()).err();
        }
        self.called = Instant::now();
    }

    /// The result of some work, unless an exception has interrupted it.
    pub fn check<T>(&mut self, result: aitken::Result<T>) -> PyResult<T> {
        self.failure.take().map_or_else(|| result.map_err(raise), Err)
    }
}

/// Whether an event is of a kind that may be passed over. `pass` is that of the last progress.
fn is_frequent(event: &Event, pass: &mut u32) -> bool {
    match event {
        Event::Progress(progress) => std::mem::replace(pass, progress.pass) == progress.pass,
        Event::Snapshot(_) => true,
        _ => false,
    }
}

pub fn tell(on_event: &Bound<PyAny>, event: Event) -> PyResult<()> {
    let facts = PyDict::new(on_event.py());
    let name = match event {
        Event::Warning(text) => {
            facts.set_item("text", in_python_terms(&text))?;
            "warning"
        }
        Event::Progress(progress) => {
            facts.set_item("pass", progress.pass)?;
            facts.set_item("examples", progress.examples)?;
            facts.set_item("fraction", progress.fraction)?;
            facts.set_item("loss", progress.loss)?;
            "progress"
        }
        Event::Iteration(iteration) => {
            facts.set_item("number", iteration.number)?;
            facts.set_item("objective", iteration.objective)?;
            facts.set_item("weight_norm", iteration.weight_norm)?;
            facts.set_item("gradient_norm", iteration.gradient_norm)?;
            facts.set_item("active_weights", iteration.active_weights)?;
            facts.set_item("trials", iteration.trials)?;
            facts.set_item("step", iteration.step)?;
            "iteration"
        }
        _ => return Ok(()),
    };
    on_event.call1((name, facts)).map(drop)
}
