//! The start of a pipe, kept so that it can be read a second time.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::input::{Input, Stream};

pub(super) struct Recording {
    pipe: Input,
    /// Present after the first opening: what that has read, and the rest.
    state: Mutex<Option<(Vec<u8>, Stream)>>,
}

impl Recording {
    pub fn new(pipe: Input) -> Self {
        Self { pipe, state: Mutex::default() }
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
        *state = Some((Vec::new(), self.pipe.open_raw()?));
        Ok(Box::new(Recorder(self.clone())))
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.pipe.fmt(f)
    }
}

struct Recorder(Arc<Recording>);

impl Read for Recorder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((start, rest)) = &mut *self.0.state() else { return Ok(0) };
        let count = rest.read(buffer)?;
        start.extend_from_slice(&buffer[..count]);
        if count == 0 && !buffer.is_empty() {
            // A terminal would wait for a second end.
            *rest = Box::new(io::empty());
        }
        Ok(count)
    }
}
