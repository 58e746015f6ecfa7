//! Opens an input as a stream of decompressed bytes, and counts what is taken from it.

use std::fmt;
use std::io::{self, Cursor, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use encoding_rs::Encoding;

use super::{Input, Origin, Positional};
use crate::io::compression::decompressed;
use crate::io::foreign::refuse_foreign;
use crate::io::recording::Stream;
use crate::io::stoppable::Stoppable;
use crate::model::error::{Error, Result};

/// An input that has been opened already. Its first reader takes the stream.
pub(super) struct OpenStream {
    bytes: Mutex<Option<Bytes>>,
    count: ByteCount,
}

impl fmt::Debug for OpenStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OpenStream")
    }
}

/// How many bytes have been taken from the inputs, before decompression.
#[derive(Clone, Default)]
pub(crate) struct ByteCount(Arc<AtomicU64>);

impl ByteCount {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Subtracts bytes that will be read again, so that they are not counted twice.
    pub fn take_back(&self, bytes: u64) {
        self.0.fetch_sub(bytes, Ordering::Relaxed);
    }

    pub fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }
}

struct Counted(Stream, ByteCount);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.add(count as u64);
        Ok(count)
    }
}

/// An open input, decompressed.
pub(crate) struct Bytes {
    pub(crate) stream: Stream,
    pub(crate) compressed: bool,
    /// The first four bytes of the stream, which still holds them, or fewer if they end a line.
    pub magic: Vec<u8>,
}

impl Bytes {
    /// The encoding of its byte-order mark, or else any that was named.
    pub(crate) fn encoding(&self, input: &Input) -> Option<&'static Encoding> {
        Encoding::for_bom(&self.magic).map(|(encoding, _)| encoding).or(input.encoding)
    }

    /// The input's encoding, if it must be decoded before lines can be found (UTF-16).
    pub(crate) fn wide_encoding(&self, input: &Input) -> Option<&'static Encoding> {
        self.encoding(input).filter(|encoding| !encoding.is_ascii_compatible())
    }
}

impl Input {
    /// This input, whose next opening gives these bytes. `count` goes on counting their source.
    pub(crate) fn already_open(&self, bytes: Bytes, count: ByteCount) -> Self {
        let stream = OpenStream { bytes: Mutex::new(Some(bytes)), count };
        Self { open_stream: Some(Arc::new(stream)), ..self.clone() }
    }

    /// The counter to open it with.
    pub(crate) fn byte_count(&self) -> ByteCount {
        self.open_stream.as_ref().map(|stream| stream.count.clone()).unwrap_or_default()
    }

    /// Whether its next opening gives a stream that is open already.
    pub(crate) fn is_open(&self) -> bool {
        self.open_stream.is_some()
    }

    /// Whether its records can be found at any offset.
    pub(crate) fn is_divisible(&self) -> Result<bool> {
        let bytes = self.is_repeatable().then(|| self.open(&ByteCount::default())).transpose()?;
        Ok(bytes.is_some_and(|bytes| !bytes.compressed && bytes.wide_encoding(self).is_none()))
    }

    pub(crate) fn open_raw(&self) -> io::Result<Stream> {
        Ok(match &self.origin {
            Origin::File(path) => Box::new(Stoppable::open(path, self.stop.clone())?),
            Origin::Stdin => Box::new(io::stdin()),
            Origin::Recorded(recording) => recording.open()?,
            Origin::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Origin::Temporary(file, size) | Origin::Replay(file, size) => {
                Positional::stream(file.clone(), *size)
            }
            Origin::Excerpt(_, excerpt) => self.positional_stream(excerpt.size()),
        })
    }

    /// The decompressed bytes. A compressed file is read to its last member.
    pub(crate) fn open(&self, count: &ByteCount) -> Result<Bytes> {
        if let Some(stream) = &self.open_stream
            && let Some(bytes) = stream.bytes.lock().unwrap_or_else(PoisonError::into_inner).take()
        {
            return Ok(bytes);
        }
        let open = || -> io::Result<Bytes> {
            let (magic, raw) = peek(Box::new(Counted(self.open_raw()?, count.clone())))?;
            let (stream, compressed) = decompressed(&magic, raw)?;
            let (magic, stream) = if compressed { peek(stream)? } else { (magic, stream) };
            Ok(Bytes { stream, compressed, magic })
        };
        let bytes = open().map_err(|error| unreadable(&error).in_file(self))?;
        refuse_foreign(&bytes.magic).map_err(|error| error.in_file(self))?;
        Ok(bytes)
    }
}

pub(crate) fn unreadable(error: &io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => Error::io("read it", error),
        None => Error::data(format!("the compressed data is damaged or cut short ({error})"))
            .remedy("copy or download the file again"),
    }
}

/// The first four bytes of a stream, and the stream with them put back.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    // No format starts with a line end, and a record that short must not wait for the next.
    while head.len() < 4
        && !head.ends_with(b"\n")
        && stream.by_ref().take(1).read_to_end(&mut head)? > 0
    {}
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}
