//! The start of a pipe, kept so that it can be read a second time.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) type Stream = Box<dyn Read + Send>;

type Open = Box<dyn Fn() -> io::Result<Stream> + Send + Sync>;

pub(crate) struct Recording {
    open_pipe: Open,
    /// Present after the first opening: the bytes that it has read, and the rest of the pipe.
    state: Mutex<Option<(Vec<u8>, Stream)>>,
}

impl Recording {
    pub fn new(open_pipe: Open) -> Self {
        Self { open_pipe, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, Option<(Vec<u8>, Stream)>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first opening records. The second starts over, and goes on into the pipe.
    pub fn open(self: &Arc<Self>) -> io::Result<Stream> {
        let mut state = self.state();
        if let Some((start, rest)) = state.take() {
            return Ok(Box::new(Cursor::new(start).chain(rest)));
        }
        *state = Some((Vec::new(), (self.open_pipe)()?));
        Ok(Box::new(Recorder(self.clone())))
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Recording")
    }
}

struct Recorder(Arc<Recording>);

impl Read for Recorder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((start, rest)) = &mut *self.0.state() else { return Ok(0) };
        let count = rest.read(buffer)?;
        start.extend_from_slice(&buffer[..count]);
        if count == 0 && !buffer.is_empty() {
            // Do not read past the end again: a terminal would wait for a second EOF.
            *rest = Box::new(io::empty());
        }
        Ok(count)
    }
}
