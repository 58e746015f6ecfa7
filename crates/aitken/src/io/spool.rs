//! Copies a pipe or a compressed file to a temporary file, whose blocks can be read in any order.
//!
//! The file has no name, so the system removes it however the process ends. Copying can stop at any
//! point without loss: the data is then read in order, first from the copy and then from the stream.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;

use super::input::{ByteCount, Bytes, Input, Positional};
use super::interleaver::MIX_FROM_BYTES;
use super::recording::Stream;
use crate::model::error::Result;

/// The temporary files of a run take at most this much together.
const MAX_SPOOL_BYTES: u64 = 16 << 30;

/// The size of one read, which fits a core's cache.
const READ_BYTES: usize = 256 << 10;

/// A quoted cell that spans this many bytes may mislead the search for a block's first row.
const LONG_CELL_BYTES: usize = 1 << 10;

/// Why copying has stopped.
pub(crate) enum Copied {
    /// The file holds all the data.
    All,
    /// The file has the size that was asked for.
    Part,
    /// The stream has failed. Reading the data in order reports that error, with its line.
    Unreadable,
    /// The temporary folder takes no more, for this reason.
    NoRoom(String),
}

pub(crate) struct Spool {
    input: Input,
    /// The input, whose stream holds what has not been read yet.
    bytes: Bytes,
    count: ByteCount,
    file: Option<Arc<File>>,
    /// The bytes in the file, and those that have been read but are not in it.
    size: u64,
    unwritten: Vec<u8>,
    has_ended: bool,
    failure: Option<io::Error>,
    is_in_quotes: bool,
    /// Whether the data, if it is a table, seems to have a long quoted cell of several lines.
    pub has_long_cell: bool,
}

impl Spool {
    /// Opens the input, and reads as much into memory as never needs mixing.
    pub fn open(input: &Input) -> Result<Self> {
        let count = ByteCount::default();
        let mut spool = Self {
            input: input.clone(),
            bytes: input.open(&count)?,
            count,
            file: None,
            size: 0,
            unwritten: Vec::new(),
            has_ended: false,
            failure: None,
            is_in_quotes: false,
            has_long_cell: false,
        };
        let mut start = spool.bytes.stream.by_ref().take(MIX_FROM_BYTES);
        match start.read_to_end(&mut spool.unwritten) {
            Ok(length) => spool.has_ended = (length as u64) < MIX_FROM_BYTES,
            Err(error) => spool.failure = Some(error),
        }
        Ok(spool)
    }

    /// The start of the data, until copying begins.
    pub fn start(&self) -> &[u8] {
        &self.unwritten
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The bytes in the temporary file.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether it is UTF-16, whose records cannot be found from an offset.
    pub fn is_wide_text(&self) -> bool {
        self.bytes.wide_encoding(&self.input).is_some()
    }

    /// A file's size after decompression, extrapolated from its start.
    pub fn estimated_size(&self) -> Option<f64> {
        let read = self.size + self.unwritten.len() as u64;
        Some(self.input.size()? as f64 * read as f64 / self.count.get().max(1) as f64)
    }

    /// Copies until the data ends or the file has `wanted` bytes. The file never exceeds `room`.
    /// `on_read` is called after each read, and can end the run.
    pub fn copy(
        &mut self,
        wanted: u64,
        room: u64,
        on_read: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Copied> {
        loop {
            if self.failure.is_some() {
                return Ok(Copied::Unreadable);
            } else if let Err(error) = self.write(room) {
                return Ok(Copied::NoRoom(error.to_string()));
            } else if self.has_ended {
                return Ok(Copied::All);
            } else if self.size >= wanted {
                return Ok(Copied::Part);
            }
            let most = (wanted - self.size).min(READ_BYTES as u64);
            match self.bytes.stream.by_ref().take(most).read_to_end(&mut self.unwritten) {
                Ok(length) => self.has_ended = (length as u64) < most,
                Err(error) => self.failure = Some(error),
            }
            on_read()?;
        }
    }

    /// Moves the unwritten bytes to the file. After an error, they are all still unwritten.
    fn write(&mut self, room: u64) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?)),
        };
        if self.size + self.unwritten.len() as u64 > room {
            return Err(io::Error::other(format!("the data is over {} MB", room / 1_000_000)));
        }
        // Where reads move the file's position, they leave it elsewhere than at the end.
        io::Seek::seek(&mut &**file, io::SeekFrom::Start(self.size))?;
        (&**file).write_all(&self.unwritten)?;
        self.size += self.unwritten.len() as u64;
        for piece in self.unwritten.chunks(LONG_CELL_BYTES) {
            let quotes = memchr::memchr_iter(b'"', piece).count();
            self.has_long_cell |=
                self.is_in_quotes && quotes == 0 && memchr::memchr2(b'\n', b'\r', piece).is_some();
            self.is_in_quotes ^= quotes % 2 == 1;
        }
        self.unwritten.clear();
        Ok(())
    }

    /// The data as an input that can be read at any offset. It must have ended.
    pub fn whole(&self) -> Input {
        match &self.file {
            Some(file) => self.input.copied_to_file(file.clone(), self.size),
            None => self.input.copied_to_memory(&self.unwritten),
        }
    }

    /// What the file holds so far, as an input that can be read once, in order.
    pub fn copied_part(&self) -> Input {
        let (stream, magic) = (self.read_file(), self.bytes.magic.clone());
        let bytes = Bytes { stream, magic, compressed: self.bytes.compressed };
        self.input.without_warnings().already_open(bytes, ByteCount::default())
    }

    /// All the data, as an input that can be read once, in order.
    pub fn into_stream(self) -> Input {
        let read = self.read_file().chain(Cursor::new(self.unwritten));
        let stream: Stream = match self.failure {
            Some(error) => Box::new(read.chain(Failure(Some(error)))),
            None if self.has_ended => Box::new(read),
            None => Box::new(read.chain(self.bytes.stream)),
        };
        let bytes = Bytes { stream, magic: self.bytes.magic, compressed: self.bytes.compressed };
        self.input.already_open(bytes, self.count)
    }

    fn read_file(&self) -> Stream {
        match &self.file {
            Some(file) => Positional::stream(file.clone(), self.size),
            None => Box::new(io::empty()),
        }
    }
}

/// A stream that repeats the error of another.
struct Failure(Option<io::Error>);

impl Read for Failure {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.take().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into()))
    }
}

/// How many bytes the temporary files of a run may take. Half of the free space is left for the
/// model and for other programs. A write beyond `ulimit -f` would kill the process.
#[cfg(unix)]
pub(crate) fn temporary_room() -> u64 {
    use rustix::process::{Resource, getrlimit};
    let disk = rustix::fs::statvfs(std::env::temp_dir()).ok();
    let half_of_free = disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) / 2);
    let limits = [half_of_free, getrlimit(Resource::Fsize).current];
    limits.into_iter().flatten().fold(MAX_SPOOL_BYTES, u64::min)
}

/// How many bytes the temporary files of a run may take.
#[cfg(not(unix))]
pub(crate) fn temporary_room() -> u64 {
    MAX_SPOOL_BYTES
}
