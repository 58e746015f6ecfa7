//! The training state that follows the model in a checkpoint.

use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use super::damaged;
use crate::error::{Error, Result};
use crate::tape::Tape;

/// A checkpoint ends with the state's length, its checksum, and this.
const MAGIC: [u8; 8] = *b"aitkenCP";
pub(super) const TRAILER: usize = 24;

const BUFFER_BYTES: usize = 128 << 10;

pub(crate) trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

/// The length of the model, if a file of this size that ends in these bytes is a checkpoint.
pub(super) fn model_length(end: &[u8], size: u64) -> Option<u64> {
    let [length, _, MAGIC] = end.last_chunk::<TRAILER>()?.as_chunks().0 else { return None };
    size.checked_sub(u64::from_le_bytes(*length))?.checked_sub(TRAILER as u64)
}

/// Whether a file that ends in these bytes is a checkpoint.
pub(crate) fn is_checkpoint_trailer(end: &[u8]) -> bool {
    end.ends_with(&MAGIC)
}

/// The bytes of a model or a checkpoint, without any state.
pub(super) fn without_state(bytes: &[u8]) -> &[u8] {
    &bytes[..model_length(bytes, bytes.len() as u64).map_or(bytes.len(), |length| length as usize)]
}

struct Hashed<W>(W, Xxh3);

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn trailer(length: u64, hash: &Xxh3) -> [[u8; 8]; 3] {
    [length.to_le_bytes(), hash.digest().to_le_bytes(), MAGIC]
}

/// It stays on the disk, since it may be as large as all the memory that a run has.
pub(crate) struct State {
    source: Box<dyn Source>,
    start: u64,
    length: u64,
}

impl State {
    /// Beyond `in_memory` bytes, it goes to a file without a name in `folder`.
    pub fn write(folder: &Path, in_memory: usize, keep: impl FnOnce(&mut Tape)) -> Result<Self> {
        let write = || {
            let file = tempfile::spooled_tempfile_in(in_memory, folder);
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
            let mut tape = Tape::writing(&mut out);
            keep(&mut tape);
            tape.finish()?;
            let mut file = out.into_inner()?;
            let length = file.stream_position()?;
            Ok(Self { source: Box::new(file), start: 0, length })
        };
        write().map_err(|error| {
            Error::io("write the training state", &error)
                .in_file(folder.display())
                .remedy("check the free space; any checkpoint that was there is unchanged")
        })
    }

    /// The state that runs from the source's position to its end.
    pub fn open(mut source: Box<dyn Source>) -> Result<Self> {
        let mut check = || {
            let start = source.stream_position()?;
            let length = source.seek(SeekFrom::End(0))?.saturating_sub(start + TRAILER as u64);
            let (mut hashed, mut end) = (Hashed(io::sink(), Xxh3::new()), Vec::new());
            source.seek(SeekFrom::Start(start))?;
            io::copy(&mut (&mut source).take(length), &mut hashed)?;
            source.read_to_end(&mut end)?;
            Ok((end == trailer(length, &hashed.1).as_flattened()).then_some((start, length)))
        };
        let found = check().map_err(|error| Error::io("read it", &error))?;
        let (start, length) = found.ok_or_else(|| damaged("the checksum of its state is wrong"))?;
        Ok(Self { source, start, length })
    }

    /// In bytes.
    pub fn len(&self) -> u64 {
        self.length
    }

    /// Reads from the start, and returns the number of bytes that `keep` left unread.
    pub fn read(&mut self, keep: impl FnOnce(&mut Tape)) -> Result<u64> {
        let read = self.source.seek(SeekFrom::Start(self.start)).and_then(|_| {
            let mut input = BufReader::with_capacity(BUFFER_BYTES, &mut self.source);
            let mut tape = Tape::reading(&mut input, self.length);
            keep(&mut tape);
            let left = tape.unread();
            tape.finish().map(|()| left)
        });
        read.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => damaged("its training state is malformed"),
            _ => Error::io("read the training state", &error),
        })
    }

    /// Reads from the start, and drops what was read from the state.
    pub fn take(&mut self, keep: impl FnOnce(&mut Tape)) -> Result<()> {
        let left = self.read(keep)?;
        (self.start, self.length) = (self.start + self.length - left, left);
        Ok(())
    }

    /// Writes what `first` keeps, then the state, and then the trailer of both.
    pub fn copy_to(&mut self, out: impl Write, first: impl FnOnce(&mut Tape)) -> io::Result<()> {
        let (mut start, mut out) = (Vec::new(), Hashed(out, Xxh3::new()));
        let mut tape = Tape::writing(&mut start);
        first(&mut tape);
        tape.finish()?;
        out.write_all(&start)?;
        self.source.seek(SeekFrom::Start(self.start))?;
        let source = (&mut self.source).take(self.length);
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, source), &mut out)?;
        let Hashed(mut out, hash) = out;
        out.write_all(trailer(start.len() as u64 + self.length, &hash).as_flattened())
    }
}
